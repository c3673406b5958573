"""Under a grammar, what it forces is guessed and what it forbids is never verified."""

import json

import pytest
from llama_cpp import LlamaGrammar

from speculative_llama import Speculator
from speculative_llama._generation import grammars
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


SENTENCES = 'root ::= ("The ferry leaves the harbour at " [0-9] [0-9]? ". " | "Gale warning! "){4}'
# llama.cpp takes these, and llguidance does not, or not in time.
UNSCOUTED = [
    'root ::= <[70]> "Something that is long enough"',
    "root ::= r0\n" + "".join(f'r{i} ::= "a" r{i + 1}?\n' for i in range(198)) + 'r198 ::= "b"',
    "root ::= " + "(" * 60 + '"Something that is long enough"' + ")" * 60,
]


def under_grammar(kinds, grammar, **sampling):
    llm = speculative("dense", kinds, **EXACT_CACHE)
    reply = llm("Hi", grammar=LlamaGrammar.from_string(grammar), max_tokens=200, **sampling)
    return reply["choices"], llm.speculative_stats


@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"temperature": 1, "seed": 4}], ids=str)
def test_gbnf_guides_too(sampling, monkeypatch):
    reply, guided = under_grammar("auto", SENTENCES, **sampling)
    assert reply == under_grammar("none", SENTENCES, **sampling)[0]
    monkeypatch.setattr(grammars, "_MOST_SCOUTED_RULES", 0)
    unguided = under_grammar("auto", SENTENCES, **sampling)[1]
    assert guided.accepted > unguided.accepted and guided.steps < unguided.steps * 0.8


@pytest.mark.parametrize("grammar", UNSCOUTED, ids=["token", "chain", "nested"])
@isolated
def test_a_grammar_that_cannot_guide_still_holds(grammar):
    replies = [under_grammar(kinds, grammar, temperature=0)[0] for kinds in ("auto", "none")]
    assert replies[0] == replies[1] and replies[0][0]["text"]
