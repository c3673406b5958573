"""A model's tokenizer, applied to many documents on several threads."""

import contextlib
import ctypes
import functools
import itertools
import os
import re
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import llama_cpp
import numpy as np
import numpy.typing as npt

from speculative_llama._compat.objects import Model, ModelLike
from speculative_llama._formats.readers import Document
from speculative_llama._native.marshal import vocabulary_fingerprint
from speculative_llama.errors import CallOrderError, FileError, IncompatibleError

TokenArray = npt.NDArray[np.int32]

# llama.cpp's tokenizers take many times a text's size, and some recurse once for each character.
_PIECE_CHARACTERS = 8192
# Tokenizers split before a space that stands between two letters.
_LAST_WORD_BREAK = re.compile(r".+[^\W\d_](?= [^\W\d_])", re.DOTALL)
# Tables and lists have none. Nearly all also split between a word or number and a separator.
_LAST_ITEM_BREAK = re.compile(r""".+[^\W_](?=[\s,;:"()\\]|'\W)""", re.DOTALL)
# Stands before a later piece, so that the tokenizer does not treat it as the start of a text.
_ANCHOR = "a"
_CONTROL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL
# It takes time by the square of a text's special tokens.
_TEXTS_AT_ONCE = 128


class Vocabulary:
    """The tokenizer of a loaded model, which it keeps alive. Threads may share it."""

    def __init__(self, model: ModelLike) -> None:
        self._model = Model.of(model)
        self.model = self._model.given
        self._lease = _Lease()
        self._model.before_closing(self._lease.end)
        self.size = llama_cpp.llama_vocab_n_tokens(self._model.vocab)

    @classmethod
    def load(cls, model_path: str | os.PathLike[str]) -> Self:
        """Reads a GGUF file's vocabulary, and none of its weights."""
        if not Path(model_path).is_file():
            raise FileError(f"there is no model file {model_path}")
        params = llama_cpp.llama_model_default_params()
        params.vocab_only = True
        try:
            return cls(Model.load(model_path, params, verbose=False))
        except ValueError:
            raise FileError(f"llama.cpp cannot read {model_path}; give a GGUF model") from None

    @functools.cached_property
    def fingerprint(self) -> int:
        """Equal for models whose token ids stand for the same texts."""
        with self.borrowed() as vocab:
            return vocabulary_fingerprint(vocab)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Any]:
        """The `llama_vocab` pointer. Closing the model waits until it is given back."""
        with self._lease:
            yield self._model.vocab

    def tokenize(self, documents: Iterable[Document], threads: int = 1) -> Iterator[TokenArray]:
        """Each document's tokens, in order, with special tokens parsed and none added."""
        parts = list[TokenArray]()
        for part in self.tokenize_parts(documents, threads):
            if part is None:
                yield parts[0] if len(parts) == 1 else np.concatenate(parts)
                parts.clear()
            else:
                parts.append(part)

    def tokenize_parts(
        self, documents: Iterable[Document], threads: int = 1
    ) -> Iterator[TokenArray | None]:
        """The same tokens a few thousand at a time, with None after each document."""
        anchor = self._tokens(_ANCHOR)

        def tokens_of(piece: str, is_first: bool) -> TokenArray:
            if not is_first:
                anchored = self._tokens(_ANCHOR + piece)
                if np.array_equal(anchored[: len(anchor)], anchor):
                    return anchored[len(anchor) :]
            return self._tokens(piece)

        def work(job: list[str] | tuple[str, bool]) -> list[TokenArray | None]:
            if isinstance(job, tuple):
                return [tokens_of(*job)]
            return [part for tokens in self._tokens_of_each(job) for part in (tokens, None)]

        with ThreadPoolExecutor(threads) as pool:
            results = pool.map(work, _jobs(documents), buffersize=16 * threads)
            yield from itertools.chain.from_iterable(results)

    def _tokens_of_each(self, texts: list[str]) -> list[TokenArray]:
        """In one call where that is safe, since a call costs as much as a dozen words."""
        if len(texts) > 1 and self._separator is not None:
            spelling, token = self._separator
            if (joined := spelling.join(texts)).count(spelling) == len(texts) - 1:
                tokens = self._tokens(joined)
                ends = [-1, *np.flatnonzero(tokens == token).tolist(), len(tokens)]
                if len(ends) == len(texts) + 1:
                    return [tokens[start + 1 : end] for start, end in itertools.pairwise(ends)]
        return [*map(self._tokens, texts)]

    @functools.cached_property
    def _separator(self) -> tuple[str, int] | None:
        """A control token. llama.cpp tokenises what lies between those as separate texts."""
        with self.borrowed() as vocab:
            for token in (llama_cpp.llama_vocab_eos(vocab), llama_cpp.llama_vocab_bos(vocab)):
                if token >= 0 and llama_cpp.llama_vocab_get_attr(vocab, token) == _CONTROL:
                    return llama_cpp.llama_vocab_get_text(vocab, token).decode(), token
        return None

    def _tokens(self, text: str) -> TokenArray:
        encoded = text.encode(errors="replace")
        with self.borrowed() as vocab:
            if llama_cpp.llama_vocab_type(vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
                raise IncompatibleError("this model has no tokenizer; give token ids, not text")
            count = -len(encoded) - 8
            while count < 0:
                tokens = np.empty(-count, np.int32)
                room: Any = tokens.ctypes.data_as(ctypes.POINTER(ctypes.c_int32))
                count = llama_cpp.llama_tokenize(
                    vocab, encoded, len(encoded), room, len(tokens), False, True
                )
        return tokens[:count].copy()  # without the room for a token in every byte


def _jobs(documents: Iterable[Document]) -> Iterator[list[str] | tuple[str, bool]]:
    """Some whole documents, or a piece of a long one and whether it is the first.

    A long one's end is an empty document.
    """
    short, size = list[str](), 0
    for document in documents:
        if not isinstance(document, str) or len(document) > _PIECE_CHARACTERS:
            yield short
            yield from ((piece, index == 0) for index, piece in enumerate(_pieces(document)))
            short, size, document = [], 0, ""
        short.append(document)
        if (size := size + len(document)) >= _PIECE_CHARACTERS or len(short) == _TEXTS_AT_ONCE:
            yield short
            short, size = [], 0
    yield short


def _pieces(document: Document) -> Iterator[str]:
    """At least one piece. They are cut between words where there are any."""
    rest = ""
    for part in [document] if isinstance(document, str) else document:
        rest, start = rest + part, 0
        while len(rest) - start > _PIECE_CHARACTERS:
            span = rest, start, start + _PIECE_CHARACTERS
            found = _LAST_WORD_BREAK.match(*span) or _LAST_ITEM_BREAK.match(*span)
            end = found.end() if found else start + _PIECE_CHARACTERS
            yield rest[start:end]
            start = end
        rest = rest[start:]
    yield rest


class _Lease:
    """Counts the users of something that is about to be freed."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._users = 0
        self._ended = False

    def __enter__(self) -> None:
        with self._changed:
            if self._ended:
                raise CallOrderError("this model is closed; load it again")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._users -= 1
            self._changed.notify_all()

    def end(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.wait_for(lambda: self._users == 0)
