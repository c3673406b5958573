"""Keeps a context's graph within the room that llama.cpp reserves for it."""

import ctypes

import llama_cpp

from speculative_llama._compat.objects import Model, library

_BF16 = 30
_FLOATS = (llama_cpp.GGML_TYPE_F32, llama_cpp.GGML_TYPE_F16, _BF16)
_SET_ROTATION = "_Z24llama_model_set_attn_rotP11llama_modelb"


def keep_graph_in_room(model: Model, params: llama_cpp.llama_context_params) -> None:
    """Call it before the context is made.

    llama.cpp allows 8 nodes for each tensor, rounded up to about a power of two, and aborts beyond.
    Granite's mixture of 24 layers gains little by that rounding, and has no room for the rotations
    that come with quantised keys and values. They only lessen the cache's error, so
    that model goes without them.
    """
    if params.type_k in _FLOATS or params.type_v in _FLOATS:
        return
    if model.metadata().get("granitemoe.block_count") == "24":
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_bool)
        prototype((_SET_ROTATION, library))(model.pointer, False)
