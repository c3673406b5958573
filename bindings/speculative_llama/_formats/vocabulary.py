"""A model's tokenizer, applied to many documents on several threads."""

import contextlib
import ctypes
import functools
import os
import re
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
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
        tokens = bytearray()
        for part in self.tokenize_parts(documents, threads):
            if part is None:
                yield np.frombuffer(tokens, np.int32)
                tokens = bytearray()
            else:
                tokens += part.data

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

        def submitted(pool: ThreadPoolExecutor) -> Iterator[Future[TokenArray] | None]:
            """None ends a document."""
            waiting: deque[Future[TokenArray] | None] = deque()
            for document in documents:
                for index, piece in enumerate(_pieces(document)):
                    waiting.append(pool.submit(tokens_of, piece, index == 0))
                    while len(waiting) > 16 * threads:
                        yield waiting.popleft()
                waiting.append(None)
            yield from waiting

        with ThreadPoolExecutor(threads) as pool:
            for future in submitted(pool):
                yield None if future is None else future.result()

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
        return tokens[:count]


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
