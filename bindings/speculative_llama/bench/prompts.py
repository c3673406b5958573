"""Reads questions in Spec-Bench's format: an object a line, with `category` and `turns`."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

WORKLOADS = {
    "unseen": Path(__file__).with_name("prompts.jsonl"),
    "similar": Path(__file__).with_name("similar.jsonl"),
}
# Requests of this category are served and not measured. Where there are any, we keep our history.
EARLIER = "earlier"
# Exact repeats of those. They are reported, and left out of the figure over all.
REPEAT = "repeat"


@dataclass(frozen=True)
class Prompt:
    id: str
    category: str
    text: str


def read_prompts(path: Path) -> list[Prompt]:
    """The first turn of each question. Later turns would depend on each contender's answer."""
    try:
        # Not splitlines(), which also splits at characters that a JSON string may hold.
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 ({error}); save it as UTF-8") from error
    prompts: dict[str, Prompt] = {}
    for number, line in enumerate(lines, 1):
        if line.strip():
            prompt = _parse(line, f"{path}, line {number}", default_id=f"line {number}")
            if prompts.setdefault(prompt.id, prompt) is not prompt:
                raise ValueError(f"{path}, line {number}: question_id {prompt.id} is used twice")
    if not prompts:
        raise ValueError(f"{path} holds no questions")
    return list(prompts.values())


def sample_prompts(prompts: list[Prompt], per_category: int, seed: int) -> list[Prompt]:
    """A seeded sample in the original order. A larger one holds every smaller one."""
    chosen: set[Prompt] = set()
    for category in {prompt.category for prompt in prompts}:
        members = [prompt for prompt in prompts if prompt.category == category]
        random.Random(f"{seed} {category}").shuffle(members)
        chosen.update(members if category == EARLIER else members[:per_category])
    return [prompt for prompt in prompts if prompt in chosen]


def _parse(line: str, place: str, default_id: str) -> Prompt:
    try:
        question = json.loads(line)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at column {error.colno}"
        raise ValueError(f"{place}: {cause}; each line must be one JSON object") from error
    match question:
        case {"category": str(category), "turns": [str(text), *_]} if category.strip() and text:
            given = question.get("question_id")
            return Prompt(default_id if given is None else str(given), category.strip(), text)
    example = '{"question_id": 1, "category": "open", "turns": ["Why is the sky blue?"]}'
    raise ValueError(f"{place}: a question needs a category and a first turn, as in {example}")
