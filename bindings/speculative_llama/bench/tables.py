"""A report as Markdown tables, which also read well in a terminal."""

from pathlib import Path
from typing import Any

from tabulate import tabulate

from speculative_llama.bench.contenders import PLAIN

_EQUALITIES = {
    "prompts_equal_to_plain": "answers equal to plain's",
    "prompts_equal_to_kernel_alone": "to kernel-alone's",
}


def format_report(report: dict[str, Any]) -> str:
    contenders = report["contenders"]
    parts = [
        heading(report),
        _by_category("decode tokens/s", contenders, "tokens_per_second", ".1f"),
        _by_category("over plain", contenders, "over_plain"),
        _by_category("over the best peer", contenders, "over_best_peer"),
        " ".join(
            f"The best peer of {name} over all is {figures['over_best_peer']['best_over_all']}."
            for name, figures in contenders.items()
            if figures.get("over_best_peer")
        ),
        _by_category("tokens per step", contenders, "tokens_per_step"),
        _costs(contenders, report["prompts"]),
    ]
    if skipped := report["skipped_prompts"]:
        parts.append(f"Left out because an answer ended at once: prompts {', '.join(skipped)}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def heading(report: dict[str, Any]) -> str:
    settings = report["settings"]
    sampling = f"temperature {report['temperature']}" if report["temperature"] else "greedy"
    return (
        f"{Path(settings['model']).name}, {sampling}; threads: {settings['threads']}, prompts: "
        f"{report['prompts']}, tokens: up to {report['max_tokens']}, repeats: {report['repeats']}"
    )


def _by_category(title: str, contenders: dict[str, Any], key: str, style: str = ".2f") -> str:
    categories = contenders[PLAIN]["tokens_per_second"]["categories"]
    rows = [
        [name, *(figure["categories"][each] for each in categories), figure["all"]]
        for name, figures in contenders.items()
        if (figure := figures.get(key))
    ]
    return tabulate(rows, [title, *categories, "all"], "github", floatfmt=style) if rows else ""


def _costs(contenders: dict[str, Any], prompts: int) -> str:
    rows = [
        [
            name,
            figures["first_token_seconds"]["all"] * 1000,
            figures["first_token_over_plain"]["all"],
            figures["peak_memory_bytes"] / 1e6,
            *(f"{figures[key]} of {prompts}" if key in figures else "" for key in _EQUALITIES),
        ]
        for name, figures in contenders.items()
    ]
    headers = ["", "first token, ms", "over plain", "peak memory, MB", *_EQUALITIES.values()]
    return tabulate(rows, headers, "github", floatfmt=("", ".0f", ".2f", ".0f"))
