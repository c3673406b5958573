"""Python values as the C ABI takes them."""

import ctypes
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from speculative_llama._native import cdef
from speculative_llama._native.ffi import ffi
from speculative_llama._native.ffi import text as text
from speculative_llama._native.runtime import runtime
from speculative_llama.errors import ArgumentError
from speculative_llama.stats import SpeculativeStats

Tokens = Sequence[int] | npt.NDArray[np.integer[Any]]
Options = Mapping[str, int | float | str | os.PathLike[str]]
StrPath = str | os.PathLike[str]
Guide = Callable[[list[int]], int]
"""A grammar's word on guesses, as `speculative_request.guide` describes it."""


def struct(name: str, **fields: object) -> Any:
    """A zeroed struct with its size set. It does not keep what `fields` point to alive."""
    try:
        return ffi.new(f"{name} *", {"struct_size": ffi.sizeof(name), **fields})
    except OverflowError as error:
        raise ArgumentError(f"a field of {name} is out of range: {error}") from None


def int32_array(values: Tokens) -> Any:
    # from_buffer does not look at the element type.
    if isinstance(values, np.ndarray) and values.dtype == np.int32 and values.ndim == 1:
        return ffi.from_buffer("int32_t[]", np.ascontiguousarray(values).data)
    try:
        return ffi.new("int32_t[]", values if isinstance(values, list) else list(values))
    except OverflowError as error:
        raise ArgumentError(f"an id or position is out of range: {error}") from None


def int32_room(size: int) -> Any:
    return ffi.new("int32_t[]", size)


def typed_array(item_type: str, data: Any) -> Any:
    """Borrows a buffer, whatever its own items are."""
    return ffi.from_buffer(f"{item_type}[]", data)


def string(value: StrPath | None) -> Any:
    if value is None:
        return ffi.NULL
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ArgumentError(f"{value!r} has a null character; remove it")
    return ffi.new("char[]", encoded)


def pointer(type_name: str, value: Any) -> Any:
    """One of llama-cpp-python's pointers, which are ints or ctypes objects."""
    address = (
        value
        if value is None or isinstance(value, int)
        else ctypes.c_void_p.from_buffer(value).value
    )
    return ffi.cast(type_name, address or 0)


def vocabulary_fingerprint(vocab: Any) -> int:
    found = ffi.new("uint64_t *")
    runtime().call("speculative_vocab_fingerprint", pointer("struct llama_vocab *", vocab), found)
    return int(found[0])


def read_stats(found: Any) -> SpeculativeStats:
    times = (found.prompt_ns, found.verify_ns, found.draft_ns, found.sample_ns)
    counts = (found.generated, found.steps, found.drafted, found.accepted)
    return SpeculativeStats(*counts, *(nanoseconds / 1e9 for nanoseconds in times))


class StringArray:
    """A `const char *const *` and the strings that it points to."""

    def __init__(self, values: Sequence[StrPath]) -> None:
        self._strings = [string(value) for value in values]
        self.pointer = ffi.new("const char *[]", self._strings)


class Config:
    """A `speculative_config` and all that it points to."""

    def __init__(self, kinds: str, options: Options | None, kernel: str | None = None) -> None:
        if not isinstance(kinds, str):
            raise ArgumentError(f"kinds are named in one string such as 'auto', not {kinds!r}")
        options = options or {}
        self._kinds = string(kinds)
        self._kernel = string(kernel)
        self._keys = StringArray([str(key) for key in options])
        self._values = StringArray([str(value) for value in options.values()])
        self.pointer = struct(
            "speculative_config",
            kinds=self._kinds,
            n_options=len(options),
            option_keys=self._keys.pointer,
            option_values=self._values.pointer,
            kernel=self._kernel,
        )


class RequestStruct:
    """A `speculative_request` and all that it points to."""

    def __init__(
        self,
        scope: str | None,
        corpus_ids: Sequence[str] | None,
        saved: bool = True,
        prediction: Tokens = (),
        guide: Guide | None = None,
        **fields: float,
    ) -> None:
        self.failure: BaseException | None = None
        """What the guide raised, which the library cannot pass on."""
        self._scope = string(scope)
        flags = cdef.SPECULATIVE_REQUEST_PRIVATE if scope is None else 0
        flags |= 0 if saved else cdef.SPECULATIVE_REQUEST_UNSAVED
        self.pointer = struct("speculative_request", scope=self._scope, flags=flags, **fields)
        self._prediction = int32_array(prediction)
        self.pointer.prediction, self.pointer.n_prediction = self._prediction, len(prediction)
        if guide is not None:
            self._guide = self.pointer.guide = ffi.callback(
                ffi.typeof(self.pointer.guide),
                lambda _, tokens, count: guide(list(tokens[0:count])),
                error=cdef.SPECULATIVE_GUIDE_FREE,
                onerror=lambda _, error, __: setattr(self, "failure", error),
            )
        if corpus_ids is not None:
            self._ids = StringArray(corpus_ids)
            self.pointer.corpus_ids, self.pointer.n_corpus_ids = self._ids.pointer, len(corpus_ids)
