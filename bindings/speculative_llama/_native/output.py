"""Replaces a file in one step."""

import contextlib
from collections.abc import Iterator
from typing import Any

from speculative_llama._native import cdef
from speculative_llama._native.handle import Handle
from speculative_llama._native.marshal import StrPath, string, typed_array


class Output(Handle):
    def write(self, data: bytes | memoryview) -> None:
        array = typed_array("uint8_t", data)
        self.call("speculative_output_write", array, len(array))

    def write_counts(self, rows: Any) -> None:
        """Contiguous rows of int32, as speculative.h describes them."""
        self.call("speculative_output_write_counts", typed_array("int32_t", rows), len(rows))


@contextlib.contextmanager
def replacement(path: StrPath, *, private: bool = False) -> Iterator[Output]:
    """Holds the file's lock, and puts what was written in its place if the block ends well."""
    flags = cdef.SPECULATIVE_OUTPUT_PRIVATE if private else 0
    with contextlib.closing(Output("speculative_output", string(path), flags)) as output:
        yield output
        output.call("speculative_output_commit")
