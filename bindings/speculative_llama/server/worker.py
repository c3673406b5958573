"""The queue in front of the model, and the thread that runs it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Worker:
    """Work is done in order of arrival. One thread means one team of OpenMP threads."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._unfinished: set[Future[Any]] = set()
        self._last_progress = time.monotonic()

    @property
    def busy(self) -> bool:
        return bool(self._unfinished)

    @property
    def waiting(self) -> int:
        return max(len(self._unfinished) - 1, 0)

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._last_progress if self.busy else 0

    def note_progress(self) -> None:
        self._last_progress = time.monotonic()

    def submit[Result](self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Cancelling the result takes the work out of the queue, unless it has begun."""

        def begin() -> Result:
            self.note_progress()
            return work()

        if not self.busy:
            self.note_progress()
        future = self._thread.submit(begin)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return asyncio.wrap_future(future)

    def close(self) -> None:
        self._thread.shutdown()
