"""Parts that several architectures share. `noise` is the gain of what a part adds to the state."""

import numpy as np

from tools.models.blueprint import Blueprint
from tools.models.byte_vocabulary import VOCABULARY_SIZE, add_tokenizer

from . import language

WIDTH = 64
HEADS = 2
HEAD_SIZE = 64
FEED_FORWARD_SIZE = 64
CONVOLUTION_SIZE = 4
# A low base makes distance matter, so that each lap of the cycle differs.
ROPE_BASE = 100.0

# Flat attention would average a long context into a constant, and hide a wrong cell.
_FOCUS = 4.0


def add_header(model: Blueprint, depth: int, vocabulary: int = VOCABULARY_SIZE) -> None:
    """Add the tokenizer and the metadata that every architecture reads."""
    add_tokenizer(model, vocabulary)
    model.describe(
        {
            "block_count": depth,
            "context_length": 4096,
            "embedding_length": model.width,
            "attention.layer_norm_rms_epsilon": 1e-5,
        }
    )


def add_ends(model: Blueprint, vocabulary: int = VOCABULARY_SIZE) -> None:
    """Add what lies before the first layer and after the last."""
    model.tensors["token_embd.weight"] = language.embeddings(model.width, vocabulary)
    model.add_norm("output_norm")
    model.tensors["output.weight"] = language.output_matrix(model.width, vocabulary)


def add_target_features(model: Blueprint) -> None:
    """Make a draft read the mean of the states that enter the target's last three layers."""
    model.describe({"target_layers": [1, 2, 3]})
    model.tensors["fc.weight"] = np.tile(np.eye(model.width), 3) / 3


def add_reader(model: Blueprint, name: str, outputs: int, inputs: int, gain: float = 1.0) -> None:
    """Add a matrix blind to the constant channel, which would make the noise alike everywhere."""
    model.add_matrix(name, outputs, inputs, gain)
    model.tensors[f"{name}.weight"][:, model.width - 1 :: model.width] = 0


def add_attention(
    model: Blueprint, block: str, noise: float, *, gated: bool = False, inputs: int | None = None
) -> None:
    model.describe(
        {
            "attention.head_count": HEADS,
            "attention.head_count_kv": 1,
            "attention.key_length": HEAD_SIZE,
            "attention.value_length": HEAD_SIZE,
            "rope.dimension_count": HEAD_SIZE,
            "rope.freq_base": ROPE_BASE,
        }
    )
    inputs = inputs or model.width
    model.add_norm(f"{block}.attn_norm")
    add_reader(model, f"{block}.attn_q", HEADS * HEAD_SIZE * (2 if gated else 1), inputs, _FOCUS)
    add_reader(model, f"{block}.attn_k", HEAD_SIZE, inputs)
    add_reader(model, f"{block}.attn_v", HEAD_SIZE, inputs)
    model.add_matrix(f"{block}.attn_output", model.width, HEADS * HEAD_SIZE, noise)


def add_head_norms(model: Blueprint, block: str) -> None:
    model.add_norm(f"{block}.attn_q_norm", HEAD_SIZE, _FOCUS)
    model.add_norm(f"{block}.attn_k_norm", HEAD_SIZE)


def add_feed_forward(model: Blueprint, block: str, norm: str = "ffn_norm") -> None:
    """Add a weak feed-forward part: it sees no context, so it must not decide the text."""
    model.describe({"feed_forward_length": FEED_FORWARD_SIZE})
    model.add_norm(f"{block}.{norm}")
    model.add_matrix(f"{block}.ffn_gate", FEED_FORWARD_SIZE, model.width)
    model.add_matrix(f"{block}.ffn_up", FEED_FORWARD_SIZE, model.width)
    model.add_matrix(f"{block}.ffn_down", model.width, FEED_FORWARD_SIZE, 0.03)
