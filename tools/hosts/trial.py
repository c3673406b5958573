"""Builds and tests a copy of the checkout as if a host were supported."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from speculative_llama.upstream import Host, fetch_archive
from tools import ROOT
from tools.hosts.environments import host_environment

_COPIED = ("bindings", "native", "tests", "tools", "pyproject.toml")
_WITHOUT_RUNTIME = (
    "tests/compat",
    "tests/engine/test_upstream_source.py",
    "tests/kernel/test_properties.py",
)
_WITH_RUNTIME = ("tests/compat", "tests/engine", "tests/kernel", "tests/llama")
_COMPLAINT = re.compile(
    r"^(?:(?P<place>\S+?:\d+):\d+: (?:fatal )?error: |.*?(?=undefined (?:reference|symbol)))"
    r"(?P<what>.*)",
    re.MULTILINE,
)


@dataclasses.dataclass(frozen=True)
class Trial:
    host: Host
    build_errors: list[str]
    failures: list[str]
    n_passed: int
    n_unchecked: int
    """Tests that could not run, for want of something that does not build."""


def describe(version: str, source: Path, digest: str) -> Host:
    """The row of hosts.json for an unpacked archive."""
    llama = source / "vendor/llama.cpp"
    header, project = (llama / name for name in ("include/llama.h", "CMakeLists.txt"))
    numbers = re.findall(r"set\(LLAMA_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", project.read_text())
    [session] = re.findall(r"define LLAMA_SESSION_VERSION (\d+)", header.read_text())
    commit = (source / ".git/modules/vendor/llama.cpp/HEAD").read_text()[:9]
    return Host(version, digest, commit, ".".join(numbers), int(session))


def try_host(version: str, scratch: Path) -> Trial:
    source, digest = fetch_archive(version, scratch)
    host, copy = describe(version, source, digest), scratch / "checkout"
    _copy_checkout(copy, host)
    python = host_environment(version)
    errors = _build(copy, source / "vendor/llama.cpp")
    settings = {
        "PYTHONPATH": str(copy / "bindings"),
        "SPECULATIVE_LIBRARY": str(copy / "build/libspeculative.so"),
        "PATH": os.pathsep.join([str(python.parent), *os.get_exec_path()]),
    }
    report = scratch / "report.xml"
    tests = ["--continue-on-collection-errors", *(_WITHOUT_RUNTIME if errors else _WITH_RUNTIME)]
    command = [str(python), "-m", "pytest", "--quiet", "--tb=no", f"--junitxml={report}", *tests]
    subprocess.run(command, cwd=copy, env=os.environ | settings, stdout=sys.__stderr__)
    return read_report(host, errors, report)


def complaints_in(output: str, root: Path) -> list[str]:
    """Each different error of a compiler or a linker, at the first place where it arose."""
    first: dict[str, str] = {}
    for found in _COMPLAINT.finditer(output.replace(f"{root}/", "")):
        what = found["what"].partition("; did you mean")[0]
        first.setdefault(what, f"{found['place'] or 'linking'}: {what}")
    return list(first.values())


def read_report(host: Host, build_errors: list[str], report: Path) -> Trial:
    failures, n_passed, n_unchecked = [], 0, 0
    for case in ElementTree.parse(report).iter("testcase"):
        problem = next((each for each in case if each.tag in ("failure", "error")), None)
        message = "" if problem is None else problem.get("message", "")
        if problem is None:
            n_passed += case.find("skipped") is None
        elif build_errors and ("VersionSkewError" in message or "cmake" in message):
            n_unchecked += 1
        else:
            first_line = message.partition("\n")[0]
            failures.append(f"{case.get('classname')}::{case.get('name')}: {first_line[:200]}")
    return Trial(host, build_errors, failures, n_passed, n_unchecked)


def _copy_checkout(copy: Path, host: Host) -> None:
    copy.mkdir()
    for name in _COPIED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    table = copy / "bindings/speculative_llama/hosts.json"
    table.write_text(json.dumps([dataclasses.asdict(host)]))


def _build(copy: Path, llama: Path) -> list[str]:
    build = copy / "build"
    source = f"-DSPECULATIVE_LLAMA_CPP_SOURCE={llama}"
    configure = ["cmake", "-S", str(copy / "native"), "-B", str(build), "-G", "Ninja", source]
    print("Compiling, which takes minutes", file=sys.stderr)
    for command in (configure, ["cmake", "--build", str(build), "--", "-k", "0"]):
        settings = os.environ | {"LC_ALL": "C"}
        done = subprocess.run(command, capture_output=True, text=True, env=settings)
        if done.returncode:
            return complaints_in(done.stdout, copy) or [(done.stdout + done.stderr)[-1000:]]
    return []
