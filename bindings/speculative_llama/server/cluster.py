"""The server as a Ray Serve application: replicas of the model, and one registry of corpora."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from ray import serve
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speculative_llama.server.app import create_app
from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.server.replica_corpora import ReplicaCorpora
from speculative_llama.server.settings import Settings, load_settings
from speculative_llama.server.store import CorpusStore

_BLOCK_BYTES = 16 * 2**20


def application(arguments: Mapping[str, Any]) -> serve.Application:
    """Takes the flags of `speculative serve` as a mapping, and `replicas`."""
    values = dict(arguments)
    replicas = int(values.pop("replicas", 1))
    settings = load_settings(values)
    for each in settings.models:
        if replicas > 1 and "n_threads" not in each.model_fields_set:
            each.n_threads = max((os.process_cpu_count() or 1) // 2, 1)  # so that two fit a node
    registry = serve.deployment(Registry).options(
        max_ongoing_requests=1000, ray_actor_options={"num_cpus": 0}
    )
    model = serve.deployment(serve.ingress()(Model)).options(
        num_replicas=replicas, ray_actor_options={"num_cpus": settings.models[0].n_threads}
    )
    bound: serve.Application = model.bind(settings, registry.bind(settings))
    return bound


class Registry(CorpusStore):
    """Indexes each corpus once, and hands the file to whichever replica asks."""

    async def __init__(self, settings: Settings) -> None:  # type: ignore[misc]
        super().__init__(settings)
        await self.open()

    async def read(self, corpus: Corpus, offset: int) -> bytes:
        def block() -> bytes:
            with corpus.path.open("rb") as file:
                file.seek(offset)
                return file.read(_BLOCK_BYTES)

        if corpus not in (await self.listing()).values():
            raise ValueError("it has been removed")
        return await asyncio.to_thread(block)

    def __del__(self) -> None:
        self.close()


class Model:
    """One replica of the application."""

    def __init__(self, settings: Settings, registry: Any) -> None:
        self._settings = settings
        self._corpora = ReplicaCorpora(registry)

    async def __serve_build_asgi_app__(self) -> FastAPI:
        app = create_app(self._settings, self._corpora)
        app.add_middleware(_naming, serve.get_replica_context().replica_id.unique_id)
        self._following = asyncio.create_task(self._corpora.follow())
        return app

    def __del__(self) -> None:
        self._corpora.close()


def _naming(app: ASGIApp, replica: str) -> ASGIApp:
    """Says which replica answered, since history and metrics are each replica's own."""

    async def named(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_named(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Replica"] = replica
            await send(message)

        await app(scope, receive, send_named)

    return named
