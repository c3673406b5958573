"""One sanitized `cmake --install` of the library, which the C consumers and the fuzzer share."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import filelock
import llama_cpp

from speculative_llama.upstream import llama_cpp_source
from tests.native.programs import NATIVE

BUILD = NATIVE.parent / "build" / "sanitized" / llama_cpp.__version__
LLAMA_LIBRARIES = Path(llama_cpp.llama_cpp._base_path)


def cmake_build(source, folder, **defines):
    if shutil.which("ccache"):
        defines["CMAKE_CXX_COMPILER_LAUNCHER"] = "ccache"
    folder.parent.mkdir(parents=True, exist_ok=True)
    options = [f"-D{name}={value}" for name, value in defines.items()]
    with filelock.FileLock(f"{folder}.lock"):
        subprocess.run(["cmake", "-S", source, "-B", folder, "-G", "Ninja", *options], check=True)
        subprocess.run(["cmake", "--build", folder], check=True)


@functools.cache
def installed_prefix():
    """The build is incremental, and may not look for Python."""
    cmake_build(
        NATIVE,
        BUILD / "library",
        SPECULATIVE_SANITIZE="ON",
        SPECULATIVE_LLAMA_CPP_SOURCE=llama_cpp_source(),
        CMAKE_DISABLE_FIND_PACKAGE_Python="ON",
        CMAKE_INSTALL_LIBDIR="lib",
    )
    prefix = BUILD / "prefix"
    shutil.rmtree(prefix, ignore_errors=True)
    subprocess.run(["cmake", "--install", BUILD / "library", "--prefix", prefix], check=True)
    return prefix


def llama_includes():
    return [llama_cpp_source() / "include", llama_cpp_source() / "ggml" / "include"]


def build_consumer(source, **defines):
    """Builds a CMake project that finds us and the host's llama.cpp. Returns its folder."""
    folder = BUILD / source.name
    cmake_build(
        source,
        folder,
        CMAKE_PREFIX_PATH=installed_prefix(),
        CMAKE_INCLUDE_PATH=";".join(map(str, llama_includes())),
        CMAKE_LIBRARY_PATH=LLAMA_LIBRARIES,
        **defines,
    )
    return folder


def run_program(*command, folder=None):
    """Returns its output. A report of a sanitizer, leaks included, fails the test."""
    settings = {
        "LD_LIBRARY_PATH": f"{installed_prefix() / 'lib'}:{LLAMA_LIBRARIES}",
        "ASAN_OPTIONS": "detect_leaks=1:handle_abort=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "GGML_NO_BACKTRACE": "1",
    }
    done = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, errors="replace"
    )
    assert done.returncode == 0, done.stderr[-8000:]
    return done.stdout
