"""Tries a release of llama-cpp-python, and lists each assumption of ours that it breaks.

It exits with 0 if there is none, 1 if there are some, and 2 if it could not try.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tools import UnusableInput
from tools.hosts.trial import Trial, try_host


def newest_release() -> str:
    query = [sys.executable, "-m", "pip", "index", "versions", "--json", "llama-cpp-python"]
    return str(json.loads(subprocess.check_output(query))["latest"])


def print_trial(trial: Trial) -> None:
    print(f"Its row of hosts.json: {json.dumps(dataclasses.asdict(trial.host))}")
    for title, lines in (("Does not build", trial.build_errors), ("Fails", trial.failures)):
        if lines:
            print(f"{title}:", *lines, sep="\n  ")
    print(
        f"{len(trial.build_errors)} build errors. Tests: {trial.n_passed} passed, "
        f"{len(trial.failures)} failed, {trial.n_unchecked} need what does not build."
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.hosts", description=__doc__)
    parser.add_argument("version", nargs="?", help="default: the newest that pip's index has")
    version = parser.parse_args().version
    try:
        with tempfile.TemporaryDirectory() as scratch:
            trial = try_host(version or newest_release(), Path(scratch))
    except (UnusableInput, OSError, RuntimeError, subprocess.CalledProcessError) as error:
        print(f"tools.hosts: {error}", file=sys.stderr)
        return 2
    print_trial(trial)
    return 1 if trial.build_errors or trial.failures else 0


if __name__ == "__main__":
    sys.exit(main())
