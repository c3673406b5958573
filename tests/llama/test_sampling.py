"""Samplers, grammars and logprobs see only the true text."""

import json

import pytest
from llama_cpp import LlamaGrammar

from speculative_llama import runtime_info
from tests.llama.setups import (
    PROMPT,
    SETUPS,
    compare,
    each,
    every_setup,
    greedy,
    text_of,
    witnessed,
)
from tests.models.language import CYCLE, CYCLE_TOKENS
from tests.support import isolated

SAMPLERS = [
    {"repeat_penalty": 1.1},
    {"frequency_penalty": 0.4, "presence_penalty": 0.3},
    {"temperature": 0.8, "seed": 5},
    {"temperature": 0.8},  # the seed follows from the last one
    {"temperature": 1.5, "top_k": 3, "top_p": 0.9, "min_p": 0.1, "typical_p": 0.9},
    {"temperature": 0.8, "mirostat_mode": 1, "mirostat_tau": 2},
    {"temperature": 0.8, "mirostat_mode": 2, "mirostat_tau": 2},
    {"temperature": -1},
]
SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string", "maxLength": 40} for name in ("sphinx", "waltz")},
    "required": ["sphinx", "waltz"],
}


def test_the_setups_cover_every_kind():
    named = {kind for setup in SETUPS for kind in setup.kinds.split(",")}
    assert named | {"none"} == set(runtime_info().kinds)


@each(SETUPS, quick=SETUPS)
@isolated
def test_every_kind_gives_plains_text(setup):
    compare(setup, lambda llm: greedy(llm, max_tokens=100))


@every_setup
@isolated
def test_tokens_and_what_callbacks_see_equal_plains(setup):
    replies = compare(setup, lambda llm: [witnessed(llm, **options) for options in SAMPLERS])
    assert len({text_of(reply) for reply, _ in replies}) > len(SAMPLERS) / 2
    # One call of the processor and one of the criterion for each token, and the closing one.
    assert {len(seen) for _, seen in replies} == {2 * 40}


@every_setup
@isolated
def test_a_logit_bias_holds_inside_drafts(setup):
    bias = dict.fromkeys(CYCLE_TOKENS[::7], -100)
    reply = compare(setup, lambda llm: greedy(llm, max_tokens=100, logit_bias=bias))
    assert not set(text_of(reply)) & set(CYCLE[::7])


@every_setup
@isolated
def test_a_schema_gives_plains_json(setup):
    def calls(llm):
        shape = {"type": "json_object", "schema": SCHEMA}
        messages = [{"role": "user", "content": PROMPT}]
        return [
            llm.create_chat_completion(messages, response_format=shape, temperature=heat, seed=1)
            for heat in (0, 0.8)
        ]

    for reply in compare(setup, calls, has_schema=True):
        message = reply["choices"][0]["message"]["content"]
        assert json.loads(message).keys() == {"sphinx", "waltz"}


@every_setup
@isolated
def test_drafts_may_break_a_grammar_or_run_past_its_end(setup):
    texts = [CYCLE[5:20] + "!" + CYCLE[20:], *(CYCLE[5:end] for end in range(20, 24))]

    def calls(llm):
        rules = [LlamaGrammar.from_string(f"root ::= {json.dumps(text)}") for text in texts]
        if setup.kinds == "auto":  # the grammar guides its drafts, so none of those may be wrong
            greedy(llm)
        return [greedy(llm, grammar=grammar)["choices"][0] for grammar in rules]

    endings = [(choice["text"], choice["finish_reason"]) for choice in compare(setup, calls)]
    assert endings == [(text, "stop") for text in texts]


@every_setup
@pytest.mark.parametrize("mode", [{}, {"echo": True}, {"stream": True}], ids=str)
@isolated
def test_logprobs_equal_plains(setup, mode):
    def calls(llm):
        reply = llm(PROMPT, max_tokens=50, temperature=0.5, seed=2, logprobs=3, **mode)
        return list(reply)[:-1] if mode.get("stream") else [reply], llm._scores

    chunks, _ = compare(setup, calls, logits_all=True)
    tops = [top for chunk in chunks for top in chunk["choices"][0]["logprobs"]["top_logprobs"]]
    assert len(tops) >= 50
    assert all(len(set(top.values())) >= 3 for top in tops[-50:])
