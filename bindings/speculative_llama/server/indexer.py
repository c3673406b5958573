"""Indexes text in a child process, which shares no interpreter lock or heap with the model."""

import asyncio
import os
import pickle
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import write_index
from speculative_llama._formats.readers import read_documents
from speculative_llama._formats.vocabulary import TokenArray, Vocabulary


@dataclass(frozen=True)
class Indexing:
    model_path: str
    source: list[str] | Path
    target: Path
    max_tokens: int


async def index(job: Indexing) -> None:
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stderr=pipe
    )
    try:
        _, errors = await child.communicate(pickle.dumps(job))
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        lines = errors.decode(errors="replace").splitlines()
        raise ValueError(lines[-1] if lines else f"indexing ended with status {child.returncode}")


def over_budget(room: int) -> ValueError:
    return ValueError(
        f"there is room for {room} more tokens, and this corpus has more; remove another, or "
        "raise max_corpus_tokens"
    )


def _within(documents: Iterable[TokenArray], room: int) -> Iterator[TokenArray]:
    total = 0
    for document in documents:
        if (total := total + len(document)) > room:
            raise over_budget(room)
        yield document


def _main() -> None:
    if sys.platform != "win32":
        os.nice(10)
    job: Indexing = pickle.load(sys.stdin.buffer)
    try:
        vocabulary = Vocabulary.load(job.model_path)
        texts = read_documents([job.source]) if isinstance(job.source, Path) else job.source
        tokens = _within(vocabulary.tokenize(texts), job.max_tokens)
        write_index(job.target, build_index(tokens, vocabulary.size, vocabulary.fingerprint))
    except (ValueError, OSError) as error:
        sys.exit(" ".join(str(error).split()))


if __name__ == "__main__":
    _main()
