"""The arguments that say which model to load, and how."""

import argparse
import contextlib
import math
from collections.abc import Callable
from pathlib import Path

from speculative_llama.cli.model_files import NAMES, find_model
from speculative_llama.model_settings import ModelSettings

type Subparsers = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_model_arguments(parser: argparse.ArgumentParser, flash_help: str = "on by default") -> None:
    group = parser.add_argument_group("model")
    add = group.add_argument
    add("-m", "--model", required=True, metavar="GGUF", help=f"the model: {NAMES}")
    add("--draft-model", metavar="GGUF", help="a small model that drafts for it")
    add(
        "--speculative",
        default=ModelSettings.speculative,
        metavar="KINDS",
        help="auto, none, or kinds such as ngram-simple,draft-mtp (default: %(default)s)",
    )
    add(
        "-o",
        "--option",
        type=option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of those kinds, such as draft_n_max=4; may be repeated",
    )
    for flags, default, minimum, meaning in (
        (("-c", "--context"), ModelSettings.context, 1, "tokens of context"),
        (("-b", "--batch"), ModelSettings.batch, 1, "most tokens in a batch"),
        (("-t", "--threads"), ModelSettings.threads, 1, "threads, for tokens and batches alike"),
        (("--gpu-layers",), ModelSettings.gpu_layers, -1, "layers on the GPU, -1 for all"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(*flags, type=integer(minimum), default=default, metavar="N", help=text)
    # None if neither flag is given, which lets the benchmark choose.
    add("--flash-attention", action=argparse.BooleanOptionalAction, help=flash_help)
    add(
        "--verify-kernel",
        action=argparse.BooleanOptionalAction,
        default=ModelSettings.verify_kernel,
        help="our CPU kernel for small batches, wherever it is faster; on by default",
    )


def add_text_arguments(parser: argparse.ArgumentParser) -> None:
    """For commands that tokenise documents."""
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="a file or a folder")
    add("-m", "--model", type=Path, required=True, metavar="GGUF", help="gives the vocabulary")
    add("--text-field", default="text", metavar="NAME", help="of JSONL objects (default: text)")
    add(
        "-t",
        "--threads",
        type=integer(1),
        default=ModelSettings.threads,
        metavar="N",
        help="threads that tokenise (default: %(default)s)",
    )


def model_settings(args: argparse.Namespace) -> ModelSettings:
    flash = args.flash_attention
    return ModelSettings(
        model=find_model(args.model),
        draft_model=args.draft_model and find_model(args.draft_model),
        speculative=args.speculative,
        options=dict(args.option),
        context=args.context,
        batch=args.batch,
        threads=args.threads,
        gpu_layers=args.gpu_layers,
        flash_attention=ModelSettings.flash_attention if flash is None else flash,
        verify_kernel=args.verify_kernel,
    )


def integer(minimum: int) -> Callable[[str], int]:
    """An argument type. The upper bound is that of llama.cpp's fields, which would wrap."""

    def integer(text: str) -> int:
        if not minimum <= int(text) < 2**31:
            raise argparse.ArgumentTypeError(f"{text} is not from {minimum} to {2**31 - 1}")
        return int(text)

    return integer


def amount(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text} is not a number of 0 or more")


def option(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, as in draft_n_max=4")
    return key, value
