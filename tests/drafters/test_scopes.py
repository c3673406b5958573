"""One scope's text changes neither another's drafts nor what either context decodes for it."""

import llama_cpp
import pytest

from tests.llama.setups import Setup
from tests.support import PROMPT, draft_context

# At this temperature the text hardly repeats itself.
REQUEST = {"max_tokens": 120, "temperature": 3, "top_k": 0, "min_p": 0, "seed": 1}
LEARNERS = [Setup("dense", kind) for kind in ("auto", "suffix", "ngram-cache", "ngram-mod")]
SETUPS = [
    Setup("dense.Q8_0", "auto", "dense.Q4_0", {"draft_vocab": 96}),
    *LEARNERS,
    *[Setup("dense", kind) for kind in ("ngram-simple", "ngram-map-k", "ngram-map-k4v")],
    *[Setup("dense", kind, "dense-draft") for kind in ("auto", "draft-simple")],
    *[Setup("dense", f"draft-{head}", head) for head in ("eagle3", "dflash")],
    Setup("hybrid-mtp", "draft-mtp"),
]


def traces(llm, scope, prompt=PROMPT * 3):
    """The drafts of a request, and the tokens that each context decoded for it."""

    def decoded():
        contexts = filter(
            None, [llm._speculator._contexts[0].pointer, draft_context(llm._speculator)]
        )
        counts = map(llama_cpp.llama_perf_context, contexts)
        return [count.n_p_eval + count.n_eval for count in counts]

    before = decoded()
    llm.create_completion(prompt, history_scope=scope, **REQUEST)
    stats = llm.speculative_stats
    return (stats.drafted, stats.accepted), [b - a for a, b in zip(before, decoded(), strict=True)]


def warmed(setup):
    """llama.cpp's counts start at 1."""
    llm = setup.load()
    llm([1], max_tokens=1, history_scope="warm-up")  # single tokens are counted apart
    traces(llm, "warm-up", [1, 9, 9])
    return llm


@pytest.mark.parametrize("scopes", [("ann", "bob"), ("", None), (None, ""), (None, None)], ids=str)
@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_a_request_leaves_no_trace_in_another_scope(setup, scopes):
    llm = warmed(setup)
    first, second = (traces(llm, scope) for scope in scopes)
    assert first == second and first[0][0] > 0


@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_within_one_scope_the_traces_show(setup):
    llm = warmed(setup)
    (drafts, decoded), _, (later_drafts, later_decoded) = (traces(llm, "ann") for _ in range(3))
    if setup in LEARNERS:
        assert later_drafts[1] > drafts[1]
    elif setup.model == "dense":  # a hybrid cannot go back to the end of the prompt
        assert all(later < first for first, later in zip(decoded, later_decoded, strict=True))


def test_forgetting_one_scope_leaves_anothers_text_to_be_saved(tmp_path):
    def saved_after_forgetting(scope):
        path = tmp_path / scope
        llm = Setup("dense", options={"lookup_cache_dynamic": path}).load()
        traces(llm, "ann")
        llm.forget(scope)
        llm.close()
        return path.stat().st_size

    assert saved_after_forgetting("bob") > 0 == saved_after_forgetting("ann")
