"""llama.cpp's n-gram cache files: making, merging and judging them. Drafting is native."""
