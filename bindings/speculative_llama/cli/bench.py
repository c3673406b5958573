"""`speculative bench`: compares us with llama-cpp-python and llama-server."""

import argparse
import json
from pathlib import Path

from speculative_llama.bench.contenders import CONTENDERS, Contender, select_contenders
from speculative_llama.bench.prompts import WORKLOADS, read_prompts, sample_prompts
from speculative_llama.cli import replay, terminal
from speculative_llama.cli.arguments import (
    Subparsers,
    add_model_arguments,
    amount,
    integer,
    model_settings,
)
from speculative_llama.model_settings import ModelSettings

_PASSES = 3
_REPORT_STARTS = (
    b'{"machine": {"platform"',
    b'{"speculative, chains"',
    b'{"SuffixDecoding, chains"',
)


def register(subparsers: Subparsers) -> None:
    summary = "compare decoding speed with llama-cpp-python and llama-server"
    parser = subparsers.add_parser("bench", help=summary, description=summary)
    add_model_arguments(parser)
    parser.set_defaults(run=run, n_ctx=2048)
    add = parser.add_argument_group("benchmark").add_argument
    add(
        "--contenders",
        metavar="NAMES",
        help=f"some of {', '.join(CONTENDERS)}, separated by commas; plain always runs "
        "(default: all, those that end in -draft only with --draft-model)",
    )
    add(
        "--peer",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="one more peer: the command line of a llama-server or a fork, to which the model, "
        "the address and the settings that it leaves open are appended; may be repeated",
    )
    add("--workload", choices=WORKLOADS, default="unseen", help="default: %(default)s")
    add(
        "--prompts",
        type=Path,
        metavar="JSONL",
        help="in its place, questions in Spec-Bench's format",
    )
    add("--temperature", type=amount, default=0, metavar="X", help="default: greedy")
    for flags, default, minimum, meaning in (
        (("--per-category",), 4, 1, "most prompts of each category"),
        (("--seed",), 0, 0, "picks those prompts"),
        (("-n", "--max-tokens"), 128, 2, "most tokens in an answer"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(*flags, type=integer(minimum), default=default, metavar="N", help=text)
    add(
        "--repeats",
        type=integer(1),
        metavar="N",
        help=f"passes over the prompts, each with new processes (default: {_PASSES}; replay: 1)",
    )
    add("--llama-server", type=Path, metavar="PATH", help="default: build the pinned one, once")
    add("--json", type=Path, metavar="FILE", help="also write the report and every run here")
    add("--chart", type=Path, metavar="FILE", help="also draw the speeds, as .svg, .png or .pdf")
    replay.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.replay and args.peer:
        raise ValueError("a replay runs no server; drop --peer")
    contenders = select_contenders(args.contenders, bool(args.draft_model_path), args.peer)
    args.repeats = args.repeats or (1 if args.replay else _PASSES)
    settings = model_settings(args)
    _check_outputs(args)
    if not args.replay and (args.replay_corpus or args.suffix_decoding):
        raise ValueError("--replay-corpus and --suffix-decoding go with --replay; add it")
    if args.replay and args.chart:
        raise ValueError("a replay has no chart; drop --chart")
    try:
        if args.replay:
            replay.run(args, settings)
        else:
            _race(args, settings, contenders)
    except ModuleNotFoundError as error:
        remedy = "pip install 'speculative-llama[bench]'"
        raise ImportError(f"the benchmark needs {error.name}: {remedy}") from error
    return 0


def _check_outputs(args: argparse.Namespace) -> None:
    """A path that cannot or should not be written fails now, not after an hour."""
    if args.chart and args.chart.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise ValueError(f"--chart is {args.chart}; name a .svg, .png or .pdf file")
    if args.json and args.json.is_file():
        with args.json.open("rb") as file:
            start = file.read(64)
        if start and not start.startswith(_REPORT_STARTS):
            raise ValueError(f"{args.json} exists and is not a report; choose another name")
    for path in filter(None, (args.json, args.chart)):
        path.open("a").close()


def _race(args: argparse.Namespace, settings: ModelSettings, contenders: list[Contender]) -> None:
    from speculative_llama.bench.chart import draw_chart
    from speculative_llama.bench.plan import Plan
    from speculative_llama.bench.report import build_report
    from speculative_llama.bench.schedule import measure
    from speculative_llama.bench.tables import format_report

    prompts = read_prompts(args.prompts or WORKLOADS[args.workload])
    plan = Plan(
        settings=settings,
        contenders=contenders,
        prompts=sample_prompts(prompts, args.per_category, args.seed),
        max_tokens=args.max_tokens,
        repeats=args.repeats,
        llama_server=args.llama_server,
        temperature=args.temperature,
        flash_attention=args.flash_attn,
    )
    report = build_report(plan, *measure(plan))
    if args.json:
        args.json.write_text(json.dumps(report) + "\n", encoding="utf-8")
    terminal.write(format_report(report))
    if args.chart:
        draw_chart(report, args.chart)
