"""The text that every scope drafts from: by default the package's own, indexed once."""

import contextlib
import zlib
from importlib import resources
from pathlib import Path

import llama_cpp

from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import map_index, verify_index, write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._native.marshal import StrPath
from speculative_llama._native.runtime import runtime_info
from speculative_llama.corpora import Corpora
from speculative_llama.errors import FileError
from speculative_llama.upstream import cache_folder

_FIRST_ABI = (1, 5)
_TEXTS = resources.files("speculative_llama") / "prior_texts"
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
    texts = sorted(file.read_text("utf-8") for file in _TEXTS.iterdir() if file.name[-4:] == ".txt")
    content = "".join(texts).encode()
    name = f"{vocabulary.fingerprint:016x}-{zlib.crc32(content):08x}.index"
    without_cache = contextlib.suppress(FileError, OSError, RuntimeError)
    with without_cache:
        verify_index(path := cache_folder() / "priors" / name)
        return map_index(path)
    if not _can_spell(vocabulary, content):
        return None
    index = build_index(vocabulary.tokenize(texts), vocabulary.size, vocabulary.fingerprint)
    with without_cache:
        (path := cache_folder() / "priors" / name).parent.mkdir(parents=True, exist_ok=True)
        write_index(path, index)
    return index


def _can_spell(vocabulary: Vocabulary, content: bytes) -> bool:
    """llama.cpp's SentencePiece aborts on a byte for which it has no token."""
    with vocabulary.borrowed() as vocab:
        if (kind := llama_cpp.llama_vocab_type(vocab)) != llama_cpp.LLAMA_VOCAB_TYPE_SPM:
            return bool(kind != llama_cpp.LLAMA_VOCAB_TYPE_NONE)
        known = {llama_cpp.llama_vocab_get_text(vocab, token) for token in range(vocabulary.size)}
    needed = set(content.replace(b" ", "\u2581".encode()))
    return all(known & {bytes([byte]), b"<0x%02X>" % byte} for byte in needed)
