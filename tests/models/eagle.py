"""EAGLE-3: one layer that continues from three of the target's hidden states."""

import numpy as np

from tools.models.blueprint import Blueprint

from . import language, layers


def eagle3(width: int = layers.WIDTH) -> Blueprint:
    """A draft that borrows the target's embeddings and output matrix.

    Its place in the cycle comes from the target's states alone, so wrong ones give wrong drafts.
    """
    model = Blueprint("eagle3", width, seed=7)
    layers.add_header(model, depth=1)
    layers.add_target_features(model)
    model.describe({"target_hidden_size": width, "norm_before_residual": True})
    model.add_norm("output_norm")
    model.add_norm("blk.0.attn_norm_2")
    layers.add_attention(model, "blk.0", noise=0.2, inputs=2 * width)
    layers.add_feed_forward(model, "blk.0")

    # The constant channel holds every gate open, which makes the feed-forward part linear.
    gate = np.zeros((layers.FEED_FORWARD_SIZE, width))
    gate[:, -1] = 1
    up = np.eye(layers.FEED_FORWARD_SIZE, width)
    step = language.advance(width) - np.eye(width)
    model.tensors |= {
        "blk.0.ffn_gate.weight": gate,
        "blk.0.ffn_up.weight": up,
        "blk.0.ffn_down.weight": step @ up.T / language.SIGNAL,
    }
    return model
