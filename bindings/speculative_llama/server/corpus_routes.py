"""The routes that add, remove and list corpora, in SGLang's form."""

import uuid
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field, model_validator

from speculative_llama.server.corpus_backend import CorpusBackend
from speculative_llama.server.errors import GuardedRoute

_CorpusId = Annotated[str, Field(max_length=256)]


class AddCorpus(BaseModel):
    corpus_id: _CorpusId | None = Field(None, description="A random one by default.")
    documents: list[str] | None = None
    file_path: str | None = Field(None, description="Inside the server's corpus_source_folder.")

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.documents is None) == (self.file_path is None):
            raise ValueError("give either documents or file_path")
        return self


class RemoveCorpus(BaseModel):
    corpus_id: _CorpusId


class _CorpusRoute(GuardedRoute):
    def failure(self, status: int, message: str) -> dict[str, Any]:
        return {"success": False, "message": message}


class _AddRoute(_CorpusRoute):
    limit_setting = "max_corpus_bytes"

    def failure(self, status: int, message: str) -> dict[str, Any]:
        return super().failure(status, message) | {"corpus_id": "", "loaded_token_count": 0}


async def _backend(request: Request) -> Any:
    return request.app.state.corpora


_Backend = Annotated[CorpusBackend, Depends(_backend)]
router = APIRouter(route_class=_CorpusRoute, tags=["Corpora"])


async def add_corpus(body: AddCorpus, corpora: _Backend) -> dict[str, Any]:
    corpus_id = body.corpus_id or uuid.uuid4().hex
    tokens = await corpora.add(corpus_id, body.file_path or body.documents or [])
    return {
        "success": True,
        "corpus_id": corpus_id,
        "message": f"added {corpus_id!r} with {tokens} tokens",
        "loaded_token_count": tokens,
    }


router.add_api_route(
    "/add_external_corpus", add_corpus, methods=["POST"], route_class_override=_AddRoute
)


@router.post("/remove_external_corpus")
async def remove_corpus(body: RemoveCorpus, corpora: _Backend) -> dict[str, Any]:
    await corpora.remove(body.corpus_id)
    return {"success": True, "message": f"removed {body.corpus_id!r}"}


@router.get("/list_external_corpora")
async def list_corpora(corpora: _Backend) -> dict[str, Any]:
    counts = {corpus_id: corpus.tokens for corpus_id, corpus in (await corpora.listing()).items()}
    return {"success": True, "corpus_token_counts": counts, "message": ""}
