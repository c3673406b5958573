"""The second context that the draft-* kinds run in."""

import contextlib
import os

import llama_cpp
from llama_cpp._internals import LlamaContext, LlamaModel

from speculative_llama._compat.graph_room import keep_graph_in_room
from speculative_llama._native.marshal import StrPath
from speculative_llama.errors import IncompatibleError
from speculative_llama.speculator import Requirements, attach_kernel, inspect_models

# What the caller chose for the target's positions says nothing about another model's.
_ROPE_FIELDS = ("rope_scaling_type", "rope_freq_base", "rope_freq_scale", "yarn_orig_ctx")


def open_draft_context(
    target: LlamaContext,
    path: StrPath | None,
    needs: Requirements,
    verify_kernel: bool | str,
    stack: contextlib.ExitStack,
) -> LlamaContext:
    """A context like the target's, of the model at `path` or else of the target's MTP layers."""
    params = llama_cpp.llama_context_params.from_buffer_copy(target.params)
    params.n_rs_seq = 0
    params.n_seq_max -= needs.n_branch_seqs
    params.kv_unified = params.kv_unified and params.n_seq_max > 1
    params.embeddings = False
    params.ctx_other = target.ctx
    if needs.mtp:
        params.ctx_type = llama_cpp.LLAMA_CONTEXT_TYPE_MTP
    else:
        defaults = llama_cpp.llama_context_default_params()
        for field in _ROPE_FIELDS:
            setattr(params, field, getattr(defaults, field))
    try:
        model = target.model
        if path is not None:
            kernel = inspect_models(path, "none", verify_kernel=verify_kernel).kernel
            model = _load(target.model, path, needs.mtp, kernel, stack)
            keep_graph_in_room(model, params)
        context = LlamaContext(model=model, params=params, verbose=target.verbose)
    except ValueError as error:
        raise IncompatibleError(
            f"llama.cpp cannot run the draft model ({error}); verbose=True shows its reason"
        ) from error
    return stack.enter_context(contextlib.closing(context))


def _load(
    target: LlamaModel, path: StrPath, mtp: bool, kernel: str, stack: contextlib.ExitStack
) -> LlamaModel:
    params = llama_cpp.llama_model_params.from_buffer_copy(target.params)
    params.kv_overrides = None  # type: ignore[assignment]
    params.load_mtp = mtp
    params.use_extra_bufts = not kernel
    model = LlamaModel(path_model=os.fspath(path), params=params, verbose=target.verbose)
    stack.enter_context(contextlib.closing(model))
    attach_kernel(model, kernel)
    return model
