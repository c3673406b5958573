"""Which kernels this machine runs."""

import pytest

from speculative_llama.errors import IncompatibleError
from speculative_llama.speculator import inspect_models
from tests.models import model_path


def _runs(name):
    try:
        return bool(inspect_models(model_path("dense"), verify_kernel=name).kernel)
    except IncompatibleError:
        return False


KERNELS = [
    pytest.param(name, marks=pytest.mark.skipif(not _runs(name), reason=f"cannot run {name}"))
    for name in ("avx2", "avx512-vnni")
]
needs_kernel = KERNELS[0].marks[0]
AVAILABLE = _runs("avx2")
