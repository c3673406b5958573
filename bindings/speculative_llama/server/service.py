"""Answers one generation request, on the model's thread."""

import asyncio
import contextlib
import hashlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from llama_cpp.server.app import prepare_request_resources
from starlette.exceptions import HTTPException

from speculative_llama._compat.llama import chat_handler, only_formats_text
from speculative_llama._generation.conversations import Turn
from speculative_llama._generation.request import Request
from speculative_llama._native.runtime import runtime
from speculative_llama.errors import FileError, IncompatibleError
from speculative_llama.llama import SpeculativeLlama
from speculative_llama.server.bodies import Body, ChatBody
from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.server.measurement import Measurement
from speculative_llama.server.metrics import Metrics
from speculative_llama.server.model_registry import ModelRegistry
from speculative_llama.server.saving import Saver
from speculative_llama.server.settings import ModelSettings, Settings
from speculative_llama.server.transcripts import ChatTranscript, TextTranscript
from speculative_llama.server.worker import Worker

Reply = dict[str, Any]
# Tokenizing takes seconds for megabytes, and real text has about 4 characters in a token.
_MAX_CHARACTERS_PER_TOKEN = 64
_LARGE_PROMPT, _MAX_CHARACTERS_PER_TOKEN_OF_LARGE = 2**20, 12


class Abandoned(Exception):
    """Nobody waits for the reply any longer."""


class Service:
    def __init__(self, settings: Settings) -> None:
        runtime().require("speculative_output_init")  # older ones let some kinds cross scopes
        self.settings = settings
        self.models = ModelRegistry(settings.models, settings.max_conversation_bytes)
        self.worker = Worker()
        self.metrics = Metrics(self.worker)
        self.saver = Saver(self.models, self.worker)

    def submit[Result](self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        if self.worker.busy and self.worker.waiting >= self.settings.max_waiting_requests:
            raise HTTPException(
                429, "too many requests are waiting; try later, or raise max_waiting_requests"
            )
        return self.worker.submit(work)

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
        if (kinds := body.speculative or settings.speculative) != llm.speculative:
            llm.speculative = kinds
        ids = _load_corpora(llm, corpora, body.corpus_ids)

        def before_batch() -> None:
            if abandoned.is_set():
                raise Abandoned
            self.saver.before_batch()
            self.worker.note_progress()

        turn = self._turn(body, llm, settings)
        request = Request(
            self._scope(body),
            ids,
            saved=body.cache_salt is None,
            before_batch=before_batch,
            start_grammar=self.models.grammars.start,
            prompt_cache=turn,
        )
        generate: Any = llm.create_chat_completion if isinstance(body, ChatBody) else llm
        before, start = llm.speculative_totals, time.perf_counter()
        try:
            result = generate(request=request, **arguments)
            replies = _noted(result if body.stream else iter([result]), turn)
            last = self._emit_all_but_last(replies, emit) if body.stream else next(replies)
        except Abandoned:
            return
        finally:
            seconds = time.perf_counter() - start
            measured = Measurement(request.usage, llm.speculative_totals - before, seconds)
            self.metrics.record(measured)
        if last is not None:
            if turn is not None:
                turn.close(llm.n_tokens)
            last |= {} if body.stream else {"usage": measured.token_counts()}
            emit(last | {"timings": measured.timings()})
            if body.stream and body.stream_options and body.stream_options.include_usage:
                emit(last | {"choices": [], "usage": measured.token_counts()})

    def _turn(self, body: Body, llm: SpeculativeLlama, settings: ModelSettings) -> Turn | None:
        """None where something else decides what is reused: the operator's cache, or images."""
        if settings.cache or settings.clip_model_path:
            return None
        audience = self._scope(body)
        if audience is None and body.prompt_cache_key:
            audience = f"key {_hashed(body.prompt_cache_key)}"
        if isinstance(body, ChatBody):
            return Turn(self.models.conversations, audience, ChatTranscript(body))
        prompt = body.prompt
        text = prompt.encode() if isinstance(prompt, str) else llm.detokenize(prompt, special=True)
        # A kept text has no logits.
        reuses = not (body.echo and body.wants_logprobs)
        return Turn(self.models.conversations, audience, TextTranscript(body, text), reuses)

    def _scope(self, body: Body) -> str | None:
        if body.cache_salt is None:
            return "" if self.settings.share_history else None
        return _hashed(body.cache_salt)

    def _arguments(
        self, body: Body, llm: SpeculativeLlama, settings: ModelSettings
    ) -> dict[str, Any]:
        size = body.n_text_characters
        most = (
            _MAX_CHARACTERS_PER_TOKEN
            if size < _LARGE_PROMPT
            else _MAX_CHARACTERS_PER_TOKEN_OF_LARGE
        )
        if size > most * llm.n_ctx():
            raise ValueError(
                f"a prompt of {size} characters cannot fit the context of {llm.n_ctx()} tokens; "
                "shorten it"
            )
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
        if isinstance(body, ChatBody):
            arguments["chat_template_kwargs"] = _template_variables(body, llm, settings)
            may_call_several = body.tool_choice == "auto" and not only_formats_text(
                chat_handler(llm)
            )
            if may_call_several and not body.parallel_tool_calls:
                raise ValueError("parallel_tool_calls: this chat format cannot turn them off")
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


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _noted(replies: Iterator[Reply], turn: Turn | None) -> Iterator[Reply]:
    for reply in replies:
        if turn is not None:
            turn.note(reply["choices"][0])
        yield reply


def _template_variables(
    body: ChatBody, llm: SpeculativeLlama, settings: ModelSettings
) -> dict[str, Any]:
    variables = (settings.chat_template_kwargs or {}) | body.chat_template_kwargs
    if body.reasoning_effort is not None:
        if "reasoning_effort" not in llm.metadata.get("tokenizer.chat_template", ""):
            raise ValueError("reasoning_effort: this model's template has none; leave it out")
        variables["reasoning_effort"] = body.reasoning_effort
    return variables


def _name_each_call_once(choice: Reply, named: set[int]) -> None:
    """`Llama` repeats a tool call's id and name in each chunk, and clients join them up."""
    for call in choice.get("delta", {}).get("tool_calls") or ():
        if call["index"] in named:
            call["id"] = call["function"]["name"] = None
        named.add(call["index"])


def _load_corpora(
    llm: SpeculativeLlama, corpora: Mapping[str, Corpus], ids: list[str] | None
) -> tuple[str, ...] | None:
    """Returns the model's names for the ids. It goes by files, since an id may be used anew."""
    for corpus_id in ids or ():
        if corpus_id not in corpora:
            raise ValueError(f"there is no corpus {corpus_id!r}; see /list_external_corpora")
    wanted = {corpus.key: corpus.path for corpus in corpora.values()}
    loaded = llm.corpora.list()
    for key in loaded.keys() - wanted.keys():
        llm.corpora.remove(key)
    for key in [key for key in wanted if key not in loaded]:
        # It was removed while the request waited, or is for another model's vocabulary.
        with contextlib.suppress(FileNotFoundError, FileError, IncompatibleError):
            llm.corpora.add(key, path=wanted[key])
    return None if ids is None else tuple(corpora[corpus_id].key for corpus_id in ids)
