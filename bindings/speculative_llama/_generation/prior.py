"""What `speculative prior` asks a model, and where the runtime finds the answers."""

import random
from collections.abc import Iterable
from importlib import resources
from pathlib import Path

from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.upstream import cache_folder

_TEXTS = resources.files("speculative_llama") / "prior_texts"
# Each text, and what a model is asked to do with the openings of its paragraphs.
_TASKS = {
    "advice": "Give me practical advice on the subject of this:",
    "code": "Write a complete program that is inspired by this, and explain it:",
    "essays": "Write an essay or a letter on the subject of this:",
    "explanations": "Explain the subject of this in detail:",
    "reasoning": "Make up a problem that is like this, and solve it step by step:",
    "stories": "Write a short story that is inspired by this:",
}


def questions() -> list[str]:
    """About the package's own texts, so that the answers hold no user's text either."""
    asked = [
        f"{task}\n\n{' '.join(paragraph.split()[:16])}"
        for name, task in _TASKS.items()
        for paragraph in (_TEXTS / f"{name}.txt").read_text("utf-8").split("\n\n")
    ]
    random.Random(0).shuffle(asked)
    return asked


def save_own_prior(vocabulary: Vocabulary, answers: Iterable[list[int]]) -> Path:
    """From now on, the default prior of the vocabulary has these beside the package's texts."""
    path = cache_folder() / "priors" / f"{vocabulary.fingerprint:016X}-own.index"
    path.parent.mkdir(exist_ok=True)
    write_index(path, build_index(answers, vocabulary.size, vocabulary.fingerprint))
    return path
