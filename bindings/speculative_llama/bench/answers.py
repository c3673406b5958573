"""Compares what two contenders wrote for one prompt."""

from speculative_llama.bench.generation import Generation

# Characters, not words, which some scripts do not separate.
_PIECE = 4
# Longer texts share more by chance.
_OPENING = 400
# Two samples of an answer share about 0.2 to 0.6, and an answer and random tokens up to 0.07.
_LEAST_SHARED = 0.1


def equal(answer: Generation, reference: Generation) -> bool:
    if answer.tokens:
        return answer.tokens == reference.tokens
    # At the token limit, ik_llama.cpp counts all of its last step and prints only one token of it.
    as_long = answer.decoded >= reference.decoded
    return as_long and reference.text.startswith(answer.text) and related(answer, reference)


def related(answer: Generation, reference: Generation) -> bool:
    """Two sound answers share many pieces of text even after they part, and nonsense shares few."""
    one, other = (_pieces(each.text[:_OPENING]) for each in (answer, reference))
    return len(one & other) >= _LEAST_SHARED * (len(one) + len(other)) / 2


def _pieces(text: str) -> set[str]:
    return {text[at : at + _PIECE].casefold() for at in range(max(len(text) - _PIECE, 0) + 1)}
