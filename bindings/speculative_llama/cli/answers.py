"""What `generate` and `chat` share: the flags of an answer, and its way to the terminal."""

import argparse
import contextlib
import sys
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from speculative_llama.cli import terminal
from speculative_llama.cli.arguments import add_model_arguments, amount, integer

if TYPE_CHECKING:
    from speculative_llama import SpeculativeLlama

type Message = dict[str, str]

# Arguments of create_completion, with Llama's defaults.
_SAMPLING = {
    "temperature": (0.8, "0 picks the likeliest token"),
    "top_k": (40, "keep this many tokens, 0 for all"),
    "top_p": (0.95, "keep this much of the probability"),
    "min_p": (0.05, "drop tokens below this share of the likeliest"),
    "repeat_penalty": (1.0, "1 for none"),
}
# ANSI colours of the planner's sources. Any other source is a kind.
_COLOURS = {"text": 32, "history": 36, "corpus": 34, "cache": 31, "recycled": 33, "prior": 94}
_OTHER_COLOUR = 35


def add_answer_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-sys", "--system", "--system-prompt", metavar="TEXT", help="a system prompt")
    text = "an index, text file, JSONL file or folder to draft from; may be repeated"
    add("--corpus", action="append", default=[], metavar="PATH", help=text)
    add("--color", action=argparse.BooleanOptionalAction, help="colour tokens by who drafted them")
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


class Answerer:
    """Streams answers to stdout, and reports on them to stderr."""

    def __init__(self, llm: SpeculativeLlama, args: argparse.Namespace, colours: bool) -> None:
        self._llm, self._colours = llm, colours
        self._sampling = {name: getattr(args, name) for name in (*_SAMPLING, "max_tokens", "seed")}
        self._system = [{"role": "system", "content": args.system}] if args.system else []
        self._pieces = list[str]()
        for number, path in enumerate(args.corpus):
            llm.corpora.add(str(number), path=path)

    @property
    def last_answer(self) -> str:
        """As far as it came."""
        return "".join(self._pieces)

    def answer(self, prompt: str | list[Message], **arguments: Any) -> None:
        """A text is continued as it is."""
        self._pieces, sources = [], dict[str, int]()
        with contextlib.closing(self._stream(prompt, arguments | self._sampling)) as pieces:
            for piece in filter(None, pieces):
                self._pieces.append(piece)
                source = self._llm.last_token_source if self._colours else ""
                if source:
                    sources.setdefault(source, _COLOURS.get(source, _OTHER_COLOUR))
                terminal.write(piece, sources.get(source))
        if self._pieces and not self._pieces[-1].endswith("\n"):
            terminal.write("\n")
        if sources:
            legend = " ".join(terminal.coloured(name, colour) for name, colour in sources.items())
            print(f"Drafted by: {legend}", file=sys.stderr)
        stats = self._llm.speculative_stats
        terminal.tell(
            f"{stats.generated} tokens at {stats.tokens_per_second:.1f} tokens/s, "
            f"{stats.tokens_per_step:.2f} per step; "
            f"{stats.accepted} of {stats.drafted} drafted tokens accepted "
            f"({stats.acceptance_rate:.0%})"
        )

    def _stream(self, prompt: str | list[Message], given: dict[str, Any]) -> Generator[str | None]:
        chunk: Any
        if isinstance(prompt, str):
            for chunk in self._llm.create_completion(prompt, stream=True, **given):
                yield chunk["choices"][0]["text"]
            return
        messages: Any = [*self._system, *prompt]
        for chunk in self._llm.create_chat_completion(messages, stream=True, **given):
            yield chunk["choices"][0]["delta"].get("content")


def require_template(llm: SpeculativeLlama) -> None:
    if "tokenizer.chat_template" not in llm.metadata:
        raise ValueError(f"{llm.model_path} has no chat template; use `generate --raw`")
