"""A report as a bar chart."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from speculative_llama.bench.contenders import CONTENDERS, PLAIN
from speculative_llama.bench.tables import heading

_OURS = ("#d9480f", "#f59f00", "#e8b48a", "#862e9c")
_PEERS = ("#1c7ed6", "#74c0fc", "#0b7285", "#63c7b2", "#868e96", "#ced4da", "#364fc7")


def draw_chart(report: dict[str, Any], path: Path) -> None:
    """Each contender's speed over plain's. The path's suffix chooses the format."""
    speeds = {name: each["over_plain"] for name, each in report["contenders"].items()}
    categories = [*speeds.pop(PLAIN)["categories"], "all"]
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    colours = {True: iter(_OURS), False: iter(_PEERS)}
    width = 0.85 / max(len(speeds), 1)
    for slot, (name, speed) in enumerate(speeds.items()):
        places = [
            group + width * (slot - (len(speeds) - 1) / 2) for group in range(len(categories))
        ]
        heights = [*speed["categories"].values(), speed["all"]]
        ours = CONTENDERS[name].ours
        bars = axes.bar(places, heights, width, label=name, color=next(colours[ours]))
        if ours:
            axes.bar_label(bars, fmt="%.1f", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8, label=PLAIN)
    axes.set_xticks(range(len(categories)), categories, parse_math=False)
    axes.set_ylabel("decode speed over plain")
    axes.set_title(heading(report), fontsize=9, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=8, ncols=2, frameon=False)
    figure.savefig(path)
