"""Each instruction set against ggml's reference on random shapes, under the sanitizers."""

import os
import subprocess
from pathlib import Path

import pytest

from speculative_llama.upstream import llama_cpp_source
from tests.kernel.support import KERNELS, needs_kernel
from tests.native.installation import BUILD, LLAMA_LIBRARIES, cmake_build


@pytest.fixture(scope="module")
def program():
    source = {"SPECULATIVE_LLAMA_CPP_SOURCE": llama_cpp_source()}
    cmake_build(Path(__file__).parent, BUILD / "kernel", HOST_LIBRARIES=LLAMA_LIBRARIES, **source)
    return BUILD / "kernel" / "properties"


def output_of(*command):
    # It runs more threads than there may be cores.
    settings = {"OMP_WAIT_POLICY": "passive", "LD_LIBRARY_PATH": str(LLAMA_LIBRARIES)}
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout


@pytest.mark.parametrize("n_cases", [20, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("operations", ["products", "attention", "others"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_results_match_the_reference_and_ignore_the_batch(program, kernel, operations, n_cases):
    output_of(program, operations, kernel, str(n_cases))


@needs_kernel
@pytest.mark.parametrize(
    ("group", "files", "available"),
    [
        ("0::/", {}, 8192),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "5000"}, 5000),
        ("0::/", {"memory.max": "5000", "memory.stat": "file 900\nanon 1000"}, 4000),
        ("0::/", {"memory.max": "5000", "memory.stat": "anon 6000"}, 0),
        ("4:memory:/docker/x\n0::/", {"memory/memory.limit_in_bytes": "3000"}, 3000),
    ],
)
def test_available_memory_is_the_least_of_all_limits(program, tmp_path, group, files, available):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    files |= {"proc/meminfo": "MemFree: 1 kB\nMemAvailable: 8 kB", "proc/self/cgroup": group}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert int(output_of(program, "memory", tmp_path)) == available
