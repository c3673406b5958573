"""Adds up more rows of counts than memory holds."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import numpy.typing as npt

from speculative_llama._formats.ngram_records import (
    COUNT,
    FOLLOWER,
    MAX_COUNT,
    MAX_ORDER,
    ROW_WORDS,
    Rows,
    run_starts,
)

_SHARE_BITS = 12
_N_SHARES = 1 << _SHARE_BITS
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Tally:
    """Keeps rows in a scratch file, in shares by n-gram, and sums a few shares at a time."""

    def __init__(self, scratch: IO[bytes], rows_at_once: int = 2**19) -> None:
        self._scratch = scratch
        self._rows_at_once = rows_at_once
        self._waiting: list[Rows] = []
        self._n_waiting = 0
        # For each run of rows in the file, where its shares start, and then where it ends.
        self._runs: list[npt.NDArray[np.intp]] = []
        self._n_spilled = 0

    @property
    def is_empty(self) -> bool:
        return self._n_spilled + self._n_waiting == 0

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)
        self._n_waiting += len(rows)
        if self._n_waiting >= self._rows_at_once:
            self._spill()

    def sums(self) -> Iterator[tuple[Rows, float]]:
        """Blocks of summed rows, each with the part of all the work that it took.

        The rows of an n-gram stand together. Their order depends on the sums alone.
        """
        self._spill()
        rows_before = sum((run - run[0] for run in self._runs), np.zeros(_N_SHARES + 1, np.intp))
        first = 0
        while rows_before[first] < self._n_spilled:
            most = rows_before[first] + self._rows_at_once
            end = max(first + 1, int(np.searchsorted(rows_before, most, "right")) - 1)
            rows = np.concatenate([self._read(run[first], run[end]) for run in self._runs])
            yield _summed(rows), len(rows) / self._n_spilled
            first = end

    def _spill(self) -> None:
        if not self._n_waiting:
            return
        rows = np.concatenate(self._waiting)
        self._waiting, self._n_waiting = [], 0
        shares = _shares(rows)
        self._scratch.write(rows.take(np.argsort(shares, kind="stable"), axis=0).data)
        sizes = np.bincount(shares, minlength=_N_SHARES)
        self._runs.append(np.cumsum(np.concatenate([[self._n_spilled], sizes])))
        self._n_spilled += len(rows)

    def _read(self, start: int, end: int) -> Rows:
        self._scratch.seek(4 * ROW_WORDS * start)
        data = self._scratch.read(4 * ROW_WORDS * (end - start))
        return np.frombuffer(data, np.int32).reshape(-1, ROW_WORDS)


def _halves(rows: Rows) -> npt.NDArray[np.uint64]:
    """Each n-gram as two numbers."""
    return rows[:, :MAX_ORDER].view(np.uint64).T


def _shares(rows: Rows) -> npt.NDArray[np.uint16]:
    front, back = _halves(rows)
    hashes = (front * _MIXER + back) * _MIXER
    shares: npt.NDArray[np.uint16] = (hashes >> np.uint64(64 - _SHARE_BITS)).astype(np.uint16)
    return shares


def _summed(rows: Rows) -> Rows:
    # Of equal counts the last is drafted, and a lower id is as a rule a commoner token.
    rows = rows.take(np.lexsort((-rows[:, FOLLOWER], *_halves(rows), _shares(rows))), axis=0)
    firsts = run_starts(rows[:, :COUNT])
    summed = rows.take(firsts, axis=0)
    summed[:, COUNT] = np.add.reduceat(rows[:, COUNT], firsts, dtype=np.int64).clip(max=MAX_COUNT)
    return summed
