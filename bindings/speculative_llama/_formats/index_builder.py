"""Builds the index of documents of tokens."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np
import numpy.typing as npt

from speculative_llama._formats.index_file import HEADER_BYTES, Header, seal
from speculative_llama._formats.readers import read_documents
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._native.marshal import StrPath, Tokens
from speculative_llama.errors import ArgumentError, FileError

MAX_TOKENS = 2**31
"""Of one index, where each document's end counts as one."""

_Array = npt.NDArray[np.integer[Any]]
# Work on arrays goes in blocks, which keeps temporaries small and lets other threads run.
_BLOCK = 2**20
_BATCH = 2**14
_TOKENS_PER_BUCKET = 8


def index_files(
    vocabulary: Vocabulary, paths: Sequence[StrPath], *, threads: int = 1, **reading: Any
) -> memoryview:
    """The index of files and folders. `reading` are the options of `read_documents`."""
    documents = filter(len, vocabulary.tokenize(read_documents(paths, **reading), threads))
    if (first := next(documents, None)) is None:
        raise FileError(f"there is no text in {', '.join(map(str, paths))}")
    return build_index(chain([first], documents), vocabulary.size, vocabulary.fingerprint)


def build_index(documents: Iterable[Tokens], n_vocab: int, fingerprint: int) -> memoryview:
    """The bytes of an index. Empty documents are left out."""
    text, n_documents, n_rows = _joined(documents, n_vocab)
    n_tokens = len(text) - n_documents - 1
    shift = ((n_vocab - 1) // max(n_tokens // _TOKENS_PER_BUCKET, 1)).bit_length()
    header = Header(text.itemsize, fingerprint, n_vocab, shift, n_tokens, n_documents, n_rows)
    rows_at, text_at, size = header.offsets
    index = np.empty(size, np.uint8)
    index[text_at:] = text.view(np.uint8)
    text, rows = index[text_at:].view(text.dtype), index[rows_at:text_at].view("<u4")

    counts, n_filled = np.zeros(header.n_buckets, np.int64), 0
    separator = np.iinfo(text.dtype).max
    for ends in _sorted_prefix_ends(text, n_vocab):
        last = text[ends - 1]
        wanted = (last != separator) & (text[ends] != separator)
        counts += np.bincount(last[wanted].astype(np.int64) >> shift, minlength=len(counts))
        kept = ends[wanted]
        rows[n_filled : n_filled + len(kept)] = kept
        n_filled += len(kept)
    index[HEADER_BYTES:rows_at].view("<u4")[:] = np.concatenate([[0], counts.cumsum()])
    seal(index.data, header)
    return index.data


def _joined(documents: Iterable[Tokens], n_vocab: int) -> tuple[_Array, int, int]:
    """All tokens with a separator around each document, and the counts of documents and rows."""
    symbol = np.dtype("<u2" if n_vocab < 2**16 else "<u4")
    separator = np.iinfo(symbol).max
    text, n_documents, n_tokens = bytearray(b"\xff" * symbol.itemsize), 0, 0
    for batch in _batches(documents):
        arrays = [tokens for tokens in batch.values() if tokens.size]
        if not arrays:
            continue
        n_documents += len(arrays)
        if not (
            all(map(_is_integers, arrays)) and _is_within(ids := _concatenated(arrays), n_vocab)
        ):
            number = next(
                number
                for number, tokens in batch.items()
                if tokens.size and not (_is_integers(tokens) and _is_within(tokens, n_vocab))
            )
            raise ArgumentError(
                f"document {number} is not a sequence of token ids from 0 to {n_vocab - 1}"
            )
        if (n_tokens := n_tokens + len(ids)) + n_documents >= MAX_TOKENS:
            raise ArgumentError(f"a corpus holds at most {MAX_TOKENS:,} tokens; split this one")
        ends = np.cumsum([*map(len, arrays)])
        text += np.insert(ids.astype(symbol), ends, separator).data
    return np.frombuffer(text, symbol), n_documents, n_tokens - n_documents


def _batches(documents: Iterable[Tokens]) -> Iterator[dict[int, _Array]]:
    """Documents by their numbers. For a short one, numpy's calls would take most of the time."""
    batch, size = dict[int, _Array](), 0
    for number, document in enumerate(documents):
        batch[number] = tokens = np.asarray(document)
        if (size := size + tokens.size + 1) >= _BATCH:
            yield batch
            batch, size = {}, 0
    yield batch


def _is_integers(tokens: _Array) -> bool:
    return tokens.ndim == 1 and tokens.dtype.kind in "iu"


def _is_within(tokens: _Array, n_vocab: int) -> bool:
    return bool(tokens.min() >= 0 and tokens.max() < n_vocab)


def _concatenated(arrays: list[_Array]) -> _Array:
    return (
        arrays[0] if len(arrays) == 1 else np.concatenate(arrays, dtype=np.int64, casting="unsafe")
    )


def _sorted_prefix_ends(text: _Array, n_vocab: int) -> Iterator[_Array]:
    """Blocks of the positions from 1 on, ordered by the text before each, read backwards."""
    from pydivsufsort import divsufsort  # It brings an OpenMP runtime, which only sorting needs.

    # The library sorts bytes, so each token is spelt big-endian in as few as tell them apart.
    width = (n_vocab.bit_length() + 7) // 8
    backwards = text[:-1][::-1].astype(text.dtype.newbyteorder(">"))
    spelt = backwards.view(np.uint8).reshape(-1, text.itemsize)[:, -width:].tobytes()
    del backwards
    if not spelt:
        return
    # Its OpenMP team ends with the thread that started it. One that lived on would hang a fork.
    with ThreadPoolExecutor(1) as thread:
        suffixes = thread.submit(divsufsort, spelt).result()
    del spelt
    for start in range(0, len(suffixes), _BLOCK):
        block = suffixes[start : start + _BLOCK]
        yield len(text) - 1 - block[block % width == 0].astype(np.int64) // width
