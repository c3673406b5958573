"""Seeded random weights at real models' widths: true step costs, but never true acceptance."""

import numpy as np

from .tiled import TiledBlueprint

# What a layer adds to the state is small beside the embedding, so that tokens stay distinct and
# choose different experts.
_LAYER_GAIN = 0.2


def hybrid_4b() -> TiledBlueprint:
    """Qwen3.5-4B, with its tied embeddings and its MTP layer."""
    depth, attention_interval = 32, 4
    model = TiledBlueprint("qwen35", width=2560, vocabulary=248_320, seed=1)
    _add_ends(model, depth + 1, context=262_144)
    model.describe(
        {
            "full_attention_interval": attention_interval,
            "nextn_predict_layers": 1,
            "rope.dimension_count": 64,
            "rope.dimension_sections": [11, 11, 10, 0],
            "rope.freq_base": 1e7,
        }
    )
    for index in range(depth + 1):
        block = f"blk.{index}"
        if index == depth or (index + 1) % attention_interval == 0:
            _add_attention(model, block, heads=16, kv_heads=4, head_size=256, gated=True)
        else:
            _add_delta_net(model, block, key_heads=16, value_heads=32, head_size=128)
        _add_feed_forward(model, block, size=9216)
    model.add_norm(f"blk.{depth}.nextn.enorm")
    model.add_norm(f"blk.{depth}.nextn.hnorm")
    model.add_norm(f"blk.{depth}.nextn.shared_head_norm")
    model.add_tiled(f"blk.{depth}.nextn.eh_proj", model.width, 2 * model.width)
    return model


def mixture_30b_a3b() -> TiledBlueprint:
    """Qwen3-30B-A3B with 4 of its 48 layers, so the output matrix has a larger share of a step."""
    depth = 4
    model = TiledBlueprint("qwen3moe", width=2048, vocabulary=151_936, seed=2)
    _add_ends(model, depth, context=40_960)
    model.add_tiled("output", model.vocabulary, model.width, gain=model.width**0.5)
    model.describe({"rope.freq_base": 1e6})
    for index in range(depth):
        _add_attention(model, f"blk.{index}", heads=32, kv_heads=4, head_size=128, gated=False)
        _add_experts(model, f"blk.{index}", experts=128, active=8, size=768)
    return model


def _add_ends(model: TiledBlueprint, depth: int, context: int) -> None:
    model.describe(
        {
            "block_count": depth,
            "context_length": context,
            "embedding_length": model.width,
            "attention.layer_norm_rms_epsilon": 1e-6,
        }
    )
    model.add_tiled("token_embd", model.vocabulary, model.width, gain=model.width**0.5)
    # Logits of unit size. Without the signs, tied embeddings would repeat one token for ever.
    signs = model.random.choice([-1, 1], model.width)
    model.tensors["output_norm.weight"] = signs / model.width**0.5


def _add_attention(
    model: TiledBlueprint, block: str, *, heads: int, kv_heads: int, head_size: int, gated: bool
) -> None:
    model.describe(
        {
            "attention.head_count": heads,
            "attention.head_count_kv": kv_heads,
            "attention.key_length": head_size,
            "attention.value_length": head_size,
        }
    )
    model.add_norm(f"{block}.attn_norm")
    model.add_norm(f"{block}.attn_q_norm", head_size)
    model.add_norm(f"{block}.attn_k_norm", head_size)
    model.add_tiled(f"{block}.attn_q", heads * head_size * (2 if gated else 1), model.width)
    model.add_tiled(f"{block}.attn_k", kv_heads * head_size, model.width)
    model.add_tiled(f"{block}.attn_v", kv_heads * head_size, model.width)
    model.add_tiled(f"{block}.attn_output", model.width, heads * head_size, gain=_LAYER_GAIN)


def _add_delta_net(
    model: TiledBlueprint, block: str, *, key_heads: int, value_heads: int, head_size: int
) -> None:
    taps, inner = 4, value_heads * head_size
    channels = 2 * key_heads * head_size + inner
    model.describe(
        {
            "ssm.conv_kernel": taps,
            "ssm.inner_size": inner,
            "ssm.state_size": head_size,
            "ssm.time_step_rank": value_heads,
            "ssm.group_count": key_heads,
        }
    )
    model.add_norm(f"{block}.attn_norm")
    model.add_norm(f"{block}.ssm_norm", head_size)
    model.add_matrix(f"{block}.ssm_conv1d", channels, taps)
    model.add_tiled(f"{block}.attn_qkv", channels, model.width)
    model.add_tiled(f"{block}.attn_gate", inner, model.width)
    model.add_tiled(f"{block}.ssm_alpha", value_heads, model.width)
    model.add_tiled(f"{block}.ssm_beta", value_heads, model.width)
    model.add_tiled(f"{block}.ssm_out", model.width, inner, gain=_LAYER_GAIN)
    model.tensors[f"{block}.ssm_dt.bias"] = np.zeros(value_heads)
    model.tensors[f"{block}.ssm_a"] = np.full(value_heads, -0.1)


def _add_feed_forward(model: TiledBlueprint, block: str, size: int) -> None:
    model.describe({"feed_forward_length": size})
    model.add_norm(f"{block}.post_attention_norm")
    model.add_tiled(f"{block}.ffn_gate", size, model.width)
    model.add_tiled(f"{block}.ffn_up", size, model.width)
    model.add_tiled(f"{block}.ffn_down", model.width, size, gain=_LAYER_GAIN)


def _add_experts(
    model: TiledBlueprint, block: str, *, experts: int, active: int, size: int
) -> None:
    model.describe(
        {
            "expert_count": experts,
            "expert_used_count": active,
            "expert_feed_forward_length": size,
            "feed_forward_length": active * size,
        }
    )
    model.add_norm(f"{block}.ffn_norm")
    model.add_matrix(f"{block}.ffn_gate_inp", experts, model.width)
    model.add_tiled(f"{block}.ffn_gate_exps", experts, size, model.width)
    model.add_tiled(f"{block}.ffn_up_exps", experts, size, model.width)
    model.add_tiled(f"{block}.ffn_down_exps", experts, model.width, size, gain=_LAYER_GAIN)
