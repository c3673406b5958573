"""Admits each request, limits its body, and answers a client's mistakes with a 4xx."""

import json
import logging
import traceback
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.types import Message

from speculative_llama.server.access import admit
from speculative_llama.server.settings import describe

_log = logging.getLogger(__name__)
# Log probabilities come as numpy's floats.
encode = json.JSONEncoder(default=float, separators=(",", ":"), check_circular=False).encode


def json_response(content: object, status: int = 200) -> Response:
    return Response(encode(content), status, media_type="application/json")


def explain(error: Exception) -> tuple[int, str]:
    """The status and message for an exception."""
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 400, describe([*error.errors()])
        case ValueError():
            return 400, str(error)
        case _ if _is_from_a_template(error):
            return 400, f"the model's chat template cannot render this request: {error}"
    _log.error("A request failed", exc_info=error)
    return 500, str(error)


def _is_from_a_template(error: Exception) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_code.co_filename == "<template>" for frame, _ in frames)


def openai_error(status: int, message: str) -> dict[str, Any]:
    kind = "invalid_request_error" if status < 500 else "internal_server_error"
    code = "context_length_exceeded" if "exceed context window" in message else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


class GuardedRoute(APIRoute):
    """A route that reports failure as OpenAI does."""

    limit_setting = "max_body_bytes"
    needs_key = True

    def failure(self, status: int, message: str) -> dict[str, Any]:
        return openai_error(status, message)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                admit(request, request.app.state.service.settings, self.needs_key)
                return await handle(self._limited(request))
            except Exception as error:
                status, message = explain(error)
                return json_response(self.failure(status, message), status)

        return guarded

    def _limited(self, request: Request) -> Request:
        limit = getattr(request.app.state.service.settings, self.limit_setting)
        received = 0

        def check(size: int) -> None:
            if size > limit:
                raise HTTPException(
                    413, f"the body is over {limit} bytes; send less, or raise {self.limit_setting}"
                )

        async def receive() -> Message:
            nonlocal received
            message = await request.receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        check(int(request.headers.get("content-length", 0)))
        return Request(request.scope, receive)
