"""Costs are measured once, stored, and decide what is verified."""

import os

import llama_cpp
import pytest

from tests.llama.setups import EXACT_CACHE, greedy, text_of
from tests.models.language import CYCLE_TOKENS
from tests.support import PROFILE, assert_speculated, draft_context, speculative


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr("speculative_llama.speculator.cache_folder", lambda: tmp_path)
    return lambda: sorted(tmp_path.glob("profiles/*.txt"))


def measured(**settings):
    """A busy moment gives no profile to keep, and the next object measures again."""
    objects = (speculative("dense", cost_profile=None, **settings) for _ in range(100))
    return next(profile for llm in objects if (profile := llm.speculative_info.profile))


def test_a_profile_is_measured_once_for_each_setting(stored):
    first = measured()
    assert [path.read_text() for path in stored()] == [first]
    assert measured() == first
    measured(flash_attn=True)
    assert len(stored()) == 2


def test_a_damaged_profile_is_measured_again(stored):
    measured()
    stored()[0].write_bytes(b"\xff1=")
    assert measured() == stored()[0].read_text()


def test_a_cache_folder_that_cannot_be_made_is_no_obstacle(stored, tmp_path):
    (tmp_path / "profiles").write_text("in the way")
    assert measured().startswith("1=")


def generate(profile, draft=None):
    llm = speculative("dense", draft=draft, cost_profile=profile)
    llm("Hello world", max_tokens=200, temperature=0)
    return llm.speculative_stats


def test_nothing_is_verified_where_a_batch_saves_nothing():
    assert generate("1=100 2=200 4=400 8=800").drafted == 0


def test_cheaper_batches_get_longer_drafts():
    dear, cheap = generate("1=100 2=150 4=250 8=450"), generate("1=100 2=101 4=103 8=107")
    assert_speculated(dear)
    assert cheap.drafted > 2 * dear.drafted
    assert cheap.steps < dear.steps


def test_an_old_profile_is_measured_again(stored):
    measured()
    stored()[0].write_text(PROFILE)
    assert measured().startswith("1=100 ")
    os.utime(stored()[0], (0, 0))
    assert not measured().startswith("1=100 ")


TOO_DEAR = "1=100 2=20000 4=40000 8=80000"


@pytest.mark.parametrize("model", ["dense", "hybrid"])
def test_a_stored_profile_that_is_wrong_is_replaced(stored, model):
    def answer(llm):
        """The audit's own batches have right and wrong guesses, whatever is measured after it."""
        return text_of(llm([*CYCLE_TOKENS] * 2, max_tokens=200, temperature=0.8, seed=1))

    expected = answer(speculative(model, "none", **EXACT_CACHE))
    while not stored():
        speculative(model, cost_profile=None, **EXACT_CACHE)
    stored()[0].write_text(TOO_DEAR)
    llm = speculative(model, cost_profile=None, **EXACT_CACHE)
    wrong = llm.speculative_info.profile
    for _ in range(3):
        assert answer(llm) == expected
    assert wrong != llm.speculative_info.profile == stored()[0].read_text()
    assert_speculated(llm.speculative_totals)


def test_a_given_profile_stands():
    llm = speculative("dense", cost_profile=TOO_DEAR)
    given = llm.speculative_info.profile
    for _ in range(3):
        greedy(llm, max_tokens=200)
    assert llm.speculative_info.profile == given and llm.speculative_totals.drafted == 0


@pytest.mark.parametrize(("n_tokens", "is_read"), [(20, False), (200, True)])
def test_a_draft_model_reads_a_long_prompt_only_for_a_long_answer(n_tokens, is_read):
    llm = speculative("dense", draft="dense-draft", n_ctx=1024, cost_profile="1=100 8=170 draft=10")
    # Neither the prompt nor the sampled answer gives the free sources much to go on.
    llm([1] + [5] * 200, max_tokens=n_tokens, temperature=9, top_k=0, top_p=1, min_p=0, seed=1)
    counts = llama_cpp.llama_perf_context(draft_context(llm._speculator))
    assert (counts.n_p_eval > 200) == is_read
