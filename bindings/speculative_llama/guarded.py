"""Refuses the calls on which `Llama` would abort the process or read freed memory."""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import llama_cpp
from llama_cpp._internals import LlamaModel, LlamaSampler
from llama_cpp.llama_tokenizer import LlamaTokenizer

from speculative_llama.errors import ArgumentError
from speculative_llama.growing_text import GrowingText
from speculative_llama.turns import Turns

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
        self._turns = Turns()
        # Keeps `close` away from readers of the vocabulary, which need not wait for a turn.
        self._open = threading.RLock()
        self._text = GrowingText()
        super().__init__(*args, **kwargs)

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

    @_while_open
    def detokenize(
        self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False
    ) -> bytes:
        if type(self.tokenizer_) is not LlamaTokenizer:
            return super().detokenize(tokens, prev_tokens, special)
        model = self.tokenizer_._model

        def spell(some: list[int]) -> bytes:
            _require_known(some, model.n_vocab())
            return model.detokenize(some, special)

        if special or not isinstance(tokens, list):
            return spell(tokens)
        return self._text.of(tokens, spell, model.token_bos())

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


def _require_known(tokens: Sequence[int], n_vocab: int) -> None:
    for token in tokens:
        if not 0 <= token < n_vocab:
            raise ArgumentError(
                f"token id {token} is out of range; the vocabulary has ids 0 to {n_vocab - 1}"
            )
