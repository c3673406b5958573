"""A GGUF file in memory: metadata, seeded F32 tensors, and how they are written."""

from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import ArrayLike

from .writer import gguf_writer


class Blueprint:
    """Tensors are in numpy's order: a matrix is (outputs, inputs), the reverse of ggml's."""

    def __init__(self, architecture: str, width: int, seed: int) -> None:
        self.architecture = architecture
        self.width = width
        self.metadata: dict[str, Any] = {}
        self.tensors: dict[str, ArrayLike] = {}
        # Unlike Generator, RandomState keeps its stream from one numpy release to the next.
        self.random = np.random.RandomState(seed)

    def describe(self, values: dict[str, Any]) -> None:
        """Set metadata keys under the architecture's prefix."""
        self.metadata |= {f"{self.architecture}.{key}": value for key, value in values.items()}

    def add_matrix(self, name: str, outputs: int, inputs: int, gain: float = 1.0) -> None:
        """Add a random matrix that multiplies its input's root mean square by about `gain`."""
        deviation = gain / np.sqrt(inputs)
        self.tensors[f"{name}.weight"] = self.random.normal(0, deviation, (outputs, inputs))

    def add_affine(self, name: str, outputs: int, inputs: int) -> None:
        self.add_matrix(name, outputs, inputs)
        self.tensors[f"{name}.bias"] = np.zeros(outputs)

    def add_norm(self, name: str, size: int | None = None, gain: float = 1.0) -> None:
        self.tensors[f"{name}.weight"] = np.full(size or self.width, gain)

    def drop_tensors(self, prefix: str) -> None:
        self.tensors = {k: v for k, v in self.tensors.items() if not k.startswith(prefix)}

    def add_metadata_to(self, writer: gguf.GGUFWriter) -> None:
        for key, value in self.metadata.items():
            # llama.cpp wants lone integers unsigned, and those in arrays signed.
            is_count = type(value) is int
            kind = gguf.GGUFValueType.UINT32 if is_count else gguf.GGUFValueType.get_type(value)
            writer.add_key_value(key, value, kind)

    def write(self, path: Path) -> None:
        with gguf_writer(path, self.architecture) as writer:
            self.add_metadata_to(writer)
            for name, tensor in self.tensors.items():
                writer.add_tensor(name, np.ascontiguousarray(tensor, dtype=np.float32))
