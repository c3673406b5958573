"""Builds llama.cpp's own programs from the pinned archive, as peers."""

import sys
from pathlib import Path

from speculative_llama.builds import cmake_build
from speculative_llama.upstream import cache_folder, installed_host, llama_cpp_source

_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",
    "-DLLAMA_BUILD_TESTS=OFF",
    "-DLLAMA_BUILD_APP=OFF",
)


def upstream_tool(name: str) -> Path:
    """The program of a CMake target such as `llama-server`, built for the CPU on first use."""
    build = cache_folder() / f"tools-{installed_host().version}"
    program = build / "bin" / (f"{name}.exe" if sys.platform == "win32" else name)
    if not program.exists():
        print(f"Building {name} in {build}. This takes minutes, once.", file=sys.stderr)
        cmake_build(llama_cpp_source(), build, name, _OPTIONS)
    return program
