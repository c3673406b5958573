"""Drafting without a model, on text that the caller supplies."""

from typing import Self

from speculative_llama._compat.objects import Model, ModelLike
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._native.handle import Handle
from speculative_llama._native.marshal import (
    Config,
    Options,
    RequestStruct,
    Tokens,
    int32_array,
    int32_room,
    pointer,
    read_stats,
    string,
    struct,
)
from speculative_llama.corpora import Corpora, lent, selection
from speculative_llama.stats import SpeculativeStats

_CAPACITY = 1024  # the most that draft_n_max allows


class Predictor:
    """The model-free kinds on one text. `model` lends its vocabulary, and may hold nothing else."""

    def __init__(
        self,
        model: Vocabulary | ModelLike,
        kinds: str = "auto",
        options: Options | None = None,
        *,
        profile: str | None = None,
        max_branches: int = 1,
        corpora: Corpora | None = None,
    ) -> None:
        self._model = Model.of(model.model if isinstance(model, Vocabulary) else model)
        config, costs = Config(kinds, options), string(profile)
        host = struct(
            "speculative_predictor_host",
            max_branches=max_branches,
            vocab=pointer("struct llama_vocab *", self._model.vocab),
            profile=costs,
        )
        with lent(corpora) as host.corpora:
            self._handle = Handle("speculative_predictor", config.pointer, host)
        self._corpora = corpora
        self._model.before_closing(self._handle.close)
        self._guesses, self._parents = int32_room(_CAPACITY), int32_room(_CAPACITY)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._handle.close()

    def begin(self, prompt: Tokens = (), *, scope: str | None = "") -> None:
        """Starts a request. With a `scope` of None it is private."""
        with self._handle.lock, selection(self._corpora) as ids:
            request, array = RequestStruct(scope, ids), int32_array(prompt)
            self._handle.call("speculative_predictor_begin", request.pointer, array, len(array))

    def step(self, tokens: Tokens) -> tuple[list[int], list[int]]:
        """Appends the last draft's right guesses and one more token, and drafts again.

        Returns the guesses, and for each the index of its parent, or -1.
        """
        array, guesses, parents = int32_array(tokens), self._guesses, self._parents
        with self._handle.lock:
            arguments = (array, len(array), guesses, parents, _CAPACITY)
            count = self._handle.fetch("speculative_predictor_step", "uint32_t", *arguments)
            return list(guesses[0:count]), list(parents[0:count])

    def stats(self) -> SpeculativeStats:
        """Totals since this object was made."""
        found = struct("speculative_stats")
        self._handle.call("speculative_predictor_get_stats", found)
        return read_stats(found)
