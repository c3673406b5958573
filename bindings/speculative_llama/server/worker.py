"""The queue in front of the model, and the thread that runs it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any


class Worker:
    """Work is done in order of arrival. One thread means one team of OpenMP threads."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._unfinished: set[Future[Any]] = set()

    @property
    def busy(self) -> bool:
        return bool(self._unfinished)

    @property
    def waiting(self) -> int:
        return max(len(self._unfinished) - 1, 0)

    def submit[Result](self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        """Cancelling the result takes the work out of the queue, unless it has begun."""
        future = self._thread.submit(work)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return asyncio.wrap_future(future)

    def close(self) -> None:
        self._thread.shutdown()
