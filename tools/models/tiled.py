"""Billions of random quantised weights in seconds.

llama.cpp quantises a file that has only a few rows of each matrix, and so picks the formats that
it would pick for the real model. Each matrix is then filled with tiles drawn from its own rows.
"""

import math
import tempfile
from pathlib import Path

import gguf
import numpy as np
import numpy.typing as npt

from .blueprint import Blueprint
from .byte_vocabulary import add_tokenizer
from .formats import FILE_TYPES, quantise
from .writer import gguf_writer

_SAMPLE_ROWS = 16
# A whole number of blocks in every format.
_TILE_WEIGHTS = 256


class TiledBlueprint(Blueprint):
    def __init__(self, architecture: str, width: int, vocabulary: int, seed: int) -> None:
        super().__init__(architecture, width, seed)
        self.vocabulary = vocabulary
        self._full_shapes: dict[str, tuple[int, ...]] = {}

    def add_tiled(self, name: str, *shape: int, gain: float = 1.0) -> None:
        """Like `add_matrix`, also for a stack of experts. Rows must be a whole number of tiles."""
        self.add_matrix(name, _SAMPLE_ROWS, shape[-1], gain)
        self._full_shapes[f"{name}.weight"] = shape

    def write_full_size(self, path: Path, quant: str) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            exact, quantised = Path(scratch, "exact.gguf"), Path(scratch, "quantised.gguf")
            self.write(exact)
            quantise(exact, quantised, quant)
            # Only now, because reading a large vocabulary back would take longer than all else.
            add_tokenizer(self, self.vocabulary)
            with gguf_writer(path, self.architecture) as writer:
                self.add_metadata_to(writer)
                writer.add_file_type(FILE_TYPES[quant])
                writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
                for sample in gguf.GGUFReader(quantised).tensors:
                    writer.add_tensor(sample.name, self._grow(sample), raw_dtype=sample.tensor_type)

    def _grow(self, sample: gguf.ReaderTensor) -> npt.NDArray[np.generic]:
        shape = self._full_shapes.get(sample.name)
        if shape is None:
            return sample.data
        tiles = sample.data.reshape(sample.n_elements // _TILE_WEIGHTS, -1)
        drawn = self.random.randint(len(tiles), size=math.prod(shape) // _TILE_WEIGHTS)
        return tiles.take(drawn, axis=0).reshape(*shape[:-1], -1)
