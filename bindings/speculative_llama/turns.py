"""Lets threads share one model, whose state is one text."""

import threading
from collections.abc import Generator
from typing import TypeVar

from speculative_llama.errors import BusyError, CallOrderError

_Item = TypeVar("_Item")
_Sent = TypeVar("_Sent")


class Turns:
    """As a context manager, one turn at changing the model. Turns nest, and others wait.

    `lock` alone is for what only reads.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.closed = False
        self._count = 0
        self._thread = 0

    def require_open(self) -> None:
        if self.closed:
            raise CallOrderError("this model is closed; load it again")

    def __enter__(self) -> None:
        with self.lock:
            self.require_open()
            self._count += 1
            self._thread = threading.get_ident()
            self.lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def stream(
        self, steps: Generator[_Item, _Sent | None, None]
    ) -> Generator[_Item, _Sent | None, None]:
        """Takes a turn for each step, since a reader may never come back for the next.

        Going on after another thread's turn would continue that thread's text, so it is refused.
        """
        sent, seen = None, None
        while True:
            with self.lock:
                if seen not in (None, self._count) and self._thread != threading.get_ident():
                    raise BusyError(
                        "another thread used the model in the middle of this stream; read a "
                        "stream to its end first, or give each thread a model of its own"
                    )
                with self:
                    try:
                        item = steps.send(sent)
                    except StopIteration:
                        return
                seen = self._count
            sent = yield item
