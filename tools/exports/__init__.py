"""The parts of validate_exports.py: readers of binaries, headers and lists, and the findings."""
