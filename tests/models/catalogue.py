"""The name of every constructed model."""

from collections.abc import Callable

from tools.models.blueprint import Blueprint

from . import adapters, attention, dflash, eagle, hybrid, mixture, recurrent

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


def _dflash_deep() -> Blueprint:
    model = dflash.dflash()
    model.describe({"target_layers": [1, 2, attention.DEPTH + 5]})
    return model


RECIPES: dict[str, Callable[[], Blueprint]] = {
    # Targets.
    "dense": attention.dense,
    "swa": attention.sliding_window,
    "mixture": mixture.mixture,
    "granite": mixture.granite,
    "recurrent": recurrent.recurrent,
    "hybrid": hybrid.hybrid,
    "hybrid-mtp": hybrid.hybrid_mtp,
    "big-vocabulary": attention.big_vocabulary,
    "moody": attention.moody,
    "glm4-nextn": attention.glm4_nextn,
    # Whole models that draft for any target with the byte vocabulary.
    "dense-draft": attention.dense_draft,
    "recurrent-draft": recurrent.recurrent_draft,
    # Drafts that read the target's hidden states.
    "mtp-head": hybrid.mtp_head,
    "eagle3": eagle.eagle3,
    "dflash": dflash.dflash,
    "dflash2": dflash.dflash2,
    "dspark": dflash.dspark,
    "lilicorr": dflash.lilicorr,
    # Additions to "dense".
    "dense-lora": adapters.lora,
    "dense-mmproj": adapters.vision_projector,
    # Files that must be refused.
    "mtp-head-narrow": lambda: hybrid.mtp_head(_NARROW),
    "hybrid-mtp-stripped": hybrid.hybrid_mtp_stripped,
    "eagle3-narrow": lambda: eagle.eagle3(_NARROW),
    "dflash-deep": _dflash_deep,
    "other-tokens": _other_tokens,
    "missing-key": _missing_key,
}
