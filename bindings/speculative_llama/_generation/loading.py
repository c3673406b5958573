"""What speculation adds to the steps of `Llama`'s constructor."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import llama_cpp

from speculative_llama._compat.objects import Context, Model
from speculative_llama._compat.overrides import silenced
from speculative_llama._generation import older_runtime
from speculative_llama._generation.arguments import LLAMA_PARAMETERS
from speculative_llama._generation.heads import heads_beside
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
    inspect_models,
    prepare_context,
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
        self._needs = needs
        names = ("n_batch", "n_ubatch")
        self._n_ubatch = min(theirs.get(name, LLAMA_PARAMETERS[name].default) for name in names)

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

    def prepare_context(self, model: Model, params: llama_cpp.llama_context_params) -> None:
        if params.n_ctx == 0:  # `Llama` sets the batch only once it knows the context
            params.n_ubatch = self._n_ubatch
        if older_runtime.is_in_use():
            self._needs = older_runtime.prepare_context(model, self._needs, params)
        else:
            self._needs = prepare_context(model, self._needs, params, self._kinds, self._options)

    def refuse_adapter(self, path: str) -> None:
        raise FileError(
            f"lora_path is {path}, which is no adapter for this model; verbose=True shows why"
        )

    def open_speculator(
        self, llm: llama_cpp.Llama, target: Context, corpora: Corpora, stack: contextlib.ExitStack
    ) -> Speculator | None:
        if self._is_idle:
            return None
        given_profile, prior = self.arguments.cost_profile, self.arguments.prior
        if not isinstance(prior, bool):
            with Corpora(corpora.vocabulary) as trial:  # its refusal must not pass for the model's
                trial.add("prior", path=prior)
        make = functools.partial(
            Speculator,
            target,
            self._kinds,
            self._options,
            profile=given_profile,
            n_branch_seqs=self._needs.n_branch_seqs,
            corpora=corpora,
            store_profile=given_profile is None,
            prior=prior,
            verify_kernel=self.arguments.verify_kernel,
        )
        with silenced(disable=llm.verbose):
            if self._needs.needs_draft_context:
                try:
                    path, mtp = self._draft_path, self._needs.mtp
                    if older_runtime.is_in_use():
                        return make(
                            draft=older_runtime.open_draft_context(target, path, mtp, stack)
                        )
                    return make(draft=True if path is None else path)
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
