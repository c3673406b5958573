"""The routes that embed and tokenise.

llama-cpp-python's work in the event loop, and cut a long input short without a word.
"""

import base64
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Request, Response
from llama_cpp.server.app import extras_tag, openai_v1_tag
from pydantic import BaseModel, ConfigDict, Field

from speculative_llama.llama import SpeculativeLlama
from speculative_llama.server.errors import GuardedRoute, json_response
from speculative_llama.server.service import Service

_MAX_CHARACTERS = 2**20
_MAX_INPUTS = 2048  # OpenAI's
_Text = Annotated[str, Field(max_length=_MAX_CHARACTERS)]

router = APIRouter(route_class=GuardedRoute)


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str | None = None


class EmbeddingBody(_Body):
    input: _Text | Annotated[list[_Text], Field(min_length=1, max_length=_MAX_INPUTS)]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = Field(None, description="Only the model's own.")
    user: str | None = None


class TextBody(_Body):
    input: _Text


class TokensBody(_Body):
    tokens: list[int] = Field(max_length=_MAX_CHARACTERS)


@router.post("/v1/embeddings", summary="Embedding", tags=[openai_v1_tag])
async def embed(request: Request, body: EmbeddingBody) -> Response:
    def work(llm: SpeculativeLlama) -> Any:
        texts = [body.input] if isinstance(body.input, str) else body.input
        if not llm.context_params.embeddings:
            raise ValueError("embeddings need a model that was loaded with --embedding true")
        if body.dimensions not in (None, llm.n_embd()):
            raise ValueError(f"dimensions can only be this model's {llm.n_embd()}; leave it out")
        for index, text in enumerate(texts):
            if not 0 < (size := len(llm.tokenize(text.encode()))) <= llm.n_batch:
                raise ValueError(
                    f"input {index} has {size} tokens; give 1 to {llm.n_batch}, or raise n_batch"
                )
        reply: Any = llm.create_embedding(texts, body.model)
        for entry in reply["data"] if body.encoding_format == "base64" else ():
            # A model without pooling gives a vector for each token, which has no such form.
            if (vector := np.array(entry["embedding"], "<f4")).ndim == 1:
                entry["embedding"] = base64.b64encode(vector.data).decode()
        return reply

    return await _in_turn(request, body, work)


@router.post("/extras/tokenize", summary="Tokenize", tags=[extras_tag])
async def tokenize(request: Request, body: TextBody) -> Response:
    return await _in_turn(request, body, lambda llm: {"tokens": _tokens(llm, body)})


@router.post("/extras/tokenize/count", summary="Tokenize Count", tags=[extras_tag])
async def count_tokens(request: Request, body: TextBody) -> Response:
    return await _in_turn(request, body, lambda llm: {"count": len(_tokens(llm, body))})


@router.post("/extras/detokenize", summary="Detokenize", tags=[extras_tag])
async def detokenize(request: Request, body: TokensBody) -> Response:
    return await _in_turn(
        request, body, lambda llm: {"text": llm.detokenize(body.tokens).decode(errors="replace")}
    )


def _tokens(llm: SpeculativeLlama, body: TextBody) -> list[int]:
    return llm.tokenize(body.input.encode(), special=True)


async def _in_turn(
    request: Request, body: _Body, work: Callable[[SpeculativeLlama], Any]
) -> Response:
    service: Service = request.app.state.service
    return await service.submit(lambda: json_response(work(service.models.select(body.model)[0])))
