import shutil
import sys

import pytest

from speculative_llama.upstream import HOSTS
from tests.abi.binaries import CURRENT
from tests.abi.mutations import NEXT_MAJOR
from tests.abi.projects import runtime_of_version, runtime_with
from tests.cli.command import succeeds
from tests.models import model_path
from tools import ROOT
from tools.abi.builds import Build, working_build
from tools.abi.consumers import build_consumers, imports_of_examples
from tools.abi.history import has_history
from tools.abi.matrix import release_build, run_consumer, run_pairing
from tools.abi.snapshot import released_versions
from tools.header import Version

WORKING = working_build(ROOT)


def test_the_previous_release_pairs_with_this_tree_both_ways():
    released = released_versions(ROOT)
    if not released or not has_history(ROOT):
        pytest.skip("needs a release in git history")
    earlier = [version for version in released if Version.parse(version) < CURRENT.version]
    version = (earlier or released)[-1]
    previous = release_build(ROOT, version)
    is_compatible = Version.parse(version).major == CURRENT.version.major and previous.serves_host
    for binding, runtime in [(WORKING, previous), (previous, WORKING)]:
        outcome = run_pairing(binding, runtime, model_path("dense"), is_compatible)
        assert outcome.is_right, outcome.detail


def test_an_example_is_judged_by_what_happens(tmp_path):
    shutil.copytree(ROOT / "native/include", tmp_path / "native/include")
    shutil.copytree(
        ROOT / "native/examples",
        tmp_path / "native/examples",
        ignore=shutil.ignore_patterns("rust", "host_loop.c"),
    )
    [driver] = build_consumers(tmp_path, WORKING, tmp_path, tmp_path)

    def judge(abi):
        [outcome] = run_consumer(driver, {WORKING: abi}, model_path("dense"))
        return outcome.summary.partition(",")[0]

    assert (judge(CURRENT.version), judge(NEXT_MAJOR)) == ("ok", "WRONG")


def test_the_examples_of_releases_block_a_removal(tmp_path):
    if not has_history(ROOT):
        pytest.skip("needs a release in git history")
    assert "speculative_inspect" in imports_of_examples(ROOT, tmp_path)["driver.c of 1.2.0"]


@pytest.mark.slow
def test_every_consumer_meets_every_runtime_under_every_host():
    output, _ = succeeds([sys.executable, "-m", "tools.abi", "matrix"])
    tables = output.strip().split("\n\n")
    assert len(tables) == len(HOSTS)
    for table in tables:
        rows = {row.split("|")[1].strip(): row.split("|")[2:-1] for row in table.splitlines()}
        assert {"Rust working tree", "driver.c 1.2.0", "Python 1.0.0"} <= {*rows}
        assert len(rows["Python working tree"]) == len(released_versions(ROOT)) + 1
        assert "ok" in rows["Python working tree"][-1] and "ok" in rows["driver.c 1.2.0"][-1]


def test_a_pairing_is_judged_by_what_happens(tmp_path):
    def judge(library, is_compatible=True):
        runtime = Build("altered", WORKING.binding, library)
        outcome = run_pairing(WORKING, runtime, model_path("dense"), is_compatible)
        return outcome.is_right, outcome.summary.partition(",")[0]

    crash = "uint32_t speculative_option_count(void) { __builtin_trap(); }"
    assert judge(WORKING.library) == (True, "ok")
    assert judge(runtime_of_version(tmp_path, NEXT_MAJOR), False) == (True, "refused")
    assert judge(runtime_of_version(tmp_path, NEXT_MAJOR)) == (False, "WRONGLY REFUSED")
    assert judge(runtime_with(tmp_path, crash)) == (False, "CRASHED")
    assert judge(runtime_with(tmp_path, "")) == (False, "ANOTHER RUNTIME LOADED")
