"""Puts the native driver under `Llama`'s own generation loop."""

import contextlib
import inspect
from collections.abc import Generator, Sequence
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp._internals import LlamaContext

from speculative_llama._generation.guarded import GuardedLlama, in_a_turn
from speculative_llama.errors import CallOrderError, SpeculativeError
from speculative_llama.speculator import Speculator

_LLAMA_SAMPLE = inspect.signature(llama_cpp.Llama.sample)


class DrivenLlama(GuardedLlama):
    """A `Llama` whose `eval` and `sample` go through a speculator, when it has one.

    All else stays llama-cpp-python's code, and sees the state that plain decoding would give it. The one
    difference is that the context may hold verified guesses past `n_tokens`, so whoever reaches
    for the context has those rolled back first.
    """

    _speculator: Speculator | None = None
    _context: LlamaContext
    # `n_tokens` as the speculator knows it, or None if someone else may have changed the context.
    _n_driven: int | None = None
    # How many of the last tokens have their logits in the context.
    _n_scored = 0
    _generating = False

    @property
    def _ctx(self) -> LlamaContext:
        with self._turns.lock:
            self._turns.require_open()
            if self._speculator is not None and self._speculator.available:
                self._n_driven = None
                self._speculator.settle()
            return self._context

    @_ctx.setter
    def _ctx(self, context: LlamaContext) -> None:
        self._context = context

    def n_ctx(self) -> int:
        with self._open:
            self._turns.require_open()
            return self._context.n_ctx()

    def eval(self, tokens: Sequence[int]) -> None:
        with self._turns.lock:
            self._turns.take()
            if self._speculator is None:
                super().eval(tokens)
                return
            if not self._generating and (len(tokens) > 1 or self.n_tokens == 0):
                self._open_request(self._speculator)
            self._catch_up(self._speculator)
            for start in range(0, len(tokens), self.n_batch):
                self._eval_batch(self._speculator, tokens[start : start + self.n_batch])

    def sample(self, *args: Any, **kwargs: Any) -> int:
        if args:
            kwargs = _LLAMA_SAMPLE.bind(self, *args, **kwargs).arguments
            del kwargs["self"]
        idx = kwargs.pop("idx", None)
        with self._turns.lock:
            self._turns.take()
            row = -1 if idx is None else idx - self.n_tokens
            kept = self._speculator is None or -self._n_scored <= row < 0 < self.n_tokens
            if self._speculator and kept and row == -1 and self._n_driven == self.n_tokens:
                return self._speculator.sample(self._sampler or self._init_sampler(**kwargs))
            if not (self._ctx.get_logits_ith(row) and kept):
                raise CallOrderError(
                    f"there are no logits for position {self.n_tokens + row}; call eval first, "
                    "with logits_all=True to sample before its last token"
                )
            return int(super().sample(idx=idx, **kwargs))

    def generate(self, *args: Any, **kwargs: Any) -> Generator[int, Sequence[int] | None, None]:
        tokens, sent = super().generate(*args, **kwargs), None
        while True:
            try:
                self._generating = True
                token = tokens.send(sent)
            except StopIteration:
                return
            finally:
                self._generating = False
            sent = yield token
            # llama-cpp-python takes what is sent for a draft, which it can only verify with logits_all.
            if sent is not None and self._speculator is not None and not self._logits_all:
                self._catch_up(self._speculator)
                self._speculator.suggest(sent)
                sent = None

    @in_a_turn
    def save_state(self) -> llama_cpp.LlamaState:
        state = super().save_state()
        if self._speculator is not None and self.n_tokens > 0:
            self._catch_up(self._speculator)
            # An attribute and not a subclass, so that plain `Llama` can unpickle it.
            vars(state)["speculative_state"] = self._speculator.save_state()
        return state

    @in_a_turn
    def load_state(self, state: llama_cpp.LlamaState) -> None:
        super().load_state(state)
        if self._speculator is not None and "speculative_state" in vars(state):
            # Of another kind or draft model, it is no use, and drafting resumes without it.
            with contextlib.suppress(SpeculativeError):
                self._catch_up(self._speculator)
                self._speculator.load_state(vars(state)["speculative_state"])

    def close(self) -> None:
        if self._speculator is None:
            super().close()
            return
        with self._turns.lock:
            try:
                self._speculator.close()
            finally:
                # It is closed even if it could not save, but not if a callback asked.
                if self._speculator.closed:
                    super().close()

    def _open_request(self, speculator: Speculator) -> None:
        """For a new prompt in the caller's own loop, which the last request must not govern."""
        speculator.set_request()

    def _catch_up(self, speculator: Speculator) -> None:
        if self._n_driven != self.n_tokens:
            # A vision handler leaves the ids at an image's positions unset, and a recurrent
            # model can go on past the end of the array.
            ids = self._input_ids
            known = np.full(self.n_tokens, -1, np.int32)
            np.copyto(known[: len(ids)], ids, where=(ids >= 0) & (ids < self._n_vocab))
            speculator.begin(known)
            self._n_driven = self.n_tokens

    def _eval_batch(self, speculator: Speculator, batch: Sequence[int]) -> None:
        start, end = self.n_tokens, self.n_tokens + len(batch)
        # Until all below has happened: Ctrl-C can come at any point.
        self._n_driven, self._requires_eval = None, True
        speculator.eval(batch, all_logits=self._logits_all)
        self.input_ids[start:end] = batch
        if self._logits_all:
            first_row = speculator.logits_row() - len(batch) + 1
            logits = self._context.get_logits_ith(first_row)
            self.scores[start:end] = np.ctypeslib.as_array(logits, (len(batch), self._n_vocab))
        self._n_scored = len(batch) if self._logits_all else 1
        self.n_tokens = self._n_driven = end
        self._requires_eval = False
