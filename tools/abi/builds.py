"""Builds the package as it was at a commit, and runs programs against such builds."""

import hashlib
import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from speculative_llama._native.runtime import library_path
from speculative_llama.upstream import cache_folder, installed_host
from tools import UnusableInput
from tools.abi import MANIFESTS, SNAPSHOTS
from tools.abi.history import git

WHEEL_INPUTS = ("native", "bindings", "pyproject.toml", "README.md", "LICENSE")


@dataclass(frozen=True)
class Build:
    name: str
    binding: Path
    """The folder that holds the package speculative_llama."""
    library: Path
    serves_host: bool = True
    """Whether it is for the installed llama-cpp-python."""


def working_build(root: Path) -> Build:
    return Build("working tree", root / "bindings", library_path())


def build_commit(root: Path, commit: str, name: str, *, optimized: bool = True) -> Build:
    """The unpacked wheel of a commit, which lies beside it. It is cached by content."""
    settings = [] if optimized else ["-Ccmake.define.CMAKE_CXX_FLAGS_RELEASE=-DNDEBUG"]
    records = (f"\t{SNAPSHOTS.as_posix()}/", f"\t{MANIFESTS.as_posix()}/")
    listing = git(root, "ls-tree", "-r", commit, "--", *WHEEL_INPUTS).splitlines()
    inputs = [line for line in listing if not any(record in line for record in records)]
    key = hashlib.sha256(str(inputs + settings).encode()).hexdigest()[:16]
    folder = cache_folder() / "builds" / key
    folder.parent.mkdir(exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            print(f"Building {name} from commit {commit[:9]}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                _build_wheel(root, commit, Path(scratch), settings).rename(folder)
    libraries, host = folder / "speculative_llama/lib", installed_host().version
    if (libraries / host).exists():
        libraries /= host
    library = max(libraries.rglob("*speculative.*"))
    # Releases before 1.6.0 have one runtime, and name its host in a pin.
    [metadata] = folder.glob("*.dist-info/METADATA")
    is_pinned = f"llama-cpp-python=={host}\n" in metadata.read_text(encoding="utf-8")
    return Build(name, folder, library, is_pinned or library.parent.name == host)


def run_python(binding: Path, library: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs Python with this binding and this runtime in place of the installed ones."""
    folders = [str(binding), *site.getsitepackages(), site.getusersitepackages()]
    settings = {"PYTHONPATH": os.pathsep.join(folders), "SPECULATIVE_LIBRARY": str(library)}
    # Without `site`, an editable install cannot put its own binding first.
    command = [sys.executable, "-S", "-P", *arguments]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def probe(binding: Path, library: Path, *arguments: str) -> dict[str, Any]:
    """What probe.py finds with this binding on this runtime."""
    result = run_python(binding, library, str(Path(__file__).with_name("probe.py")), *arguments)
    if result.returncode:
        return {"crash": f"exit status {result.returncode}: {result.stderr[-2000:]}"}
    found: dict[str, Any] = json.loads(result.stdout.splitlines()[-1])
    return found


def offer(build: Build) -> dict[str, Any]:
    """A build's kinds, options and llama.cpp commit, through the ABI's own queries."""
    found = probe(build.binding, build.library)
    if problem := found.get("crash") or found.get("refused"):
        raise UnusableInput(f"the {build.name} build does not load: {problem}")
    return found


def _build_wheel(root: Path, commit: str, scratch: Path, settings: list[str]) -> Path:
    git(root, "archive", "--output", str(scratch / "source.zip"), commit)
    shutil.unpack_archive(scratch / "source.zip", scratch / "source")
    output = scratch / "output"
    options = ["--no-deps", "--no-build-isolation", "--wheel-dir", str(output), *settings]
    command = [sys.executable, "-m", "pip", "wheel", *options, str(scratch / "source")]
    if subprocess.run(command, stdout=sys.__stderr__).returncode:
        raise UnusableInput(f"commit {commit[:9]} does not build: see pip's output above")
    [wheel] = output.glob("*.whl")
    shutil.unpack_archive(wheel, output, "zip")
    return output
