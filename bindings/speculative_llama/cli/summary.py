"""What a loaded model gets, in words."""

from pathlib import Path

import llama_cpp

from speculative_llama.cli import terminal
from speculative_llama.llama import SpeculativeLlama


def announce(llm: SpeculativeLlama) -> None:
    """The few lines of a start."""
    terminal.tell(aligned(facts_of(llm)))


def facts_of(llm: SpeculativeLlama) -> dict[str, str]:
    n_weights, threads = llama_cpp.llama_model_n_params(llm.model), llm.n_threads_batch
    facts = {
        "model": f"{Path(llm.model_path).name}: {n_weights / 1e6:,.0f}M weights, "
        f"{llm.n_ctx():,} tokens of context, {threads} thread{'s' * (threads != 1)}"
    }
    if (info := llm.speculative_info) is None:
        return facts | {"kinds": "none"}
    share = f"{info.kernel}, for {info.kernel_share:.0%} of the weights"
    return facts | {
        "kernel": share if info.kernel else "llama.cpp's own; `speculative doctor -m` says why",
        "kinds": ", ".join(info.kinds),
    }


def aligned(facts: dict[str, str]) -> str:
    width = max(map(len, facts)) + 2
    return "\n".join(f"{name + ':':{width}}{value}" for name, value in facts.items())
