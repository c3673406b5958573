"""Each instruction set against ggml's reference on random shapes, under the sanitizers."""

import os
import subprocess
from pathlib import Path

import pytest

from speculative_llama.upstream import llama_cpp_source
from tests.kernel.support import KERNELS
from tests.native.installation import BUILD, HOST_LIBRARIES, cmake_build


@pytest.fixture(scope="module")
def program():
    source = {"SPECULATIVE_LLAMA_CPP_SOURCE": llama_cpp_source()}
    cmake_build(Path(__file__).parent, BUILD / "kernel", HOST_LIBRARIES=HOST_LIBRARIES, **source)
    return BUILD / "kernel" / "properties"


@pytest.mark.parametrize("n_cases", [20, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("operations", ["products", "attention", "others"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_results_match_the_reference_and_ignore_the_batch(program, kernel, operations, n_cases):
    # It runs more threads than there may be cores.
    settings = {"OMP_WAIT_POLICY": "passive", "LD_LIBRARY_PATH": str(HOST_LIBRARIES)}
    command = [program, operations, kernel, str(n_cases)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
