"""SuffixDecoding, the peer of the replay, built from ArcticInference's source archive.

Installing that package takes PyTorch and CUDA, which its suffix tree does not need.
"""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from speculative_llama.builds import cmake_build
from speculative_llama.upstream import cache_folder

_PACKAGE = "arctic_inference.suffix_decoding"


def build_extension(source: Path) -> Path:
    """Compiles the suffix tree of the unpacked archive at `source`, if need be."""
    project = source / "csrc" / "suffix_decoding"
    if not (project / "CMakeLists.txt").is_file():
        raise ValueError(f"{source} has no csrc/suffix_decoding; unpack arctic-inference's sdist")
    build = cache_folder() / f"suffix-decoding-{source.resolve().name}"
    cmake_build(project, build, "_C", [f"-DPython_EXECUTABLE={sys.executable}"])
    return next(path for path in build.glob("_C.*") if path.suffix in (".so", ".pyd"))


def open_cache(source: Path, extension: Path) -> Any:
    """A `SuffixDecodingCache` with its defaults."""
    _load("_C", extension)
    return _load("cache", source.joinpath(*_PACKAGE.split("."), "cache.py")).SuffixDecodingCache()


def _load(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"{_PACKAGE}.{name}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
