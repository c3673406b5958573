"""Reduces runs to figures: geometric means over a pass's prompts, then medians over passes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import geometric_mean, median
from typing import Any, TypedDict

from speculative_llama.bench.generation import Generation
from speculative_llama.bench.prompts import REPEAT
from speculative_llama.bench.schedule import Run


class Figure(TypedDict):
    """Every category weighs the same in `all`, and exact repeats nothing."""

    categories: dict[str, float]
    all: float


def by_pass(runs: list[Run], value: Callable[[Generation], float]) -> list[Figure]:
    """One contender's figure in each pass."""
    passes: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        passes[run.repeat][run.prompt.category].append(value(run.generation))
    return [_mean(passes[repeat]) for repeat in sorted(passes)]


def ratios(passes: list[Figure], bases: list[Figure]) -> list[Figure]:
    """Within each pass, so that drift between passes cancels."""
    return [
        _combine(pair, lambda values: values[0] / values[1])
        for pair in zip(passes, bases, strict=True)
    ]


def summary(passes: list[Figure]) -> dict[str, Any]:
    """The median, and beside it the lowest and the highest pass."""
    spread = {"lowest": _combine(passes, min), "highest": _combine(passes, max)}
    return {**_combine(passes, median), **spread}


def _mean(values: dict[str, list[float]]) -> Figure:
    categories = {category: geometric_mean(each) for category, each in values.items()}
    unseen = [value for category, value in categories.items() if category != REPEAT]
    return Figure(categories=categories, all=geometric_mean(unseen or categories.values()))


def _combine(figures: Sequence[Figure], function: Callable[[list[float]], float]) -> Figure:
    categories = {
        category: function([each["categories"][category] for each in figures])
        for category in figures[0]["categories"]
    }
    return Figure(categories=categories, all=function([each["all"] for each in figures]))
