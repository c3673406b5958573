"""llama.cpp's objects, in whichever form a caller has them."""

import ctypes
import os
import weakref
from collections.abc import Callable
from typing import Any, Self

import llama_cpp
from llama_cpp._internals import LlamaContext, LlamaModel, LlamaSampler

from speculative_llama._compat.overrides import overridden
from speculative_llama.errors import ArgumentError

__all__ = ["Context", "Model", "Sampler", "library", "sampler_pointer"]

# What llama_cpp's own functions return. The caller keeps it alive.
Pointer = int | ctypes.c_void_p | ctypes._Pointer  # type: ignore[type-arg]
Sampler = LlamaSampler
library = llama_cpp.llama_cpp._lib
# Asked to take back more of a recurrent state than it has snapshots for, it reports success.
_OVERRUNS_SNAPSHOTS = llama_cpp.__version__.startswith("0.3.36")


class _Wrapped:
    """Keeps llama-cpp-python's object alive, if there is one."""

    _field: str

    def __init__(self, given: Any) -> None:
        self.given = given
        if not self.pointer:
            raise ArgumentError(f"the {type(self).__name__.lower()} is closed; give an open one")

    @property
    def pointer(self) -> Any:
        return getattr(self.given, self._field, self.given)

    def before_closing(self, callback: Callable[[], object]) -> None:
        if not isinstance(self.given, Pointer):
            self.given._exit_stack.callback(callback)

    def close(self) -> None:
        self.given.close()


class Model(_Wrapped):
    _field = "model"

    @classmethod
    def of(cls, model: ModelLike) -> Model:
        if isinstance(model, Model):
            return cls(model.given)
        return cls(model._model if isinstance(model, llama_cpp.Llama) else model)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], params: llama_cpp.llama_model_params, verbose: bool
    ) -> Self:
        with overridden():
            return cls(LlamaModel(path_model=os.fspath(path), params=params, verbose=verbose))

    @property
    def vocab(self) -> Any:
        return llama_cpp.llama_model_get_vocab(self.pointer)

    def metadata(self) -> dict[str, str]:
        """Not for a bare pointer."""
        return dict(self.given.metadata())

    @property
    def params(self) -> llama_cpp.llama_model_params:
        """How it was loaded. A bare pointer does not tell."""
        params: llama_cpp.llama_model_params = self.given.params
        return params


class Context(_Wrapped):
    _field = "ctx"

    @classmethod
    def of(cls, context: ContextLike) -> Context:
        if isinstance(context, Context):
            return cls(context.given)
        return cls(context._ctx if isinstance(context, llama_cpp.Llama) else context)

    @classmethod
    def make(cls, model: Model, params: llama_cpp.llama_context_params, verbose: bool) -> Self:
        return cls(LlamaContext(model=model.given, params=params, verbose=verbose))

    @property
    def model(self) -> Model:
        return Model(self.given.model)

    @property
    def params(self) -> llama_cpp.llama_context_params:
        """How it was made. A bare pointer does not tell."""
        params: llama_cpp.llama_context_params = self.given.params
        return params

    def cut_back(self, n_kept: int) -> bool:
        """Removes sequence 0 from that position on, if its memory can."""
        memory = llama_cpp.llama_get_memory(self.pointer)
        if not memory:
            return False
        if (
            self._overruns_snapshots()
            and llama_cpp.llama_memory_seq_pos_max(memory, 0) >= n_kept > 0
        ):
            return False
        return bool(llama_cpp.llama_memory_seq_rm(memory, 0, n_kept, -1))

    def guard_removals(self) -> None:
        """Has `Llama`'s own loop, which can be called unbound, cut back as safely."""
        if self._overruns_snapshots():
            bare, remove = Context(self.pointer), weakref.WeakMethod(self.given.kv_cache_seq_rm)
            self.given.kv_cache_seq_rm = lambda seq_id, start, end: (
                bare.cut_back(start) if seq_id <= 0 and end < 0 else remove()(seq_id, start, end)  # type: ignore[misc]
            )

    def _overruns_snapshots(self) -> bool:
        return _OVERRUNS_SNAPSHOTS and llama_cpp.llama_n_rs_seq(self.pointer) > 0


ModelLike = llama_cpp.Llama | Pointer | LlamaModel | Model
ContextLike = llama_cpp.Llama | Pointer | LlamaContext | Context
SamplerLike = Pointer | LlamaSampler


def sampler_pointer(sampler: SamplerLike) -> Any:
    return getattr(sampler, "sampler", sampler)
