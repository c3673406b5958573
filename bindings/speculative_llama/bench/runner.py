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

from speculative_llama.bench import reaper
from speculative_llama.bench.generation import Generation, Task

_LAST_LINES = 3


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
            # In a session of its own, a signal to the benchmark's process group spares it.
            watch = [sys.executable, "-P", reaper.__file__, str(self._process.pid)]
            stack.enter_context(
                subprocess.Popen(watch, stdin=subprocess.PIPE, start_new_session=True)
            )
            self._resources = stack.pop_all()

    @abc.abstractmethod
    def generate(self, task: Task) -> Generation:
        """Reuses no cached prompt. The first call waits for the model."""

    def peak_memory(self) -> int:
        """The most bytes that were resident so far; on macOS, those resident now."""
        if self._process.poll() is not None:
            raise self._failure()
        return sum(map(_peak_memory, reaper.family(psutil.Process(self._process.pid))))

    def close(self) -> None:
        self._resources.close()

    def _failure(self) -> RuntimeError:
        """Explains why the process stopped answering."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        status = self._process.returncode
        hint = "; it was killed, perhaps for lack of memory" if status == -9 else ""
        return RuntimeError(f"{self.name} failed (status {status}{hint}): {self._last_words()}")

    def _last_words(self) -> str:
        """The end of the output, after its first error, which pages of usage may follow."""
        self._log.seek(0)
        output = self._log.read().decode(errors="replace")
        lines = [line for line in output.splitlines() if line.strip()]
        errors = [line for line in lines[:-_LAST_LINES] if re.search(r"\berror\b", line)]
        return " | ".join(errors[:1] + lines[-_LAST_LINES:]) or "no output"


def _peak_memory(process: psutil.Process) -> int:
    """0 for a process that has ended."""
    with contextlib.suppress(OSError, psutil.NoSuchProcess):
        if sys.platform != "linux":
            memory = process.memory_info()
            return int(getattr(memory, "peak_wset", memory.rss))
        status = Path(f"/proc/{process.pid}/status").read_text()
        if peak := re.search(r"VmHWM:\s*(\d+) kB", status):
            return int(peak[1]) * 1024
    return 0
