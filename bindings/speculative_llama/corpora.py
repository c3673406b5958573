"""`Corpora`: the texts that a model drafts from, besides its own."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import EllipsisType
from typing import Any, Self

from speculative_llama._formats.index_builder import build_index, index_files
from speculative_llama._formats.index_file import is_index, map_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._native.handle import Handle
from speculative_llama._native.marshal import (
    StrPath,
    Tokens,
    pointer,
    string,
    struct,
    text,
    typed_array,
)
from speculative_llama.errors import ArgumentError, FileError, IncompatibleError


class Corpora:
    """Corpora by id. Any thread may add and remove them while others generate."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self._borrowed: dict[str, Any] = {}
        self._selected: tuple[str, ...] | None = None
        with vocabulary.borrowed() as vocab:
            given = pointer("struct llama_vocab *", vocab)
            self.handle = Handle("speculative_corpora", given, optional=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "handle"):
            self.close()

    def close(self) -> None:
        """Removes every corpus, for good."""
        with self.handle.lock:
            self.handle.close()
            self._borrowed.clear()
            self._selected = None

    def add(
        self,
        id: str,
        documents: Iterable[str | Tokens] | None = None,
        *,
        path: StrPath | None = None,
        text_field: str = "text",
    ) -> int:
        """Loads a corpus and returns its number of tokens. A failure changes nothing.

        Args:
            documents: texts or sequences of token ids, to index in memory.
            path: an index to map, or a text file, JSONL file or folder to index in memory.
            text_field: the field of a JSONL object that holds its text.
        """
        name = _id_string(id)
        if id in self.list():
            raise ArgumentError(f"the corpus id {id!r} is taken; remove it, or choose another")
        index = typed_array("uint8_t", self._index_of(documents, path, text_field))
        with self.handle.lock:
            # Kept first, so that an interrupt cannot leave the library with freed bytes.
            is_new = self._borrowed.setdefault(id, index) is index
            try:
                self.handle.call("speculative_corpora_add", name, index, len(index))
            except (ArgumentError, FileError, IncompatibleError) as error:
                if is_new:
                    del self._borrowed[id]
                raise type(error)(f"{path or id}: {error}") from None
            self._borrowed[id] = index
            return self.list()[id]

    def remove(self, id: str) -> None:
        """Unloads a corpus, and takes it out of `selected`."""
        with self.handle.lock:
            self.handle.call("speculative_corpora_remove", _id_string(id))
            del self._borrowed[id]
            if self._selected is not None:
                self._selected = tuple(each for each in self._selected if each != id)

    def list(self) -> dict[str, int]:
        """The number of tokens of each id, oldest first."""
        found, info = dict[str, int](), struct("speculative_corpus_info")
        with self.handle.lock:
            while True:
                self.handle.call("speculative_corpora_describe", len(found), info)
                if not info.id:
                    return found
                found[text(info.id)] = info.n_tokens

    @property
    def selected(self) -> tuple[str, ...] | None:
        """The ids that the following requests draft from. None, the default, means all."""
        return self._selected

    @selected.setter
    def selected(self, ids: Iterable[str] | None) -> None:
        chosen = None if ids is None else (ids,) if isinstance(ids, str) else tuple(ids)
        with self.handle.lock:
            loaded = {} if chosen is None else self.list()
            for id in chosen or ():
                if id not in loaded:
                    raise ArgumentError(f"there is no corpus {id!r}; loaded are {[*loaded]}")
            self._selected = chosen

    def _index_of(
        self, documents: Iterable[str | Tokens] | None, path: StrPath | None, text_field: str
    ) -> memoryview:
        if path is not None and documents is None:
            if is_index(Path(path)):
                return map_index(Path(path))
            return index_files(self.vocabulary, [path], text_field=text_field)
        if documents is None or path is not None:
            raise ArgumentError("give either documents or path")
        if isinstance(documents, str | bytes) or not isinstance(documents, Iterable):
            raise ArgumentError("give documents as a list of texts, or name a file with path=")
        tokens = self._tokenized(documents)
        return build_index(tokens, self.vocabulary.size, self.vocabulary.fingerprint)

    def _tokenized(self, documents: Iterable[Any]) -> Iterator[Tokens]:
        for is_text, run in itertools.groupby(documents, lambda each: isinstance(each, str)):
            if is_text:
                yield from self.vocabulary.tokenize(run)
            else:
                yield from run


@contextlib.contextmanager
def lent(corpora: Corpora | None) -> Iterator[Any]:
    """The pointer for a host struct, which is not freed meanwhile."""
    with corpora.handle.lock if corpora else contextlib.nullcontext():
        yield corpora.handle.pointer if corpora else pointer("speculative_corpora *", 0)


@contextlib.contextmanager
def selection(
    corpora: Corpora | None, ids: tuple[str, ...] | EllipsisType | None = ...
) -> Iterator[tuple[str, ...] | None]:
    """Those of the ids, by default the selected ones, that are loaded and stay so meanwhile."""
    if corpora is None:
        yield None
        return
    with corpora.handle.lock:
        chosen = corpora.selected if ids is ... else ids
        yield chosen and tuple(filter(corpora.list().__contains__, chosen))


def _id_string(id: str) -> Any:
    if not (isinstance(id, str) and id.isprintable()):
        raise ArgumentError(f"a corpus id is a string of printable characters, not {id!r}")
    return string(id)
