"""Drafting without a model, on text that the caller supplies."""

from typing import Self

from llama_cpp._internals import LlamaModel

from speculative_llama._native.handle import Handle
from speculative_llama._native.marshal import (
    Config,
    Options,
    Request,
    Tokens,
    int32_array,
    pointer,
    read_stats,
    string,
    struct,
)
from speculative_llama._native.runtime import ffi, runtime
from speculative_llama.corpora import Corpora, lent, selection
from speculative_llama.stats import SpeculativeStats

_CAPACITY = 1024  # the most that draft_n_max allows


class Predictor:
    """The model-free kinds on one text. `model` lends its vocabulary, and may hold nothing else."""

    def __init__(
        self,
        model: LlamaModel,
        kinds: str = "auto",
        options: Options | None = None,
        *,
        profile: str | None = None,
        max_branches: int = 1,
        corpora: Corpora | None = None,
    ) -> None:
        config, costs = Config(kinds, options), string(profile)
        host = struct(
            "speculative_predictor_host",
            max_branches=max_branches,
            vocab=pointer("struct llama_vocab *", model.vocab if model.model else None),
            profile=costs,
        )
        made = ffi.new("speculative_predictor **")
        init = runtime().require("speculative_predictor_init")
        with lent(corpora) as stock.corpora:
            runtime().check(init(config.pointer, host, made))
        self._handle = Handle(made[0], "speculative_predictor_free")
        self._model = model
        self._corpora = corpora
        model._exit_stack.callback(self._handle.close)
        self._guesses = ffi.new("int32_t[]", _CAPACITY)
        self._parents = ffi.new("int32_t[]", _CAPACITY)
        self._count = ffi.new("uint32_t *")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._handle.close()

    def begin(self, prompt: Tokens = (), *, scope: str | None = "") -> None:
        """Starts a request. With a `scope` of None it is private."""
        with self._handle.lock, selection(self._corpora) as ids:
            request, array = Request(scope, ids), int32_array(prompt)
            self._handle.call("speculative_predictor_begin", request.pointer, array, len(array))

    def step(self, tokens: Tokens) -> tuple[list[int], list[int]]:
        """Appends the last draft's right guesses and one more token, and drafts again.

        Returns the guesses, and for each the index of its parent, or -1.
        """
        array, guesses, parents = int32_array(tokens), self._guesses, self._parents
        with self._handle.lock:
            self._handle.call(
                "speculative_predictor_step",
                array,
                len(array),
                guesses,
                parents,
                _CAPACITY,
                self._count,
            )
            count = self._count[0]
            return ffi.unpack(guesses, count), ffi.unpack(parents, count)  # type: ignore[return-value]

    def stats(self) -> SpeculativeStats:
        """Totals since this object was made."""
        found = struct("speculative_stats")
        self._handle.call("speculative_predictor_get_stats", found)
        return read_stats(found)
