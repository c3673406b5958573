"""What an object learns from its own requests, and who may draft from it."""

import collections

import pytest

from speculative_llama import ArgumentError
from tests import support
from tests.support import PROMPT


def steps(llm, scope="", prompt=PROMPT, seed=1):
    """At this temperature the text hardly repeats itself."""
    llm.history_scope = scope
    llm.reset()
    llm.create_completion(prompt, max_tokens=80, temperature=3, top_k=0, min_p=0, seed=seed)
    return llm.speculative_stats.steps


@pytest.mark.parametrize("kinds", ["auto", "suffix"])
def test_an_earlier_output_is_drafted_until_it_is_forgotten(kinds):
    llm = support.speculative("dense", kinds)
    cold = steps(llm)
    assert steps(llm) < cold / 3
    llm.forget()
    assert steps(llm) == cold


def test_scopes_learn_nothing_from_each_other():
    llm = support.speculative("dense")
    cold = steps(llm, "ann")
    assert steps(llm, "bob") == steps(llm, "") == cold
    llm.forget("bob")
    assert steps(llm, "ann") < cold / 3
    assert steps(llm, "bob") == cold


def test_a_private_request_neither_reads_nor_leaves_history():
    llm = support.speculative("dense")
    cold = steps(llm, None)
    assert steps(llm, None) == steps(llm, "") == steps(llm, None) == cold


def test_the_least_recently_used_scope_goes():
    llm = support.speculative("dense", options={"history_scopes": 2})
    cold = steps(llm, "a")
    for scope in ("b", "a", "c"):
        steps(llm, scope)
    assert steps(llm, "a") < cold / 3
    assert steps(llm, "b") == cold


def test_history_keeps_the_latest_outputs_within_its_budget():
    llm = support.speculative("dense", "suffix", options={"history_tokens": 400})
    cold = steps(llm, seed=0)
    for seed in range(1, 45):
        steps(llm, seed=seed)
        assert 0 < sum(len(text) + 1 for text in llm._speculator.history()) <= 400
    assert steps(llm, seed=44) < cold / 3
    assert steps(llm, seed=0) > cold / 2


def test_history_outlasts_a_switch_of_kinds():
    llm = support.speculative("dense")
    cold = steps(llm)
    llm.speculative = "none"
    llm.speculative = "suffix"
    assert steps(llm) < cold / 3


def test_each_token_names_the_source_that_drafted_it():
    llm = support.speculative("dense", options={"tree_branches": 8})

    def sources():
        llm.reset()
        llm.set_seed(1)
        tokens = zip(range(200), llm.generate(PROMPT, temp=2), strict=False)
        return collections.Counter(llm.last_token_source for _ in tokens)

    first = sources()
    assert first["recycled"] > 0 and first[""] > 0 and first["history"] == 0
    assert abs(200 - first[""] - llm.speculative_stats.accepted) <= 1
    assert sources()["history"] > 100


def test_saved_history_drafts_as_a_corpus_and_holds_one_scope(tmp_path):
    llm, other = support.speculative("dense"), support.speculative("dense")
    cold = steps(llm, "bob", seed=2)
    steps(llm, "ann")
    llm.save_history(tmp_path / "ann")
    other.corpora.add("ann", path=tmp_path / "ann")
    assert steps(other, None) < cold / 3
    assert steps(other, None, seed=2) > cold / 2
    llm.history_scope = "nobody"
    with pytest.raises(ArgumentError, match="no history"):
        llm.save_history(tmp_path / "ann")
