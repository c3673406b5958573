"""Ownership of one of the ABI's opaque objects."""

import atexit
import functools
from typing import Any

from speculative_llama._native.ffi import ffi
from speculative_llama._native.lock import Lock
from speculative_llama._native.runtime import runtime
from speculative_llama.errors import ArgumentError, BusyError, CallOrderError


class Handle:
    """Runs calls one at a time, and frees the handle once, when none is running.

    cffi releases the GIL in a call, so nothing else keeps `close` from freeing it under one.
    """

    def __init__(self, type_name: str, *arguments: object, optional: bool = False) -> None:
        """If it is optional and the runtime too old, each call names the function that it lacks."""
        self._runtime = runtime()
        self._function = functools.cache(self._runtime.require)
        self._result = functools.cache(lambda name: ffi.new(f"{name} *"))
        prefix, made = type_name.removesuffix("_handle"), ffi.new(f"{type_name} **")
        if not optional or hasattr(self._runtime.lib, f"{prefix}_init"):
            self._runtime.call(f"{prefix}_init", *arguments, made)
        self._pointer: Any = made[0]
        self._free = f"{prefix}_free"
        self.lock = Lock()
        self.in_call = False
        self.saves = False

    def call(self, function: str, *arguments: object) -> None:
        with self.lock:
            if self.in_call:
                self._refuse_callback()
            pointer = self.pointer
            self.in_call = True
            try:
                status = self._function(function)(pointer, *arguments)
            except OverflowError as error:
                raise ArgumentError(f"an id or count is out of range: {error}") from None
            finally:
                self.in_call = False
            if status:
                self._runtime.check(status)

    def fetch(self, function: str, result_type: str, *arguments: object) -> Any:
        """For a function whose last argument receives one value."""
        with self.lock:
            result = self._result(result_type)
            self.call(function, *arguments, result)
            return result[0]

    def fetch_bytes(self, function: str, item_type: str, *arguments: object) -> bytes:
        """For one whose last two receive a borrowed array and its length."""
        items = ffi.new(f"const {item_type} **")
        with self.lock:
            count = self.fetch(function, "uint64_t", *arguments, items)
            return bytes(ffi.buffer(items[0], count * ffi.sizeof(item_type))) if count else b""

    @property
    def pointer(self) -> Any:
        """Valid for as long as the caller holds `lock`."""
        if self._pointer is None:
            raise CallOrderError("this object is closed; make a new one")
        return self._pointer

    @property
    def closed(self) -> bool:
        return self._pointer is None

    def close(self) -> None:
        with self.lock:
            self._refuse_callback()
            try:
                self._flush_if_saving()
            finally:
                atexit.unregister(self._flush_if_saving)
                pointer, self._pointer = self._pointer, None
                if pointer:
                    self._runtime.require(self._free)(pointer)

    def start_saving(self) -> None:
        """Has `close` and the interpreter's exit flush it, and raise if they cannot."""
        if not self.saves:
            self.saves = True
            atexit.register(self._flush_if_saving)

    def _flush_if_saving(self) -> None:
        with self.lock:
            if self.saves and not self.closed:
                self.call("speculative_flush")

    def _refuse_callback(self) -> None:
        if self.in_call:
            raise BusyError("a sampler's callback cannot use the object that is sampling")
