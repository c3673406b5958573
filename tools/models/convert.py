"""Published safetensors as a GGUF file in F16. Converting here keeps torch out of the set-up."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import gguf
from gguf import TokenType
from huggingface_hub import constants, snapshot_download

from .weights import add_weights
from .writer import gguf_writer

_FILES = [
    "chat_template.jinja",
    "config.json",
    "model*.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
]


class Release(NamedTuple):
    owner: str
    name: str
    # llama.cpp's name for the rules by which tokenizer.json splits text into words.
    pre_tokenizer: str


def convert(release: Release, target: Path) -> None:
    # httpx2 2.19 cannot connect under a timeout of over 24 days, which some set to mean none.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 24 * 3600)
    source = Path(snapshot_download(f"{release.owner}/{release.name}", allow_patterns=_FILES))
    config = json.loads((source / "config.json").read_bytes())
    with gguf_writer(target, config["model_type"]) as writer:
        writer.add_name(release.name)
        writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
        _add_hyperparameters(writer, config)
        _add_vocabulary(writer, source, release.pre_tokenizer)
        add_weights(writer, source, config["num_hidden_layers"], _head_size(config))


def _head_size(config: dict[str, Any]) -> int:
    return int(config["hidden_size"] // config["num_attention_heads"])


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
    writer.add_rope_dimension_count(_head_size(config))
    if config["model_type"] == "granitemoe":
        writer.add_expert_count(config["num_local_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_attention_scale(config["attention_multiplier"])
        writer.add_embedding_scale(config["embedding_multiplier"])
        writer.add_residual_scale(config["residual_multiplier"])
        writer.add_logit_scale(config["logits_scaling"])


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path, pre_tokenizer: str) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    kinds = {
        token["content"]: TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
        for token in added
    }
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, TokenType.NORMAL) for token in tokens])
    writer.add_add_space_prefix(False)
    special = gguf.SpecialVocab(source, load_merges=True)
    # Left unsaid, llama.cpp would open the text of some pre-tokenizers with a BOS token.
    writer.add_add_bos_token(special.add_special_token.pop("bos", False))
    special.add_to_gguf(writer, quiet=True)
