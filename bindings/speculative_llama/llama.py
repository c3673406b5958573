"""`SpeculativeLlama`: a `Llama` that generates the same output sooner."""

import dataclasses
import functools
import inspect
import os
import types
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import llama_cpp
from llama_cpp._internals import LlamaModel
from llama_cpp._utils import suppress_stdout_stderr

from speculative_llama._compat.graph_room import keep_graph_in_room
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._generation.draft_context import open_draft_context
from speculative_llama._generation.driven import DrivenLlama
from speculative_llama._generation.profiles import profile_key, with_stored_profile
from speculative_llama._native.marshal import Options, StrPath
from speculative_llama._native.runtime import runtime_info
from speculative_llama.corpora import Corpora
from speculative_llama.errors import ArgumentError, IncompatibleError
from speculative_llama.speculator import (
    Info,
    Requirements,
    Speculator,
    attach_kernel,
    inspect_models,
    inspect_target,
)
from speculative_llama.stats import SpeculativeStats

_TokenStream = Generator[int, Sequence[int] | None, None]
_LLAMA_GENERATE = inspect.signature(llama_cpp.Llama.generate)
_LLAMA_PARAMETERS = inspect.signature(llama_cpp.Llama.__init__).parameters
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


class _Loaded:
    """The attribute for the model, which `Llama.__init__` sets before it makes the context."""

    def __set__(self, llm: "SpeculativeLlama", model: LlamaModel) -> None:
        vars(llm)["_loaded_model"] = model
        llm._prepare_context(model)


