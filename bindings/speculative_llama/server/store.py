"""Keeps corpora as index files in a folder, with a manifest that maps ids to them."""

import asyncio
import contextlib
import logging
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path

import filelock
from pydantic import TypeAdapter, ValidationError

from speculative_llama._formats.index_file import is_index, verify_index, write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.server.indexer import Indexing, index, over_budget
from speculative_llama.server.model_registry import model_path
from speculative_llama.server.scratch import scratch_folder
from speculative_llama.server.settings import Settings
from speculative_llama.server.sources import permitted_source

# Each holds its request's body in memory.
MAX_PENDING = 8
_MANIFEST = "corpora.json"
_ENTRIES = TypeAdapter(dict[str, Corpus])
_OWN_FILE = re.compile(r"[0-9a-f]{32}\.index(\.saving|\.lock)?")
_log = logging.getLogger(__name__)


class CorpusStore:
    """A `CorpusBackend` on this machine, for the vocabulary of the first model."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model_path = model_path(settings.models[0])
        self._fingerprint = Vocabulary.load(self._model_path).fingerprint
        self._resources = contextlib.ExitStack()
        self._scratch = self._resources.enter_context(scratch_folder())
        self._folder = Path(settings.corpus_folder or self._scratch).absolute()
        self._corpora: dict[str, Corpus] = {}
        # They stay in the manifest, since the file may be restored or the model changed back.
        self._unusable: dict[str, Corpus] = {}
        self._named_at_start: set[Corpus] = set()
        self._pending: set[str] = set()
        self._indexing = asyncio.Lock()

    async def open(self) -> None:
        """Takes the folder, and loads what it holds and what the settings name."""
        if (sources := self._settings.corpus_source_folder) and not Path(sources).is_dir():
            raise ValueError(f"corpus_source_folder {sources} is not a folder")
        try:
            lock = filelock.FileLock(self._folder / "lock", timeout=2, thread_local=False)
            self._resources.enter_context(lock)
        except filelock.Timeout:
            raise ValueError(f"another server uses {self._folder}; give each its own") from None
        stored = self._read_manifest()
        for corpus_id, corpus in stored.items():
            path = self._folder / corpus.path.name
            try:
                self._corpora[corpus_id] = self._checked(path)
            except ValueError as error:
                self._unusable[corpus_id] = Corpus(path, corpus.tokens)
                _log.warning("Starting without the corpus %r: %s", corpus_id, error)
        self._clear_unfinished({corpus.path.name for corpus in stored.values()})
        for entry in self._settings.corpus:
            await self._add_named(entry)

    def close(self) -> None:
        self._resources.close()

    async def add(self, corpus_id: str, source: list[str] | str) -> int:
        self._require_room_for(corpus_id)
        if len(self._pending) >= MAX_PENDING:
            raise ValueError(f"{MAX_PENDING} corpora are being added; try again when one is done")
        self._pending.add(corpus_id)
        target = _new_file(self._folder)
        try:
            corpus = await self._make(source, target)
            self._commit(self._corpora | {corpus_id: corpus})
            self._unusable.pop(corpus_id, None)
        except BaseException as error:
            target.unlink(missing_ok=True)
            if isinstance(error, OSError) and not isinstance(error, ValueError):
                raise ValueError(f"cannot add the corpus: {error.strerror}") from error
            raise
        finally:
            self._pending.discard(corpus_id)
        return corpus.tokens

    async def remove(self, corpus_id: str) -> None:
        if (corpus := self._corpora.get(corpus_id) or self._unusable.pop(corpus_id, None)) is None:
            raise ValueError(f"there is no corpus {corpus_id!r}; see /list_external_corpora")
        self._commit({key: kept for key, kept in self._corpora.items() if key != corpus_id})
        if corpus not in self._named_at_start:
            with contextlib.suppress(OSError):  # Windows keeps a file that is mapped
                corpus.path.unlink()

    async def listing(self) -> Mapping[str, Corpus]:
        return self._corpora

    async def local_files(self, needed: list[str] | None) -> Mapping[str, Corpus]:
        return self._corpora

    async def _add_named(self, entry: str) -> None:
        """The operator's file needs no permission, and an index is used where it lies."""
        corpus_id, _, path = entry.partition("=")
        if not path or Path(entry).exists():
            corpus_id, path = Path(entry).absolute().stem, entry
        self._require_room_for(corpus_id)
        source = Path(path).absolute()
        if is_index(source):
            corpus = self._within_budget(self._checked(source))
        else:
            corpus = await self._make(source, _new_file(self._scratch))
        self._named_at_start.add(corpus)
        self._corpora[corpus_id] = corpus

    async def _make(self, source: list[str] | str | Path, target: Path) -> Corpus:
        if isinstance(source, str):
            source = await asyncio.to_thread(permitted_source, source, self._settings)
        async with self._indexing:
            if isinstance(source, Path) and is_index(source):
                await asyncio.to_thread(self._checked, source)
                await asyncio.to_thread(shutil.copyfile, source, target)
            else:
                await index(Indexing(self._model_path, source, target, self._room()))
            return self._within_budget(await asyncio.to_thread(self._checked, target))

    def _checked(self, path: Path) -> Corpus:
        header = verify_index(path)
        if header.fingerprint != self._fingerprint:
            raise ValueError(f"{path} is for another model's vocabulary; build it again")
        return Corpus(path, header.n_tokens)

    def _require_room_for(self, corpus_id: str) -> None:
        taken = {*self._corpora, *self._pending}
        if corpus_id in taken:
            raise ValueError(f"there is already a corpus {corpus_id!r}; remove it first")
        if len(taken) >= self._settings.max_corpora:
            raise ValueError(f"there are {len(taken)} corpora; remove one, or raise max_corpora")

    def _room(self) -> int:
        used = sum(corpus.tokens for corpus in self._corpora.values())
        return max(self._settings.max_corpus_tokens - used, 0)

    def _within_budget(self, corpus: Corpus) -> Corpus:
        if corpus.tokens == 0:
            raise ValueError("the corpus holds no text")
        if corpus.tokens > self._room():
            raise over_budget(self._room())
        return corpus

    def _commit(self, corpora: dict[str, Corpus]) -> None:
        """Replaces the mapping and never changes it, since waiting requests hold the old one."""
        stored = {
            corpus_id: Corpus(Path(corpus.path.name), corpus.tokens)
            for corpus_id, corpus in (self._unusable | corpora).items()
            if corpus not in self._named_at_start
        }
        write_index(self._folder / _MANIFEST, _ENTRIES.dump_json(stored, indent=2))
        self._corpora = corpora

    def _clear_unfinished(self, listed: set[str]) -> None:
        """Without a manifest, nothing tells a killed build's index from a wanted one."""
        files = [file for file in self._folder.iterdir() if _OWN_FILE.fullmatch(file.name)]
        has_manifest = (self._folder / _MANIFEST).exists()
        for file in files:
            if file.name not in listed and (has_manifest or file.suffix != ".index"):
                file.unlink(missing_ok=True)
        if not has_manifest and not any(file.exists() for file in files):
            self._commit({})

    def _read_manifest(self) -> dict[str, Corpus]:
        path = self._folder / _MANIFEST
        try:
            return _ENTRIES.validate_json(path.read_bytes()) if path.exists() else {}
        except ValidationError:
            raise ValueError(f"{path} is damaged; restore it, or use another folder") from None


def _new_file(folder: Path) -> Path:
    return folder / f"{uuid.uuid4().hex}.index"
