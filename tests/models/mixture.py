"""A mixture of experts, as llama.cpp's "llama" architecture has them."""

import numpy as np

from tools.models.blueprint import Blueprint

from . import attention

EXPERTS = 8
ACTIVE = 2


def mixture() -> Blueprint:
    model = attention.dense(seed=31)
    model.describe({"expert_count": EXPERTS, "expert_used_count": ACTIVE})
    for index in range(attention.DEPTH):
        model.add_matrix(f"blk.{index}.ffn_gate_inp", EXPERTS, model.width)
        for part in ("gate", "up", "down"):
            single = np.asarray(model.tensors.pop(f"blk.{index}.ffn_{part}.weight"))
            experts = model.random.normal(0, single.std(), (EXPERTS, *single.shape))
            model.tensors[f"blk.{index}.ffn_{part}_exps.weight"] = experts
    return model
