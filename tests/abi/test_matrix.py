import pytest

from tests.abi.binaries import CURRENT
from tests.abi.mutations import NEXT_MAJOR
from tests.abi.projects import runtime_of_version, runtime_with
from tests.models import model_path
from tools import ROOT
from tools.abi.builds import Build, working_build
from tools.abi.history import has_history
from tools.abi.matrix import release_build, run_pairing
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
    is_compatible = Version.parse(version).major == CURRENT.version.major
    for binding, runtime in [(WORKING, previous), (previous, WORKING)]:
        outcome = run_pairing(binding, runtime, model_path("dense"), is_compatible)
        assert outcome.is_right, outcome.detail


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
