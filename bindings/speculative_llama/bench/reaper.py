"""Kills a process and its descendants once stdin closes, as it does however the benchmark ends.

It runs as a script, whose argument is the id of that process.
"""

import contextlib
import sys

import psutil


def family(process: psutil.Process) -> list[psutil.Process]:
    """A peer's command may be a script that starts the server."""
    return [process, *process.children(recursive=True)]


if __name__ == "__main__":
    with contextlib.suppress(psutil.NoSuchProcess):
        contender = psutil.Process(int(sys.argv[1]))
        sys.stdin.read()
        for member in family(contender):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
