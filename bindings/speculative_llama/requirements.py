"""How to load models and make contexts for a `Speculator`."""

import ctypes
import dataclasses
from dataclasses import dataclass
from typing import Any

import llama_cpp

from speculative_llama._compat.objects import (
    Model,
    ModelLike,
)
from speculative_llama._native import cdef
from speculative_llama._native.marshal import (
    Config,
    Options,
    StrPath,
    pointer,
    string,
    struct,
    text,
)
from speculative_llama._native.runtime import runtime
from speculative_llama.errors import ArgumentError


@dataclass(frozen=True)
class Requirements:
    """How to make the contexts that some kinds need."""

    needs_draft_context: bool
    mtp: bool
    """The draft context is of type MTP, and its model is loaded with `load_mtp`."""
    n_rs_seq: int
    n_branch_seqs: int = 0
    """Sequence ids to add for token trees, with `kv_unified`, as `inspect_target` leaves it."""
    kernel: str = ""
    """For `attach_kernel`, on a target loaded without `use_extra_bufts`; "" for llama.cpp's own."""


def inspect_models(
    target_path: StrPath,
    kinds: str = "auto",
    options: Options | None = None,
    draft_path: StrPath | None = None,
    verify_kernel: bool | str = True,
) -> Requirements:
    """Checks kinds and options against the models' metadata, without loading them."""
    config = Config(kinds, options, kernel_name(verify_kernel))
    found = struct("speculative_requirements")
    runtime().call(
        "speculative_inspect", config.pointer, string(target_path), string(draft_path), found
    )
    return Requirements(
        needs_draft_context=found.draft_context != cdef.SPECULATIVE_DRAFT_CONTEXT_NONE,
        mtp=found.draft_context == cdef.SPECULATIVE_DRAFT_CONTEXT_MTP,
        n_rs_seq=found.n_rs_seq,
        n_branch_seqs=found.n_branch_seqs,
        kernel=text(found.kernel),
    )


def attach_kernel(model: ModelLike, name: str = "auto") -> None:
    """Has the verification kernel compute for a model that was loaded without `use_extra_bufts`."""
    if name:
        runtime().call("speculative_attach_kernel", _model_pointer(model), string(name))


def inspect_target(
    target: ModelLike, needs: Requirements, kinds: str = "auto", options: Options | None = None
) -> Requirements:
    """Amends what `inspect_models` gave, now that the target is loaded."""
    if needs.n_branch_seqs == 0:
        return needs
    config = Config(kinds, options)
    found = struct("speculative_requirements", n_branch_seqs=needs.n_branch_seqs)
    runtime().call("speculative_inspect_model", config.pointer, _model_pointer(target), found)
    return dataclasses.replace(needs, n_branch_seqs=found.n_branch_seqs)


def prepare_context(
    target: ModelLike,
    needs: Requirements,
    params: llama_cpp.llama_context_params,
    kinds: str = "auto",
    options: Options | None = None,
) -> Requirements:
    """Attaches the kernel and amends `params`, for the target's context. Gives what it granted."""
    config, kernel = Config(kinds, options), string(needs.kernel)
    counts = {"n_rs_seq": needs.n_rs_seq, "n_branch_seqs": needs.n_branch_seqs}
    found = struct("speculative_requirements", kernel=kernel, **counts)
    amended = pointer("struct llama_context_params *", ctypes.addressof(params))
    runtime().call(
        "speculative_prepare_context", config.pointer, _model_pointer(target), found, amended
    )
    return dataclasses.replace(needs, n_rs_seq=found.n_rs_seq, n_branch_seqs=found.n_branch_seqs)


def kernel_name(choice: bool | str) -> str:
    if not isinstance(choice, bool | str):
        raise ArgumentError(f"verify_kernel is True, False or a name, not {choice!r}")
    return "none" if not choice else "auto" if choice is True else choice


def _model_pointer(model: ModelLike) -> Any:
    return pointer("struct llama_model *", Model.of(model).pointer)
