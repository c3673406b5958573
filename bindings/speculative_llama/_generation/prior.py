"""The text that every scope drafts from: by default the package's own, indexed once."""

import contextlib
import random
import zlib
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

import llama_cpp

from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import map_index, verify_index, write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._native.marshal import StrPath
from speculative_llama._native.runtime import runtime_info
from speculative_llama.corpora import Corpora
from speculative_llama.errors import FileError, IncompatibleError
from speculative_llama.upstream import cache_folder

_FIRST_ABI = (1, 5)
_TEXTS = resources.files("speculative_llama") / "prior_texts"
# Each text, and what a model is asked to do with the openings of its paragraphs.
_TASKS = {
    "advice": "Give me practical advice on the subject of this:",
    "code": "Write a complete program that is inspired by this, and explain it:",
    "essays": "Write an essay or a letter on the subject of this:",
    "explanations": "Explain the subject of this in detail:",
    "reasoning": "Make up a problem that is like this, and solve it step by step:",
    "stories": "Write a short story that is inspired by this:",
}
_OWN = "own"
# A smaller one spells by the letter, where a few tokens of context say little.
_SMALLEST_VOCABULARY = 4096


def open_prior(asked: bool | StrPath, vocabulary: Vocabulary) -> memoryview | None:
    if isinstance(asked, bool):
        is_read = runtime_info().abi_version >= _FIRST_ABI
        return default_prior(vocabulary) if asked and is_read else None
    index = map_index(Path(asked))
    with Corpora(vocabulary) as trial:  # its refusal must not pass for the model's
        trial.add("prior", path=asked)
    return index


def default_prior(vocabulary: Vocabulary) -> memoryview | None:
    if vocabulary.size < _SMALLEST_VOCABULARY:
        return None
    texts = [*_texts().values()]
    content = "".join(texts).encode()
    edition = f"{zlib.crc32(content):08x}"
    without_cache = contextlib.suppress(FileError, OSError, RuntimeError)
    for stored in (_OWN, edition):
        with without_cache:
            verify_index(path := _path(vocabulary, stored))
            return map_index(path)
    if not _can_spell(vocabulary, content):
        return None
    index = build_index(vocabulary.tokenize(texts), vocabulary.size, vocabulary.fingerprint)
    with without_cache:
        _save(_path(vocabulary, edition), index)
    return index


def questions(vocabulary: Vocabulary) -> list[str]:
    """About the package's own texts, so that the answers hold no user's text either."""
    texts = _texts()
    if not _can_spell(vocabulary, "".join(texts.values()).encode()):
        raise IncompatibleError("this model cannot spell English text; give prior= a corpus index")
    asked = [
        f"{_TASKS[name]}\n\n{' '.join(paragraph.split()[:16])}"
        for name, text in texts.items()
        for paragraph in text.split("\n\n")
    ]
    random.Random(0).shuffle(asked)
    return asked


def save_own_prior(vocabulary: Vocabulary, answers: Iterable[list[int]]) -> Path:
    """From now on, the default prior of the vocabulary has these beside the package's texts."""
    documents = [*(text.tolist() for text in vocabulary.tokenize(_texts().values())), *answers]
    index = build_index(documents, vocabulary.size, vocabulary.fingerprint)
    _save(path := _path(vocabulary, _OWN), index)
    return path


def _texts() -> dict[str, str]:
    return {name: (_TEXTS / f"{name}.txt").read_text("utf-8") for name in _TASKS}


def _path(vocabulary: Vocabulary, edition: str) -> Path:
    return cache_folder() / "priors" / f"{vocabulary.fingerprint:016x}-{edition}.index"


def _save(path: Path, index: memoryview) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_index(path, index)


def _can_spell(vocabulary: Vocabulary, content: bytes) -> bool:
    """llama.cpp's SentencePiece aborts on a byte for which it has no token."""
    with vocabulary.borrowed() as vocab:
        if (kind := llama_cpp.llama_vocab_type(vocab)) != llama_cpp.LLAMA_VOCAB_TYPE_SPM:
            return bool(kind != llama_cpp.LLAMA_VOCAB_TYPE_NONE)
        known = {llama_cpp.llama_vocab_get_text(vocab, token) for token in range(vocabulary.size)}
    needed = set(content.replace(b" ", "\u2581".encode()))
    return all(known & {bytes([byte]), b"<0x%02X>" % byte} for byte in needed)
