"""Rejection sampling changes which tokens come out, but not how often."""

import collections

import numpy as np
import pytest

from tests.engine.setups import EXACT, Setup, on
from tests.models.language import CYCLE_TOKENS
from tests.support import (
    PROMPT,
    context,
    decode,
    isolated,
    logits,
    needs_newer_host,
    run_of,
    sampler,
)

pytestmark = needs_newer_host

SETUPS = [
    Setup("dense", "draft-simple", "dense-draft"),
    Setup("hybrid-mtp", "draft-mtp", fields={"n_rs_seq": 3}),
    Setup("dense", "draft-dflash2", "dflash2"),
]
TEMPERATURE = 2.0
START = [*PROMPT[:1], *CYCLE_TOKENS[:7]]
# Pearson's statistic over N_BINS exceeds this by chance once in 10,000 runs.
N_BINS, CRITICAL = 8, 29.9


def continuations(setup, n_draws, sampling):
    """Counts the three tokens after START. The last two are the places of guesses."""
    _, spec = setup.open({"draft_sampling": sampling, "draft_n_max": 2})
    counts = collections.Counter()
    for seed in range(n_draws):
        chain, tokens = sampler(seed, TEMPERATURE), []
        spec.begin()
        spec.set_request(temperature=TEMPERATURE, seed=seed)
        spec.eval(START)
        for _ in range(2):
            tokens.append(spec.sample(chain))
            spec.eval(tokens[-1:])
        counts[(*tokens, spec.sample(chain))] += 1
    return counts, spec.stats()


def misfit(model, counts, place):
    """Pearson's statistic of the tokens at `place`, binned by their rank in plain's chances."""
    target, chances = context(model, **EXACT), {}
    observed, expected = np.zeros(N_BINS), np.zeros(N_BINS)
    for tokens, count in counts.items():
        prefix = tokens[:place]
        if prefix not in chances:
            target.kv_cache_clear()
            decode(target, run_of([*START, *prefix]))
            weights = np.exp(logits(target).astype(float) / TEMPERATURE)
            chances[prefix] = weights / weights.sum()
        bins = np.minimum(np.argsort(np.argsort(-chances[prefix])), N_BINS - 1)
        observed[bins[tokens[place]]] += count
        expected += count * np.bincount(bins, chances[prefix])
    assert expected.min() > 1
    return ((observed - expected) ** 2 / expected).sum()


@on(SETUPS)
@pytest.mark.parametrize("n_draws", [400, pytest.param(10_000, marks=pytest.mark.slow)])
@isolated
def test_the_distribution_is_plain_samplings(setup, n_draws):
    counts, stats = continuations(setup, n_draws, "probabilistic")
    assert n_draws / 10 < stats.accepted < n_draws * 0.9
    misfits = [misfit(setup.model, counts, place) for place in (1, 2)]
    print(setup, misfits, stats.accepted)
    assert max(misfits) < CRITICAL


@on(SETUPS)
@isolated
def test_other_tokens_come_out_than_with_exact_matching(setup):
    """So the test above is of rejection sampling."""
    assert continuations(setup, 20, "probabilistic")[0] != continuations(setup, 20, "greedy")[0]


@isolated
def test_the_statistic_catches_a_sampler_that_keeps_every_guess():
    """Such a sampler's tokens are the draft model's."""
    counts, _ = continuations(Setup("dense-draft", "draft-simple", "dense-draft"), 400, "greedy")
    assert misfit("dense-draft", counts, 1) < CRITICAL < misfit("dense", counts, 1)
