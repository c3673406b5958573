"""Sizes that fit the model and the machine."""

import llama_cpp

from speculative_llama._compat.objects import Model

LEAST_CONTEXT = 4096
MOST_CONTEXT = 32768
# A container may have far less than the machine reports.
_MOST_BYTES = 2 * 2**30


def memory_to_spare() -> int:
    """What one cache may take."""
    import psutil

    return min(int(psutil.virtual_memory().available) // 4, _MOST_BYTES)


def fitting_context(model: Model) -> int:
    """As long as the model was trained for, if a 16-bit cache of that fits."""
    pointer, facts = model.pointer, model.metadata()
    n_heads = max(llama_cpp.llama_model_n_head(pointer), 1)
    head_size = int(
        facts.get(f"{facts['general.architecture']}.attention.key_length")
        or llama_cpp.llama_model_n_embd(pointer) // n_heads
    )
    per_layer = 2 * 2 * head_size * (llama_cpp.llama_model_n_head_kv(pointer) or n_heads)
    affordable = memory_to_spare() // max(per_layer * llama_cpp.llama_model_n_layer(pointer), 1)
    fitting = min(max(affordable // 1024 * 1024, LEAST_CONTEXT), MOST_CONTEXT)
    return min(fitting, llama_cpp.llama_model_n_ctx_train(pointer) or fitting)
