"""Every kind gives plain's tokens, through the driver and through a host's own loop."""

import pytest

from speculative_llama import IncompatibleError, Speculator, runtime_info
from tests.engine.setups import HEADS, NEWER_HEADS, SHORT_MATCHES
from tests.support import (
    IS_OLDER_HOST,
    PROMPT,
    assert_speculated,
    context,
    decode,
    driven_tokens,
    host_loop_tokens,
    isolated,
    plain_tokens,
    run_of,
    speculator,
)

SETUPS = [
    *[("dense", kind, None) for kind in ["auto", "suffix", "ngram-cache", *SHORT_MATCHES]],
    *[("dense", f"draft-{head}", head) for head in HEADS],
    *[("dense", "auto", draft) for draft in ["dense-draft", "eagle3", "dspark"]],
    *[(model, "auto", None) for model in ["swa", "hybrid", "recurrent"]],
    ("dense", "draft-simple", "dense-draft"),
    ("dense", "draft-simple", "recurrent-draft"),
    ("dense", "suffix,draft-simple", "dense-draft"),
    ("recurrent", "draft-simple", "dense-draft"),
    ("hybrid", "draft-mtp", "mtp-head"),
    ("hybrid-mtp", "draft-mtp", None),
    ("hybrid-mtp", "ngram-simple,draft-mtp", None),
]


def test_the_setups_cover_every_kind():
    named = {kind for _, kinds, _ in SETUPS for kind in kinds.split(",")}
    assert named | {"none"} == set(runtime_info().kinds)


@pytest.mark.skipif(not IS_OLDER_HOST, reason="this llama.cpp has them all")
@isolated
def test_what_the_host_lacks_is_absent_and_refused_by_name():
    for head in NEWER_HEADS:
        assert f"draft-{head}" not in repr(runtime_info())
        with pytest.raises(IncompatibleError, match=f"'draft-{head}' needs a newer llama.cpp"):
            Speculator(context("dense"), f"draft-{head}")
    with pytest.raises(IncompatibleError, match="'draft_sampling' needs a newer"):
        speculator("dense", "draft-simple", "dense-draft", {"draft_sampling": "greedy"})


@pytest.mark.parametrize("seed", [None, 7], ids=["greedy", "seeded"])
@pytest.mark.parametrize("loop", ["driver", "host"])
@pytest.mark.parametrize(("model", "kinds", "draft"), SETUPS)
@isolated
def test_tokens_equal_plains(model, kinds, draft, loop, seed):
    options = SHORT_MATCHES.get(kinds.split(",")[0])
    target, spec = speculator(model, kinds, draft, options, n_rs_seq=4)
    if loop == "driver":
        tokens = driven_tokens(spec, 200, seed)
    else:
        tokens = host_loop_tokens(target, spec, 200, {0: PROMPT}, seed)[0]
    assert tokens == plain_tokens(model, 200, seed)
    assert_speculated(spec.stats())


@isolated
def test_mtp_stays_in_step_when_another_source_drafted():
    """From the wrong hidden row, the constructed MTP layer is never right."""
    target, spec = speculator("hybrid-mtp", "draft-mtp", n_rs_seq=4)
    text = PROMPT + plain_tokens("hybrid-mtp", 100)
    spec.begin()
    spec.process_batch(*decode(target, run_of(PROMPT)))
    hits = []
    for root in range(len(PROMPT), len(text) - 4, 2):
        foreign = [text[root + 1], 5, 6]
        spec.suggest(foreign)
        assert spec.draft(text[root]) == foreign
        spec.process_batch(*decode(target, run_of([text[root], *foreign], root)))
        spec.accept(1)
        hits.append(spec.draft(text[root + 2])[0] == text[root + 3])
    assert sum(hits) > len(hits) / 2
