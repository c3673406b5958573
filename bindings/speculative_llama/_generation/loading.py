"""What speculation adds to the steps of `Llama`'s constructor."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import llama_cpp

from speculative_llama._compat.objects import Context, Model
from speculative_llama._compat.overrides import silenced
from speculative_llama._generation import older_runtime
from speculative_llama._generation.arguments import LLAMA_PARAMETERS
from speculative_llama._generation.fitting import fitting_context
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
from speculative_llama.requirements import Requirements, inspect_models, prepare_context
from speculative_llama.speculator import Speculator

_log = logging.getLogger("speculative_llama")


def log_reasons(reasons: Iterable[str]) -> None:
    """A line for each. A warning if a head is lost, or the kernel or threads could do better."""
    for reason in reasons:
        is_fixable = reason.startswith("heads:") or (
            reason.startswith(("kernel:", "threads:")) and ";" in reason
        )
        _log.log(logging.WARNING if is_fixable else logging.INFO, "%s", reason)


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

    def __init__(
        self, path: StrPath, ours: Arguments, theirs: Mapping[str, Any], automatic: set[str]
    ) -> None:
        self.arguments, self._automatic = ours, automatic
        # What it had to go without, in the form of `Info.reasons`.
        self.reasons: list[str] = []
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
                self._go_without(head, error)
                continue
            self._draft_path = head
            return needs
        return None

    def _go_without(self, lost: StrPath, cause: SpeculativeError) -> None:
        self.reasons.append(f"heads: drafting without {lost}, as {cause}")

    def amend_model_params(self, params: llama_cpp.llama_model_params) -> None:
        params.load_mtp = self._needs.mtp and self._draft_path is None
        params.use_extra_bufts = not self._needs.kernel

    def prepare_context(self, model: Model, params: llama_cpp.llama_context_params) -> None:
        self._fit(model, params)
        if params.n_ctx == 0:  # `Llama` sets the batch only once it knows the context
            params.n_ubatch = self._n_ubatch
        if older_runtime.is_in_use():
            self._needs = older_runtime.prepare_context(model, self._needs, params)
        else:
            self._needs = prepare_context(model, self._needs, params, self._kinds, self._options)

    def _fit(self, model: Model, params: llama_cpp.llama_context_params) -> None:
        is_offloaded = llama_cpp.llama_supports_gpu_offload() and model.params.n_gpu_layers != 0
        if llama_cpp.llama_supports_gpu_offload() and not is_offloaded:
            self.reasons.append(
                "GPU: llama.cpp can use one, and has no layers there; try n_gpu_layers=-1"
            )
        if "n_ctx" in self._automatic and not model.params.vocab_only:
            params.n_ctx = fitting_context(model)
        # llama.cpp's own is the slower one on a CPU, but quantised values need it.
        if "flash_attn" in self._automatic and (
            self._needs.kernel or is_offloaded or params.type_v != llama_cpp.GGML_TYPE_F16
        ):
            params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED

    def refuse_adapter(self, path: str) -> None:
        raise FileError(
            f"lora_path is {path}, which is no adapter for this model; verbose=True shows why"
        )

    def open_speculator(
        self, llm: llama_cpp.Llama, target: Context, corpora: Corpora, stack: contextlib.ExitStack
    ) -> Speculator | None:
        if self._is_idle:
            return None
        measures = self.arguments.cost_profile == "measure"
        given_profile, prior = (
            None if measures else self.arguments.cost_profile,
            self.arguments.prior,
        )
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
            measure_again=measures,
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
                    self._go_without(lost, error)
            try:
                return make()
            except IncompatibleError as error:
                if not self._is_optional:
                    raise
                _log.warning("Generating without speculation: %s", error)
                return None
