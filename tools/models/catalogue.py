"""The name of every model, and the cache of their files."""

import sys
import tempfile
from pathlib import Path

import filelock

from speculative_llama.upstream import cache_folder

from . import untrained
from .convert import Release, convert
from .formats import check_quant, quantise

TRAINED = {
    "SmolLM2-135M": Release("HuggingFaceTB", "SmolLM2-135M-Instruct", "smollm"),
    "SmolLM2-360M": Release("HuggingFaceTB", "SmolLM2-360M-Instruct", "smollm"),
    "SmolLM2-1.7B": Release("HuggingFaceTB", "SmolLM2-1.7B-Instruct", "smollm"),
    "SmolLM3-3B": Release("HuggingFaceTB", "SmolLM3-3B", "llama-bpe"),
    "granite-1b-a400m": Release("ibm-granite", "granite-3.1-1b-a400m-instruct", "gpt-2"),
}
UNTRAINED = {
    "random-hybrid-4B": untrained.hybrid_4b,
    "random-mixture-30B-A3B": untrained.mixture_30b_a3b,
}
NAMES = (*TRAINED, *UNTRAINED)


def model_file(name: str, quant: str) -> Path:
    """The model's GGUF file, made on first use. Processes share it: change a copy."""
    if name not in NAMES:
        raise ValueError(f"no model {name!r}; there are: {', '.join(NAMES)}")
    check_quant(quant)
    stem = TRAINED[name].name if name in TRAINED else name
    path = cache_folder() / "models" / f"{stem}-{quant}.gguf"
    path.parent.mkdir(exist_ok=True)
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            print(f"Making {path.name}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                partial = Path(scratch, path.name)
                _make(name, quant, partial)
                partial.rename(path)
    return path


def _make(name: str, quant: str, target: Path) -> None:
    if name in UNTRAINED:
        UNTRAINED[name]().write_full_size(target, quant)
    elif quant == "F16":
        convert(TRAINED[name], target)
    else:
        quantise(model_file(name, "F16"), target, quant)
