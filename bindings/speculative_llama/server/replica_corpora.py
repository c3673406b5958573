"""A replica's copy of the corpora that another machine keeps."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Mapping
from typing import Any

from ray.exceptions import RayError, RayTaskError

from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.server.scratch import scratch_folder

_log = logging.getLogger(__name__)
# How long a request waits for news of corpora, and for one that it names.
_PATIENCE_SECONDS = 1
_PATIENCE_FOR_NEEDED_SECONDS = 60
_POLL_SECONDS = 5


class ReplicaCorpora:
    """A `CorpusBackend` over the handle of a `Registry`. Without that it keeps what it has."""

    def __init__(self, registry: Any) -> None:
        self._registry = registry
        self._resources = contextlib.ExitStack()
        self._folder = self._resources.enter_context(scratch_folder())
        self._wanted: Mapping[str, Corpus] = {}
        self._copies: dict[Corpus, asyncio.Task[Corpus | None]] = {}
        self._reachable = True

    async def add(self, corpus_id: str, source: list[str] | str) -> int:
        return int(await self._call("add", corpus_id, source))

    async def remove(self, corpus_id: str) -> None:
        await self._call("remove", corpus_id)

    async def listing(self) -> Mapping[str, Corpus]:
        return dict(await self._call("listing"))

    async def local_files(self, needed: list[str] | None) -> Mapping[str, Corpus]:
        if not self._wanted.keys() >= set(needed or ()):
            await self.refresh(_PATIENCE_FOR_NEEDED_SECONDS)
        elif self._reachable:
            await self.refresh()
        arriving = [self._copies[self._wanted[key]] for key in needed or () if key in self._wanted]
        if arriving:
            await asyncio.wait(arriving, timeout=_PATIENCE_FOR_NEEDED_SECONDS)
        copies = {key: self._copies[corpus] for key, corpus in self._wanted.items()}
        return {
            key: here for key, copy in copies.items() if copy.done() and (here := copy.result())
        }

    async def refresh(self, patience: float = _PATIENCE_SECONDS) -> None:
        """Starts copying what is new, and gives it a moment to arrive."""
        try:
            self._wanted = await asyncio.wait_for(self.listing(), patience)
        except TimeoutError, RayError:
            self._reachable = False
            return
        self._reachable = True
        for corpus, copy in list(self._copies.items()):
            if corpus not in self._wanted.values() or (copy.done() and copy.result() is None):
                _discard(self._copies.pop(corpus))
        new = set(self._wanted.values()) - set(self._copies)
        self._copies |= {corpus: asyncio.create_task(self._copy(corpus)) for corpus in new}
        if new:
            await asyncio.wait([self._copies[corpus] for corpus in new], timeout=_PATIENCE_SECONDS)

    async def follow(self) -> None:
        """Keeps an idle replica up to date, and notices that the registry is back."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self.refresh()

    def close(self) -> None:
        self._resources.close()

    async def _copy(self, corpus: Corpus) -> Corpus | None:
        path, copy = self._folder / uuid.uuid4().hex, None
        try:
            with path.open("wb") as file:
                while block := await self._call("read", corpus, file.tell()):
                    await asyncio.to_thread(file.write, block)
            copy = Corpus(path, corpus.tokens)
        except (OSError, ValueError, RayError) as error:
            _log.warning("Could not copy a corpus: %s", error)
        finally:
            if copy is None:
                path.unlink(missing_ok=True)
        return copy

    async def _call(self, method: str, *arguments: object) -> Any:
        try:
            return await getattr(self._registry, method).remote(*arguments)
        except RayTaskError as error:
            # Its own message is a traceback.
            raise (error.cause if isinstance(error, ValueError) else error) from None


def _discard(copy: asyncio.Task[Corpus | None]) -> None:
    if not copy.cancel() and (corpus := copy.result()):
        with contextlib.suppress(OSError):
            corpus.path.unlink()
