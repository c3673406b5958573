"""llama.cpp's cache format, read in blocks of rows.

A file is a series of records of int32: an n-gram filled up to four tokens with -1, the number of
its followers, and a token and a count for each. A row is an n-gram, one follower and its count.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import numpy.typing as npt

from speculative_llama.errors import FileError

Rows = npt.NDArray[np.int32]

MAX_ORDER = 4
FOLLOWER, COUNT, ROW_WORDS = MAX_ORDER, MAX_ORDER + 1, MAX_ORDER + 2
NO_TOKEN = -1
MAX_COUNT = 2**31 - 1
TOKEN_BITS = 21
"""No vocabulary comes near this, so a larger id tells a file of another kind."""

_HEAD_WORDS = MAX_ORDER + 1
_BLOCK_BYTES = 2**21


def read_rows(path: Path, advance: Callable[[int], object] = lambda _: None) -> Iterator[Rows]:
    """Checks each block before it gives it. `advance` is told of the bytes that were read."""
    if path.exists() and not path.is_file():
        raise FileError(f"the lookup cache {path} is not a regular file; give the path of one")
    try:
        with path.open("rb") as file:
            rest = b""
            while block := file.read(_BLOCK_BYTES):
                data = rest + block
                words = np.frombuffer(data, np.int32, len(data) // 4)
                starts, end = _whole_records(words, path)
                yield _checked(_rows(words, starts), path)
                rest = data[4 * end :]
                advance(len(block))
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot read the lookup cache {path}: {error.strerror}") from None
    if rest:
        raise _damaged(path, "is cut short")


def run_starts(columns: Rows) -> npt.NDArray[np.intp]:
    """Where each run of equal rows starts."""
    differs = np.zeros(len(columns), np.bool_)
    differs[:1] = True
    for column in columns.T:
        differs[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(differs)


def _whole_records(words: Rows, path: Path) -> tuple[npt.NDArray[np.intp], int]:
    """Where each starts, and where the last one ends."""
    view, starts, at = words.data, [], 0
    while at + _HEAD_WORDS <= len(words):
        size = view[at + MAX_ORDER]
        if not 0 < size <= 1 << TOKEN_BITS:
            raise _damaged(path, f"claims {size} followers")
        if at + _HEAD_WORDS + 2 * size > len(words):
            break
        starts.append(at)
        at += _HEAD_WORDS + 2 * size
    return np.array(starts, np.intp), at


def _rows(words: Rows, starts: npt.NDArray[np.intp]) -> Rows:
    sizes = words[starts + MAX_ORDER]
    heads_before = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    at = _HEAD_WORDS * heads_before + 2 * np.arange(len(heads_before))
    rows = np.empty((len(at), ROW_WORDS), np.int32)
    rows[:, :MAX_ORDER] = np.repeat(words[starts[:, None] + np.arange(MAX_ORDER)], sizes, axis=0)
    rows[:, FOLLOWER], rows[:, COUNT] = words[at], words[at + 1]
    return rows


def _checked(rows: Rows, path: Path) -> Rows:
    tokens = rows[:, :COUNT]
    is_token = tokens >> TOKEN_BITS == 0
    is_filler = tokens[:, 1:MAX_ORDER] == NO_TOKEN
    extends = is_token[:, 1:MAX_ORDER] & is_token[:, : MAX_ORDER - 1]
    if not (is_token[:, [0, FOLLOWER]].all() and (is_filler | extends).all()):
        raise _damaged(path, "has a token that no vocabulary has")
    if (rows[:, COUNT] < 1).any():
        raise _damaged(path, "has a count below 1")
    return rows


def _damaged(path: Path, how: str) -> FileError:
    return FileError(
        f"{path} is damaged or is not a lookup cache: a record {how}; "
        "restore the file, or move it away and make a new one"
    )
