"""The only code that names llama-cpp-python's private parts. tests/compat checks each use."""
