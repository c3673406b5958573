"""What speculation adds to the steps of `Llama`'s constructor."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import llama_cpp

from speculative_llama._compat.graph_room import keep_graph_in_room
from speculative_llama._compat.objects import Context, Model
from speculative_llama._compat.overrides import silenced
from speculative_llama._generation.arguments import LLAMA_PARAMETERS
from speculative_llama._generation.draft_context import open_draft_context
from speculative_llama._generation.heads import heads_beside
from speculative_llama._generation.prior import open_prior
from speculative_llama._generation.profiles import StoredProfile, profile_key
from speculative_llama._native.marshal import Options, StrPath
from speculative_llama.corpora import Corpora
from speculative_llama.errors import (
    DecodeError,
    FileError,
    IncompatibleError,
    InternalError,
    SpeculativeError,
)
from speculative_llama.speculator import (
    Requirements,
    Speculator,
    attach_kernel,
    inspect_models,
    inspect_target,
)

_log = logging.getLogger("speculative_llama")


@dataclasses.dataclass(frozen=True)
class Arguments:
    """Those that `Llama` does not have."""

    speculative: str
    speculative_options: Options
    draft_model_path: StrPath | None
    cost_profile: str | None
    verify_kernel: bool | str
    prior: bool | StrPath


class Loader:
    """Its methods are called in their order."""

    def __init__(self, path: StrPath, ours: Arguments, theirs: Mapping[str, Any]) -> None:
        self.arguments = ours
        self.keep_profile: Callable[[], None] = lambda: None
        self._kinds, self._options = ours.speculative, ours.speculative_options
        # With nothing asked for, whatever `Llama` can load must load.
        self._is_optional = self._kinds in ("auto", "none") and not (
            self._options or ours.draft_model_path
        )
        self._is_idle = self._is_optional and (theirs.get("vocab_only") or theirs.get("embedding"))
        self._draft_path = ours.draft_model_path
        needs = Requirements(needs_draft_context=False, mtp=False, n_rs_seq=0)
        if not self._is_idle and Path(path).exists():
            needs = inspect_models(
                path, self._kinds, self._options, ours.draft_model_path, ours.verify_kernel
            )
            if self._is_optional and self._kinds == "auto" and not needs.needs_draft_context:
                needs = self._adopt_head(Path(path)) or needs
        names = ("n_ctx", "n_batch", "n_ubatch")
        sizes = [theirs.get(name, LLAMA_PARAMETERS[name].default) for name in names]
        n_ubatch = min((size for size in sizes if size > 0), default=0)
        # llama.cpp needs a row of a batch for each sequence, and embeddings use the ids themselves.
        spare = 0 if theirs.get("embedding") else min(needs.n_branch_seqs, max(n_ubatch - 1, 0))
        n_rs_seq = max(0, min(needs.n_rs_seq, n_ubatch - 2))
        self._needs = dataclasses.replace(needs, n_branch_seqs=spare, n_rs_seq=n_rs_seq)

    def _adopt_head(self, model: Path) -> Requirements | None:
        for head in heads_beside(model):
            try:
                needs = inspect_models(model, "auto", None, head, self.arguments.verify_kernel)
            except SpeculativeError as error:
                _log.warning("Drafting without %s: %s", head, error)
                continue
            self._draft_path = head
            return needs
        return None

    def amend_model_params(self, params: llama_cpp.llama_model_params) -> None:
        params.load_mtp = self._needs.mtp and self._draft_path is None
        params.use_extra_bufts = not self._needs.kernel

    def amend_context_params(self, params: llama_cpp.llama_context_params) -> None:
        params.n_rs_seq = self._needs.n_rs_seq

    def prepare_context(self, model: Model, params: llama_cpp.llama_context_params) -> None:
        attach_kernel(model, self._needs.kernel)
        keep_graph_in_room(model, params)
        self._needs = inspect_target(model, self._needs, self._kinds, self._options)
        if self._needs.n_branch_seqs:
            params.n_seq_max += self._needs.n_branch_seqs
            params.kv_unified = True

    def refuse_adapter(self, path: str) -> None:
        raise FileError(
            f"lora_path is {path}, which is no adapter for this model; verbose=True shows why"
        )

    def open_speculator(
        self, llm: llama_cpp.Llama, target: Context, corpora: Corpora, stack: contextlib.ExitStack
    ) -> Speculator | None:
        if self._is_idle:
            return None
        prior = open_prior(self.arguments.prior, corpora.vocabulary)
        make = functools.partial(self._make, llm, corpora, prior, target)
        with silenced(disable=llm.verbose):
            if self._needs.needs_draft_context:
                try:
                    with contextlib.ExitStack() as attempt:
                        path, kernel = self._draft_path, self.arguments.verify_kernel
                        draft = open_draft_context(
                            target, path, self._needs, kernel, llm.verbose, attempt
                        )
                        speculator = make(draft)
                        stack.push(attempt.pop_all())
                        return speculator
                except (DecodeError, IncompatibleError, InternalError) as error:
                    if not self._is_optional:
                        raise
                    lost = self._draft_path or "the model's MTP layers"
                    _log.warning("Drafting without %s: %s", lost, error)
            try:
                return make()
            except IncompatibleError as error:
                if not self._is_optional:
                    raise
                _log.warning("Generating without speculation: %s", error)
                return None

    def _make(
        self,
        llm: llama_cpp.Llama,
        corpora: Corpora,
        prior: memoryview | None,
        target: Context,
        draft: Context | None = None,
    ) -> Speculator:
        given_profile = self.arguments.cost_profile

        def make(profile: str | None) -> Speculator:
            return Speculator(
                target,
                self._kinds,
                self._options,
                draft=draft,
                profile=profile,
                n_branch_seqs=self._needs.n_branch_seqs,
                corpora=corpora,
                check_profile=given_profile is None,
                prior=prior,
            )

        if given_profile is not None:
            return make(given_profile)
        contexts = [target] if draft is None else [target, draft]
        stored = StoredProfile(profile_key(contexts, bool(llm.lora_path), self._needs.kernel))
        speculator = stored.lend(make)
        self.keep_profile = functools.partial(stored.update, speculator)
        return speculator
