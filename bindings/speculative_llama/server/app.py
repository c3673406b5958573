"""llama-cpp-python's application, with our model and routes."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from llama_cpp.server import app as stock
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp

from speculative_llama._compat import server as compat
from speculative_llama.server import corpus_routes, generation_routes, text_routes
from speculative_llama.server.corpus_backend import CorpusBackend
from speculative_llama.server.errors import GuardedRoute, json_response
from speculative_llama.server.service import Service
from speculative_llama.server.settings import Settings


def create_app(settings: Settings, corpora: CorpusBackend) -> FastAPI:
    """Loads the first model. The application closes it when it shuts down."""

    def cors(app: ASGIApp, **arguments: Any) -> ASGIApp:
        arguments["allow_origins"] = settings.allow_origins
        return CORSMiddleware(app, **arguments)

    service = Service(settings)
    application = functools.partial(FastAPI, lifespan=_lifespan)
    app = compat.create_app(
        settings,
        settings.models,
        application=application,
        cors=cors,
        router=_router(),
    )
    app.state.service, app.state.corpora = service, corpora
    return app


class _OpenRoute(GuardedRoute):
    needs_key = False


def _router() -> APIRouter:
    router = APIRouter(route_class=GuardedRoute)
    router.add_api_route("/health", _health, summary="Health", route_class_override=_OpenRoute)
    # This only describes the key, which `GuardedRoute` checks.
    keyed: dict[str, Any] = {"dependencies": [Depends(stock.bearer_scheme)]}
    for routes in (generation_routes, text_routes, corpus_routes):
        router.include_router(routes.router, **keyed)
    router.add_api_route("/v1/models", _models, summary="Models", **keyed)
    router.add_api_route("/metrics", _metrics, summary="Metrics", **keyed)
    return router


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    saver = app.state.service.saver
    saving = asyncio.create_task(saver.save_when_idle())
    yield
    saving.cancel()
    await saver.close()


async def _health(request: Request) -> Response:
    service: Service = request.app.state.service
    if (seconds := service.worker.stalled_seconds) > service.settings.max_stall_seconds:
        return json_response({"status": "stuck", "seconds": seconds}, 503)
    return json_response({"status": "ok"})


async def _models(request: Request) -> dict[str, Any]:
    about = {"object": "model", "owned_by": "me", "permissions": []}
    names = request.app.state.service.models
    return {"object": "list", "data": [{"id": name, **about} for name in names]}


async def _metrics(request: Request) -> Response:
    text = generate_latest(request.app.state.service.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_LATEST)
