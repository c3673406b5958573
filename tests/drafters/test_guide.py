"""Under a grammar, what it forces is guessed and what it forbids is never verified."""

import json

import pytest

from speculative_llama import Speculator
from speculative_llama._native.cdef import SPECULATIVE_GUIDE_FORBIDDEN, SPECULATIVE_GUIDE_FREE
from tests.engine.setups import EXACT
from tests.llama.setups import EXACT_CACHE, TREES
from tests.models.language import CYCLE_TOKENS
from tests.support import PROFILE, assert_speculated, context, decode, isolated, run_of, speculative

KEYS = ["departure_harbour", "number_of_passengers", "is_cancelled", "weather_warning"]
SCHEMA = {
    "type": "object",
    "properties": {key: {"type": "boolean"} for key in KEYS},
    "required": KEYS,
}


def draft_with(guide):
    target = context("dense", **EXACT)
    spec = Speculator(target, "auto", profile=PROFILE)
    spec.set_request(guide=guide)
    spec.begin()
    spec.process_batch(*decode(target, run_of(CYCLE_TOKENS * 3)))
    return spec.draft(CYCLE_TOKENS[0])


def test_forced_tokens_are_guessed():
    forced = [7, 9, 8]
    guide = dict(enumerate(forced, 1))
    assert draft_with(lambda path: guide.get(len(path), SPECULATIVE_GUIDE_FREE))[:3] == forced


def test_forbidden_tokens_are_not():
    def guide(path):
        return SPECULATIVE_GUIDE_FORBIDDEN if CYCLE_TOKENS[3] in path else SPECULATIVE_GUIDE_FREE

    assert draft_with(None)[:3] == CYCLE_TOKENS[1:4]
    assert (draft := draft_with(guide))[:2] == CYCLE_TOKENS[1:3] and CYCLE_TOKENS[3] not in draft


@pytest.mark.parametrize("answer", [2**31 - 1, -(2**31), 100_000])
@isolated
def test_an_answer_that_is_no_token_is_passed_over(answer):
    assert draft_with(lambda _: answer) == draft_with(None)


def test_what_a_guide_raises_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        draft_with(lambda _: 1 // 0)


@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"temperature": 1, "seed": 4}], ids=str)
@pytest.mark.parametrize(("model", "options"), [("dense", {}), ("dense", TREES), ("hybrid", {})])
def test_the_keys_of_a_schema_take_few_steps(model, options, sampling):
    def fill(llm):
        wanted = {"type": "json_object", "schema": SCHEMA}
        messages = [{"role": "user", "content": "Hi"}]
        reply = llm.create_chat_completion(messages, response_format=wanted, **sampling)
        return reply["choices"][0]["message"]["content"]

    llm = speculative(model, options=options, **EXACT_CACHE)
    assert (text := fill(llm)) == fill(speculative(model, "none", **EXACT_CACHE))
    assert [*json.loads(text)] == KEYS
    assert llm.speculative_stats.steps < llm.speculative_stats.generated / 3
    llm("Free text", max_tokens=100, **sampling)
    assert_speculated(llm.speculative_totals)
