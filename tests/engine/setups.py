"""Each kind and each way to roll back, for the tests that must hold on all of them."""

import functools
from dataclasses import dataclass, field

import llama_cpp
import numpy as np
import pytest

from tests import support

SHORT_MATCHES = {
    "ngram-simple": {"ngram_simple_size_n": 3, "ngram_simple_size_m": 7},
    "ngram-map-k": {"ngram_map_k_size_n": 3, "ngram_map_k_size_m": 7},
    "ngram-map-k4v": {"ngram_map_k4v_size_n": 3, "ngram_map_k4v_size_m": 7},
    "ngram-mod": {"ngram_mod_n_match": 3, "ngram_mod_n_min": 2, "ngram_mod_n_max": 7},
}
NEWER_HEADS = ["dflash2", "lilicorr"]
HEADS = ["eagle3", "dflash", "dspark", *([] if support.IS_OLDER_HOST else NEWER_HEADS)]
# With these, logits differ between batch sizes only by rounding.
EXACT = {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32}


@dataclass(frozen=True)
class Setup:
    model: str
    kinds: str
    draft: str | None = None
    fields: dict = field(default_factory=dict)

    def __str__(self):
        parts = [self.model, self.kinds, self.draft, *self.fields]
        return "+".join(filter(None, parts))

    def open(self, options=None, **fields):
        """The target context and a speculator on it."""
        options = SHORT_MATCHES.get(self.kinds, {}) | (options or {})
        fields = EXACT | self.fields | fields
        return support.speculator(self.model, self.kinds, self.draft, options, **fields)


SNAPSHOTS = {"n_rs_seq": 4}
MEMORIES = [
    Setup("dense", "suffix"),
    Setup("swa", "suffix", fields={"swa_full": False}),
    Setup("hybrid", "suffix", fields=SNAPSHOTS),
    Setup("hybrid", "suffix"),
    Setup("recurrent", "suffix"),
]
LOOKUPS = [Setup("dense", kind) for kind in [*SHORT_MATCHES, "ngram-cache"]]
DRAFT_MODELS = [
    Setup("dense", "draft-simple", "dense-draft"),
    Setup("hybrid", "draft-simple", "recurrent-draft", SNAPSHOTS),
]
MTP = [Setup("hybrid-mtp", "draft-mtp", fields=SNAPSHOTS), Setup("hybrid", "draft-mtp", "mtp-head")]
OTHER_HEADS = [
    *[Setup("dense", f"draft-{head}", head) for head in HEADS],
    Setup("hybrid", "draft-eagle3", "eagle3"),
    Setup("hybrid", "draft-dflash", "dflash", SNAPSHOTS),
]
WITH_MODELS = [*DRAFT_MODELS, *MTP, *OTHER_HEADS]
EVERYTHING = [*MEMORIES, *LOOKUPS, *WITH_MODELS]


def on(setups):
    return pytest.mark.parametrize("setup", setups, ids=str)


def assert_plains_logits(found, model, text):
    np.testing.assert_allclose(found, _plain_logits(model, tuple(text)), atol=2e-3)


def plain_text(model, n_tokens, prompt=support.PROMPT):
    """The prompt and the greedy tokens after it."""
    return prompt + support.plain_tokens(model, n_tokens, prompt=prompt, **EXACT)


@functools.cache
def _plain_logits(model, text):
    target = _reference(model)
    target.kv_cache_clear()
    support.decode(target, support.run_of(text))
    return support.logits(target)


@functools.cache
def _reference(model):
    return support.context(model, **EXACT)
