"""Tiny seeded GGUF models, written on first use. `catalogue.py` lists them.

All of them speak the language of `language.py`, so any draft pairs with any target. They prove
correctness, never speed.
"""

import functools
import getpass
import hashlib
import tempfile
from pathlib import Path

import tools.models
from tools.models import quantise

from .catalogue import RECIPES

__all__ = ["model_path"]


def model_path(name: str) -> str:
    """The file of a model such as "dense" or "dense.Q8_0". Processes share it: change a copy."""
    recipe, _, quant = name.partition(".")
    if recipe not in RECIPES:
        raise KeyError(f"no constructed model {name!r}; there are: {', '.join(RECIPES)}")
    path = _folder() / f"{name}.gguf"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as staging:
            staged = Path(staging) / path.name
            if quant:
                quantise(Path(model_path(recipe)), staged, quant)
            else:
                RECIPES[name]().write(staged)
            staged.replace(path)
    return str(path)


@functools.cache
def _folder() -> Path:
    """A folder named after the writers' source, so that an edit never meets stale files."""
    packages = (Path(__file__).parent, Path(tools.models.__file__).parent)
    sources = sorted(source for package in packages for source in package.glob("*.py"))
    writers = b"".join(p.read_bytes() for p in sources if not p.name.startswith("test_"))
    key = hashlib.sha256(writers).hexdigest()[:12]
    folder = Path(tempfile.gettempdir()) / f"speculative-models-{getpass.getuser()}-{key}"
    folder.mkdir(exist_ok=True)
    return folder
