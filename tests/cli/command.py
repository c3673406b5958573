"""Runs `speculative` as a user does."""

import subprocess
import sys

from tools.smollm import smollm

COMMAND = [sys.executable, "-m", "speculative_llama.cli"]


def with_model(subcommand, *arguments):
    model = smollm("135M", "Q8_0")
    return [*COMMAND, subcommand, "-m", str(model), "-c", "512", "-t", "1", *map(str, arguments)]


def run(command, stdin=b""):
    """The exit status, stdout and stderr."""
    result = subprocess.run(command, input=stdin, capture_output=True)
    return result.returncode, result.stdout.decode(), result.stderr.decode()


def succeeds(command, stdin=b""):
    status, output, errors = run(command, stdin)
    assert status == 0, errors
    return output, errors


def refusal(command, stdin=b""):
    """The one line that a failed command leaves."""
    status, output, errors = run(command, stdin)
    assert (status, output) == (1, "")
    [line] = errors.splitlines()
    return line
