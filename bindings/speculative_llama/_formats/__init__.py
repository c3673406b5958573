"""Users' files: readers, tokenising, corpus indexes and llama.cpp's n-gram caches."""
