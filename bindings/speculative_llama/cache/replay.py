"""Judges caches on recorded text, as llama-lookup-stats does."""

from collections.abc import Iterable, Iterator

from speculative_llama.cache.records import NO_TOKEN
from speculative_llama.corpus.vocabulary import TokenArray
from speculative_llama.predictor import Predictor


def requests_of(tokens: Iterable[TokenArray], context: int) -> Iterator[list[int]]:
    """Each document of a `token_stream`, in stretches of at most `context` tokens."""
    waiting: list[int] = []
    for part in tokens:
        waiting += part.tolist()
        ends = waiting[-1:] == [NO_TOKEN]
        if ends:
            waiting.pop()
        while len(waiting) >= context or (ends and waiting):
            yield waiting[:context]
            del waiting[:context]


def replay(predictor: Predictor, text: list[int]) -> None:
    """Runs one request as if a model generated `text`, so that the predictor counts its guesses."""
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
