"""Turns a benchmark's runs into its report."""

import dataclasses
import os
import platform
import shlex
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import llama_cpp

from speculative_llama.bench.answers import equal, related
from speculative_llama.bench.contenders import KERNEL_ALONE, PLAIN, Contender
from speculative_llama.bench.figures import Figure, by_pass, ratios, summary
from speculative_llama.bench.flash_attention import Choice
from speculative_llama.bench.generation import Generation
from speculative_llama.bench.plan import Plan
from speculative_llama.bench.prompts import EARLIER
from speculative_llama.bench.schedule import Run

# The key of each value of a generation that is also given over plain's, and that of the ratio.
_RATIOS = {
    "tokens_per_second": "over_plain",
    "request_seconds": "request_over_plain",
    "first_token_seconds": "first_token_over_plain",
}
# Sound answers to an open question can have little in common, above all when they are sampled.
_MOST_UNRELATED = 0.25


def build_report(plan: Plan, runs: list[Run], choices: dict[str, Choice]) -> dict[str, Any]:
    """The figures and the runs behind them, as plain JSON values."""
    runs = [run for run in runs if run.prompt.category != EARLIER]
    # An answer that ends at its first token has no decoding speed.
    ended = [run for run in runs if not run.generation.decoded]
    skipped = {run.prompt for run in ended}
    if all(run.prompt in skipped for run in runs):
        names = ", ".join(sorted({run.contender for run in ended}))
        raise ValueError(f"every answer ended at once (from {names}); try other prompts or peers")
    measured = [run for run in runs if run.prompt not in skipped]
    answers = {name: [run for run in measured if run.contender == name] for name in choices}
    figures = {each.name: _figures(each, answers, choices) for each in plan.contenders}
    peers = [
        each
        for each in plan.contenders
        if not each.ours and each.name != PLAIN and not figures[each.name]["unrelated_to_plain"]
    ]
    for ours in (each for each in plan.contenders if each.ours):
        alike = [each.name for each in peers if each.uses_draft_model == ours.uses_draft_model]
        figures[ours.name]["over_best_peer"] = _over_best_peer(ours.name, alike, answers)
    return {
        "machine": {
            "platform": platform.platform(),
            "processors": os.cpu_count(),
            "llama_cpp_python": llama_cpp.__version__,
        },
        "settings": dataclasses.asdict(plan.settings) | {"flash_attention": plan.flash_attention},
        "max_tokens": plan.max_tokens,
        "temperature": plan.temperature,
        "repeats": plan.repeats,
        "prompts": len({run.prompt for run in measured}),
        "skipped_prompts": [prompt.id for prompt in plan.prompts if prompt in skipped],
        "contenders": figures,
        "runs": [_record(run) for run in runs],
    }


def _figures(
    contender: Contender, answers: dict[str, list[Run]], choices: dict[str, Choice]
) -> dict[str, Any]:
    runs, choice = answers[contender.name], choices[contender.name]
    prompts = len({run.prompt for run in runs})
    unrelated = _n_failing(related, runs, answers[PLAIN])
    figures: dict[str, Any] = {
        "ours": contender.ours,
        "command": shlex.join(contender.command) or None,
        "flash_attention": dataclasses.asdict(choice),
        "tokens_per_step": summary(by_pass(runs, lambda g: g.decoded / g.steps)),
        "answer_tokens": summary(by_pass(runs, lambda g: g.decoded + 1)),
        "peak_memory_bytes": max(run.peak_memory for run in runs),
        "prompts_unrelated_to_plain": unrelated,
        "unrelated_to_plain": unrelated > _MOST_UNRELATED * prompts,
    }
    for key, ratio_key in _RATIOS.items():
        own, plain = (by_pass(each, attrgetter(key)) for each in (runs, answers[PLAIN]))
        figures |= {key: summary(own), ratio_key: summary(ratios(own, plain))}
    references = {"prompts_equal_to_plain": PLAIN}
    if contender.ours and contender.uses_kernel and KERNEL_ALONE in answers:
        references["prompts_equal_to_kernel_alone"] = KERNEL_ALONE
    for key, name in references.items():
        # Flash attention changes the rounding.
        comparable = choice.enabled == choices[name].enabled
        figures[key] = prompts - _n_failing(equal, runs, answers[name]) if comparable else None
    return figures


def _n_failing(
    check: Callable[[Generation, Generation], bool], runs: list[Run], reference: list[Run]
) -> int:
    """The prompts whose answer, in any pass, fails the check against the reference's first."""
    first = {run.prompt: run.generation for run in reversed(reference)}
    return len({run.prompt for run in runs if not check(run.generation, first[run.prompt])})


def _over_best_peer(
    ours: str, peers: list[str], answers: dict[str, list[Run]]
) -> dict[str, Any] | None:
    """Each column has its own best peer, which is the same in all passes."""
    if not peers:
        return None
    speed = attrgetter("tokens_per_second")
    passes = {name: by_pass(answers[name], speed) for name in (ours, *peers)}
    medians = {name: summary(passes[name]) for name in peers}
    best = max(peers, key=lambda name: medians[name]["all"])
    best_in = {
        category: max(peers, key=lambda name: medians[name]["categories"][category])
        for category in medians[best]["categories"]
    }
    bases = [
        Figure(
            categories={key: passes[name][at]["categories"][key] for key, name in best_in.items()},
            all=figure["all"],
        )
        for at, figure in enumerate(passes[best])
    ]
    return {**summary(ratios(passes[ours], bases)), "best_over_all": best}


def _record(run: Run) -> dict[str, Any]:
    return {
        "contender": run.contender,
        "prompt": run.prompt.id,
        "category": run.prompt.category,
        "repeat": run.repeat,
        "peak_memory_bytes": run.peak_memory,
        **dataclasses.asdict(run.generation),
    }