class SpeculativeLlama(DrivenLlama):
    """A `llama_cpp.Llama` with speculative decoding. It takes every argument of `Llama`, and:

    Args:
        speculative: "auto", "none", or kinds separated by commas.
        speculative_options: options of those kinds, as `runtime_info().options` lists them.
        draft_model_path: a GGUF file for the draft-* kinds; "auto" reads the kind from it.
        cost_profile: batch costs from `speculative_info.profile`, in place of this machine's.
        verify_kernel: True for our CPU kernel wherever it is faster, False for llama.cpp's own,
            or "avx2" or "avx512-vnni" to insist.
    """

    model_params: Any = _Amended()
    context_params: Any = _Amended()
    _loaded_model: Any = _Loaded()

    history_scope: str | None = ""
    """Requests learn from earlier ones of the same scope alone. With None they are private."""

    def __init__(
        self,
        model_path: StrPath,
        *,
        speculative: str = "auto",
        speculative_options: Options | None = None,
        draft_model_path: StrPath | None = None,
        cost_profile: str | None = None,
        verify_kernel: bool | str = True,
        **kwargs: Any,
    ) -> None:
        self._kinds = speculative
        self._options = dict(speculative_options or {})
        self._built_with = (self._kinds, self._options)
        self._draft_model_path = draft_model_path
        self._cost_profile = cost_profile
        self._verify_kernel = verify_kernel
        self._earlier_stats = SpeculativeStats()
        self._max_tokens = 0

        # With nothing asked for, whatever `Llama` can load must load.
        optional = speculative in ("auto", "none") and not (self._options or draft_model_path)
        idle = optional and (kwargs.get("vocab_only") or kwargs.get("embedding"))
        needs = _NO_REQUIREMENTS
        if not idle and Path(model_path).exists():
            needs = inspect_models(
                model_path, speculative, self._options, draft_model_path, verify_kernel
            )
        self._amendments = self._amend(needs, kwargs)
        super().__init__(os.fspath(model_path), **kwargs)
        try:
            self.corpora = self._stack.enter_context(Corpora(Vocabulary(self._model)))
            with suppress_stdout_stderr(disable=self.verbose):
                self._speculator = None if idle else self._open_speculator()
        except BaseException as error:
            if not (optional and isinstance(error, IncompatibleError)):
                self.close()
                raise
        self._first_kinds = self._speculator.info.kinds if self._speculator else ()

    def _amend(self, needs: Requirements, kwargs: dict[str, Any]) -> dict[str, dict[str, object]]:
        names = ("n_ctx", "n_batch", "n_ubatch")
        sizes = [kwargs.get(name, _LLAMA_PARAMETERS[name].default) for name in names]
        n_ubatch = min((size for size in sizes if size > 0), default=0)
        # llama.cpp needs a row of a batch for each sequence, and embeddings use the ids themselves.
        spare = 0 if kwargs.get("embedding") else min(needs.n_branch_seqs, max(n_ubatch - 1, 0))
        self._needs = dataclasses.replace(needs, n_branch_seqs=spare)
        return {
            "model_params": {
                "load_mtp": needs.mtp and self._draft_model_path is None,
                "use_extra_bufts": not needs.kernel,
            },
            "context_params": {"n_rs_seq": max(0, min(needs.n_rs_seq, n_ubatch - 2))},
        }

    def _prepare_context(self, model: LlamaModel) -> None:
        attach_kernel(model, self._needs.kernel)
        keep_graph_in_room(model, self.context_params)
        self._needs = inspect_target(model, self._needs, self._kinds, self._options)
        if self._needs.n_branch_seqs:
            self.context_params.n_seq_max += self._needs.n_branch_seqs
            self.context_params.kv_unified = True

    def _open_speculator(self) -> Speculator:
        needs, target, draft = self._needs, self._context, None
        if needs.needs_draft_context:
            draft = open_draft_context(
                target, self._draft_model_path, needs, self._verify_kernel, self._stack
            )

        def make(profile: str | None) -> Speculator:
            return Speculator(
                target,
                self._kinds,
                self._options,
                draft=draft,
                profile=profile,
                n_branch_seqs=needs.n_branch_seqs,
                corpora=self.corpora,
            )

        if self._cost_profile is not None:
            return make(self._cost_profile)
        contexts = [target] if draft is None else [target, draft]
        key = profile_key(contexts, bool(self.lora_path), needs.kernel)
        return with_stored_profile(key, make)

    @property
    def speculative(self) -> str:
        """The kinds in use. Set it between calls; options that they do not take lie dormant."""
        return self._kinds

    @speculative.setter
    def speculative(self, kinds: str) -> None:
        named = set(str(kinds).replace(",", " ").split())
        if "auto" in named:
            named |= {"suffix", *(kind for kind in self._first_kinds if kind.startswith("draft-"))}
        known = runtime_info().options
        options = {k: v for k, v in self._options.items() if named.intersection(known[k].kinds)}
        self._configure(kinds, options)
        self._kinds = kinds

    @property
    def speculative_options(self) -> Options:
        """Set it as a whole, between calls, to options of the kinds in use."""
        return types.MappingProxyType(self._options)

    @speculative_options.setter
    def speculative_options(self, options: Options) -> None:
        self._configure(self._kinds, options)
        self._options = dict(options)

    def _configure(self, kinds: str, options: Options) -> None:
        with self._turns:
            if self._speculator is not None:
                self._speculator.configure(kinds, options)
            elif options or kinds not in ("auto", "none"):
                raise IncompatibleError(
                    "this model was loaded for embeddings or its vocabulary; to speculate with "
                    "it, name a kind when you load it"
                )

    @property
    def speculative_stats(self) -> SpeculativeStats:
        """What the last generation did, so far."""
        with self._turns.lock:
            now = self._speculator.stats() if self._speculator else SpeculativeStats()
            return now - self._earlier_stats

    @property
    def speculative_info(self) -> Info | None:
        """The kinds in use and their limits; None for a model that does not generate."""
        return self._speculator.info if self._speculator else None

    @property
    def last_token_source(self) -> str:
        """Who had drafted the last token, such as "text" or "corpus"; "" if nobody had."""
        return self._speculator.token_source() if self._speculator else ""

    def forget(self, scope: str | None = None) -> None:
        """Drops what was learned from earlier requests: of one `history_scope`, or of all."""
        with self._turns:
            if self._speculator is not None:
                self._speculator.forget(scope)

    def save_history(self, path: StrPath) -> None:
        """Writes the earlier outputs of `history_scope` as an index, for `corpora.add`."""
        with self._turns:
            scope, words = self.history_scope, self.corpora.vocabulary
            outputs = (
                [] if scope is None or not self._speculator else self._speculator.history(scope)
            )
            if not outputs:
                raise ArgumentError(f"the scope {scope!r} has no history; generate in it first")
            write_index(path, build_index(outputs, words.size, words.fingerprint))

    def save_lookup_cache(self) -> None:
        """Adds what was seen so far to the file `lookup_cache_dynamic`, as closing does."""
        with self._turns:
            if self._speculator is None:
                raise IncompatibleError("this model does not generate, so it has no cache to save")
            self._speculator.flush()

    @functools.wraps(llama_cpp.Llama.generate)
    def generate(self, *args: Any, **kwargs: Any) -> _TokenStream:
        given = _LLAMA_GENERATE.bind(self, *args, **kwargs)
        given.apply_defaults()
        # Mirostat learns from the token that it picked itself, so its pick must stand.
        temperature = 0 if given.arguments["mirostat_mode"] else given.arguments["temp"]
        return self._turns.stream(self._generate(temperature, super().generate(*args, **kwargs)))

    def _generate(self, temperature: float, tokens: _TokenStream) -> _TokenStream:
        max_tokens, self._max_tokens = self._max_tokens, 0
        if self._speculator is not None:
            self._n_driven = None
            self._earlier_stats = self._speculator.stats()
            self._speculator.set_request(
                max_tokens=max_tokens,
                temperature=temperature,
                seed=self._seed % 2**32,
                scope=self.history_scope,
            )
        yield from tokens

    def _open_request(self, speculator: Speculator) -> None:
        speculator.set_request(scope=self.history_scope)

    def _create_completion(self, *args: Any, **kwargs: Any) -> Any:
        chunks = super()._create_completion(*args, **kwargs)
        return self._turns.stream(self._complete(kwargs.get("max_tokens") or 0, chunks))

    def _complete(self, max_tokens: int, chunks: Iterator[Any]) -> Generator[Any, None, None]:
        # `generate` has no argument for it, and starts before the first chunk comes.
        self._max_tokens = min(max(max_tokens, 0), self._n_ctx)
        try:
            yield from chunks
        except BaseException:
            self._max_tokens = 0
            raise

    def __getstate__(self) -> dict[str, Any]:
        return {
            **super().__getstate__(),  # type: ignore[no-untyped-call]
            "speculative": self._built_with[0],
            "speculative_options": self._built_with[1],
            "draft_model_path": self._draft_model_path,
            "cost_profile": self._cost_profile,
            "verify_kernel": self._verify_kernel,
            "switched_to": (self._kinds, self._options),
            "history_scope": self.history_scope,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.history_scope = state.pop("history_scope", "")
        kinds, options = state.pop("switched_to", (None, None))
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if kinds is not None and (kinds, options) != self._built_with:
            self._options = options
            self.speculative = kinds
