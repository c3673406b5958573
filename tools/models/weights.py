"""Transformers' tensors under llama.cpp's names and in its layouts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
from gguf.utility import SafetensorsLocal
from tqdm import tqdm

Weights = npt.NDArray[Any]

_ARCHITECTURES = {name: architecture for architecture, name in gguf.MODEL_ARCH_NAMES.items()}


def add_weights(writer: gguf.GGUFWriter, source: Path, depth: int, head_size: int) -> None:
    names = gguf.get_tensor_name_map(_ARCHITECTURES[writer.arch], depth)
    for key, published in _read(source):
        for part, weights in _rearrange(key, published, head_size):
            # The quantiser leaves a router as it finds it, and rounding would change its choices.
            is_exact = weights.ndim == 1 or ".router." in key
            dtype = np.float32 if is_exact else np.float16
            writer.add_tensor(f"{names[part]}.weight", weights.astype(dtype))


def _read(source: Path) -> Iterator[tuple[str, Weights]]:
    """numpy has no bfloat16, so the weights are mapped as bytes and widened a tensor at a time."""
    shards = sorted(source.glob("model*.safetensors"))
    tensors = [item for shard in shards for item in SafetensorsLocal(shard).tensors.items()]
    for key, tensor in tqdm(tensors, desc="Converting", unit="tensor"):
        stored = gguf.GGMLQuantizationType[tensor.dtype]
        weights = gguf.dequantize(tensor.mmap_bytes(), stored).reshape(tensor.shape)
        yield key.removesuffix(".weight"), weights


def _rearrange(key: str, weights: Weights, head_size: int) -> Iterator[tuple[str, Weights]]:
    if key.endswith(("q_proj", "k_proj")):
        yield key, _interleave_halves(weights, head_size)
    elif key.endswith("block_sparse_moe.input_linear"):
        layer = key.split(".")[2]
        gate, up = np.split(weights, 2, axis=1)
        yield f"blk.{layer}.ffn_gate_exps", gate
        yield f"blk.{layer}.ffn_up_exps", up
    else:
        yield key, weights


def _interleave_halves(weights: Weights, head_size: int) -> Weights:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
    return weights[rows.transpose(0, 2, 1).ravel()]
