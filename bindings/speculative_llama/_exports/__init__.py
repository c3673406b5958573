"""`speculative validate-exports`: readers of binaries, headers and lists, and the findings."""
