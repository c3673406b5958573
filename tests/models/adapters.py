"""Files that are loaded beside the dense model."""

import numpy as np

from tools.models.blueprint import Blueprint

from . import attention, layers

IMAGE_SIZE = 16
_PATCH_SIZE = 4


def lora() -> Blueprint:
    model = Blueprint("llama", layers.WIDTH, seed=9)
    rank = 8
    model.metadata |= {
        "general.type": "adapter",
        "adapter.type": "lora",
        "adapter.lora.alpha": float(rank),
    }
    inputs = layers.HEADS * layers.HEAD_SIZE
    for index in range(attention.DEPTH):
        name = f"blk.{index}.attn_output.weight"
        model.tensors[f"{name}.lora_a"] = model.random.normal(0, inputs**-0.5, (rank, inputs))
        model.tensors[f"{name}.lora_b"] = model.random.normal(0, 0.07, (model.width, rank))
    return model


def vision_projector() -> Blueprint:
    """LLaVA's kind. Every image becomes 16 embeddings."""
    width = 16
    model = Blueprint("clip", width, seed=10)
    model.describe(
        {
            "has_vision_encoder": True,
            "projector_type": "mlp",
            "vision.embedding_length": width,
            "vision.feed_forward_length": width,
            "vision.projection_dim": layers.WIDTH,
            "vision.block_count": 1,
            "vision.attention.head_count": 1,
            "vision.attention.layer_norm_epsilon": 1e-5,
            "vision.image_size": IMAGE_SIZE,
            "vision.patch_size": _PATCH_SIZE,
            "vision.image_mean": [0.5] * 3,
            "vision.image_std": [0.5] * 3,
        }
    )
    patch_shape = (width, 3, _PATCH_SIZE, _PATCH_SIZE)
    model.tensors["v.patch_embd.weight"] = model.random.normal(0, 0.2, patch_shape)
    model.tensors["v.class_embd"] = np.zeros(width)
    model.add_matrix("v.position_embd", (IMAGE_SIZE // _PATCH_SIZE) ** 2 + 1, width)
    for name in ("attn_q", "attn_k", "attn_v", "attn_out", "ffn_up", "ffn_down"):
        model.add_affine(f"v.blk.0.{name}", width, width)
    model.add_affine("mm.0", width, width)
    model.add_affine("mm.2", layers.WIDTH, width)
    return model
