"""Runs clients' grammars in a child process, which ends itself when one takes too long.

A step of llama.cpp's grammar can take exponential time, and cannot be interrupted.
"""

import contextlib
import faulthandler
import pickle
import signal
import subprocess
import sys
import time
from typing import Any

from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._generation.grammars import Grammars, Masks

MAX_CHARACTERS = 2**20
# A grammar has the first to spend, and earns the second with each token, up to the first again.
_MOST_SECONDS = 1.0
_SECONDS_PER_TOKEN = 0.25


class GrammarProcess:
    """For one model, and one grammar at a time. The process starts with the first."""

    def __init__(self, model_path: str) -> None:
        self._command = [sys.executable, "-P", "-m", __name__, model_path]
        self._child: subprocess.Popen[bytes] | None = None

    def start(self, grammar: str) -> Masks:
        if len(grammar) > MAX_CHARACTERS:
            raise ValueError(
                f"the grammar or schema has over {MAX_CHARACTERS} characters; shorten it"
            )
        if self._child is None or self._child.poll() is not None:
            self._restart()
        self._ask(grammar)
        return self

    def mask(self, token: int | None, /) -> bytes:
        return bytes(self._ask(token))

    def guide(self, path: list[int], /) -> int:
        return int(self._ask(path))

    def close(self) -> None:
        if self._child is not None:
            with contextlib.suppress(BrokenPipeError), self._child as child:
                child.kill()

    def _restart(self) -> None:
        self.close()
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )

    def _ask(self, question: str | int | list[int] | None) -> Any:
        assert self._child and self._child.stdin and self._child.stdout
        try:
            _send(question, self._child.stdin)
            answer = pickle.load(self._child.stdout)
        except EOFError, BrokenPipeError, pickle.UnpicklingError:
            self._restart()
            raise ValueError(
                f"the grammar or schema took over {_MOST_SECONDS:g} s for a token, or over "
                f"{_SECONDS_PER_TOKEN:g} s for each; make it smaller or less ambiguous"
            ) from None
        if isinstance(answer, ValueError):
            raise answer
        return answer


def _send(value: object, pipe: Any) -> None:
    pipe.write(pickle.dumps(value))
    pipe.flush()


def _answer(grammars: Grammars) -> None:
    """A text starts a grammar, and anything else is for its `Masks`. It ends with its input."""
    masks: Any = None
    allowance = _MOST_SECONDS
    while True:
        question, answer = pickle.load(sys.stdin.buffer), None
        is_token = not isinstance(question, list)  # guesses neither cost time nor earn it
        if isinstance(question, str):
            allowance = _MOST_SECONDS
            _ = grammars.trie  # off the clock
        start = time.monotonic()
        faulthandler.dump_traceback_later(allowance, exit=True)
        try:
            if isinstance(question, str):
                masks = grammars.start(question)
            elif isinstance(question, list):
                answer = masks.guide(question)
            else:
                answer = masks.mask(question)
        except ValueError as error:
            answer = error
        faulthandler.cancel_dump_traceback_later()
        left = max(allowance - (time.monotonic() - start), 0)
        allowance = min(left + _SECONDS_PER_TOKEN, _MOST_SECONDS) if is_token else allowance
        _send(answer, sys.stdout.buffer)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # requests outlive the terminal's Ctrl-C
    vocabulary = Vocabulary.load(sys.argv[1])
    with vocabulary.borrowed() as vocab:
        _answer(Grammars(vocab))
