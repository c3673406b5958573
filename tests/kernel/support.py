"""Which kernels this machine must run. The system says so: the product is not asked."""

import platform
from pathlib import Path

import pytest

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
