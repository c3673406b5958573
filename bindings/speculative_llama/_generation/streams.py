"""Lets several streams of one model be read at once, each continuing its own text."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterator

from speculative_llama._generation.completion import Reply
from speculative_llama._generation.decoder import Decoder
from speculative_llama._generation.lock import ModelLock

# Changing texts takes about as long as a few tokens, so a stream then makes this many chunks.
_CHUNKS_AFTER_A_CHANGE = 32


class Stream:
    """It takes a turn for each chunk, since a reader may never come back for the next."""

    def __init__(self, lock: ModelLock, decoder: Decoder, chunks: Iterator[Reply]) -> None:
        self._lock, self._decoder, self._chunks = lock, decoder, chunks
        self._resume: Callable[[], bool] | None = None
        self._is_over = False

    def claim_text(self) -> None:
        """The model's text is this stream's, and is saved if another call comes in between."""
        self._lock.before_next_turn(self._step_aside)

    def read(self) -> Generator[Reply]:
        ready = deque[Reply]()
        try:
            while not self._is_over:
                with self._lock.lock:
                    self._lock.take(self._step_aside)
                    resume, self._resume = self._resume, None
                    count = _CHUNKS_AFTER_A_CHANGE if resume and resume() else 1
                    ready.extend(itertools.islice(self._chunks, count))
                    self._is_over = bool(ready[-1]["choices"][0]["finish_reason"])
                    self.claim_text()
                while ready:
                    yield ready.popleft()
        finally:
            self._is_over, self._resume = True, None

    def _step_aside(self) -> None:
        if not self._is_over:
            self._resume = self._decoder.bookmark()
