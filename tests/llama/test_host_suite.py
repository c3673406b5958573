"""The tests in llama-cpp-python's archive pass with `SpeculativeLlama` in place of `Llama`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from speculative_llama.upstream import host_source

# It asserts Qwen's token ids, and makes no `Llama`.
NEEDS_THEIR_MODEL = "tests/test_llama.py::test_real_model"


@pytest.mark.slow
def test_the_hosts_own_tests_pass():
    folders = [str(Path(__file__).parents[2]), *sys.path]
    # -P keeps the archive's unbuilt llama_cpp off the path, and -B leaves the archive unchanged.
    command = [sys.executable, "-BP", "-m", "pytest", "tests", "-p", "no:cacheprovider"]
    command += ["-p", "tests.llama.host_suite_plugin"]
    command += ["--deselect", NEEDS_THEIR_MODEL]
    run = subprocess.run(
        command,
        cwd=host_source(),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(folders)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout
    assert "25 passed, 1 deselected" in run.stdout
    assert re.search(r"guesses accepted: [1-9]", run.stdout)
