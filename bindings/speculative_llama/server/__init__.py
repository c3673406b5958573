"""llama-cpp-python's server on `SpeculativeLlama`. It needs the extra `server`."""
