"""Judges caches on recorded text, as llama-lookup-stats does."""

import itertools
from collections.abc import Iterable, Iterator

from speculative_llama._formats.ngram_records import NO_TOKEN
from speculative_llama._formats.vocabulary import TokenArray
from speculative_llama.predictor import Predictor

_TOKENS_AT_ONCE = 2**18


def replay_all(predictor: Predictor, tokens: Iterable[TokenArray], context: int) -> None:
    """Runs a `token_stream` as if a model generated it. The predictor counts its guesses."""
    requests = _requests(tokens, context)
    # Many at a time, so that the threads that tokenise rest while drafting is timed.
    while texts := list(itertools.islice(requests, _TOKENS_AT_ONCE // context + 1)):
        for text in texts:
            _replay(predictor, text)


def _requests(tokens: Iterable[TokenArray], context: int) -> Iterator[list[int]]:
    """Each document, in stretches of at most `context` tokens."""
    waiting: list[int] = []
    for part in tokens:
        waiting += part.tolist()
        ends = waiting[-1:] == [NO_TOKEN]
        if ends:
            waiting.pop()
        while len(waiting) >= context or (ends and waiting):
            yield waiting[:context]
            del waiting[:context]


def _replay(predictor: Predictor, text: list[int]) -> None:
    predictor.begin()
    start, end = 0, 1
    while start < len(text):
        guesses, _ = predictor.step(text[start:end])
        start = end
        for guess, token in zip(guesses, text[end : end + len(guesses)], strict=False):
            if guess != token:
                break
            end += 1
        end += 1
