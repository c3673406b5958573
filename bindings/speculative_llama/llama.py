"""`SpeculativeLlama`: a `Llama` that generates the same output sooner."""

import functools
import inspect
import os
import threading
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import llama_cpp
from llama_cpp._utils import suppress_stdout_stderr

from speculative_llama._marshal import Options, StrPath
from speculative_llama.draft_context import open_draft_context
from speculative_llama.driven import DrivenLlama
from speculative_llama.errors import IncompatibleError
from speculative_llama.profiles import profile_key, with_stored_profile
from speculative_llama.speculator import Info, Requirements, Speculator, inspect_models
from speculative_llama.stats import SpeculativeStats

_Item = TypeVar("_Item")
_HOST_PARAMETERS = inspect.signature(llama_cpp.Llama.__init__).parameters
_NO_REQUIREMENTS = Requirements(needs_draft_context=False, mtp=False, n_rs_seq=0)


class _Amended:
    """An attribute that `Llama.__init__` fills with llama.cpp's defaults, which we then amend.

    That is our only way to set what it has no argument for, before it loads the model.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, llm: "SpeculativeLlama", params: object) -> None:
        for field, value in llm._amendments[self._name].items():
            setattr(params, field, value)
        vars(llm)[self._name] = params


class SpeculativeLlama(DrivenLlama):
    """A `llama_cpp.Llama` with speculative decoding. It takes every argument of `Llama`, and:

    Args:
        speculative: "auto", "none", or kinds separated by commas.
        speculative_options: options of those kinds, as `runtime_info().options` lists them.
        draft_model_path: a GGUF file for the draft-* kinds; "auto" reads the kind from it.
        cost_profile: batch costs from `speculative_info.profile`, in place of this machine's.
    """

    model_params: Any = _Amended()
    context_params: Any = _Amended()

    def __init__(
        self,
        model_path: StrPath,
        *,
        speculative: str = "auto",
        speculative_options: Options | None = None,
        draft_model_path: StrPath | None = None,
        cost_profile: str | None = None,
        **kwargs: Any,
    ) -> None:
        self._lock = threading.RLock()
        self._kinds = speculative
        self._options = dict(speculative_options or {})
        self._draft_model_path = draft_model_path
        self._cost_profile = cost_profile
        self._earlier_stats = SpeculativeStats()
        self._max_tokens = 0

        # With nothing asked for, whatever `Llama` can load must load.
        optional = speculative in ("auto", "none") and not (self._options or draft_model_path)
        idle = optional and (kwargs.get("vocab_only") or kwargs.get("embedding"))
        needs = _NO_REQUIREMENTS
        if not idle and Path(model_path).exists():
            needs = inspect_models(model_path, speculative, self._options, draft_model_path)
        self._amendments = self._amend(needs, kwargs)
        super().__init__(os.fspath(model_path), **kwargs)
        try:
            with suppress_stdout_stderr(disable=self.verbose):
                self._speculator = None if idle else self._open_speculator(needs)
        except BaseException as error:
            if not (optional and isinstance(error, IncompatibleError)):
                self.close()
                raise

    def _amend(self, needs: Requirements, kwargs: dict[str, Any]) -> dict[str, dict[str, object]]:
        names = ("n_ctx", "n_batch", "n_ubatch")
        sizes = [kwargs.get(name, _HOST_PARAMETERS[name].default) for name in names]
        n_ubatch = min((size for size in sizes if size > 0), default=0)
        return {
            "model_params": {"load_mtp": needs.mtp and self._draft_model_path is None},
            "context_params": {"n_rs_seq": max(0, min(needs.n_rs_seq, n_ubatch - 2))},
        }

    def _open_speculator(self, needs: Requirements) -> Speculator:
        target, draft = self._context, None
        if needs.needs_draft_context:
            draft = open_draft_context(target, self._draft_model_path, needs.mtp, self._stack)

        def make(profile: str | None) -> Speculator:
            return Speculator(target, self._kinds, self._options, draft=draft, profile=profile)

        if self._cost_profile is not None:
            return make(self._cost_profile)
        key = profile_key([target] if draft is None else [target, draft], bool(self.lora_path))
        return with_stored_profile(key, make)

    @property
    def speculative_stats(self) -> SpeculativeStats:
        """What the last generation did, so far."""
        with self._lock:
            now = self._speculator.stats() if self._speculator else SpeculativeStats()
            return now - self._earlier_stats

    @property
    def speculative_info(self) -> Info | None:
        """The kinds in use and their limits; None for a model that does not generate."""
        return self._speculator.info if self._speculator else None

    @functools.wraps(llama_cpp.Llama.generate)
    def generate(self, *args: Any, **kwargs: Any) -> Generator[int, Sequence[int] | None, None]:
        with self._lock:
            max_tokens, self._max_tokens = self._max_tokens, 0
            if self._speculator is not None:
                self._n_driven = None
                self._earlier_stats = self._speculator.stats()
                self._speculator.set_request(max_tokens=max_tokens)
        yield from super().generate(*args, **kwargs)

    def _create_completion(self, *args: Any, **kwargs: Any) -> Any:
        self._max_tokens = min(max(kwargs.get("max_tokens") or 0, 0), self._n_ctx)
        try:
            yield from super()._create_completion(*args, **kwargs)
        finally:
            self._max_tokens = 0

    def __getstate__(self) -> dict[str, Any]:
        return {
            **super().__getstate__(),  # type: ignore[no-untyped-call]
            "speculative": self._kinds,
            "speculative_options": self._options,
            "draft_model_path": self._draft_model_path,
            "cost_profile": self._cost_profile,
        }

    def close(self) -> None:
        # A constructor that failed early leaves nothing to close.
        if hasattr(self, "_stack"):
            with self._lock:
                super().close()
