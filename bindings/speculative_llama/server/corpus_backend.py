"""What the application needs of whoever keeps its corpora: one process, or a cluster."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Corpus:
    path: Path
    """An index file. Its path never means other text."""
    tokens: int

    @property
    def key(self) -> str:
        """A short printable name for the file."""
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()


class CorpusBackend(Protocol):
    """Refusals are `ValueError`. No call waits for the model."""

    async def add(self, corpus_id: str, source: list[str] | str) -> int:
        """Indexes documents, or a client's `file_path`. Returns the count of tokens."""

    async def remove(self, corpus_id: str) -> None: ...

    async def listing(self) -> Mapping[str, Corpus]:
        """Every corpus. The files may be on another machine."""

    async def local_files(self, needed: list[str] | None) -> Mapping[str, Corpus]:
        """The corpora that this machine has. It waits for the needed ones, if they exist."""
