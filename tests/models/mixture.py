"""A mixture of experts, as llama.cpp's "llama" architecture has them."""

import numpy as np

from tools.models.blueprint import Blueprint

from . import attention

EXPERTS = 8
ACTIVE = 2


def mixture(depth: int = attention.DEPTH, active: int = ACTIVE) -> Blueprint:
    model = attention.dense(seed=31, depth=depth)
    model.describe({"expert_count": EXPERTS, "expert_used_count": active})
    for index in range(depth):
        model.add_matrix(f"blk.{index}.ffn_gate_inp", EXPERTS, model.width)
        for part in ("gate", "up", "down"):
            single = np.asarray(model.tensors.pop(f"blk.{index}.ffn_{part}.weight"))
            experts = model.random.normal(0, single.std(), (EXPERTS, *single.shape))
            model.tensors[f"blk.{index}.ffn_{part}_exps.weight"] = experts
    return model


def granite() -> Blueprint:
    """With the graph of Granite 1B-A400M: its depth, its active experts and its scales."""
    model = mixture(depth=24, active=8)
    model.architecture = "granitemoe"
    model.metadata = {k.replace("llama.", "granitemoe."): v for k, v in model.metadata.items()}
    model.describe({"logit_scale": 1.0, "residual_scale": 0.22, "embedding_scale": 1.0})
    return model
