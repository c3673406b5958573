"""llama-cpp-python's application, with our model and routes."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute
from llama_cpp.server import app as stock
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from speculative_llama._compat import server as compat
from speculative_llama.server import corpus_routes, generation_routes
from speculative_llama.server.corpus_backend import CorpusBackend
from speculative_llama.server.errors import GuardedRoute
from speculative_llama.server.model_registry import ModelRegistry
from speculative_llama.server.service import Service
from speculative_llama.server.settings import Settings
from speculative_llama.server.worker import Worker


def create_app(settings: Settings, corpora: CorpusBackend) -> FastAPI:
    """Loads the first model. The application closes it when it shuts down."""

    def cors(app: ASGIApp, **arguments: Any) -> ASGIApp:
        arguments["allow_origins"] = settings.allow_origins
        return CORSMiddleware(app, **arguments)

    async def own_settings() -> Settings:
        return settings

    async def own_models() -> ModelRegistry:
        return service.models

    service = Service(settings)
    application = functools.partial(FastAPI, lifespan=_lifespan)
    app = compat.create_app(
        settings,
        settings.models,
        application=application,
        cors=cors,
        router=_router(service.worker),
    )
    app.state.service, app.state.corpora = service, corpora
    app.dependency_overrides[stock.get_server_settings] = own_settings
    app.dependency_overrides[stock.get_llama_proxy] = own_models
    return app


def _router(worker: Worker) -> APIRouter:
    router = APIRouter(route_class=GuardedRoute)
    router.include_router(generation_routes.router)
    router.include_router(corpus_routes.router)
    router.add_api_route("/health", _health, summary="Health")
    router.add_api_route(
        "/metrics", _metrics, summary="Metrics", dependencies=[Depends(stock.authenticate)]
    )
    for route in stock.router.routes:
        if isinstance(route, APIRoute) and not route.path.endswith("/completions"):
            kept = ("methods", "dependencies", "summary", "tags")
            uses_model = route.path != "/v1/models"
            endpoint = _in_turn(route.endpoint, worker) if uses_model else route.endpoint
            router.add_api_route(route.path, endpoint, **{k: getattr(route, k) for k in kept})
    return router


def _in_turn(endpoint: Callable[..., Any], worker: Worker) -> Callable[..., Any]:
    """The stock endpoints load models and tokenize in the event loop, so they get their own."""

    @functools.wraps(endpoint)
    async def in_turn(**arguments: Any) -> Any:
        return await worker.submit(lambda: asyncio.run(endpoint(**arguments)))

    return in_turn


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    await app.state.service.close()


async def _health() -> dict[str, str]:
    return {"status": "ok"}


async def _metrics(request: Request) -> Response:
    text = generate_latest(request.app.state.service.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
