"""Qwen 3.5: three recurrent layers, one of attention, and optionally one that drafts (MTP)."""

import numpy as np

from tools.models.blueprint import Blueprint

from . import language, layers

_DEPTH = 4
_MTP_BLOCK = f"blk.{_DEPTH}"
_STATE_SIZE = 32
_INNER_SIZE = layers.HEADS * _STATE_SIZE


def hybrid(width: int = layers.WIDTH) -> Blueprint:
    model = Blueprint("qwen35", width, seed=21)
    layers.add_header(model, _DEPTH)
    layers.add_ends(model)
    model.describe(
        {
            "full_attention_interval": _DEPTH,
            "rope.dimension_sections": [11, 11, 10, 0],
            "ssm.conv_kernel": layers.CONVOLUTION_SIZE,
            "ssm.inner_size": _INNER_SIZE,
            "ssm.state_size": _STATE_SIZE,
            "ssm.time_step_rank": layers.HEADS,
            "ssm.group_count": 1,
        }
    )
    for index in range(_DEPTH - 1):
        _add_delta_net_layer(model, f"blk.{index}", noise=0.2)
    _add_attention_layer(model, f"blk.{_DEPTH - 1}", noise=0.7)
    return model


def hybrid_mtp(width: int = layers.WIDTH) -> Blueprint:
    """The trunk of `hybrid`, weight for weight, and an MTP layer.

    The layer takes its place in the cycle from the hidden state alone and ignores the token, so a
    hidden row from the wrong position gives a wrong draft.
    """
    model = hybrid(width)
    model.describe({"block_count": _DEPTH + 1, "nextn_predict_layers": 1})
    _add_attention_layer(model, _MTP_BLOCK, noise=0.6)
    model.add_norm(f"{_MTP_BLOCK}.nextn.enorm")
    model.add_norm(f"{_MTP_BLOCK}.nextn.hnorm")
    model.tensors[f"{_MTP_BLOCK}.nextn.eh_proj.weight"] = np.hstack(
        [np.zeros((width, width)), language.advance(width)]
    )
    return model


def mtp_head(width: int = layers.WIDTH) -> Blueprint:
    model = hybrid_mtp(width)
    for index in range(_DEPTH):
        model.drop_tensors(f"blk.{index}.")
    return model


def hybrid_mtp_stripped() -> Blueprint:
    model = hybrid_mtp()
    model.drop_tensors(f"{_MTP_BLOCK}.")
    return model


def _add_attention_layer(model: Blueprint, block: str, noise: float) -> None:
    layers.add_attention(model, block, noise, gated=True)
    layers.add_head_norms(model, block)
    layers.add_feed_forward(model, block, norm="post_attention_norm")


def _add_delta_net_layer(model: Blueprint, block: str, noise: float) -> None:
    channels = 2 * _STATE_SIZE + _INNER_SIZE
    model.add_norm(f"{block}.attn_norm")
    layers.add_reader(model, f"{block}.attn_qkv", channels, model.width)
    model.add_matrix(f"{block}.attn_gate", _INNER_SIZE, model.width)
    model.add_matrix(f"{block}.ssm_conv1d", channels, layers.CONVOLUTION_SIZE)
    model.add_matrix(f"{block}.ssm_alpha", layers.HEADS, model.width)
    model.add_matrix(f"{block}.ssm_beta", layers.HEADS, model.width)
    model.add_norm(f"{block}.ssm_norm", _STATE_SIZE)
    model.add_matrix(f"{block}.ssm_out", model.width, _INNER_SIZE, noise)
    model.tensors[f"{block}.ssm_dt.bias"] = np.zeros(layers.HEADS)
    # Slow decay, so that a token which should have been rolled back shows for long.
    model.tensors[f"{block}.ssm_a"] = np.full(layers.HEADS, -0.02)
    layers.add_feed_forward(model, block, norm="post_attention_norm")
