"""Runs the application on this machine, under uvicorn."""

import asyncio
import contextlib
from collections.abc import Callable

import uvicorn

from speculative_llama.llama import SpeculativeLlama
from speculative_llama.server.app import create_app
from speculative_llama.server.settings import KEYLESS_REMEDY, Settings, is_loopback
from speculative_llama.server.store import CorpusStore

# Then requests are dropped, so that the dynamic cache is saved before a supervisor loses patience.
_GRACE_SECONDS = 5


def serve(settings: Settings, on_load: Callable[[SpeculativeLlama], None]) -> None:
    if not (settings.api_key or settings.allow_keyless or is_loopback(settings.host)):
        raise ValueError(f"other machines can reach the host {settings.host!r}; {KEYLESS_REMEDY}")
    with contextlib.closing(CorpusStore(settings)) as store:
        asyncio.run(store.open())
        app = create_app(settings, store)
        on_load(app.state.service.models.loaded)
        uvicorn.run(
            app,
            host=settings.host,
            port=settings.port,
            ssl_keyfile=settings.ssl_keyfile,
            ssl_certfile=settings.ssl_certfile,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
