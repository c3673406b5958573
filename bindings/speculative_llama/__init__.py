"""Speculative decoding for llama.cpp: the same model's output, sooner."""

import importlib
from typing import TYPE_CHECKING, Any

from speculative_llama.errors import (
    ArgumentError,
    BusyError,
    CallOrderError,
    DecodeError,
    FileError,
    IncompatibleError,
    InternalError,
    OutOfMemoryError,
    SpeculativeError,
    VersionSkewError,
)

if TYPE_CHECKING:
    from speculative_llama._formats.vocabulary import Vocabulary
    from speculative_llama._native.runtime import runtime_info
    from speculative_llama.corpora import Corpora
    from speculative_llama.frameworks import install
    from speculative_llama.llama import SpeculativeLlama
    from speculative_llama.predictor import Predictor
    from speculative_llama.speculator import Speculator
    from speculative_llama.stats import SpeculativeStats

# Imported on first use, so that `speculative doctor` runs where llama_cpp does not load.
_MODULES = {
    "Corpora": "corpora",
    "Predictor": "predictor",
    "SpeculativeLlama": "llama",
    "SpeculativeStats": "stats",
    "Speculator": "speculator",
    "Vocabulary": "_formats.vocabulary",
    "install": "frameworks",
    "runtime_info": "_native.runtime",
}

__all__ = [
    "ArgumentError",
    "BusyError",
    "CallOrderError",
    "Corpora",
    "DecodeError",
    "FileError",
    "IncompatibleError",
    "InternalError",
    "OutOfMemoryError",
    "Predictor",
    "SpeculativeError",
    "SpeculativeLlama",
    "SpeculativeStats",
    "Speculator",
    "VersionSkewError",
    "Vocabulary",
    "install",
    "runtime_info",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
