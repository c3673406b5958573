"""Mamba: a state that llama.cpp can only keep or remove whole."""

import numpy as np

from tools.models.blueprint import Blueprint

from . import layers

_STATE_SIZE = 16
_STEP_RANK = 4


def recurrent(*, seed: int = 4, depth: int = 2, noise: float = 0.33) -> Blueprint:
    model = Blueprint("mamba", layers.WIDTH, seed)
    layers.add_header(model, depth)
    layers.add_ends(model)
    model.describe(
        {
            "ssm.conv_kernel": layers.CONVOLUTION_SIZE,
            "ssm.inner_size": 2 * model.width,
            "ssm.state_size": _STATE_SIZE,
            "ssm.time_step_rank": _STEP_RANK,
            "ssm.dt_b_c_rms": True,
        }
    )
    for index in range(depth):
        _add_scan(model, f"blk.{index}", noise)
    return model


def recurrent_draft() -> Blueprint:
    return recurrent(seed=5, depth=1, noise=0.55)


def _add_scan(model: Blueprint, block: str, noise: float) -> None:
    inner = 2 * model.width
    model.add_norm(f"{block}.attn_norm")
    layers.add_reader(model, f"{block}.ssm_in", 2 * inner, model.width)
    model.add_matrix(f"{block}.ssm_conv1d", inner, layers.CONVOLUTION_SIZE)
    model.add_matrix(f"{block}.ssm_x", _STEP_RANK + 2 * _STATE_SIZE, inner)
    model.add_matrix(f"{block}.ssm_dt", inner, _STEP_RANK, 0.5)
    model.add_matrix(f"{block}.ssm_out", model.width, inner, noise)
    model.tensors |= {
        f"{block}.ssm_conv1d.bias": np.full(inner, -0.5),
        f"{block}.ssm_dt.bias": np.full(inner, -2.0),
        # Slow decay and no bypass: all that the layer adds has been through its state.
        f"{block}.ssm_a": -model.random.uniform(0.02, 0.3, (inner, _STATE_SIZE)),
        f"{block}.ssm_d": np.zeros(inner),
    }
