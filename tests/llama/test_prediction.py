"""A prediction speeds up its own request, and changes no token."""

import random

import pytest

from speculative_llama import ArgumentError
from speculative_llama._generation.prediction import prediction_counts
from tests.llama.setups import EXACT_CACHE, TREES, forcing, text_of
from tests.support import PROMPT, assert_speculated, speculative
from tools.models.byte_vocabulary import FIRST_BYTE

# Nothing in it follows from what came before.
ANSWER = "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyz0123456789", k=300))
EDITED = ANSWER[:60] + "INSERTED" + ANSWER[60:130] + ANSWER[170:230] + "XYZ" + ANSWER[233:]


def complete(llm, **options):
    spelling = forcing(lambda length: FIRST_BYTE + ord(ANSWER[length - len(PROMPT)]))
    options = {"history_scope": None, "logits_processor": spelling, "temperature": 0} | options
    reply = llm(PROMPT, max_tokens=len(ANSWER), **options)
    assert text_of(reply) == ANSWER
    return reply["usage"], llm.speculative_stats


@pytest.mark.parametrize(
    ("model", "kinds", "options"),
    [
        ("dense", "auto", {}),
        ("dense", "auto", TREES),
        ("dense", "suffix", {}),
        ("hybrid", "auto", {}),
    ],
    ids=str,
)
def test_it_is_followed_across_edits(model, kinds, options):
    llm = speculative(model, kinds, options=options, **EXACT_CACHE)
    without, exact, edited = (complete(llm, prediction=each)[1] for each in (None, ANSWER, EDITED))
    assert_speculated(edited)
    assert exact.steps < without.steps / 4
    assert edited.steps <= exact.steps + 43 + 20  # it lacks 43 of the answer's tokens


def test_an_unrelated_one_is_soon_dropped():
    llm = speculative("dense")
    without, unrelated = (
        complete(llm, prediction=each)[1] for each in (None, ANSWER.upper()[::-1])
    )
    assert unrelated.drafted < without.drafted + 60


@pytest.mark.parametrize("scope", ["ann", "bob", None])
def test_no_later_request_drafts_from_it(scope):
    def later_drafts(prediction):
        llm = speculative("dense", "suffix")
        llm("Hi", max_tokens=1, history_scope="ann", prediction=prediction)
        stats = complete(llm, history_scope=scope)[1]
        return stats.drafted, stats.accepted

    assert later_drafts(ANSWER) == later_drafts(None)


@pytest.mark.parametrize(
    "content",
    [EDITED, [{"type": "text", "text": EDITED[:99]}, {"type": "text", "text": EDITED[99:]}]],
    ids=["string", "parts"],
)
def test_usage_counts_its_tokens(content):
    llm = speculative("dense")
    usage, _ = complete(llm, prediction={"type": "content", "content": content})
    n_predicted = len(llm.tokenize(EDITED.encode(), add_bos=False))
    assert usage["completion_tokens_details"] == {
        "accepted_prediction_tokens": 257,
        "rejected_prediction_tokens": n_predicted - 257,
    }
    assert "completion_tokens_details" not in complete(llm)[0]


@pytest.mark.parametrize("seed", range(20))
def test_the_counts_stay_within_both_texts(seed):
    draw = random.Random(seed)
    prediction, output = (draw.choices(range(3), k=draw.choice([0, 1, 2, 9, 50])) for _ in range(2))
    accepted, rejected = prediction_counts(prediction, output).values()
    assert 0 <= accepted <= min(len(prediction), len(output)) and rejected >= 0
    assert [*prediction_counts(prediction, prediction).values()] == [len(prediction), 0]


@pytest.mark.parametrize(
    "prediction",
    [5, ["a"], {"content": "a"}, {"type": "content", "content": [{"type": "image"}]}, "a" * 2**21],
    ids=lambda each: str(each)[:30],
)
def test_another_form_is_refused(prediction):
    with pytest.raises(ArgumentError, match="prediction"):
        speculative("dense")("Hi", prediction=prediction)
