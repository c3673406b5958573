"""Turns documents into the tokens that llama.cpp's lookup tools would count."""

from collections.abc import Iterable, Iterator

import llama_cpp
import numpy as np

from speculative_llama._formats.ngram_records import NO_TOKEN
from speculative_llama._formats.readers import Document
from speculative_llama._formats.vocabulary import TokenArray, Vocabulary


def token_stream(
    documents: Iterable[Document], vocabulary: Vocabulary, threads: int
) -> Iterator[TokenArray]:
    """Consecutive parts of all documents' tokens, with NO_TOKEN after each document."""
    with vocabulary.borrowed() as vocab:
        bos = [llama_cpp.llama_vocab_bos(vocab)] * llama_cpp.llama_vocab_get_add_bos(vocab)
        eos = [llama_cpp.llama_vocab_eos(vocab)] * llama_cpp.llama_vocab_get_add_eos(vocab)
    is_first = True
    for part in vocabulary.tokenize_parts(map(_as_prompt, documents), threads):
        if is_first:
            yield np.array(bos, np.int32)
        yield np.array([*eos, NO_TOKEN], np.int32) if part is None else part
        is_first = part is None


def in_blocks(parts: Iterable[TokenArray], size: int, overlap: int = 0) -> Iterator[TokenArray]:
    """The same tokens, `size` at a time, with each block's last `overlap` starting the next."""
    waiting = bytearray()
    for part in parts:
        waiting += part.data
        while len(waiting) >= 4 * size:
            yield np.frombuffer(waiting[: 4 * size], np.int32)
            del waiting[: 4 * (size - overlap)]
    yield np.frombuffer(waiting, np.int32)


def _as_prompt(document: Document) -> Document:
    return document if isinstance(document, str) else _without_final_newline(document)


def _without_final_newline(parts: Iterable[str]) -> Iterator[str]:
    """llama.cpp drops it from a file."""
    held = ""
    for part in parts:
        yield held
        held = part
    yield held.removesuffix("\n")
