"""`speculative bench`: compares us with llama-cpp-python and llama-server."""

import argparse
import json
from pathlib import Path

from speculative_llama.bench.contenders import CONTENDERS, select_contenders
from speculative_llama.bench.prompts import BUILT_IN, read_prompts, sample_prompts
from speculative_llama.cli import terminal
from speculative_llama.cli.arguments import Subparsers, add_model_arguments, integer, model_settings


def register(subparsers: Subparsers) -> None:
    summary = "compare greedy decoding speed with llama-cpp-python and llama-server"
    parser = subparsers.add_parser("bench", help=summary, description=summary)
    add_model_arguments(parser)
    parser.set_defaults(run=run, context=2048)
    add = parser.add_argument_group("benchmark").add_argument
    add(
        "--contenders",
        metavar="NAMES",
        help=f"some of {', '.join(CONTENDERS)}, separated by commas; plain always runs "
        "(default: all, those that end in -draft only with --draft-model)",
    )
    add(
        "--prompts",
        type=Path,
        default=BUILT_IN,
        metavar="JSONL",
        help="questions in Spec-Bench's format (default: the built-in ones)",
    )
    for flags, default, minimum, meaning in (
        (("--per-category",), 4, 1, "most prompts of each category"),
        (("--seed",), 0, 0, "picks those prompts"),
        (("-n", "--max-tokens"), 128, 2, "most tokens in an answer"),
        (("--repeats",), 1, 1, "passes over the prompts, each with new processes"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(*flags, type=integer(minimum), default=default, metavar="N", help=text)
    add("--llama-server", type=Path, metavar="PATH", help="default: build the pinned one, once")
    add("--json", type=Path, metavar="FILE", help="also write the report and every run here")


def run(args: argparse.Namespace) -> int:
    try:
        from speculative_llama.bench.report import build_report
        from speculative_llama.bench.schedule import Plan, measure
        from speculative_llama.bench.tables import format_report
    except ModuleNotFoundError as error:
        remedy = "pip install 'speculative-llama[bench]'"
        raise ImportError(f"the benchmark needs {error.name}: {remedy}") from error

    settings = model_settings(args)
    plan = Plan(
        settings=settings,
        contenders=select_contenders(args.contenders, settings.draft_model is not None),
        prompts=sample_prompts(read_prompts(args.prompts), args.per_category, args.seed),
        max_tokens=args.max_tokens,
        repeats=args.repeats,
        llama_server=args.llama_server,
    )
    if args.json:
        # An unwritable path should fail now, not after an hour.
        args.json.open("a").close()
    report = build_report(plan, measure(plan))
    if args.json:
        args.json.write_text(json.dumps(report) + "\n", encoding="utf-8")
    terminal.write(format_report(report))
    return 0
