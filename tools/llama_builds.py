"""Parts of the installed host's llama.cpp, built with other options and kept in the cache.

A build is known by its name alone: give other options another name.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import filelock
import llama_cpp

from speculative_llama.builds import cmake
from speculative_llama.upstream import cache_folder, installed_host, llama_cpp_source


def libraries_with(library: str, name: str, options: Sequence[str]) -> Path:
    """A folder for `LLAMA_CPP_LIB_PATH`: the host's libraries, and one built with CMake options."""
    build = cache_folder() / f"{name}-{installed_host().version}"
    libraries = build / "host"
    with filelock.FileLock(f"{build}.lock"):
        if not libraries.exists():
            portable = ["-DGGML_NATIVE=OFF", "-DLLAMA_BUILD_COMMON=OFF"]
            cmake(
                library, "-S", llama_cpp_source(), "-B", build, "-G", "Ninja", *portable, *options
            )
            cmake(library, "--build", build, "--target", library)
            staged = build / "staged"
            shutil.copytree(llama_cpp.llama_cpp._base_path, staged, dirs_exist_ok=True)
            for built in (build / "bin").glob(f"lib{library}.so*"):
                shutil.copy(built, staged)
            staged.rename(libraries)
    return libraries
