"""The arguments that say which model to load, and how."""

import argparse
import contextlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from speculative_llama.model_files import NAMES, find_model
from speculative_llama.model_settings import THREADS, ModelSettings

type Subparsers = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_model_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """In our spelling and llama.cpp's. Each is named as in the class, and None if absent."""
    group = parser.add_argument_group("model")
    add = group.add_mutually_exclusive_group(required=required).add_argument
    add("-m", "--model", metavar="GGUF", help=f"the model: {NAMES}")
    text = "the same as -m hf:REPO"
    add("-hf", "--hf-repo", dest="model", type="hf:{}".format, metavar="REPO", help=text)
    add = group.add_argument
    draft: dict[str, Any] = {
        "dest": "draft_model_path",
        "help": "a small model or a head that drafts",
    }
    add("-md", "--draft-model", "--model-draft", "--spec-draft-model", metavar="GGUF", **draft)
    add("-hfd", "--hf-repo-draft", type="hf:{}".format, metavar="REPO", **draft)
    text = "auto (the default), none, or kinds such as ngram-simple,draft-mtp"
    add("--speculative", "--spec-type", metavar="KINDS", help=text)
    text = "an option of those kinds, such as draft_n_max=4; may be repeated"
    add("-o", "--option", type=option, action="append", metavar="KEY=VALUE", help=text)
    for name, kind, text, *flags in (
        (
            "n_ctx",
            integer(0),
            "tokens of context (default: what fits)",
            "-c",
            "--context",
            "--ctx-size",
        ),
        (
            "n_batch",
            integer(1),
            f"most tokens in a batch (default: {ModelSettings.batch})",
            "-b",
            "--batch",
            "--batch-size",
        ),
        ("n_threads", integer(1), f"threads (default: {THREADS})", "-t", "--threads"),
        (
            "n_gpu_layers",
            _layers,
            "layers on the GPU, or all (default: 0)",
            "-ngl",
            "--gpu-layers",
            "--n-gpu-layers",
        ),
    ):
        add(*flags, dest=name, type=kind, metavar="N", help=text)
    either = argparse.BooleanOptionalAction
    add("--flash-attention", dest="flash_attn", action=either, help="default: where it is faster")
    add("-fa", "--flash-attn", type=_switch, metavar="on|off|auto", help="the same")
    text = "our CPU kernel for small batches, wherever it is faster; on by default"
    add("--verify-kernel", action=either, help=text)
    add("--cost-profile", metavar="COSTS", help="batch costs, in place of this machine's")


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
        default=THREADS,
        metavar="N",
        help="threads that tokenise (default: %(default)s)",
    )


def model_settings(args: argparse.Namespace) -> ModelSettings:
    given = {
        "draft_model": args.draft_model_path and find_model(args.draft_model_path),
        "speculative": args.speculative,
        "options": dict(args.option or ()),
        "context": "auto" if args.n_ctx is None else args.n_ctx,
        "batch": args.n_batch,
        "threads": args.n_threads,
        "gpu_layers": args.n_gpu_layers,
        "flash_attention": "auto" if args.flash_attn is None else args.flash_attn,
        "verify_kernel": args.verify_kernel,
        "cost_profile": args.cost_profile,
    }
    fields: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    return ModelSettings(find_model(args.model), **fields)


def _layers(text: str) -> int:
    return -1 if text == "all" else integer(-1)(text)


def _switch(text: str) -> bool | None:
    if text not in (values := {"on": True, "off": False, "auto": None}):
        raise argparse.ArgumentTypeError(f"{text} is not on, off or auto")
    return values[text]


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
