"""Runs Llama, its prompt lookup, or SpeculativeLlama in a worker process."""

import dataclasses
import json
import sys

from speculative_llama.bench.contenders import Contender
from speculative_llama.bench.generation import Generation, Task
from speculative_llama.bench.runner import Runner
from speculative_llama.model_settings import ModelSettings


class PythonRunner(Runner):
    _replies_on_stdout = True

    def __init__(self, contender: Contender, settings: ModelSettings) -> None:
        # -P keeps the working folder off the worker's import path.
        worker = [sys.executable, "-P", "-m", "speculative_llama.bench.worker"]
        arguments = [contender.engine, json.dumps(dataclasses.asdict(settings))]
        super().__init__(contender.name, worker + arguments)

    def generate(self, task: Task) -> Generation:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            requests.write(json.dumps(dataclasses.asdict(task)).encode() + b"\n")
            requests.flush()
        except BrokenPipeError:
            raise self._failure() from None
        if not (reply := replies.readline()):
            raise self._failure()
        return Generation(**json.loads(reply))
