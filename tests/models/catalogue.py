"""The name of every constructed model."""

from collections.abc import Callable

from . import attention, hybrid, recurrent
from .blueprint import Blueprint

_NARROW = 48


def _other_tokens() -> Blueprint:
    """As many tokens as the targets have, and the same special ones, but in another order."""
    model = attention.dense_draft()
    for key in ("tokenizer.ggml.tokens", "tokenizer.ggml.token_type"):
        model.metadata[key][100:200] = reversed(model.metadata[key][100:200])
    return model


def _missing_key() -> Blueprint:
    model = attention.dense_draft()
    del model.metadata["llama.block_count"]
    return model


RECIPES: dict[str, Callable[[], Blueprint]] = {
    # Targets.
    "dense": attention.dense,
    "swa": attention.sliding_window,
    "recurrent": recurrent.recurrent,
    "hybrid": hybrid.hybrid,
    "hybrid-mtp": hybrid.hybrid_mtp,
    # Whole models that draft for any target.
    "dense-draft": attention.dense_draft,
    "recurrent-draft": recurrent.recurrent_draft,
    # Drafts that read the target's hidden states.
    "mtp-head": hybrid.mtp_head,
    # Files that must be refused.
    "mtp-head-narrow": lambda: hybrid.mtp_head(_NARROW),
    "hybrid-mtp-stripped": hybrid.hybrid_mtp_stripped,
    "other-tokens": _other_tokens,
    "missing-key": _missing_key,
}
