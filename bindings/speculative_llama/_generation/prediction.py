"""OpenAI's Predicted Outputs: the answer that a caller expects."""

from collections import Counter
from collections.abc import Sequence

from speculative_llama.errors import ArgumentError

_MAX_CHARACTERS = 2**20
# Fewer tokens in a row are common to any two texts.
_RUN = 3


def prediction_text(prediction: object) -> str:
    match prediction:
        case None:
            return ""
        case str(text) | {"type": "content", "content": str(text)}:
            pass
        case {"type": "content", "content": list(parts)} if all(map(_is_text_part, parts)):
            text = "".join(part["text"] for part in parts)
        case _:
            raise ArgumentError(
                'prediction is a string, or {"type": "content", "content": ...} with a string or '
                "parts of the type text"
            )
    if len(text) > _MAX_CHARACTERS:
        raise ArgumentError(f"prediction has over {_MAX_CHARACTERS} characters; shorten it")
    return text


def _is_text_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and type(part.get("text")) is str


def prediction_counts(prediction: Sequence[int], output: Sequence[int]) -> dict[str, int]:
    """A token of the prediction is accepted if it lies in a run that the output has too."""
    size = min(_RUN, len(prediction), len(output))
    unclaimed = Counter(_runs(output, size))
    covered = set[int]()
    for start, run in enumerate(_runs(prediction, size)):
        if unclaimed[run] > 0:
            unclaimed[run] -= 1
            covered.update(range(start, start + size))
    accepted = min(len(covered), len(output))
    return {
        "accepted_prediction_tokens": accepted,
        "rejected_prediction_tokens": len(prediction) - accepted,
    }


def _runs(tokens: Sequence[int], size: int) -> list[tuple[int, ...]]:
    return list(zip(*(tokens[skip:] for skip in range(size)), strict=False))
