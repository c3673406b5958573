"""Puts the native driver under `Llama`'s own generation loop."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import llama_cpp
import numpy as np
from llama_cpp._internals import LlamaContext

from speculative_llama.errors import SpeculativeError
from speculative_llama.speculator import Speculator
from speculative_llama.turns import Turns

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _in_a_turn(method: _Method) -> _Method:
    @functools.wraps(method)
    def taking_turn(self: "DrivenLlama", *args: Any, **kwargs: Any) -> Any:
        with self._turns:
            return method(self, *args, **kwargs)

    return cast(_Method, taking_turn)


def _while_open(method: _Method) -> _Method:
    @functools.wraps(method)
    def checking(self: "DrivenLlama", *args: Any, **kwargs: Any) -> Any:
        self._turns.require_open()
        return method(self, *args, **kwargs)

    return cast(_Method, checking)


class DrivenLlama(llama_cpp.Llama):
    """A `Llama` whose `eval` and `sample` go through a speculator, when it has one.

    All else stays the host's code, and sees the state that plain decoding would give it. The one
    difference is that the context may hold verified guesses past `n_tokens`, so whoever reaches
    for the context has those rolled back first.
    """

    _speculator: Speculator | None = None
    _context: LlamaContext
    # `n_tokens` as the speculator knows it, or None if someone else may have changed the context.
    _n_driven: int | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._turns = Turns()
        super().__init__(*args, **kwargs)

    create_chat_completion = _in_a_turn(llama_cpp.Llama.create_chat_completion)
    embed = _in_a_turn(llama_cpp.Llama.embed)
    reset = _in_a_turn(llama_cpp.Llama.reset)
    tokenize = _while_open(llama_cpp.Llama.tokenize)
    detokenize = _while_open(llama_cpp.Llama.detokenize)

    @property
    def _ctx(self) -> LlamaContext:
        with self._turns.lock:
            if self._speculator is not None and self._speculator.available:
                self._n_driven = None
                self._speculator.settle()
            return self._context

    @_ctx.setter
    def _ctx(self, context: LlamaContext) -> None:
        self._context = context

    def n_ctx(self) -> int:
        self._turns.require_open()
        return self._context.n_ctx()

    def eval(self, tokens: Sequence[int]) -> None:
        with self._turns:
            if self._speculator is None:
                super().eval(tokens)
                return
            self._catch_up(self._speculator)
            for start in range(0, len(tokens), self.n_batch):
                self._eval_batch(self._speculator, tokens[start : start + self.n_batch])

    def sample(self, *args: Any, **kwargs: Any) -> int:
        with self._turns:
            last = self.n_tokens - 1
            in_step = self._n_driven == self.n_tokens and kwargs.get("idx", last) == last
            if self._speculator is None or self._sampler is None or not in_step or args:
                return int(super().sample(*args, **kwargs))
            return self._speculator.sample(self._sampler)

    def save_state(self) -> llama_cpp.LlamaState:
        with self._turns:
            state = super().save_state()
            if self._speculator is not None and self.n_tokens > 0:
                self._catch_up(self._speculator)
                # An attribute and not a subclass, so that plain `Llama` can unpickle it.
                vars(state)["speculative_state"] = self._speculator.save_state()
            return state

    def load_state(self, state: llama_cpp.LlamaState) -> None:
        with self._turns:
            super().load_state(state)
            if self._speculator is not None and "speculative_state" in vars(state):
                # Of another kind or draft model, it is no use, and drafting resumes without it.
                with contextlib.suppress(SpeculativeError):
                    self._catch_up(self._speculator)
                    self._speculator.load_state(vars(state)["speculative_state"])

    def close(self) -> None:
        # A constructor that failed early leaves nothing to close.
        if hasattr(self, "_stack"):
            with self._turns.lock:
                if self._speculator is not None:
                    self._speculator.close()
                self._turns.closed = True
                super().close()

    def _catch_up(self, speculator: Speculator) -> None:
        if self._n_driven != self.n_tokens:
            # A vision handler leaves the ids at an image's positions unset.
            ids = self._input_ids
            speculator.begin(np.where((ids >= 0) & (ids < self._n_vocab), ids, -1))
            self._n_driven = self.n_tokens

    def _eval_batch(self, speculator: Speculator, batch: Sequence[int]) -> None:
        start, end = self.n_tokens, self.n_tokens + len(batch)
        self._n_driven = None  # until all below has happened: Ctrl-C can come at any point
        speculator.eval(batch, all_logits=self._logits_all)
        self.input_ids[start:end] = batch
        if self._logits_all:
            first_row = speculator.logits_row() - len(batch) + 1
            logits = self._context.get_logits_ith(first_row)
            self.scores[start:end] = np.ctypeslib.as_array(logits, (len(batch), self._n_vocab))
        self.n_tokens = self._n_driven = end
        self._requires_eval = False
