"""SmolLM2-Instruct as GGUF files, for the tests, the demo and the benchmark.

The models are published as safetensors. Converting them here keeps torch out of the set-up.
"""

import argparse
import ctypes
import json
import logging
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import filelock
import gguf
import gguf.utility
import llama_cpp
import numpy as np
import numpy.typing as npt
from huggingface_hub import snapshot_download
from tqdm import tqdm

from speculative_llama.upstream import cache_folder

SIZES = ("135M", "360M", "1.7B")
QUANTS = ("F16", "Q8_0", "Q4_K_M", "Q4_0")


def smollm(size: str, quant: str) -> Path:
    """The model's GGUF file, downloaded, converted and quantised on first use."""
    if size not in SIZES or quant not in QUANTS:
        raise ValueError(f"no SmolLM2 {size} {quant}: sizes are {SIZES} and formats {QUANTS}")
    name = f"SmolLM2-{size}-Instruct"
    path = cache_folder() / "models" / f"{name}-{quant}.gguf"
    path.parent.mkdir(exist_ok=True)
    with filelock.FileLock(f"{path}.lock"):
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                partial = Path(scratch, path.name)
                if quant == "F16":
                    _convert(_download(name), partial, name)
                else:
                    quantise(smollm(size, "F16"), partial, quant)
                partial.rename(path)
    return path


def _download(name: str) -> Path:
    print(f"Fetching {name}", file=sys.stderr)
    files = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    return Path(snapshot_download(f"HuggingFaceTB/{name}", allow_patterns=files))


def _convert(source: Path, target: Path, name: str) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    _add_hyperparameters(writer, config)
    _add_vocabulary(writer, source)
    _add_tensors(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file(progress=True)
    writer.close()


def _add_hyperparameters(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_space_prefix(False)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer, quiet=True)


def _add_tensors(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    # numpy has no bfloat16, so the weights are mapped as bytes and widened one tensor at a time.
    tensors = gguf.utility.SafetensorsLocal(source / "model.safetensors").tensors
    for key, tensor in tqdm(tensors.items(), desc="Converting", unit="tensor"):
        stored = gguf.GGMLQuantizationType[tensor.dtype]
        weights = gguf.dequantize(tensor.mmap_bytes(), stored).reshape(tensor.shape)
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            weights = _interleave_halves(weights, head_size)
        name = f"{names[key.removesuffix('.weight')]}.weight"
        writer.add_tensor(name, weights.astype(np.float16) if weights.ndim > 1 else weights)


def _interleave_halves(weights: npt.NDArray[Any], head_size: int) -> npt.NDArray[Any]:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    rows = np.arange(len(weights)).reshape(-1, 2, head_size // 2)
    return weights[rows.transpose(0, 2, 1).ravel()]


def quantise(source: Path, target: Path, quant: str) -> None:
    print(f"Quantising {target.name}", file=sys.stderr)
    logging.getLogger("llama-cpp-python").setLevel(logging.ERROR)
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{quant}")
    if llama_cpp.llama_model_quantize(
        os.fsencode(source), os.fsencode(target), ctypes.pointer(params)
    ):
        raise RuntimeError(f"could not quantise {source}: check the free space, or delete the file")


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the path of a SmolLM2-Instruct GGUF file.")
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("quant", choices=QUANTS)
    args = parser.parse_args()
    print(smollm(args.size, args.quant))


if __name__ == "__main__":
    main()
