"""Answers one generation request, on the model's thread."""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from llama_cpp.server.app import prepare_request_resources

from speculative_llama.server.bodies import Body, ChatBody
from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.server.metrics import Metrics
from speculative_llama.server.model_registry import ModelRegistry
from speculative_llama.server.served import SHARED_SCOPE, Abandoned, Account, ServedLlama
from speculative_llama.server.settings import ModelSettings, Settings
from speculative_llama.server.worker import Worker

Reply = dict[str, Any]


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.models = ModelRegistry(settings.models)
        self.worker = Worker()
        self.metrics = Metrics(self.worker)

    def answer(
        self,
        body: Body,
        corpora: Mapping[str, Corpus],
        abandoned: threading.Event,
        emit: Callable[[Reply], None],
    ) -> None:
        """Emits the reply, or each chunk of it."""
        llm, settings = self.models.select(body.model)
        arguments = self._arguments(body, llm, settings)
        llm.isolate(self._scope(body), body.speculative or settings.speculative)
        llm.use_corpora(corpora, body.corpus_ids)
        generate: Any = llm.create_chat_completion if isinstance(body, ChatBody) else llm
        account = Account()
        try:
            with _without_prompt_cache(llm, body), llm.serving(account, abandoned):
                result = generate(**arguments)
                last = self._emit_all_but_last(result, emit) if body.stream else result
        except Abandoned:
            return
        finally:
            self.metrics.record(account)
        if last is not None:
            emit(last | {"timings": account.timings()})
            if body.stream and body.stream_options and body.stream_options.include_usage:
                emit(last | {"choices": [], "usage": account.usage()})

    async def close(self) -> None:
        """Waits for the model, and closes it, which saves a dynamic cache."""
        await self.worker.submit(self.models.free)
        self.worker.close()

    def _scope(self, body: Body) -> str | None:
        if body.cache_salt is None:
            return SHARED_SCOPE if self.settings.share_history else None
        return hashlib.sha256(body.cache_salt.encode()).hexdigest()

    def _arguments(self, body: Body, llm: ServedLlama, settings: ModelSettings) -> dict[str, Any]:
        if body.wants_logprobs and not settings.logits_all:
            raise ValueError("logprobs need a server that was started with --logits_all true")
        remote_images = [url for url in body.image_urls if not url.startswith("data:")]
        if remote_images and not self.settings.allow_image_urls:
            raise ValueError(
                "send images as data: URLs, or start the server with --allow_image_urls true"
            )
        arguments = body.arguments()
        prepare_request_resources(body, self.models, body.model, arguments)
        for token in arguments["logit_bias"] or ():
            if not (token.isdecimal() and int(token) < llm.n_vocab()):
                raise ValueError(f"logit_bias takes token ids from 0 to {llm.n_vocab() - 1}")
        if body.seed is None:
            arguments["seed"] = self.models.next_seed()
        return arguments

    def _emit_all_but_last(
        self, chunks: Iterator[Reply], emit: Callable[[Reply], None]
    ) -> Reply | None:
        """Keeps back the chunk with the finish reason, which is to carry the timings."""
        last, named_calls = None, set[int]()
        for chunk in chunks:
            if last is not None:
                emit(last)
            [choice] = chunk["choices"]
            _name_each_call_once(choice, named_calls)
            last = chunk if choice["finish_reason"] else None
            if last is None:
                emit(chunk)
                if self.settings.interrupt_requests and self.worker.waiting:
                    raise Abandoned
        return last


def _name_each_call_once(choice: Reply, named: set[int]) -> None:
    """llama-cpp-python repeats a tool call's id and name in each chunk, and clients join them up."""
    for call in choice.get("delta", {}).get("tool_calls") or ():
        if call["index"] in named:
            call["id"] = call["function"]["name"] = None
        named.add(call["index"])


@contextlib.contextmanager
def _without_prompt_cache(llm: ServedLlama, body: Body) -> Iterator[None]:
    """llama-cpp-python's cache of states knows no scopes, so it is for requests that share."""
    cache = llm.cache
    llm.set_cache(cache if body.cache_salt is None else None)
    try:
        yield
    finally:
        llm.set_cache(cache)
