"""The table of layers in docs/architecture.md holds, and each check can fail."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tools import ROOT

# A folder may include those after it.
NATIVE_LAYERS = ["api", "engine", "drafters", "llama", "plan", "store", "base"]
KERNEL_LAYERS = ["", "ggml", "isa", "math"]
PUBLIC_HEADERS = r"(llama|llama-cpp|ggml|ggml-cpp|ggml-backend|gguf)\.h"
PRIVATE_HEADERS = r"src/|common/|ggml-|traits\.h|llama-"


def may_include(file, header):
    """Both are relative to native/src, or start with kernel/."""
    own, other = file.parts[0], Path(header).parts[0]
    if re.match(PRIVATE_HEADERS, header) and not re.fullmatch(PUBLIC_HEADERS, header):
        return file.parts[:2] in [("llama", "private"), ("kernel", "ggml")]
    if own == other == "kernel":
        layer, used = (KERNEL_LAYERS.index((*p.parts[1:-1], "")[0]) for p in (file, Path(header)))
        return layer <= used or header == "kernel/coverage.h"
    if other == "kernel":
        return own in ("api", "llama") and len(Path(header).parts) == 2
    if other in NATIVE_LAYERS:
        return NATIVE_LAYERS.index("base" if own == "kernel" else own) <= NATIVE_LAYERS.index(other)
    return ".." not in header


def wrong_includes(native):
    files = {path: path.relative_to(native / "src") for path in native.glob("src/**/*.*")}
    files |= {path: path.relative_to(native) for path in native.glob("kernel/**/*.*")}
    assert {name.parts[0] for name in files.values()} == {*NATIVE_LAYERS, "kernel"}
    return [
        (name.as_posix(), header)
        for path, name in files.items()
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)
        if not may_include(name, header)
    ]


def test_includes_point_down():
    assert wrong_includes(ROOT / "native") == []


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("plan/planner.h", "drafters/planned/text_source.h"),
        ("store/history.h", "plan/evidence.h"),
        ("drafters/chain.h", "engine/stepper.h"),
        ("engine/engine.cpp", "common/speculative.h"),
        ("llama/context.cpp", "src/llama-memory.h"),
        ("llama/context.cpp", "kernel/ggml/hook.h"),
        ("kernel/kernel.cpp", "llama/context.h"),
        ("kernel/math/dot.h", "kernel/ggml/tags.h"),
    ],
)
def test_a_wrong_include_is_found(tmp_path, file, header):
    native = shutil.copytree(ROOT / "native", tmp_path / "native")
    with (native / ("" if file.startswith("kernel") else "src") / file).open("a") as source:
        source.write(f'#include "{header}"\n')
    assert wrong_includes(native) == [(file, header)]


def broken_contracts(root):
    # Without `site`, an editable install cannot put its own binding first.
    path = os.pathsep.join([str(root / "bindings"), str(root), *sys.path])
    program = "from importlinter.cli import lint_imports; lint_imports(no_cache=True)"
    command = [sys.executable, "-S", "-c", program]
    settings = os.environ | {"PYTHONPATH": path, "COLUMNS": "200"}
    report = subprocess.run(command, cwd=root, env=settings, capture_output=True, text=True)
    assert re.search(r"Contracts: [1-9]", report.stdout), report
    return re.findall(r"^(.*) BROKEN", report.stdout, re.MULTILINE)


def test_imports_point_down():
    assert broken_contracts(ROOT) == []


@pytest.mark.parametrize(
    ("file", "module", "contract"),
    [
        ("bindings/speculative_llama/_formats/readers.py", "speculative_llama.corpora", "Package"),
        ("bindings/speculative_llama/speculator.py", "cffi", "cffi"),
        ("bindings/speculative_llama/speculator.py", "speculative_llama._native.ffi", "cffi"),
        ("tools/header.py", "tools.abi", "Tools"),
        ("benchmarks/steps.py", "tests.support", "Folders"),
    ],
)
def test_a_wrong_import_is_found(tmp_path, file, module, contract):
    for folder in ("bindings", "tools", "benchmarks", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / file).open("a") as source:
        source.write(f"import {module}\n")
    assert broken_contracts(tmp_path) == [contract]
