"""`speculative generate`: streams one answer, then reports speed and acceptance."""

import argparse
import contextlib
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from speculative_llama.cli import terminal
from speculative_llama.cli.arguments import (
    Subparsers,
    add_model_arguments,
    amount,
    integer,
    model_settings,
)

if TYPE_CHECKING:
    from speculative_llama import SpeculativeLlama

# Arguments of create_completion, with Llama's defaults.
_SAMPLING = {
    "temperature": (0.8, "0 picks the likeliest token"),
    "top_k": (40, "keep this many tokens, 0 for all"),
    "top_p": (0.95, "keep this much of the probability"),
    "min_p": (0.05, "drop tokens below this share of the likeliest"),
    "repeat_penalty": (1.0, "1 for none"),
}
# ANSI colours of the planner's sources. Any other source is a kind.
_COLOURS = {"text": 32, "history": 36, "corpus": 34, "cache": 31, "recycled": 33}
_OTHER_COLOUR = 35


def register(subparsers: Subparsers) -> None:
    summary = "stream an answer to stdout, then its speed and acceptance to stderr"
    parser = subparsers.add_parser("generate", help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument("prompt", nargs="?", default="-", help="default: read standard input")
    parser.add_argument("--raw", action="store_true", help="do not apply the chat template")
    parser.add_argument(
        "--corpus",
        action="append",
        default=[],
        metavar="PATH",
        help="an index, text file, JSONL file or folder to draft from; may be repeated",
    )
    parser.add_argument("--color", action="store_true", help="colour tokens by who drafted them")
    add_model_arguments(parser)
    add = parser.add_argument_group("sampling").add_argument
    add("-n", "--max-tokens", type=integer(1), metavar="N", help="default: fill the context")
    add("--seed", type=integer(0), metavar="N", help="default: a fixed seed")
    for name, (default, meaning) in _SAMPLING.items():
        add(
            f"--{name.replace('_', '-')}",
            type=integer(0) if isinstance(default, int) else amount,
            default=default,
            metavar="X",
            help=f"{meaning} (default: %(default)s)",
        )


def run(args: argparse.Namespace) -> int:
    settings = model_settings(args)
    prompt = _read_prompt(args.prompt)
    with contextlib.closing(settings.load_speculative()) as llm:
        for number, path in enumerate(args.corpus):
            llm.corpora.add(str(number), path=path)
        last = "\n"
        sources: dict[str, int] = {}
        with contextlib.closing(_stream(llm, prompt, args)) as pieces:
            for last in filter(None, pieces):
                source = llm.last_token_source if args.color else ""
                if source:
                    sources.setdefault(source, _COLOURS.get(source, _OTHER_COLOUR))
                terminal.write(last, sources.get(source))
        if not last.endswith("\n"):
            terminal.write("\n")
        stats = llm.speculative_stats
    if sources:
        legend = " ".join(terminal.coloured(source, colour) for source, colour in sources.items())
        print(f"Drafted by: {legend}", file=sys.stderr)
    print(
        f"{stats.generated} tokens at {stats.tokens_per_second:.1f} tokens/s, "
        f"{stats.tokens_per_step:.2f} per step; "
        f"{stats.accepted} of {stats.drafted} drafted tokens accepted "
        f"({stats.acceptance_rate:.0%})",
        file=sys.stderr,
    )
    return 0


def _read_prompt(argument: str) -> str:
    if argument == "-" and sys.stdin.isatty():
        print("Type the prompt, then Ctrl-D on a line of its own.", file=sys.stderr)
    try:
        prompt = sys.stdin.buffer.read().decode("utf-8-sig") if argument == "-" else argument
    except UnicodeDecodeError as error:
        raise ValueError(f"standard input is not UTF-8 text: {error}") from error
    if not prompt:
        raise ValueError("the prompt is empty; give it as an argument or on standard input")
    return prompt


def _stream(llm: SpeculativeLlama, prompt: str, args: argparse.Namespace) -> Generator[str | None]:
    sampling = {name: getattr(args, name) for name in (*_SAMPLING, "max_tokens", "seed")}
    chunk: Any
    if args.raw:
        for chunk in llm.create_completion(prompt, stream=True, **sampling):
            yield chunk["choices"][0]["text"]
    elif "tokenizer.chat_template" in llm.metadata:
        message: Any = {"role": "user", "content": prompt}
        for chunk in llm.create_chat_completion([message], stream=True, **sampling):
            yield chunk["choices"][0]["delta"].get("content")
    else:
        raise ValueError(f"{args.model} has no chat template; pass --raw")
