"""`speculative doctor`: checks the installation, and says what a model gets here and why."""

import argparse
import contextlib
import dataclasses
import logging
import platform
from typing import TYPE_CHECKING

from speculative_llama.cli.arguments import Subparsers, add_model_arguments, model_settings
from speculative_llama.cli.terminal import printable

if TYPE_CHECKING:
    from speculative_llama.speculator import Info

# Costs that a busy moment has made unsteady are not kept.
_TRIES = 3
_ROWS_SHOWN = ("1", "2", "4", "8", "16")


def register(subparsers: Subparsers) -> None:
    summary = "check the installation, and with -m say what that model gets here and why"
    parser = subparsers.add_parser("doctor", help=summary, description=summary)
    parser.set_defaults(run=run)
    text = "measure the cost of rows again, and keep the result"
    parser.add_argument("--measure", action="store_true", help=text)
    add_model_arguments(parser, required=False)


def run(args: argparse.Namespace) -> int:
    from speculative_llama._native.handshake import shake_hands
    from speculative_llama._native.runtime import library_path, runtime_info

    if args.measure and not args.model:
        raise ValueError("--measure needs a model; name one with -m")
    report = shake_hands(library_path())
    report.facts["system"] = f"Python {platform.python_version()} on {platform.platform()}"
    if not (report.gaps or args.model):
        report.facts["kinds"] = ", ".join(runtime_info().kinds)
    about_model = _examine(args) if args.model and not report.gaps else "No problems found."
    print(printable(str(report)))
    if not report.gaps:
        print(printable(about_model))
    return 1 if report.gaps else 0


def _examine(args: argparse.Namespace) -> str:
    from speculative_llama.cli.summary import aligned, facts_of

    settings = model_settings(args)
    if args.measure:
        settings = dataclasses.replace(settings, cost_profile="measure")
    logging.getLogger("speculative_llama").setLevel(logging.ERROR)  # the report has its warnings
    for _ in range(_TRIES):
        with contextlib.closing(settings.load_speculative()) as llm:
            facts, info = facts_of(llm), llm.speculative_info
        if info is None or info.profile or "suffix" not in info.kinds:
            break
    if info is None:
        return f"\n{aligned(facts)}\n\nThis is no model that generates text token by token."
    models = [kind for kind in info.kinds if kind.startswith("draft-")]
    facts |= {
        "kernel": facts["kernel"] if info.kernel else "llama.cpp's own",
        "drafts": f"up to {info.max_draft} guesses",
        "trees": f"up to {info.max_branches} branches" if info.max_branches > 1 else "off",
        "heads": ", ".join(models) or "none in the model or beside it, and no draft model (-md)",
        "rows": _costs(info),
    }
    reasons = [f"  {reason}" for reason in info.reasons]
    verdict = ["What holds it back:", *reasons] if reasons else ["Nothing holds it back."]
    return "\n".join(["", aligned(facts), "", *verdict])


def _costs(info: Info) -> str:
    if "suffix" not in info.kinds:
        return "not measured, as these kinds do not go by costs"
    if not info.profile:
        return "the machine was too busy to measure them well; run this again when it is idle"
    costs = {key: float(ns) / 1e6 for key, ns in (each.split("=") for each in info.profile.split())}
    steps = ", ".join(f"{n} in {costs[n]:.1f} ms" for n in _ROWS_SHOWN if n in costs)
    return steps + (
        f"; a guess of the draft model in {costs['draft']:.1f} ms" if costs.get("draft") else ""
    )
