"""Compiles the C++ programs beside this file."""

import os
import subprocess
from pathlib import Path

from speculative_llama.upstream import llama_cpp_source

NATIVE = Path(__file__).parents[2] / "native"
SANITIZERS = ["-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def compile_program(name, sources, folder, flags=SANITIZERS):
    """`name` is a program here, or a path. `sources` that are relative start at native/src."""
    upstream = llama_cpp_source()
    includes = [NATIVE / "src", NATIVE / "include", upstream, upstream / "include"]
    includes.append(upstream / "ggml" / "include")
    main = (Path(__file__).parent / name).with_suffix(".cpp")
    program = folder / main.stem
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O1", *flags, "-o", program]
    command += [f"-I{include}" for include in includes]
    command += [main, *(NATIVE / "src" / s for s in sources)]
    subprocess.run(command, check=True)
    return program
