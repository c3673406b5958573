"""`speculative chat`: a conversation at the terminal."""

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from speculative_llama.cli import terminal
from speculative_llama.cli.answers import Answerer, Message, add_answer_arguments, require_template
from speculative_llama.cli.arguments import Subparsers, model_settings

if TYPE_CHECKING:
    from speculative_llama import SpeculativeLlama

_HELP = (
    "Alt-Enter starts a new line, Ctrl-C stops a reply, /clear starts over, /exit or Ctrl-D ends."
)


def register(subparsers: Subparsers) -> None:
    summary = "talk with a model, and see each reply's speed"
    parser = subparsers.add_parser("chat", help=summary, description=summary, epilog=_HELP)
    parser.set_defaults(run=run)
    add_answer_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from speculative_llama.cli.summary import announce

    suits_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    with contextlib.closing(model_settings(args).load_speculative()) as llm:
        require_template(llm)
        announce(llm)
        chat = _Chat(llm, Answerer(llm, args, suits_colour if args.color is None else args.color))
        for text in _typed() if sys.stdin.isatty() else _piped():
            match text.strip():
                case "/exit":
                    break
                case "/clear":
                    chat.messages.clear()
                case "":
                    pass
                case _:
                    chat.say(text)
    return 0


class _Chat:
    def __init__(self, llm: SpeculativeLlama, answerer: Answerer) -> None:
        from speculative_llama._generation.conversations import Conversations

        self.messages: list[Message] = []
        self._llm, self._answerer = llm, answerer
        # It keeps the checkpoints that a hybrid model needs to reuse its prompt.
        self._conversations = Conversations(max_bytes=0)

    def say(self, text: str) -> None:
        if self.messages and self._llm.n_tokens > self._llm.n_ctx() * 3 // 4:
            self._drop_older_half()
        message = {"role": "user", "content": text}
        try:
            self._answer(message)
        except KeyboardInterrupt:
            if not sys.stdin.isatty():
                raise
            terminal.write("\n")
        except ValueError as error:
            if not sys.stdin.isatty():
                raise
            terminal.tell(f"That message is left out: {error}")
            return
        self.messages += [message, {"role": "assistant", "content": self._answerer.last_answer}]

    def _answer(self, message: Message) -> None:
        from speculative_llama._generation.conversations import Turn
        from speculative_llama._generation.prompt import PromptTooLongError
        from speculative_llama._generation.request import Request

        earlier = self.messages[:]
        while True:
            request = Request("", prompt_cache=Turn(self._conversations, audience=""))
            try:
                return self._answerer.answer([*self.messages, message], request=request)
            except PromptTooLongError:
                if not self.messages:
                    self.messages = earlier
                    raise
                self._drop_older_half()

    def _drop_older_half(self) -> None:
        n_turns = (len(self.messages) // 2 + 1) // 2
        del self.messages[: 2 * n_turns]
        terminal.tell(
            f"To fit the context, {n_turns} of the oldest turns are left out; -c sets it."
        )


def _piped() -> Iterator[str]:
    """A message on each line."""
    return (line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer)


def _typed() -> Iterator[str]:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.key_binding import KeyBindings
    from prompt_toolkit.output import create_output

    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.newline(copy_margin=False))
    session = PromptSession[str](
        "> ", key_bindings=keys, output=create_output(always_prefer_tty=True)
    )
    terminal.tell(_HELP)
    while True:
        try:
            yield session.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
