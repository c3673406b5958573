"""Reduces runs to figures: medians over repeats, then geometric means over prompts."""

import dataclasses
import os
import platform
from collections import defaultdict
from collections.abc import Callable
from statistics import geometric_mean, median
from typing import Any, TypedDict

import llama_cpp

from speculative_llama.bench.contenders import KERNEL_ALONE, PLAIN, Contender
from speculative_llama.bench.generation import Generation
from speculative_llama.bench.prompts import EARLIER, REPEAT, Prompt
from speculative_llama.bench.schedule import Plan, Run

# One contender's runs of each prompt, in the order of the repeats.
Answers = dict[Prompt, list[Run]]


class Figure(TypedDict):
    """Every category weighs the same in `all`, and exact repeats nothing."""

    categories: dict[str, float]
    all: float


def build_report(plan: Plan, runs: list[Run]) -> dict[str, Any]:
    """The figures and the runs behind them, as plain JSON values."""
    # An answer that ends at its first token has no decoding speed.
    runs = [run for run in runs if run.prompt.category != EARLIER]
    skipped = {run.prompt for run in runs if not run.generation.decoded}
    if all(run.prompt in skipped for run in runs):
        raise ValueError("the model ended every answer at once; try other prompts")
    answers: dict[str, Answers] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run.prompt not in skipped:
            answers[run.contender][run.prompt].append(run)
    figures = {each.name: _figures(answers[each.name], answers[PLAIN]) for each in plan.contenders}
    speeds = {each: figures[each.name]["tokens_per_second"] for each in plan.contenders}
    for ours in (each for each in plan.contenders if each.ours):
        figures[ours.name]["over_best_peer"] = _over_best_peer(ours, speeds)
        if ours.uses_kernel and KERNEL_ALONE in figures:
            equal = _n_equal(answers[ours.name], answers[KERNEL_ALONE])
            figures[ours.name]["prompts_equal_to_kernel_alone"] = equal
    return {
        "machine": {
            "platform": platform.platform(),
            "processors": os.cpu_count(),
            "llama_cpp_python": llama_cpp.__version__,
        },
        "settings": dataclasses.asdict(plan.settings),
        "max_tokens": plan.max_tokens,
        "temperature": plan.temperature,
        "repeats": plan.repeats,
        "prompts": len(answers[PLAIN]),
        "skipped_prompts": [prompt.id for prompt in plan.prompts if prompt in skipped],
        "contenders": figures,
        "runs": [_record(run) for run in runs],
    }


def _figures(answers: Answers, plain: Answers) -> dict[str, Any]:
    speed, plain_speed = (_mean(each, lambda g: g.tokens_per_second) for each in (answers, plain))
    wait, plain_wait = (_mean(each, lambda g: g.first_token_seconds) for each in (answers, plain))
    return {
        "tokens_per_second": speed,
        "over_plain": _ratio(speed, plain_speed),
        "first_token_seconds": wait,
        "first_token_over_plain": _ratio(wait, plain_wait),
        "tokens_per_step": _mean(answers, lambda g: g.decoded / g.steps),
        "peak_memory_bytes": max(run.peak_memory for runs in answers.values() for run in runs),
        "prompts_equal_to_plain": _n_equal(answers, plain),
    }


def _n_equal(answers: Answers, reference: Answers) -> int:
    return sum(
        all(run.generation.tokens == reference[prompt][0].generation.tokens for run in runs)
        for prompt, runs in answers.items()
    )


def _mean(answers: Answers, value: Callable[[Generation], float]) -> Figure:
    medians = defaultdict(list)
    for prompt, runs in answers.items():
        medians[prompt.category].append(median(value(run.generation) for run in runs))
    categories = {category: geometric_mean(values) for category, values in medians.items()}
    unseen = [value for category, value in categories.items() if category != REPEAT]
    return Figure(categories=categories, all=geometric_mean(unseen or categories.values()))


def _ratio(figure: Figure, base: Figure) -> Figure:
    categories = {key: each / base["categories"][key] for key, each in figure["categories"].items()}
    return Figure(categories=categories, all=figure["all"] / base["all"])


def _over_best_peer(ours: Contender, speeds: dict[Contender, Figure]) -> dict[str, Any] | None:
    """Against the peers that have a draft model if we do. Each category has its own best."""
    peers = {
        each.name: speed
        for each, speed in speeds.items()
        if not each.ours and each.name != PLAIN and each.uses_draft_model == ours.uses_draft_model
    }
    if not peers:
        return None
    best = max(peers, key=lambda name: peers[name]["all"])
    categories = {
        category: max(speed["categories"][category] for speed in peers.values())
        for category in speeds[ours]["categories"]
    }
    ratio = _ratio(speeds[ours], Figure(categories=categories, all=peers[best]["all"]))
    return {**ratio, "best_over_all": best}


def _record(run: Run) -> dict[str, Any]:
    return {
        "contender": run.contender,
        "prompt": run.prompt.id,
        "category": run.prompt.category,
        "repeat": run.repeat,
        "peak_memory_bytes": run.peak_memory,
        **dataclasses.asdict(run.generation),
    }
