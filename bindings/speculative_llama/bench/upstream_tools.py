"""Builds the peers: llama.cpp's own programs from the pinned archive, and others with CMake."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

import filelock

from speculative_llama.upstream import PINNED_VERSION, cache_folder, llama_cpp_source

_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",
    "-DLLAMA_BUILD_TESTS=OFF",
    "-DLLAMA_BUILD_APP=OFF",
)


def upstream_tool(name: str) -> Path:
    """The program of a CMake target such as `llama-server`, built for the CPU on first use."""
    build = cache_folder() / f"tools-{PINNED_VERSION}"
    program = build / "bin" / (f"{name}.exe" if sys.platform == "win32" else name)
    if not program.exists():
        print(f"Building {name} in {build}. This takes minutes, once.", file=sys.stderr)
        cmake_build(llama_cpp_source(), build, name, _OPTIONS)
    return program


def cmake_build(source: Path, build: Path, target: str, options: Sequence[str]) -> None:
    ninja = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={_find('ninja')}"]
    with filelock.FileLock(f"{build}.lock"):
        _cmake(target, "-S", str(source), "-B", str(build), *ninja, *options)
        _cmake(target, "--build", str(build), "--target", target, "-j", str(os.cpu_count() or 1))


def _find(program: str) -> str:
    # The bench extra installs it beside Python, which need not be on the PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (found := shutil.which(program, path=path)):
        raise RuntimeError(f"{program} is missing: pip install 'speculative-llama[bench]'")
    return found


def _cmake(target: str, *arguments: str) -> None:
    if subprocess.run([_find("cmake"), *arguments], stdout=sys.stderr).returncode:
        raise RuntimeError(f"could not build {target}; CMake's output above has the cause")
