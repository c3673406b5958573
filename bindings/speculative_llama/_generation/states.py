"""Keeps saved states to what their text needs, and a cache of them within its capacity."""

import llama_cpp
import numpy as np
from llama_cpp.llama_cache import LlamaRAMCache


def trim(state: llama_cpp.LlamaState, has_logits: bool) -> None:
    """`Llama` also copies earlier texts' tokens, and rows of memory that it never wrote."""
    state.input_ids[state.n_tokens :] = 0
    if not has_logits:  # `load_state` takes one row for any number
        state.scores = np.zeros_like(state.scores[:1])


def enforce_capacity(cache: object) -> None:
    """`LlamaRAMCache` counts only llama.cpp's part of a state."""
    if isinstance(cache, LlamaRAMCache):
        size = sum(map(_size, cache.cache_state.values()))
        while size > cache.capacity_bytes:
            size -= _size(cache.cache_state.popitem(last=False)[1])


def _size(state: llama_cpp.LlamaState) -> int:
    drafters = len(vars(state).get("speculative_state", b""))
    return state.llama_state_size + state.scores.nbytes + state.input_ids.nbytes + drafters
