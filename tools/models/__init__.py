"""GGUF files for the tests, the demo and the benchmarks. `catalogue.py` lists them."""

from .catalogue import NAMES, model_file
from .formats import QUANTS, quantise

__all__ = ["NAMES", "QUANTS", "model_file", "quantise"]
