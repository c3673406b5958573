"""The tests in llama-cpp-python's archive pass with `SpeculativeLlama` in place of `Llama`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from speculative_llama.upstream import archive_source

# They assert Qwen's token ids and its seeded answers.
NEED_THEIR_MODEL = ["tests/test_llama.py::test_real_model", "tests/test_llama.py::test_real_llama"]


def run_suite(*arguments):
    """Its report, and the message of each test that failed."""
    folders = [str(Path(__file__).parents[2]), *sys.path]
    # -P keeps the archive's unbuilt llama_cpp off the path, and -B leaves the archive unchanged.
    command = [sys.executable, "-BP", "-m", "pytest", "-p", "no:cacheprovider", "--tb=short"]
    command += ["-p", "tests.llama.host_suite_plugin", *arguments]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(folders), "COLUMNS": "200"}
    run = subprocess.run(
        command, cwd=archive_source(), env=settings, capture_output=True, text=True
    )
    return run.stdout, dict(re.findall(r"^FAILED (\S+) - (.*)", run.stdout, re.MULTILINE))


@pytest.mark.slow
def test_the_hosts_own_tests_pass_wherever_plains_do():
    report, failures = run_suite("tests")
    assert "2 failed, 24 passed" in report, report
    assert re.search(r"guesses accepted: [1-9]", report)
    assert failures == run_suite("--plain", *NEED_THEIR_MODEL)[1]
    assert list(failures) == NEED_THEIR_MODEL
