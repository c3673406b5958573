"""Other releases of llama-cpp-python than the installed one: their environments, and a trial."""
