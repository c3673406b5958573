"""Which kernels this machine must run, going by the system alone, and models under them."""

import ctypes
import mmap
import platform
from pathlib import Path

import llama_cpp
import numpy as np
import pytest
from llama_cpp._internals import LlamaModel

from speculative_llama.speculator import attach_kernel
from tests.support import decode, logits, run_of

_IS_SUPPORTED = (platform.system(), platform.machine()) == ("Linux", "x86_64")
_FLAGS = set(Path("/proc/cpuinfo").read_text().split()) if _IS_SUPPORTED else set()
_AVX2 = {"avx2", "fma", "f16c"}
_NEEDS = {
    "avx2": _AVX2,
    "avx-vnni": _AVX2 | {"avx_vnni"},
    "avx512-vnni": _AVX2 | {"avx512f", "avx512bw", "avx512dq", "avx512vl", "avx512_vnni"},
}

RUNNABLE = [name for name, flags in _NEEDS.items() if flags <= _FLAGS]
AVAILABLE = bool(RUNNABLE)
HAS_AMX = "amx_int8" in _FLAGS
KERNELS = [
    pytest.param(name, marks=pytest.mark.skipif(name not in RUNNABLE, reason=f"no {name} here"))
    for name in _NEEDS
]
needs_kernel = KERNELS[0].marks[0]


def can_lock(size):
    with mmap.mmap(-1, size) as memory:
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        return ctypes.CDLL(None).mlock(ctypes.c_void_p(address), ctypes.c_size_t(size)) == 0


def load(path, kernel="", **fields):
    params = llama_cpp.llama_model_default_params()
    for field, value in ({"use_extra_bufts": not kernel} | fields).items():
        setattr(params, field, value)
    model = LlamaModel(path_model=str(path), params=params, verbose=False)
    attach_kernel(model, kernel)
    return model


def all_logits(target, tokens, batch_size):
    rows = []
    for start in range(0, len(tokens), batch_size):
        run = run_of(tokens[start : start + batch_size], start)
        decode(target, run)
        rows += [logits(target, row) for row in range(len(run))]
    return np.array(rows)


def sampled_logits(llm, prompt, n_tokens):
    """What the sampler was given for each token of a seeded completion."""
    rows = []

    def record(_, scores):
        rows.append(scores.copy())
        return scores

    processors = llama_cpp.LogitsProcessorList([record])
    llm.create_completion(prompt, max_tokens=n_tokens, seed=1, logits_processor=processors)
    return rows
