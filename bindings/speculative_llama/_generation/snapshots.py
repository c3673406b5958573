"""Copies of what a context holds, to go back to."""

import ctypes
from dataclasses import dataclass
from typing import Any

import llama_cpp
import numpy as np
import numpy.typing as npt

from speculative_llama._compat.objects import Context
from speculative_llama.errors import DecodeError

type Bytes = npt.NDArray[np.uint8]

WHOLE = llama_cpp.LLAMA_STATE_SEQ_FLAGS_NONE
LOSSY_PART = llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY
"""Recurrent states and sliding windows, which keep nothing of earlier positions."""


@dataclass(frozen=True)
class Snapshot:
    """A whole text. Unlike a `LlamaState`, it takes one copy to make and one to restore."""

    tokens: npt.NDArray[np.intc]
    memory: Bytes
    drafters: bytes

    @property
    def n_bytes(self) -> int:
        return self.tokens.nbytes + self.memory.nbytes + len(self.drafters)


@dataclass(frozen=True)
class Checkpoint:
    """What it takes to cut a text back to its first `n_tokens`, if the memory has a lossy part."""

    n_tokens: int
    memory: Bytes


def has_lossy_part(model: Any) -> bool:
    return bool(
        llama_cpp.llama_model_is_recurrent(model)
        or llama_cpp.llama_model_is_hybrid(model)
        or llama_cpp.llama_model_n_swa(model)
    )


def holds_every_position(context: Context) -> bool:
    memory: Any = llama_cpp.llama_get_memory(context.pointer)
    return bool(llama_cpp.llama_memory_seq_pos_min(memory, 0) == 0)


def memory_size(context: Context, part: int) -> int:
    return int(llama_cpp.llama_state_seq_get_size_ext(context.pointer, 0, part))


def read_memory(context: Context, part: int) -> Bytes:
    data = np.empty(memory_size(context, part), np.uint8)
    _transfer(llama_cpp.llama_state_seq_get_data_ext, context, data, part)
    return data


def write_memory(context: Context, data: Bytes, part: int) -> None:
    _transfer(llama_cpp.llama_state_seq_set_data_ext, context, data, part)


def _transfer(function: Any, context: Context, data: Bytes, part: int) -> None:
    address = data.ctypes.data_as(ctypes.POINTER(ctypes.c_uint8))
    if function(context.pointer, address, len(data), 0, part) != len(data):
        raise DecodeError("llama.cpp could not copy its memory of a text; make the request again")
