"""Drafting without a model."""

import random

import pytest

from speculative_llama import ArgumentError, CallOrderError, IncompatibleError, Predictor
from tests import support


def test_it_continues_a_repeat_and_counts_what_came_true():
    with Predictor(support.load("dense")) as predictor:
        predictor.begin([*range(10, 40), *range(10, 20)])
        guesses, parents = predictor.step([20])
        assert guesses[:3] == [21, 22, 23]
        assert parents == list(range(-1, len(guesses) - 1))
        predictor.step([21, 22, 99])
        stats = predictor.stats()
        assert (stats.generated, stats.steps) == (4, 2)
        assert (stats.drafted, stats.accepted) == (len(guesses), 2)


@pytest.mark.parametrize(("expansion", "first"), [("frequency", 7), ("recency", 8)])
def test_a_tree_expands_by_frequency_or_by_recency(expansion, first):
    options = {"tree_expansion": expansion}
    settings = {"options": options, "max_branches": 4, "profile": "1=100 32=101"}
    with Predictor(support.load("dense"), **settings) as predictor:
        predictor.begin([4, 5, 6, 7, 20, 4, 5, 6, 7, 21, 4, 5, 6, 7, 22, 4, 5, 6, 8, 23, 4, 5])
        guesses, parents = predictor.step([6])
    children = [guess for guess, parent in zip(guesses, parents, strict=True) if parent == -1]
    assert children[0] == first and set(children) == {7, 8}


@pytest.mark.parametrize("max_branches", [1, 2, 5])
def test_every_draft_is_a_tree_within_its_limits(max_branches):
    draw = random.Random(max_branches)
    settings = {"max_branches": max_branches, "profile": "1=100 32=110"}
    predictor = Predictor(support.load("dense"), options={"draft_n_max": 12}, **settings)
    leaves = set()
    for step in range(600):
        if step % 50 == 0:
            predictor.begin(draw.choices(range(4, 9), k=draw.randrange(20)))
        guesses, parents = predictor.step(draw.choices(range(4, 9), k=draw.randint(1, 3)))
        assert len(guesses) <= 12 and set(guesses) <= set(range(4, 9))
        assert all(-1 <= parent < index for index, parent in enumerate(parents))
        assert len(set(zip(guesses, parents, strict=True))) == len(guesses)
        leaves.add(len(set(range(len(guesses))) - set(parents)))
    assert max(leaves) == max_branches


@support.isolated
def test_misuse_is_refused():
    model = support.load("dense")
    with pytest.raises(IncompatibleError, match="runs a model"):
        Predictor(model, "draft-simple")
    predictor = Predictor(model, "ngram-simple,ngram-mod,suffix")
    for tokens in ([], [-1], [10**6]):
        with pytest.raises(ArgumentError):
            predictor.step(tokens)
    assert predictor.step([5]) == ([], [])
    model.close()
    with pytest.raises(CallOrderError):
        predictor.step([5])
    with pytest.raises(ArgumentError, match="closed"):
        Predictor(model)
