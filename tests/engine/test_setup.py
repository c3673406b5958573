"""What is found out, clamped and refused when a handle is made."""

import llama_cpp
import numpy as np
import pytest

from speculative_llama import ArgumentError, IncompatibleError, Speculator
from speculative_llama.speculator import Rollback
from tests.support import (
    PROFILE,
    PROMPT,
    assert_speculated,
    context,
    decode,
    driven_tokens,
    isolated,
    load,
    logits,
    plain_tokens,
    run_of,
    sampler,
    speculator,
)

MEMORIES = [
    ("dense", {}, Rollback.PARTIAL),
    ("dense", {"n_rs_seq": 4}, Rollback.PARTIAL),
    ("swa", {"swa_full": False}, Rollback.PARTIAL),
    ("hybrid", {"n_rs_seq": 4}, Rollback.BOUNDED),
    ("hybrid", {}, Rollback.WHOLE),
    ("recurrent", {"n_rs_seq": 4}, Rollback.WHOLE),
]


@pytest.mark.parametrize(("model", "fields", "rollback"), MEMORIES)
@isolated
def test_the_rollback_check_leaves_the_cached_prompt_intact(model, fields, rollback):
    target = context(model, **fields)
    decode(target, run_of(PROMPT))
    before = logits(target)
    spec = Speculator(target)  # with no profile, so that it measures one too
    assert spec.info.target_rollback == rollback
    np.testing.assert_array_equal(logits(target), before)

    spec.begin(PROMPT)
    chain = sampler()
    for token in plain_tokens(model, 60):
        assert spec.sample(chain) == token
        spec.eval([token])


@pytest.mark.parametrize(
    ("draft", "rollback"), [("dense-draft", Rollback.PARTIAL), ("recurrent-draft", Rollback.WHOLE)]
)
@isolated
def test_the_draft_context_is_checked_too(draft, rollback):
    assert speculator("dense", "draft-simple", draft)[1].info.draft_rollback == rollback


@pytest.mark.parametrize(
    ("model", "fields", "options", "capacity", "expected"),
    [
        ("dense", {}, {"draft_n_max": 5}, 64, 5),
        ("dense", {}, {"draft_n_max": 0}, 64, 0),
        ("dense", {}, {}, 3, 3),
        ("dense", {}, {}, 0, 0),
        ("dense", {"n_batch": 16}, {}, 64, 15),
        ("dense", {"n_ubatch": 8}, {}, 64, 7),
        ("dense", {"n_outputs_max": 4}, {}, 64, 3),
        ("dense", {"n_ctx": 256}, {}, 1000, 256 - len(PROMPT) - 1),
        ("hybrid", {"n_rs_seq": 2}, {}, 64, 2),
    ],
)
@isolated
def test_drafts_are_clamped(model, fields, options, capacity, expected):
    _, spec = speculator(model, "ngram-simple", options=options, **fields)
    spec.eval(PROMPT)
    spec.suggest([9] * 400)
    assert len(spec.draft(9, capacity=capacity)) == expected


@isolated
def test_a_context_with_few_snapshots_is_clamped_and_right():
    _, spec = speculator("hybrid-mtp", "draft-mtp", options={"draft_n_max": 8}, n_rs_seq=2)
    assert spec.info.max_draft == 2
    assert driven_tokens(spec, 150) == plain_tokens("hybrid-mtp", 150)
    assert_speculated(spec.stats())


@isolated
def test_snapshots_that_do_not_fit_a_batch_are_refused():
    with pytest.raises(IncompatibleError, match="n_ubatch at least n_rs_seq"):
        Speculator(context("hybrid", n_rs_seq=7, n_ubatch=8))


@isolated
def test_a_context_that_does_not_generate_is_refused():
    with pytest.raises(IncompatibleError, match="causal"):
        Speculator(context("dense", attention_type=llama_cpp.LLAMA_ATTENTION_TYPE_NON_CAUSAL))


def mtp_context(name):
    return context(load(name, mtp=True), ctx_type=llama_cpp.LLAMA_CONTEXT_TYPE_MTP)


@pytest.mark.parametrize(
    ("model", "kinds", "make_draft", "cause"),
    [
        ("dense", "draft-mtp", lambda: None, "target has none"),
        ("hybrid-mtp", "draft-mtp", lambda: None, "needs a draft context"),
        ("hybrid-mtp", "draft-mtp", lambda: context("hybrid-mtp"), "CONTEXT_TYPE_MTP"),
        ("hybrid", "draft-mtp", lambda: mtp_context("mtp-head-narrow"), "width"),
        ("hybrid", "draft-simple", lambda: mtp_context("mtp-head"), "choose draft-mtp"),
        ("dense", "draft-simple", lambda: context("other-tokens"), "other tokens"),
        ("dense", "draft-simple", lambda: context("dense-draft", n_ctx=256), "n_ctx 256"),
        ("dense", "draft-simple", lambda: context("dense-draft", n_batch=32), "n_batch 32"),
    ],
)
@isolated
def test_a_bad_pair_is_refused_and_the_target_still_works(model, kinds, make_draft, cause):
    target = context(model)
    with pytest.raises(IncompatibleError, match=cause):
        Speculator(target, kinds, draft=make_draft())
    spec = Speculator(target, profile=PROFILE)
    assert driven_tokens(spec, 100) == plain_tokens(model, 100)


@pytest.mark.parametrize("profile", ["2=5", "1=0", "1=5 4=", "1=5 x=3", "1=-5", "5"])
@isolated
def test_a_damaged_profile_is_refused(profile):
    with pytest.raises(ArgumentError, match="profile is damaged"):
        Speculator(context("dense"), profile=profile)
