"""Puts the native driver under `Llama`'s own generation loop."""

import threading
from collections.abc import Sequence
from typing import Any

import llama_cpp
import numpy as np
from llama_cpp._internals import LlamaContext

from speculative_llama.errors import CallOrderError
from speculative_llama.speculator import Speculator


class DrivenLlama(llama_cpp.Llama):
    """A `Llama` whose `eval` and `sample` go through a speculator, when it has one.

    All else stays the host's code, and sees the state that plain decoding would give it. The one
    difference is that the context may hold verified guesses past `n_tokens`, so whoever reaches
    for the context has those rolled back first.
    """

    _speculator: Speculator | None = None
    _context: LlamaContext
    _lock: threading.RLock
    # `n_tokens` as the speculator knows it, or None if someone else may have changed the context.
    _n_driven: int | None = None

    @property
    def _ctx(self) -> LlamaContext:
        with self._lock:
            if self._speculator is not None and self._speculator.available:
                self._n_driven = None
                self._speculator.settle()
            return self._context

    @_ctx.setter
    def _ctx(self, context: LlamaContext) -> None:
        self._context = context

    def n_ctx(self) -> int:
        return self._context.n_ctx()

    def eval(self, tokens: Sequence[int]) -> None:
        with self._lock:
            self._require_open()
            if self._speculator is None:
                super().eval(tokens)
                return
            self._catch_up(self._speculator)
            for start in range(0, len(tokens), self.n_batch):
                self._eval_batch(self._speculator, tokens[start : start + self.n_batch])

    def sample(self, *args: Any, **kwargs: Any) -> int:
        with self._lock:
            self._require_open()
            last = self.n_tokens - 1
            in_step = self._n_driven == self.n_tokens and kwargs.get("idx", last) == last
            if self._speculator is None or self._sampler is None or not in_step or args:
                return int(super().sample(*args, **kwargs))
            return self._speculator.sample(self._sampler)

    def _require_open(self) -> None:
        if self._context.ctx is None:
            raise CallOrderError("this model is closed; load it again")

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
