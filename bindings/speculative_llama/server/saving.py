"""Saves the dynamic cache as the server goes, and when it ends."""

import asyncio
import contextlib
import logging
import os
import threading
import time

from speculative_llama.errors import SpeculativeError
from speculative_llama.server.model_registry import ModelRegistry
from speculative_llama.server.worker import Worker

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_SAVES = 20
# How long the model's thread may take to give up its request, and then a save from beside it.
_PATIENCE_SECONDS = 10


class Saver:
    def __init__(self, models: ModelRegistry, worker: Worker) -> None:
        self._models, self._worker = models, worker
        self._saved_at = time.monotonic()
        self._has_news = False

    def before_batch(self) -> None:
        """On the model's thread."""
        self._save_if_due()
        self._has_news = True

    async def save_when_idle(self) -> None:
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_SAVES / 4)
            if self._is_due() and not self._worker.busy:
                await self._worker.submit(self._save_if_due)

    async def close(self) -> None:
        """Closes the model, which saves. If its thread is stuck, this ends the process."""
        try:
            await asyncio.wait_for(self._worker.submit(lambda: None), _PATIENCE_SECONDS)
        except TimeoutError:
            _log.error("The model's thread is stuck; saving what can be saved, and ending")
            rescue = threading.Thread(target=self._save_unlocked, daemon=True)
            rescue.start()
            rescue.join(_PATIENCE_SECONDS)
            os._exit(1)
        await self._worker.submit(self._models.free)
        self._worker.close()

    def _is_due(self) -> bool:
        llm = self._models.loaded
        return (
            self._has_news
            and time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_SAVES
            and "lookup_cache_dynamic" in llm.speculative_options
        )

    def _save_if_due(self) -> None:
        if self._is_due():
            try:
                self._models.loaded.save_lookup_cache()
                self._has_news = False
            except SpeculativeError as error:
                _log.error("The dynamic cache was not saved: %s", error)
            self._saved_at = time.monotonic()

    def _save_unlocked(self) -> None:
        """The stuck thread holds the model's lock, and will not go on with its text."""
        with contextlib.suppress(SpeculativeError):
            if speculator := self._models.loaded._speculator:
                speculator.flush()
