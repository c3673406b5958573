"""`speculative generate`: streams one answer, then reports speed and acceptance."""

import argparse
import contextlib
import dataclasses
import os
import stat
import sys
import threading
from typing import Literal

from speculative_llama.cli import terminal
from speculative_llama.cli.answers import Answerer, add_answer_arguments, require_template
from speculative_llama.cli.arguments import Subparsers, model_settings
from speculative_llama.model_settings import CONTEXT

# Room for an answer of unknown length, and for the chat template's own words.
_ANSWER_TOKENS, _TEMPLATE_TOKENS = 2048, 1024
_UNCOUNTED_BYTES = 1024
_PATIENCE_SECONDS = 5


def register(subparsers: Subparsers) -> None:
    summary = "stream an answer to stdout, then its speed and acceptance to stderr"
    parser = subparsers.add_parser("generate", help=summary, description=summary)
    parser.set_defaults(run=run)
    text = "it follows any text that is piped in; default: read standard input"
    parser.add_argument("prompt", nargs="?", default="-", help=text)
    parser.add_argument("--raw", action="store_true", help="do not apply the chat template")
    add_answer_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from speculative_llama.cli.summary import announce

    if args.raw and args.system:
        raise ValueError("a system prompt needs the chat template; drop --raw or --system")
    settings, prompt = model_settings(args), _read_prompt(args.prompt)
    if settings.context == "auto":
        context = _context_for(prompt + (args.system or ""), args.max_tokens, settings.model)
        settings = dataclasses.replace(settings, context=context)
    with contextlib.closing(settings.load_speculative()) as llm:
        if not args.raw:
            require_template(llm)
        if sys.stderr.isatty():
            announce(llm)
        answerer = Answerer(llm, args, bool(args.color))
        answerer.answer(prompt if args.raw else [{"role": "user", "content": prompt}])
    return 0


def _context_for(text: str, max_tokens: int | None, model: str) -> int | Literal["auto"]:
    """A context takes time to clear, so it is only as large as the job."""
    from speculative_llama._formats.vocabulary import Vocabulary
    from speculative_llama._generation.fitting import MOST_CONTEXT

    n_tokens = len(text.encode(errors="replace"))  # a token has a byte or more
    if n_tokens > _UNCOUNTED_BYTES and len(text) < 16 * MOST_CONTEXT:
        [n_tokens] = map(len, Vocabulary.load(model).tokenize([text]))
    needed = n_tokens + _TEMPLATE_TOKENS + (max_tokens or _ANSWER_TOKENS)
    if needed > MOST_CONTEXT:
        return "auto"
    return needed if max_tokens else max(needed, CONTEXT)


def _read_prompt(argument: str) -> str:
    if argument != "-":
        piped = _read_input() if _is_piped() else ""
        prompt = f"{piped.rstrip()}\n\n{argument}" if piped.strip() else argument
    else:
        if sys.stdin.isatty():
            terminal.tell("Type the prompt, then Ctrl-D on a line of its own.")
        prompt = _read_input()
    if not prompt:
        raise ValueError("the prompt is empty; give it as an argument or on standard input")
    return prompt


def _is_piped() -> bool:
    """A terminal or a socket is merely inherited."""
    with contextlib.suppress(AttributeError, OSError):  # it is closed, or no file at all
        return stat.S_IFMT(os.fstat(sys.stdin.fileno()).st_mode) in (stat.S_IFIFO, stat.S_IFREG)
    return False


def _read_input() -> str:
    advice = "Waiting for standard input to end. If there is none, add: < /dev/null"
    reminder = threading.Timer(_PATIENCE_SECONDS, terminal.tell, [advice])
    if not sys.stdin.isatty():
        reminder.start()
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"standard input is not UTF-8 text: {error}") from error
    finally:
        reminder.cancel()
