"""The second context that the draft-* kinds run in."""

import contextlib

import llama_cpp

from speculative_llama._compat.graph_room import keep_graph_in_room
from speculative_llama._compat.objects import Context, Model
from speculative_llama._native.marshal import StrPath
from speculative_llama.errors import IncompatibleError
from speculative_llama.speculator import Requirements, attach_kernel, inspect_models

# What the caller chose for the target's positions says nothing about another model's.
_ROPE_FIELDS = ("rope_scaling_type", "rope_freq_base", "rope_freq_scale", "yarn_orig_ctx")
# DFlash scores a block of tokens at once. The other kinds score one.
_MOST_BLOCK = 64


def open_draft_context(
    target: Context,
    path: StrPath | None,
    needs: Requirements,
    verify_kernel: bool | str,
    verbose: bool,
    stack: contextlib.ExitStack,
) -> Context:
    """A context like the target's, of the model at `path` or else of the target's MTP layers."""
    params = llama_cpp.llama_context_params.from_buffer_copy(target.params)
    params.n_rs_seq = 0
    params.n_seq_max -= needs.n_branch_seqs
    params.kv_unified = params.kv_unified and params.n_seq_max > 1
    params.embeddings = False
    params.ctx_other = target.pointer
    # Each output reserves a row of the vocabulary, in the graph and again after it.
    params.n_outputs_max = max(
        params.n_seq_max, 1 if needs.mtp else min(params.n_batch, _MOST_BLOCK)
    )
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
            loading = llama_cpp.llama_model_params.from_buffer_copy(model.file[1])
            loading.kv_overrides = None  # type: ignore[assignment]
            loading.load_mtp, loading.use_extra_bufts = needs.mtp, not kernel
            model = stack.enter_context(contextlib.closing(Model.load(path, loading, verbose)))
            attach_kernel(model, kernel)
            keep_graph_in_room(model, params)
        context = Context.make(model, params, verbose)
    except ValueError as error:
        raise IncompatibleError(
            f"llama.cpp cannot run the draft model ({error}); verbose=True shows its reason"
        ) from error
    return stack.enter_context(contextlib.closing(context))
