"""A reply that finishes fits its schema, and no grammar or sampler ends the process."""

import json
import random

import jsonschema
import numpy as np
import pytest
from llama_cpp import LlamaGrammar

from speculative_llama import ArgumentError, SpeculativeLlama
from tests.schemas import forced, random_schema, strict
from tests.support import PROFILE, SETTINGS, assert_speculated, isolated, speculative
from tools.models import model_file
from tools.models.byte_vocabulary import EOS, FIRST_BYTE

ASK = [{"role": "user", "content": "In which year did the war end? Answer in two lines of JSON."}]
TREE = {
    "$defs": {
        "node": {
            "type": "object",
            "properties": {"next": {"anyOf": [{"$ref": "#/$defs/node"}, {"type": "null"}]}},
            "required": ["next"],
            "additionalProperties": False,
        }
    },
    "$ref": "#/$defs/node",
}


def bias(text, amount):
    return {FIRST_BYTE + ord(letter): amount for letter in text}


def answer(llm, **options):
    options = {"max_tokens": 400, "temperature": 0} | options
    [choice] = llm.create_chat_completion(ASK, **options)["choices"]
    message = choice["message"]
    text = message["content"] or message["tool_calls"][0]["function"]["arguments"]
    return text, choice["finish_reason"]


@pytest.mark.parametrize("settings", [{}, {"embedding": True}], ids=["driven", "plain"])
@pytest.mark.parametrize(
    "sampling", [{"temperature": 0}, {}, {"mirostat_mode": 1}, {"mirostat_mode": 2}], ids=str
)
@isolated
def test_a_dead_end_is_an_error(sampling, settings):
    trained = SpeculativeLlama(
        model_file("SmolLM2-135M", "Q8_0"), cost_profile=PROFILE, **SETTINGS | settings
    )
    with pytest.raises(ArgumentError, match="no token is possible"):
        trained("Hi", grammar=LlamaGrammar.from_string("root ::= [9-0]"), **sampling)
    assert trained("Hi", max_tokens=2, temperature=0)["usage"]["completion_tokens"] == 2


@isolated
def test_a_bias_against_all_that_a_grammar_allows_is_an_error():
    grammar = LlamaGrammar.from_string('root ::= "a"')
    with pytest.raises(ArgumentError, match="no token is possible"):
        speculative("dense")("Hi", grammar=grammar, temperature=0, logit_bias=bias("a", -np.inf))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("temperature", np.nan),
        ("repeat_penalty", 0),
        ("presence_penalty", np.inf),
        ("top_k", 2**40),
    ],
)
@isolated
def test_a_sampling_argument_that_spoils_the_logits_is_refused(name, value):
    with pytest.raises(ArgumentError, match=name):
        speculative("dense")("Hi", **{name: value})


@isolated
def test_extreme_sampling_gives_the_token_that_it_means():
    def text(**options):
        return llm("Hi", max_tokens=8, seed=1, **options)["choices"][0]["text"]

    llm = speculative("dense")
    assert text(temperature=1e-45) == text(temperature=0)
    assert text(logit_bias=bias("X", np.inf)) == "X" * 8


@pytest.mark.parametrize(
    "form", [lambda s: {"response_format": strict(s)}, forced], ids=["format", "tool"]
)
@pytest.mark.parametrize(
    ("schema", "liked"),
    [
        ({"type": "string", "minLength": 3, "maxLength": 300}, "\n"),
        ({"type": "integer", "minimum": 1, "maximum": 5}, "9"),
        ({"type": "array", "items": {"type": "null"}, "minItems": 1, "maxItems": 500}, "]"),
        ({"type": "string", "pattern": r"^\d{3}$"}, ""),
        ({"type": "string", "pattern": r"^\{.*}$"}, '}"'),
        ({"enum": ['say "hi"']}, ""),
        (TREE, "n"),
    ],
    ids=["newline", "range", "maxItems", "digits", "braces", "quote", "recursive"],
)
@pytest.mark.timeout(60)
@isolated
def test_a_schema_is_kept(schema, liked, form):
    biases = bias(liked, 60) | bias('"', 70) | {EOS: 50}
    text, reason = answer(speculative("dense", n_ctx=1024), logit_bias=biases, **form(schema))
    assert reason in ("stop", "tool_calls")
    jsonschema.validate(json.loads(text), schema)


@pytest.mark.parametrize("chat_format", [None, "chatml-function-calling"])
@pytest.mark.parametrize(
    ("schema", "keyword"),
    [({"type": "colour"}, "colour"), ({"type": "array", "uniqueItems": True}, "uniqueItems")],
)
@isolated
def test_a_schema_that_cannot_be_kept_is_refused(schema, keyword, chat_format):
    llm = speculative("dense", n_ctx=2048, chat_format=chat_format)
    for options in ({"response_format": strict(schema)}, forced(schema)):
        with pytest.raises(ArgumentError, match=keyword):
            answer(llm, **options)


@isolated
def test_an_object_has_only_its_listed_properties():
    def text(schema):
        options = {"logit_bias": bias('",', 60) | bias("b", 70), "max_tokens": 20}
        return answer(speculative("dense"), response_format=strict(schema), **options)[0]

    first = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    assert json.loads(text(first)) == {"a": 1}
    assert '"b' in text(first | {"additionalProperties": True})
    assert '"b' in text({"allOf": [first, {"properties": {"b": {"const": 1}}}]})


@isolated
def test_random_schemas_are_kept_or_refused():
    llm, n_valid, n_refused = speculative("dense"), 0, 0
    for seed in range(150):
        rng = random.Random(seed)
        schema = random_schema(rng)
        options = {"temperature": rng.choice([0, 1, 3]), "seed": seed, "stop": [",", "a"]}
        try:
            text, reason = answer(llm, response_format=strict(schema), max_tokens=200, **options)
        except ArgumentError as error:
            assert "schema cannot be kept" in str(error)
            n_refused += 1
        else:
            if reason == "stop":
                jsonschema.validate(json.loads(text), schema)
                n_valid += 1
    assert n_valid > 60 and n_refused > 5


@isolated
def test_speculation_changes_no_token_under_a_schema():
    options = {"response_format": strict({"type": "string", "minLength": 200})}
    llm = speculative("dense", type_k=0, type_v=0)
    assert answer(llm, **options) == answer(
        speculative("dense", "none", type_k=0, type_v=0), **options
    )
    assert_speculated(llm.speculative_stats)


@isolated
def test_a_tool_call_that_is_cut_short_says_so():
    llm, options = speculative("dense"), forced({"const": "a long text"}) | {"max_tokens": 3}
    assert answer(llm, **options)[1] == "length"
    *_, last = llm.create_chat_completion(ASK, stream=True, **options)
    assert last["choices"][0]["finish_reason"] == "length"
