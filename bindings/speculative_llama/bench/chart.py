"""A report as a bar chart."""

from itertools import cycle
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from speculative_llama.bench.contenders import PLAIN
from speculative_llama.bench.tables import columns, heading, labelled

_OURS = ("#d9480f", "#f59f00", "#e8b48a", "#862e9c")
_PEERS = ("#1c7ed6", "#74c0fc", "#0b7285", "#63c7b2", "#868e96", "#ced4da", "#364fc7")
_NAMED_PEERS = ("#2b8a3e", "#94d82d", "#343a40", "#5c940d")


def draw_chart(report: dict[str, Any], path: Path) -> None:
    """Each contender's speed over plain's, and its spread. The suffix chooses the format."""
    categories = [*report["contenders"][PLAIN]["over_plain"]["categories"], "all"]
    _plain, *others = labelled(report).items()
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    ours, peers, named_peers = cycle(_OURS), cycle(_PEERS), cycle(_NAMED_PEERS)
    width = 0.85 / max(len(others), 1)
    for slot, (name, figures) in enumerate(others):
        places = [
            group + width * (slot - (len(others) - 1) / 2) for group in range(len(categories))
        ]
        heights, lowest, highest = zip(*columns(figures["over_plain"]), strict=True)
        colours = ours if figures["ours"] else named_peers if figures["command"] else peers
        axes.bar(places, heights, width, label=name, color=next(colours))
        axes.vlines(places, lowest, highest, color="black", linewidth=0.6)
        if figures["ours"]:
            for place, height, top in zip(places, heights, highest, strict=True):
                axes.text(place, top, f"{height:.1f}", ha="center", va="bottom", fontsize=7)
    axes.axhline(1, color="black", linewidth=0.8, label=PLAIN)
    axes.set_xticks(range(len(categories)), categories, parse_math=False)
    axes.set_ylabel("decode speed over plain")
    axes.set_title(heading(report), fontsize=9, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(fontsize=8, ncols=2, frameon=False)
    figure.savefig(path)
