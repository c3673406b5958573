"""The process of a contender that runs in Python.

Its arguments are an engine and ModelSettings as JSON. Each line of stdin is a Task, and gets a
Generation as a line of stdout. It exits when stdin closes.
"""

import dataclasses
import json
import os
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
from llama_cpp import Llama
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

from speculative_llama import SpeculativeLlama
from speculative_llama.bench.generation import Task, time_generation
from speculative_llama.model_settings import ModelSettings

# A model, and what tells the steps of its last generation if it speculates.
Loaded = tuple[Llama, Callable[[], int] | None]


class _CountingLookup(LlamaPromptLookupDecoding):
    """Llama asks for one draft before each step."""

    _calls = 0

    def __call__(self, input_ids: npt.NDArray[np.intc], /, **kwargs: Any) -> npt.NDArray[np.intc]:
        self._calls += 1
        return super().__call__(input_ids, **kwargs)

    def take_steps(self) -> int:
        steps, self._calls = self._calls, 0
        return steps


def _load(engine: str, settings: ModelSettings) -> Loaded:
    if engine == "speculative":
        llm = settings.load_speculative()
        # Our count includes the prompt's pass.
        return llm, lambda: llm.speculative_stats.steps - 1
    if engine == "prompt-lookup":
        lookup = _CountingLookup()
        # Without logits_all it raises once the text is longer than a batch.
        peer = Llama(**settings.llama_arguments(), draft_model=lookup, logits_all=True)
        return peer, lookup.take_steps
    return Llama(**settings.llama_arguments()), None


def main(engine: str, settings: str) -> None:
    # Whatever native code prints goes to the log, and not among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    llm, steps = _load(engine, ModelSettings(**json.loads(settings)))
    for line in sys.stdin:
        task = Task(**json.loads(line))
        if task.forget and isinstance(llm, SpeculativeLlama):
            llm.forget()
        generation = time_generation(llm, task.prompt, task.max_tokens, task.temperature)
        if steps:
            generation = dataclasses.replace(generation, steps=steps())
        print(json.dumps(dataclasses.asdict(generation)), file=replies, flush=True)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
