"""Lets threads share one model, whose state is one text."""

import threading
import weakref
from collections.abc import Callable, Generator

from speculative_llama._native.lock import Lock
from speculative_llama.errors import BusyError, CallOrderError


class ModelLock:
    """`with self.lock` waits for other threads, and `take` follows where the text may change.

    The lock is used directly because Ctrl-C can come between any two lines of a context manager
    written in Python, which would leave it held. `with self` is for brief calls that change no
    text, and also checks that the model is open.
    """

    def __init__(self) -> None:
        self.lock = Lock()
        self.closed = False
        self._count = 0
        self._thread = 0
        self._count_at_handover = 0
        self._claim: weakref.WeakMethod[Callable[[], None]] | None = None

    def require_open(self) -> None:
        if self.closed:
            raise CallOrderError("this model is closed; load it again")

    def before_next_turn(self, method: Callable[[], None]) -> None:
        """Has it called then, if its object is still there."""
        self._claim = weakref.WeakMethod(method)

    def take(self, own_claim: Callable[[], None] | None = None) -> None:
        if self.closed:
            self.require_open()
        if self._claim is not None:
            claim, self._claim = self._claim(), None
            if claim is not None and claim != own_claim:
                claim()
        if (thread := threading.get_ident()) != self._thread:
            self._count_at_handover, self._thread = self._count, thread
        self._count += 1

    def __enter__(self) -> None:
        with self.lock:
            self.require_open()
            self.lock.acquire()

    def __exit__(self, *_: object) -> None:
        self.lock.release()

    def stream[Item, Sent](
        self, steps: Generator[Item, Sent | None], _owner: object
    ) -> Generator[Item, Sent | None]:
        """Takes a turn for each step, since a reader may never come back for the next.

        Going on after another thread's turn would continue that thread's text, so it is refused.
        The stream keeps its owner alive.
        """
        sent, seen = None, 0
        while True:
            with self.lock:
                if 0 < seen < self._count and self._other_thread_came(seen):
                    raise BusyError(
                        "another thread used the model in the middle of this stream; read a "
                        "stream to its end first, or give each thread a model of its own"
                    )
                self.take()
                try:
                    item = steps.send(sent)
                except StopIteration:
                    return
                seen = self._count
            sent = yield item

    def _other_thread_came(self, since: int) -> bool:
        return self._thread != threading.get_ident() or since < self._count_at_handover
