"""A report as Markdown tables, which also read well in a terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from speculative_llama.bench.contenders import PLAIN

_COUNTS = {
    "prompts_equal_to_plain": "answers equal to plain's",
    "prompts_equal_to_kernel_alone": "to kernel-alone's",
    "prompts_unrelated_to_plain": "unrelated to plain's",
}
_FLASH_ATTENTION = {True: "on", False: "off", None: "its own"}


def format_report(report: dict[str, Any]) -> str:
    contenders = report["contenders"]
    parts = [
        heading(report),
        "Figures are medians over the passes, with the lowest and the highest pass in brackets."
        if report["repeats"] > 1
        else "",
        _by_category("decode tokens/s", report, "tokens_per_second", ".1f"),
        _by_category("over plain", report, "over_plain"),
        _by_category("over the best peer", report, "over_best_peer"),
        " ".join(
            f"The best peer of {name} over all is {figures['over_best_peer']['best_over_all']}."
            for name, figures in contenders.items()
            if figures.get("over_best_peer")
        ),
        _by_category("whole request, s", report, "request_seconds"),
        _by_category("that time over plain's", report, "request_over_plain"),
        _by_category("tokens per step", report, "tokens_per_step"),
        _costs(report),
        _answers(report),
        *(
            f"The text of {name} has little to do with plain's, so its speed means nothing and it "
            "is no best peer. --json keeps every answer's text."
            for name, figures in contenders.items()
            if figures["unrelated_to_plain"]
        ),
    ]
    if skipped := report["skipped_prompts"]:
        parts.append(f"Left out because an answer ended at once: prompts {', '.join(skipped)}.")
    return "\n\n".join(filter(None, parts)) + "\n"


def heading(report: dict[str, Any]) -> str:
    settings = report["settings"]
    sampling = f"temperature {report['temperature']}" if report["temperature"] else "greedy"
    return (
        f"{Path(settings['model']).name}, {sampling}; threads: {settings['threads']}, prompts: "
        f"{report['prompts']}, tokens: up to {report['max_tokens']}, passes: {report['repeats']}"
    )


def labelled(report: dict[str, Any]) -> dict[str, Any]:
    """The contenders' figures, under names that warn of nonsense wherever a speed is shown."""
    return {
        f"{name} (unrelated text)" if figures["unrelated_to_plain"] else name: figures
        for name, figures in report["contenders"].items()
    }


def columns(figure: dict[str, Any]) -> list[tuple[float, float, float]]:
    """The median, the lowest and the highest of each category, and last of all."""
    parts = (figure, figure["lowest"], figure["highest"])
    return list(zip(*([*part["categories"].values(), part["all"]] for part in parts), strict=True))


def _cells(
    report: dict[str, Any], figure: dict[str, Any], style: str, unit: float = 1
) -> list[str]:
    layout = "{} ({}-{})" if report["repeats"] > 1 else "{}"
    return [
        layout.format(*(format(value / unit, style) for value in column))
        for column in columns(figure)
    ]


def _by_category(title: str, report: dict[str, Any], key: str, style: str = ".2f") -> str:
    categories = report["contenders"][PLAIN]["tokens_per_second"]["categories"]
    rows = [
        [name, *_cells(report, figures[key], style)]
        for name, figures in labelled(report).items()
        if figures.get(key)
    ]
    return _table(rows, [title, *categories, "all"])


def _costs(report: dict[str, Any]) -> str:
    rows = [
        [
            name,
            _choice(figures["flash_attention"]),
            _cells(report, figures["first_token_seconds"], ".0f", unit=1e-3)[-1],
            _cells(report, figures["first_token_over_plain"], ".2f")[-1],
            f"{figures['peak_memory_bytes'] / 1e6:.0f}",
        ]
        for name, figures in labelled(report).items()
    ]
    return _table(rows, ["", "flash attention", "first token, ms", "over plain", "peak memory, MB"])


def _choice(choice: dict[str, Any]) -> str:
    setting, ratio = _FLASH_ATTENTION[choice["enabled"]], choice["on_over_off"]
    return f"{setting} (on/off {ratio:.2f})" if ratio else setting


def _answers(report: dict[str, Any]) -> str:
    rows = [
        [
            name,
            f"{figures['answer_tokens']['all']:.0f}",
            *(
                "-" if figures.get(key) is None else f"{figures[key]} of {report['prompts']}"
                for key in _COUNTS
            ),
        ]
        for name, figures in labelled(report).items()
    ]
    return _table(rows, ["", "tokens in an answer", *_COUNTS.values()])


def _table(rows: list[list[str]], headers: Sequence[str]) -> str:
    if not rows:
        return ""
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    return tabulate(rows, headers, "github", disable_numparse=True, colalign=alignment)
