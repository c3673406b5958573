"""Small batches, few outputs and small contexts are chunked, clamped or refused."""

import llama_cpp
import pytest

from speculative_llama import ArgumentError, DecodeError, IncompatibleError, Speculator
from tests import support
from tests.engine.setups import EVERYTHING, MEMORIES, WITH_MODELS, Setup, on, plain_text
from tests.support import assert_speculated, context, driven_tokens, isolated, load, sampler


@on(EVERYTHING)
@pytest.mark.parametrize(
    ("fields", "longest"),
    [({"n_batch": 1, "n_rs_seq": 0}, 0), ({"n_batch": 32}, 31), ({"n_outputs_max": 3}, 2)],
    ids=["n_batch=1", "n_batch=32", "n_outputs_max=3"],
)
@isolated
def test_a_100_token_prompt_is_chunked_and_drafts_are_clamped(setup, fields, longest):
    _, spec = setup.open(**fields)
    text = plain_text(setup.model, 160)
    assert driven_tokens(spec, len(text) - 100, prompt=text[:100]) == text[100:]
    stats = spec.stats()
    assert spec.info.max_draft <= longest
    assert stats.drafted <= longest * (stats.steps + 1)
    if longest:
        assert_speculated(stats)


@isolated
def test_more_logits_than_the_context_keeps_are_refused():
    _, spec = MEMORIES[0].open(n_outputs_max=3)
    with pytest.raises(ArgumentError, match="raise n_outputs_max"):
        spec.eval([9] * 4, all_logits=True)
    spec.eval([9] * 3, all_logits=True)


@support.needs_newer_host
@on([Setup("dense", kinds, "lilicorr") for kinds in ("draft-lilicorr", "draft-dflash", "auto")])
@pytest.mark.parametrize("fields", [{"n_batch": 2}, {"n_ubatch": 4}], ids=str)
@isolated
def test_a_head_whose_block_does_not_fit_a_batch_is_refused(setup, fields):
    with pytest.raises(IncompatibleError, match="5 tokens at once"):
        setup.open(**fields)


@on([each for each in WITH_MODELS if each.draft and each.kinds != "draft-mtp"])
@pytest.mark.parametrize("smaller", [{"n_ctx": 256}, {"n_batch": 32}, {"n_seq_max": 1}], ids=str)
@isolated
def test_a_draft_context_smaller_than_the_targets_is_refused(setup, smaller):
    shape = {"n_seq_max": 2, "kv_unified": True}
    target = context(setup.model, **shape)
    draft = context(load(setup.draft), ctx_other=target.ctx, **shape | smaller)
    [(name, size)] = smaller.items()
    with pytest.raises(IncompatibleError, match=f"has {name} {size} .* make them equal"):
        Speculator(target, setup.kinds, draft=draft)


@on([each for each in EVERYTHING if each.model != "recurrent"])
@isolated
def test_every_cell_of_the_context_is_used_before_it_is_full(setup):
    _, spec = setup.open({"draft_n_max": 16}, n_ctx=256)
    text, chain = plain_text(setup.model, 250), sampler()
    assert driven_tokens(spec, 17, prompt=text[:239]) == text[239:256]
    assert spec.sample(chain) == text[256]
    with pytest.raises(DecodeError, match="raise n_ctx"):
        spec.eval(text[256:257])
    assert driven_tokens(spec, 60, prompt=text[:100]) == text[100:160]
    assert_speculated(spec.stats())


@pytest.mark.parametrize(
    ("model", "kind", "draft"),
    [
        ("dense", "draft-simple", "dense-draft"),
        ("dense", "draft-eagle3", "eagle3"),
        ("dense", "draft-dflash", "dflash"),
        ("dense", "draft-dspark", "dspark"),
        ("hybrid-mtp", "draft-mtp", None),
    ],
)
@isolated
def test_a_draft_context_with_few_outputs_drafts(model, kind, draft):
    target = support.context(support.load(model, mtp=not draft))
    fields = {"ctx_other": target.ctx, "n_outputs_max": 3 if "ds" in kind or "df" in kind else 1}
    fields |= {} if draft else {"ctx_type": llama_cpp.LLAMA_CONTEXT_TYPE_MTP}
    second = support.context(draft or target.model, **fields)
    spec = Speculator(target, kind, draft=second, profile=support.PROFILE)
    assert support.driven_tokens(spec, 80) == support.plain_tokens(model, 80)
    support.assert_speculated(spec.stats())
