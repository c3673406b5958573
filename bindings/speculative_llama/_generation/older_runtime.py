"""The least that generates on a runtime before ABI 1.5, which loads nothing for its host.

There are then no trees, no prior and no stored costs, and a draft model goes without the kernel.
"""

import contextlib
import dataclasses

import llama_cpp

from speculative_llama._compat.objects import Context, Model
from speculative_llama._native.marshal import StrPath
from speculative_llama._native.runtime import runtime
from speculative_llama.errors import IncompatibleError
from speculative_llama.requirements import Requirements, attach_kernel


def is_in_use() -> bool:
    return runtime().abi_version < (1, 5)


def prepare_context(
    model: Model, needs: Requirements, params: llama_cpp.llama_context_params
) -> Requirements:
    attach_kernel(model, needs.kernel)
    params.n_rs_seq = max(0, min(needs.n_rs_seq, params.n_ubatch - 2))
    return dataclasses.replace(needs, n_branch_seqs=0)


def open_draft_context(
    target: Context, path: StrPath | None, mtp: bool, stack: contextlib.ExitStack
) -> Context:
    params = llama_cpp.llama_context_params.from_buffer_copy(target.params)
    params.n_rs_seq, params.ctx_other = 0, target.pointer
    params.ctx_type = llama_cpp.LLAMA_CONTEXT_TYPE_MTP if mtp else params.ctx_type
    loading = llama_cpp.llama_model_params.from_buffer_copy(target.model.params)
    loading.kv_overrides, loading.load_mtp = None, mtp  # type: ignore[assignment]
    try:
        model = target.model
        if path is not None:
            model = stack.enter_context(contextlib.closing(Model.load(path, loading, False)))
        return stack.enter_context(contextlib.closing(Context.make(model, params, False)))
    except ValueError as error:
        raise IncompatibleError(f"llama.cpp cannot run the draft model ({error})") from error
