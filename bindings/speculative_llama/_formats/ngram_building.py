"""Makes cache files from text and from other cache files, in bounded memory."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt
from tqdm import tqdm

from speculative_llama._formats import ngram_records as records
from speculative_llama._formats.ngram_records import COUNT, FOLLOWER, MAX_ORDER, TOKEN_BITS, Rows
from speculative_llama._formats.ngram_tally import Tally
from speculative_llama._formats.ngram_texts import in_blocks
from speculative_llama._native.output import Output, replacement
from speculative_llama.errors import FileError

_STATIC_ORDER = 2
_TOKENS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Contents:
    """What a cache file holds."""

    n_ngrams: int
    n_followers: int
    n_bytes: int


def create(
    tokens: Iterable[npt.NDArray[np.int32]], output: Path, *, progress: bool = False
) -> Contents:
    """Writes the counts of what follows each two tokens of a `token_stream`."""
    with _tally_for(output) as tally:
        for block in in_blocks(tokens, _TOKENS_AT_ONCE, overlap=_STATIC_ORDER):
            tally.add(_count_static(block))
        if tally.is_empty:
            raise FileError("no document has three tokens, so there is nothing to count")
        with replacement(output) as file:
            return _write(tally, file, progress)


def merge(inputs: Sequence[Path], output: Path, *, progress: bool = False) -> Contents:
    """Writes the sums of the inputs' counts. `output` may be one of them, and may be in use."""
    total = sum(path.stat().st_size for path in inputs if path.exists())
    with _tally_for(output) as tally, replacement(output) as file:
        with _bar("Reading", progress, total=total, unit="B", unit_scale=True) as bar:
            for path in inputs:
                for rows in records.read_rows(path, bar.update):
                    tally.add(rows)
        return _write(tally, file, progress)


def _count_static(tokens: npt.NDArray[np.int32]) -> Rows:
    wide = tokens.astype(np.int64)
    # NO_TOKEN has every bit set, so a key that spans two documents is negative.
    keys = wide[:-2] << 2 * TOKEN_BITS | wide[1:-1] << TOKEN_BITS | wide[2:]
    keys, counts = np.unique(keys[keys >= 0], return_counts=True)
    rows = np.full((len(keys), records.ROW_WORDS), records.NO_TOKEN, np.int32)
    for column, shift in ((0, 2 * TOKEN_BITS), (1, TOKEN_BITS), (FOLLOWER, 0)):
        rows[:, column] = keys >> shift & (1 << TOKEN_BITS) - 1
    rows[:, COUNT] = counts
    return rows


@contextlib.contextmanager
def _tally_for(output: Path) -> Iterator[Tally]:
    """Fails before any work is done if `output` could not, or should not, be replaced."""
    if output.exists():
        for _ in records.read_rows(output):
            pass
        if not os.access(output, os.W_OK):
            raise FileError(f"{output} is read-only; make it writable, or name another output")
    try:
        # The folder for temporary files may be in memory.
        with tempfile.TemporaryFile(dir=output.resolve().parent) as scratch:
            yield Tally(scratch)
    except FileError:
        raise

    except OSError as error:
        raise FileError(f"cannot write {output}: {error.strerror}") from None


def _write(tally: Tally, file: Output, progress: bool) -> Contents:
    n_ngrams = n_followers = 0
    bar = _bar("Writing", progress, total=1, bar_format="{l_bar}{bar}| [{elapsed}<{remaining}]")
    with bar:
        for rows, part in tally.sums():
            file.write_counts(rows)
            n_followers += len(rows)
            n_ngrams += len(records.run_starts(rows[:, :MAX_ORDER]))
            bar.update(min(part, 1 - bar.n))

    return Contents(n_ngrams, n_followers, 4 * (n_ngrams * (MAX_ORDER + 1) + 2 * n_followers))


def _bar(title: str, shown: bool, **settings: Any) -> tqdm[NoReturn]:
    return tqdm(desc=title, disable=None if shown else True, **settings)
