"""llama.cpp's own server on our runtime: builds it once, and says how to start it."""

import hashlib
import os
import shutil
import sys
from pathlib import Path

import filelock

from speculative_llama._compat.objects import library
from speculative_llama._native.runtime import installed, runtime
from speculative_llama.builds import cmake_build
from speculative_llama.errors import IncompatibleError
from speculative_llama.upstream import NEWEST, cache_folder, installed_host, llama_cpp_source

_TARGET = "speculative-llama-server"


def server_program() -> Path:
    """It holds llama.cpp's server and our adapter, and serves any build of the two libraries."""
    if sys.platform == "win32":
        raise IncompatibleError("this needs Linux or macOS; on Windows, use `speculative serve`")
    if installed_host() != NEWEST:
        raise IncompatibleError(
            f"this needs the server of llama-cpp-python {NEWEST.version}: "
            f"pip install llama-cpp-python=={NEWEST.version}, or use `speculative serve`"
        )
    runtime().require("speculative_draft_tree")
    folders = [installed("adapter"), installed("include")]
    sources = {
        file.relative_to(folder.parent): file.read_bytes()
        for folder in folders
        for file in sorted(folder.rglob("*.*"))
    }
    home = cache_folder() / f"llama-server-{NEWEST.version}"
    program = home / hashlib.sha256(repr(sources).encode()).hexdigest()[:16] / "llama-server"
    with filelock.FileLock(f"{home}.lock"):
        if not program.exists():
            print(f"Building llama-server in {home}. This takes minutes, once.", file=sys.stderr)
            _build(sources, home, program)
    return program


def server_environment() -> dict[str, str]:
    """Has the program bind to the installed llama.cpp and runtime, whatever they were built for."""
    name = "DYLD_LIBRARY_PATH" if sys.platform == "darwin" else "LD_LIBRARY_PATH"
    folders = [str(_llama_folder()), str(runtime().path.parent), os.environ.get(name)]
    return os.environ | {name: os.pathsep.join(filter(None, folders))}


def _llama_folder() -> Path:
    return Path(library._name).parent


def _build(sources: dict[Path, bytes], home: Path, program: Path) -> None:
    # From a copy, so that all environments and releases share what is already compiled.
    copies = {home / "source" / name: content for name, content in sources.items()}
    for stale in {*home.glob("source/**/*.*")} - {*copies}:
        stale.unlink()
    for copy, content in copies.items():
        if not copy.exists() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    options = [
        "-DCMAKE_BUILD_TYPE=Release",
        f"-DLLAMA_SOURCE={llama_cpp_source()}",
        f"-DLLAMA_LIBRARIES={_llama_folder()}",
        f"-DSPECULATIVE_LIBRARY={runtime().path}",
    ]
    cmake_build(home / "source" / "adapter", home / "build", _TARGET, options)
    program.parent.mkdir(exist_ok=True)
    Path(shutil.copy(home / "build" / "bin" / _TARGET, program.parent)).rename(program)
