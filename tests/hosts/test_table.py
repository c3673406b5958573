"""hosts.json against all that must agree with it, and the reading of a trial."""

import importlib.metadata
import tomllib
from pathlib import Path

import llama_cpp
from packaging.requirements import Requirement

from speculative_llama import runtime_info
from speculative_llama.upstream import HOSTS, NEWEST, archive_source, host_of
from tools import ROOT
from tools.hosts.trial import complaints_in, describe, read_report


def test_pip_takes_the_supported_hosts_and_no_other():
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [ours] = [each for each in map(Requirement, needs) if each.name == "llama-cpp-python"]
    releases = [f"0.{minor}.{patch}" for minor in (4, 3, 2) for patch in range(99, -1, -1)]
    assert [*ours.specifier.filter(releases)] == [*HOSTS]


def test_the_installed_hosts_row_is_true_of_its_archive_and_its_runtime():
    row = HOSTS[importlib.metadata.version("llama-cpp-python")]
    assert describe(llama_cpp.__version__, archive_source(), row.archive_sha256) == row
    assert runtime_info().llama_cpp_commit == row.llama_cpp_commit


def test_a_gpu_builds_label_makes_no_difference():
    assert host_of(f"{NEWEST.version}+cu124") == NEWEST and host_of("0.3.37") is None


def test_each_complaint_is_listed_once():
    output = """[1/9] Building
/copy/native/a.cpp:3:5: error: 'gone' was not declared in this scope; did you mean 'done'?
/copy/native/b.cpp:9:1: error: 'gone' was not declared in this scope
/copy/native/b.cpp:9:1: note: here
/copy/native/c.h:1:10: fatal error: lost.h: No such file or directory
x.cpp:(.text+0x1): undefined reference to `moved'
"""
    assert complaints_in(output, Path("/copy")) == [
        "native/a.cpp:3: 'gone' was not declared in this scope",
        "native/c.h:1: lost.h: No such file or directory",
        "linking: undefined reference to `moved'",
    ]


def test_a_refused_runtime_is_a_failure_only_if_it_was_built(tmp_path):
    (report := tmp_path / "report.xml").write_text("""<testsuite>
        <testcase classname="a" name="passes"/>
        <testcase classname="a" name="skips"><skipped/></testcase>
        <testcase classname="a" name="fails"><failure message="assert 1 == 2"/></testcase>
        <testcase classname="a" name="loads"><error message="VersionSkewError: no"/></testcase>
    </testsuite>""")
    built, unbuilt = (read_report(NEWEST, errors, report) for errors in ([], ["a.cpp:1: no"]))
    assert (built.n_passed, len(built.failures), built.n_unchecked) == (1, 2, 0)
    assert (unbuilt.failures, unbuilt.n_unchecked) == (["a::fails: assert 1 == 2"], 1)
