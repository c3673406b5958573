"""The two routes that generate.

llama-cpp-python's drop our fields, hand over from thread to thread for each token, hold the model
until the client has read everything, and report a refused stream only after its status line.
"""

import asyncio
import collections
import functools
import threading
from collections.abc import AsyncIterator, Mapping

from fastapi import APIRouter, Request, Response
from llama_cpp.server.app import openai_v1_tag
from sse_starlette.sse import EventSourceResponse
from starlette.types import Receive, Scope, Send

from speculative_llama.server.bodies import Body, ChatBody, CompletionBody
from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.server.errors import (
    GuardedRoute,
    encode,
    explain,
    json_response,
    openai_error,
)
from speculative_llama.server.service import Reply, Service

# Each write takes a core from the model, and all of its threads wait for the slowest.
_SECONDS_BETWEEN_WRITES = 0.05

router = APIRouter(route_class=GuardedRoute, tags=[openai_v1_tag])


@router.post("/v1/completions", summary="Completion")
async def complete(request: Request, body: CompletionBody) -> Response:
    return await _respond(request, body)


@router.post("/v1/engines/copilot-codex/completions", include_in_schema=False)
async def complete_for_copilot(request: Request, body: CompletionBody) -> Response:
    model = "copilot-codex" if "copilot-codex" in [*request.app.state.service.models] else None
    return await _respond(request, body.model_copy(update={"model": model}))


@router.post("/v1/chat/completions", summary="Chat")
async def chat(request: Request, body: ChatBody) -> Response:
    return await _respond(request, body)


class _Job:
    """A generation that runs ahead of its reader. The context's size bounds what piles up."""

    def __init__(self, service: Service, body: Body, corpora: Mapping[str, Corpus]) -> None:
        self.abandoned = threading.Event()
        self.replies = collections.deque[Reply]()
        self._loop = asyncio.get_running_loop()
        self._news = asyncio.Event()
        self._reader_waits = False
        emit = self._emit if body.stream else self.replies.append
        self.outcome = service.submit(
            functools.partial(service.answer, body, corpora, self.abandoned, emit)
        )
        self.outcome.add_done_callback(lambda _: self._news.set())

    async def wait_for_news(self) -> None:
        self._news.clear()
        self._reader_waits = True
        if not (self.replies or self.outcome.done()):
            await self._news.wait()

    def abandon(self) -> None:
        self.abandoned.set()
        self.outcome.cancel()

    def _emit(self, reply: Reply) -> None:
        self.replies.append(reply)
        if self._reader_waits:
            self._reader_waits = False
            self._loop.call_soon_threadsafe(self._news.set)


class _Stream(EventSourceResponse):
    def __init__(self, job: _Job, pings: bool) -> None:
        super().__init__(self._events(), sep="\n", ping=None if pings else 0)
        self._job = job

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._job.abandon()

    async def _events(self) -> AsyncIterator[bytes]:
        job = self._job
        while not job.outcome.done():
            if job.replies:
                yield self._take_events()
                await asyncio.wait([job.outcome], timeout=_SECONDS_BETWEEN_WRITES)
            await job.wait_for_news()
        if isinstance(error := job.outcome.exception(), Exception):
            job.replies.append(openai_error(*explain(error)))
        yield self._take_events() + b"data: [DONE]\n\n"

    def _take_events(self) -> bytes:
        replies = self._job.replies
        events = [f"data: {encode(replies.popleft())}\n\n" for _ in range(len(replies))]
        return "".join(events).encode()


async def _respond(request: Request, body: Body) -> Response:
    service: Service = request.app.state.service
    job = _Job(service, body, await request.app.state.corpora.local_files(body.corpus_ids))
    # With the body read, the next message can only be the client's going away.
    departure = asyncio.ensure_future(request.receive())
    departure.add_done_callback(lambda _: None if departure.cancelled() else job.abandon())
    try:
        await job.wait_for_news()
    except BaseException:
        job.abandon()
        raise
    finally:
        departure.cancel()
    if job.abandoned.is_set():
        return Response(status_code=499)
    if not job.replies:
        job.outcome.result()
    if body.stream:
        return _Stream(job, pings=not service.settings.disable_ping_events)
    return json_response(job.replies[0])
