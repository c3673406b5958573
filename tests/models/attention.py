"""Models whose only memory is attention."""

import numpy as np

from tools.models.blueprint import Blueprint
from tools.models.byte_vocabulary import VOCABULARY_SIZE

from . import layers

DEPTH = 4
WINDOW = 32


def dense(
    *,
    seed: int = 1,
    depth: int = DEPTH,
    noise: float = 0.27,
    width: int = layers.WIDTH,
    vocabulary: int = VOCABULARY_SIZE,
) -> Blueprint:
    model = Blueprint("llama", width, seed)
    layers.add_header(model, depth, vocabulary)
    layers.add_ends(model, vocabulary)
    for index in range(depth):
        layers.add_attention(model, f"blk.{index}", noise)
        layers.add_feed_forward(model, f"blk.{index}")
    return model


def dense_draft() -> Blueprint:
    return dense(seed=2, depth=1, noise=1.15)


def big_vocabulary() -> Blueprint:
    """The one large file (48 MB). Logits for its whole context would take 20 GB."""
    model = dense(depth=1, noise=0.5, width=40, vocabulary=150_000)
    model.describe({"context_length": 32_768})
    return model


def sliding_window() -> Blueprint:
    """Gemma 3, in which three layers see `WINDOW` tokens and the last sees all."""
    model = Blueprint("gemma3", layers.WIDTH, seed=22)
    layers.add_header(model, DEPTH)
    layers.add_ends(model)
    model.describe({"attention.sliding_window": WINDOW, "attention.sliding_window_pattern": DEPTH})
    # Gemma scales its embeddings up, and its closing norms set each part's gain.
    model.tensors["token_embd.weight"] /= np.sqrt(model.width)
    for index in range(DEPTH):
        block = f"blk.{index}"
        layers.add_attention(model, block, noise=1.0)
        layers.add_head_norms(model, block)
        model.add_norm(f"{block}.post_attention_norm", gain=0.17)
        layers.add_feed_forward(model, block)
        model.add_norm(f"{block}.post_ffw_norm", gain=0.02)
    return model
