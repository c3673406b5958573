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


def moody() -> Blueprint:
    """Its chat template shows only its variables."""
    model = dense_draft()
    template = "{{ mood }}{{ reasoning_effort }}{{ 1 // n if n is defined }}"
    model.metadata["tokenizer.chat_template"] = template
    return model


def glm4_nextn() -> Blueprint:
    """It has an MTP layer, for which llama.cpp has no graph."""
    model = Blueprint("glm4", layers.WIDTH, seed=5)
    layers.add_header(model, DEPTH + 1)
    layers.add_ends(model)
    model.describe({"nextn_predict_layers": 1, "feed_forward_length": layers.FEED_FORWARD_SIZE})
    for block in (f"blk.{index}" for index in range(DEPTH + 1)):
        layers.add_attention(model, block, noise=1.0)
        for norm, gain in (("post_attention_norm", 0.17), ("ffn_norm", 1), ("post_ffw_norm", 0.02)):
            model.add_norm(f"{block}.{norm}", gain=gain)
        model.add_matrix(f"{block}.ffn_up", 2 * layers.FEED_FORWARD_SIZE, model.width)
        model.add_matrix(f"{block}.ffn_down", model.width, layers.FEED_FORWARD_SIZE)
    model.add_matrix(f"{block}.nextn.eh_proj", model.width, 2 * model.width)
    for norm in ("enorm", "hnorm"):
        model.add_norm(f"{block}.nextn.{norm}")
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
