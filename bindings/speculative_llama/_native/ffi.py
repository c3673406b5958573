"""The C types of the ABI. They need no library."""

from typing import Any

import cffi

from speculative_llama._native import cdef

ffi = cffi.FFI()
ffi.cdef(cdef.CDEF)


def text(pointer: Any) -> str:
    """Copies a string of the library's."""
    return bytes(ffi.string(pointer)).decode(errors="replace") if pointer else ""  # type: ignore[arg-type]
