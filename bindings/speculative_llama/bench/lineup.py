"""Contenders that are loaded side by side, and take turns."""

import contextlib
import dataclasses

import psutil

from speculative_llama.bench.contenders import Contender
from speculative_llama.bench.generation import Task
from speculative_llama.bench.plan import Plan
from speculative_llama.bench.python_runner import PythonRunner
from speculative_llama.bench.runner import Runner
from speculative_llama.bench.server_runner import ServerRunner
from speculative_llama.bench.upstream_tools import upstream_tool


class Lineup(contextlib.ExitStack):
    """Every process is new, so it has no history and no cached prompt. Leaving ends them all."""

    def __init__(self, plan: Plan, warm_up: Task) -> None:
        super().__init__()
        self._plan = plan
        self._warm_up = warm_up
        self._runners: list[Runner] = []

    def add(self, contender: Contender, flash_attention: bool) -> Runner:
        """Returns once the contender has warmed up."""
        self._check_room(contender)
        runner = self._start(contender, flash_attention)
        self.callback(runner.close)
        runner.generate(self._warm_up)
        self._runners.append(runner)
        return runner

    def order(self, turn: int) -> list[Runner]:
        """The next turn begins with the next runner."""
        first = turn % len(self._runners)
        return self._runners[first:] + self._runners[:first]

    def _check_room(self, contender: Contender) -> None:
        """The mapped model counts as available, but timings are void unless it stays resident."""
        needed = max((runner.peak_memory() for runner in self._runners), default=0)
        if psutil.virtual_memory().available < needed:
            raise MemoryError(
                f"no room for {contender.name} beside {len(self._runners)} contenders of up to "
                f"{needed / 1e6:.0f} MB; choose fewer with --contenders, or a smaller --context"
            )

    def _start(self, contender: Contender, flash_attention: bool) -> Runner:
        settings = dataclasses.replace(self._plan.settings, flash_attention=flash_attention)
        if not contender.uses_draft_model:
            settings = dataclasses.replace(settings, draft_model=None)
        if not contender.speculates:
            settings = dataclasses.replace(settings, speculative="none", options={})
        if not contender.uses_kernel:
            settings = dataclasses.replace(settings, verify_kernel=False)
        if contender.engine == "peer":
            return ServerRunner(contender.name, contender.command, settings)
        if contender.engine == "server":
            program = self._plan.llama_server or upstream_tool("llama-server")
            command = [str(program.absolute()), *contender.server_flags.split()]
            return ServerRunner(contender.name, command, settings)
        return PythonRunner(contender, settings)
