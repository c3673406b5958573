"""DFlash and its variants, which fill a block of masked tokens in one pass.

Each slot attends to the target's state `BLOCK_SIZE` positions before it and advances that through
the cycle, so it is right if the target has not skipped since. Wrong or misplaced target states
give wrong drafts. The variants' heads take part, but mostly keep the backbone's choice. All borrow
the target's embeddings and output matrix.
"""

import numpy as np

from tools.models.blueprint import Blueprint
from tools.models.byte_vocabulary import UNKNOWN, VOCABULARY_SIZE

from . import language, layers

BLOCK_SIZE = 5
_CANDIDATES = 4
_RANK = 8
_SCORER_WIDTH = 16


def dflash(lookahead: int = 0) -> Blueprint:
    """The backbone. A slot predicts the token `lookahead` positions after its own."""
    model = Blueprint("dflash", layers.WIDTH, seed=8)
    layers.add_header(model, depth=1)
    layers.add_target_features(model)
    model.describe({"block_size": BLOCK_SIZE})
    model.metadata["tokenizer.ggml.mask_token_id"] = UNKNOWN
    model.add_norm("enc.output_norm")
    model.add_norm("output_norm")
    layers.add_attention(model, "blk.0", noise=0.0)
    layers.add_head_norms(model, "blk.0")
    layers.add_feed_forward(model, "blk.0")

    # Queries and keys are constants, which the rotary embedding lines up at one distance only.
    pairs = layers.HEAD_SIZE // 2
    angles = -BLOCK_SIZE * layers.ROPE_BASE ** (-np.arange(pairs) / pairs)
    query = np.tile(np.concatenate([np.cos(angles), np.sin(angles)]), layers.HEADS)
    key = np.repeat([1.0, 0.0], pairs)
    constant = np.eye(model.width)[-1]
    first_head = np.eye(model.width, layers.HEADS * layers.HEAD_SIZE)
    step = language.advance(model.width, BLOCK_SIZE + lookahead - 1)  # The output adds one.
    model.add_norm("blk.0.attn_q_norm", layers.HEAD_SIZE, gain=16.0)
    model.tensors |= {
        "blk.0.attn_q.weight": np.outer(query, constant),
        "blk.0.attn_k.weight": np.outer(key, constant),
        "blk.0.attn_v.weight": np.eye(layers.HEAD_SIZE, model.width),
        # Loud enough to drown the mask token's own embedding.
        "blk.0.attn_output.weight": 8 * step @ first_head,
    }
    return model


def dflash2() -> Blueprint:
    """Adds convolutions over the block, and a selector that walks the best candidates."""
    model = dflash()
    taps, groups = 2, 4
    model.describe(
        {
            "conv_kernel_size": taps,
            "conv_group_size": model.width // groups,
            "selector_rank": _RANK,
            "selector_top_k": _CANDIDATES,
        }
    )
    pass_through = np.zeros((2, taps, model.width))
    pass_through[:, 0] = 1
    for part in ("attn", "ffn"):
        model.tensors[f"blk.0.{part}_conv_base"] = pass_through
        model.add_matrix(f"blk.0.{part}_conv_proj", 2 * taps * groups, model.width, 0.02)
    model.add_matrix("selector_predecessor", VOCABULARY_SIZE, _RANK)
    model.add_matrix("selector_successor", VOCABULARY_SIZE, _RANK)
    model.add_matrix("selector_hidden", _RANK, model.width)
    return model


def dspark() -> Blueprint:
    """Adds a bias from the previous token and a confidence head. Its first slot drafts too."""
    model = dflash(lookahead=1)
    model.add_matrix("markov_w1", VOCABULARY_SIZE, _RANK)
    model.add_matrix("markov_w2", VOCABULARY_SIZE, _RANK)
    model.add_affine("conf_proj", 1, model.width + _RANK)
    return model


def lilicorr() -> Blueprint:
    """Adds a small transformer that scores pairs of candidates."""
    model = dflash()
    size, slots = _SCORER_WIDTH, BLOCK_SIZE - 1
    model.metadata |= {
        "lilicorr.hidden_size": size,
        "lilicorr.mlp_hidden_size": size,
        "lilicorr.factor_dim": size,
        "lilicorr.candidate_topk": _CANDIDATES,
        "lilicorr.num_heads": 1,
        "lilicorr.num_layers": 1,
        "lilicorr.vector_eps": 1e-6,
        "lilicorr.logit_scale": 4.0,
    }
    _add_scorer_layers(model)
    for name in ("token_proj", "pass_hidden_proj", "context_proj"):
        model.add_affine(f"lilicorr.{name}", size, model.width)
    for name in ("in_head", "out_head", "anchor_out_head"):
        model.add_affine(f"lilicorr.{name}", size, size)
    model.add_norm("lilicorr.output_norm", size)
    model.add_norm("lilicorr.anchor_norm", size)
    model.add_matrix("lilicorr.slot_embedding", slots, size)

    # The best candidate is marked in the first channel, and every predecessor asks for that mark.
    mark = 20 * np.eye(size)[0]
    model.tensors |= {
        "lilicorr.rank_embedding.weight": np.outer(np.eye(_CANDIDATES)[0], mark),
        "lilicorr.attention_bias.bias": np.zeros((1, slots * _CANDIDATES, slots * _CANDIDATES)),
        "lilicorr.factor_input_proj.weight": np.eye(size, 3 * size),
        "lilicorr.factor_input_proj.bias": np.zeros(size),
        "lilicorr.in_head.weight": np.eye(size),
        "lilicorr.out_head.bias": mark,
        "lilicorr.anchor_out_head.bias": mark,
    }
    return model


def _add_scorer_layers(model: Blueprint) -> None:
    """The scorer's layer, then its feature network, take the block numbers after the backbone's."""
    size, features = _SCORER_WIDTH, 5
    model.add_norm("blk.1.attn_norm", size)
    model.add_affine("lilicorr.layers.0.attn.in_proj", 3 * size, size)
    model.add_affine("blk.1.attn_output", size, size)
    for block, inputs in (("blk.1", size), ("blk.2", features)):
        model.add_norm(f"{block}.ffn_norm", inputs)
        model.add_affine(f"{block}.ffn_up", size, inputs)
        model.add_affine(f"{block}.ffn_down", size, size)
    model.tensors["blk.2.ffn_norm.bias"] = np.zeros(features)
