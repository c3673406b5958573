"""What we add to `Llama`'s saved states, take from them, and do to a cache of them."""

import llama_cpp
import numpy as np
from llama_cpp.llama_cache import LlamaRAMCache

from speculative_llama.errors import VersionSkewError
from speculative_llama.upstream import installed_host


def mark_format(state: llama_cpp.LlamaState) -> None:
    """llama.cpp's bytes do not say which format they are in."""
    vars(state)["session_format"] = installed_host().session_format


def require_readable(state: llama_cpp.LlamaState) -> None:
    host = installed_host()
    if (found := vars(state).get("session_format", host.session_format)) != host.session_format:
        raise VersionSkewError(
            f"the state is in llama.cpp's format {found}, and llama-cpp-python {host.version} "
            f"reads {host.session_format}; evaluate its tokens again, which are in its input_ids"
        )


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
