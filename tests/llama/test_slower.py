"""`auto` stays near plain's cost, priced from counts by the profile that it was given."""

import ctypes
import itertools
import random

import llama_cpp
import pytest

from speculative_llama import speculator
from tests.llama.setups import TREES, Setup, each, forcing, greedy
from tests.models.language import CYCLE_TOKENS
from tests.support import isolated

STEP, ROW, N_TOKENS = 100, 20, 400
WITH_MODELS = [
    Setup("dense", "auto", "dense-draft"),
    Setup("dense", "auto", "eagle3"),
    Setup("dense", "auto", "dflash"),
    Setup("hybrid-mtp"),
]
WITHOUT = [Setup(model) for model in ("dense", "swa", "recurrent", "hybrid")]
WITHOUT.append(Setup("dense", options=TREES))


@pytest.fixture
def drafter_calls(monkeypatch):
    """Grows by one for each graph of a draft context that computes logits."""
    calls = []
    name_of = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)(
        ("ggml_get_name", llama_cpp.llama_cpp._lib)
    )

    @llama_cpp.ggml_backend_sched_eval_callback
    def watch(tensor, _asking, _data):
        if name_of(tensor) == b"result_output":
            calls.append(tensor)
        return False

    def watched(target, origin_of=speculator._origin_of):
        target.params.cb_eval = watch  # too late for the target, but a draft context copies it
        return origin_of(target)

    monkeypatch.setattr(speculator, "_origin_of", watched)
    return calls


def relative_cost(setup, drafter_calls, draft_cost, n_tokens=N_TOKENS, **options):
    rows = " ".join(f"{n}={STEP + ROW * (n - 1)}" for n in (1, 2, 4, 8, 16))
    llm = setup.load(cost_profile=f"{rows} draft={draft_cost}")
    drafter_calls.clear()
    greedy(llm, "Hello", n_tokens, **options)
    stats = llm.speculative_stats
    cost = STEP * stats.steps + ROW * stats.drafted + draft_cost * len(drafter_calls)
    return cost / (STEP * n_tokens)


def unpredictable():
    """Text in which no guess is right more often than by chance, which is 1 in 32."""
    rng = random.Random(0)
    return {"logits_processor": forcing(lambda _: rng.choice(CYCLE_TOKENS))}


@each(WITHOUT + WITH_MODELS, quick=[WITHOUT[0], WITH_MODELS[0]])
@isolated
def test_a_drafter_that_is_always_wrong_is_soon_left_alone(setup, drafter_calls):
    assert relative_cost(setup, drafter_calls, 5, **unpredictable()) < 1.1


@isolated
def test_a_fixed_kind_pays_in_full_for_the_same_text(drafter_calls):
    setup = Setup("dense", "draft-simple", "dense-draft")
    assert relative_cost(setup, drafter_calls, 5, **unpredictable()) > 1.5
    assert len(drafter_calls) > 2 * N_TOKENS


# The constructed DFlash head is right once in about ten guesses, which cannot pay.
OFTEN_RIGHT = [Setup("dense", "auto", "dense"), *(s for s in WITH_MODELS if s.draft != "dflash")]


@each(OFTEN_RIGHT, quick=OFTEN_RIGHT[:1])
@isolated
def test_a_drafter_that_is_right_is_used_unless_it_is_slow(setup, drafter_calls):
    """The text is too short for lookups to make up for it."""
    assert relative_cost(setup, drafter_calls, 400, n_tokens=30) <= 1.1
    cost = relative_cost(setup, drafter_calls, 2, n_tokens=30)
    assert drafter_calls
    assert cost < relative_cost(Setup(setup.model, "suffix"), drafter_calls, 2, n_tokens=30) - 0.1


@isolated
def test_a_request_stakes_little_more_than_it_has_won():
    """With a mixture's costs, three guesses add nearly a step, and 31 only five."""
    llm = Setup("dense").load(cost_profile="1=100 2=145 3=165 4=195 8=270 16=360 32=590")
    prompt = [1, *CYCLE_TOKENS * 3]
    for _ in range(2):  # the second knows the whole answer from the first
        llm.reset()
        drafted = []
        for _ in itertools.islice(llm.generate(prompt, temp=0), 100):
            drafted.append(llm.speculative_totals.drafted)
    sizes = [after - before for before, after in itertools.pairwise(drafted) if after > before]
    assert sizes[0] <= 3 and sizes[1] < 16 < max(sizes)
