"""Random calls get the reference's answers."""

import dataclasses
import random

import llama_cpp
import pytest

from tests.llama.random_calls import Caller
from tests.llama.setups import ROUNDING, SETUPS, difference, reference, totals
from tests.support import isolated

# The defaults, whose 16-bit cache makes llama.cpp's own logits depend more on the batch.
HALF_CACHE = {"type_k": None, "type_v": None}
HALF_ROUNDING = 0.05


class Case:
    def __init__(self, seed):
        rng, setup = random.Random(seed), SETUPS[seed % len(SETUPS)]
        if rng.random() < 0.3 and not setup.loaded_as:
            options = setup.options | {"draft_n_max": rng.choice([1, 2, 5, 16])}
            setup = dataclasses.replace(setup, options=options)
        self.seed, self.setup, self.tolerance = seed, setup, ROUNDING
        self.settings = {
            "n_ctx": 256,
            "n_batch": rng.choice([256, 256, 256, 32, 7]),
            "n_ubatch": rng.choice([256, 256, 256, 16, 5]),
            "logits_all": rng.random() < 0.2,
            "seed": rng.randrange(1, 2**31),
        }
        if rng.random() < 0.2:
            self.settings |= HALF_CACHE | {"flash_attn": rng.random() < 0.5}
            self.tolerance = HALF_ROUNDING

    def objects(self):
        return self.setup.load(**self.settings), reference(self.setup.model, **self.settings)

    def difference(self, llm, plain):
        expected = Caller(plain, self.seed).play()
        return difference(Caller(llm, self.seed).play(), expected, self.tolerance)

    def beyond_rounding(self, llm, plain):
        """What still differs when our sampler is handed the reference's logits for its own.

        None proves a tie: each row is the reference's to rounding, and is all that differed.
        """
        theirs, ours = [], []

        def record(ids, logits):
            theirs.append((ids.tobytes(), logits.copy()))
            return logits

        def replace(ids, logits):
            ours.append((ids.tobytes(), logits.copy()))
            return theirs[min(len(ours), len(theirs)) - 1][1]

        put_first(plain, record)
        put_first(llm, replace)
        return self.difference(llm, plain) or difference(ours, theirs, self.tolerance, "rows")


def put_first(llm, processor):
    """Starts each of the object's samplers with a logits processor."""
    make = llm._init_sampler

    def making(*, logits_processor=None, **options):
        processors = llama_cpp.LogitsProcessorList([processor, *(logits_processor or [])])
        return make(logits_processor=processors, **options)

    llm._init_sampler = making


def check(seeds):
    drafted = accepted = 0
    for case in map(Case, seeds):
        llm, plain = case.objects()
        if found := case.difference(llm, plain):
            fault = case.beyond_rounding(*case.objects())
            assert fault is None, f"case {case.seed}, {case.setup}, {case.settings}: {fault}"
            print(f"case {case.seed} has a rounding tie at {found[:100]}")
        drafted, accepted = drafted + totals(llm).drafted, accepted + totals(llm).accepted
    print(f"{accepted} of {drafted} guesses accepted")
    assert 0 < accepted < drafted


@isolated
def test_a_case_of_each_setup():
    check(range(len(SETUPS)))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 2000, 50))
@isolated
def test_two_thousand_cases(first):
    check(range(first, first + 50))


@pytest.mark.parametrize("fault", ["logits", "sampler"])
@isolated
def test_a_fault_is_not_taken_for_a_tie(fault):
    def faulty(case):
        llm, plain = case.objects()
        if fault == "logits":
            llama_cpp.llama_set_causal_attn(llm.ctx, False)
        else:
            sample = llm._decoder._sample
            llm._decoder._sample = lambda *arguments: max(sample(*arguments), 110)
        return llm, plain

    case = Case(0)
    assert case.beyond_rounding(*case.objects()) is None
    assert case.difference(*faulty(case))
    assert case.beyond_rounding(*faulty(case))
