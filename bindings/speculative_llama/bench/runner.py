"""A contender's own process."""

import abc
import contextlib
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import psutil

from speculative_llama.bench.generation import Generation, Task


class Runner(abc.ABC):
    """Starts the process, which sleeps between requests until `close` ends it."""

    # A pipe that nobody reads would fill, and block the process.
    _replies_on_stdout = False

    def __init__(self, name: str, command: list[str], env: Mapping[str, str] | None = None) -> None:
        self.name = name
        with contextlib.ExitStack() as stack:
            self._log = stack.enter_context(tempfile.TemporaryFile())
            stdout = subprocess.PIPE if self._replies_on_stdout else self._log
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=stdout, stderr=self._log, env=env
            )
            # Closing stdin flushes it, which fails again if the process died during a request.
            stack.enter_context(contextlib.suppress(BrokenPipeError))
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            self._resources = stack.pop_all()

    @abc.abstractmethod
    def generate(self, task: Task) -> Generation:
        """Reuses no cached prompt. The first call waits for the model."""

    def peak_memory(self) -> int:
        """The most bytes that were resident so far; on macOS, those resident now."""
        if sys.platform == "linux":
            status = Path(f"/proc/{self._process.pid}/status").read_text()
            if not (peak := re.search(r"VmHWM:\s*(\d+) kB", status)):
                raise self._failure()
            return int(peak[1]) * 1024
        else:
            memory = psutil.Process(self._process.pid).memory_info()
            return int(getattr(memory, "peak_wset", memory.rss))

    def close(self) -> None:
        self._resources.close()

    def _failure(self) -> RuntimeError:
        """Explains why the process stopped answering."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        status = self._process.returncode
        hint = "; it was killed, perhaps for lack of memory" if status == -9 else ""
        return RuntimeError(f"{self.name} failed (status {status}{hint}): {' | '.join(lines[-3:])}")
