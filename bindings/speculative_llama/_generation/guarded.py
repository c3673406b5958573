"""Refuses the calls on which `Llama` would abort the process or read freed memory."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import llama_cpp
from llama_cpp._internals import LlamaModel, LlamaSampler

from speculative_llama._generation.detokenizer import CachingDetokenizer
from speculative_llama._generation.lock import ModelLock
from speculative_llama.errors import ArgumentError

_Method = TypeVar("_Method", bound=Callable[..., Any])


def in_a_turn(method: _Method) -> _Method:
    @functools.wraps(method)
    def taking_turn(self: "GuardedLlama", *args: Any, **kwargs: Any) -> Any:
        with self._turns.lock:
            self._turns.take()
            return method(self, *args, **kwargs)

    return cast(_Method, taking_turn)


def _while_open(method: _Method) -> _Method:
    @functools.wraps(method)
    def holding_open(self: "GuardedLlama", *args: Any, **kwargs: Any) -> Any:
        with self._open:
            self._turns.require_open()
            return method(self, *args, **kwargs)

    return cast(_Method, holding_open)


class GuardedLlama(llama_cpp.Llama):
    """A `Llama` that threads can share, and that can be closed at any time."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._turns = ModelLock()
        # Keeps `close` away from readers of the vocabulary, which need not wait for a turn.
        self._open = threading.RLock()
        super().__init__(*args, **kwargs)
        self._speller = CachingDetokenizer(self._model)
        self._own_tokenizer = None if kwargs.get("tokenizer") else self.tokenizer_

    create_chat_completion = in_a_turn(llama_cpp.Llama.create_chat_completion)
    embed = in_a_turn(llama_cpp.Llama.embed)
    reset = in_a_turn(llama_cpp.Llama.reset)
    n_embd = _while_open(llama_cpp.Llama.n_embd)
    n_vocab = _while_open(llama_cpp.Llama.n_vocab)
    token_bos = _while_open(llama_cpp.Llama.token_bos)
    token_eos = _while_open(llama_cpp.Llama.token_eos)
    token_nl = _while_open(llama_cpp.Llama.token_nl)
    tokenize = _while_open(llama_cpp.Llama.tokenize)

    @property
    def _model(self) -> LlamaModel:
        self._turns.require_open()
        return self._loaded_model

    @_model.setter
    def _model(self, model: LlamaModel) -> None:
        self._loaded_model = model

    def detokenize(
        self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False
    ) -> bytes:
        with self._open:
            self._turns.require_open()
            if self.tokenizer_ is self._own_tokenizer:
                return self._speller.spell(tokens, special)
            return super().detokenize(tokens, prev_tokens, special)

    def _init_sampler(self, *args: Any, **kwargs: Any) -> LlamaSampler:
        sampler: LlamaSampler = super()._init_sampler(*args, **kwargs)
        links = range(llama_cpp.llama_sampler_chain_n(sampler.sampler))
        if not all(llama_cpp.llama_sampler_chain_get(sampler.sampler, i) for i in links):
            raise ArgumentError(
                "llama.cpp cannot parse the grammar; correct it (verbose=True shows where)"
            )
        return sampler

    def close(self) -> None:
        # A constructor that failed early leaves nothing to close.
        if hasattr(self, "_stack"):
            with self._turns.lock, self._open:
                self._turns.closed = True
                super().close()
