"""Seeded requests over all fields: an answer that fits, or a refusal."""

import collections
import json
import random
import time

import jsonschema
import pytest

from tests.schemas import WORDS, forced, random_schema, strict, tool
from tests.server.running import running
from tests.server.test_limits import AMBIGUOUS
from tools.models import model_file

ODD = [
    None,
    True,
    -1,
    0,
    2,
    2**70,
    1e-45,
    1e39,
    "",
    "\0",
    "\ud800",
    "a",
    [],
    [""],
    [{}],
    {},
    {"1": 9},
]
GRAMMARS = [
    'root ::= [a-z]+ "."',
    "root ::= [9-0]",
    "root ::= root",
    "root ::= (",
    "%json 1",
    "a ::= [b]",
]
PLAUSIBLE = {
    "temperature": [0, 0.7, 2, -1],
    "top_p": [0, 0.5],
    "top_k": [0, 1, 500],
    "min_p": [0, 1],
    "typical_p": [0, 0.5],
    "repeat_penalty": [0, 0.5, 1.3],
    "presence_penalty": [-2, 2],
    "frequency_penalty": [-2, 2],
    "mirostat_mode": [1, 2],
    "mirostat_tau": [0, 10],
    "min_tokens": [3],
    "logit_bias": [{"2": 100}, {"37": -100, "40": 5}],
    "stop": ["a", ["é", "\n", '"'], ""],
    "seed": [1, -5],
    "stream": [True, True],
    "stream_options": [{"include_usage": True}],
    "speculative": ["none", "ngram-mod", "ngram-cache"],
    "cache_salt": ["a", "b"],
    "n": [1, 2],
}


def random_request(rng, fields):
    """The route, the body, and the schema that a finished reply must fit."""

    def text():
        return "".join(rng.choices([*WORDS, " ", "<|im_end|>", "Hello"], k=rng.randrange(8)))

    body, schema = {"max_tokens": rng.choice([1, 8, 60])}, None
    if is_chat := rng.random() < 0.7:
        roles = rng.choices(
            ["system", "user", "user", "assistant", "developer"], k=rng.randint(1, 3)
        )
        body["messages"] = [{"role": role, "content": text()} for role in roles]
        if rng.random() < 0.7:
            schema = random_schema(rng)
            required = {"tools": [tool(schema)], "tool_choice": "required"}
            body |= rng.choice([{"response_format": strict(schema)}, forced(schema), required])
    else:
        body["prompt"] = rng.choice([text(), text(), [rng.randint(-1, 300) for _ in range(3)]])
        body |= rng.choice([{}, {}, {"echo": True}, {"logprobs": 2}, {"suffix": text()}])
    if schema is None and rng.random() < 0.3:
        body["grammar"] = AMBIGUOUS if rng.random() < 0.03 else rng.choice(GRAMMARS)
    body |= {
        name: rng.choice(PLAUSIBLE[name]) for name in rng.sample([*PLAUSIBLE], rng.randrange(4))
    }
    if rng.random() < 0.35:
        name = rng.choice(fields["ChatBody" if is_chat else "CompletionBody"])
        if not name.startswith("max_"):
            body[name] = rng.choice(ODD)
        if name in ("response_format", "tools", "tool_choice", "functions", "function_call"):
            schema = None
    return "/v1/chat/completions" if is_chat else "/v1/completions", body, schema


def read(response, is_stream):
    """Its JSON text, finish reason and timings; or the error that ended a stream."""
    events = [line[6:] for line in response.text.split("\n") if line.startswith("data: {")]
    chunks = [*map(json.loads, events)] if is_stream else [response.json()]
    if error := chunks[-1].get("error"):
        return "", error["type"], {}
    text = ""
    for choice in (choice for chunk in chunks for choice in chunk["choices"]):
        part = choice.get("delta") or choice.get("message") or {}
        calls = part.get("tool_calls") or [{"function": {"arguments": ""}}]
        text += (part.get("content") or "") + calls[0]["function"]["arguments"]
    timings = next(chunk["timings"] for chunk in chunks if "timings" in chunk)
    return text, choice["finish_reason"], timings


def check(server, seeds):
    """Counts the outcomes, and finds the longest time that any request spent outside decoding."""
    described = server.get("/openapi.json").json()["components"]["schemas"]
    fields = {name: [*each.get("properties", ())] for name, each in described.items()}
    outcomes, stall = collections.Counter(), (0, None)
    for seed in seeds:
        path, body, schema = random_request(random.Random(seed), fields)
        start = time.monotonic()
        headers = {"Content-Type": "application/json"}
        response = server.post(path, content=json.dumps(body), headers=headers)
        seconds, outcome = time.monotonic() - start, response.status_code
        assert outcome in (200, 400), (body, response.text)
        if outcome == 200:
            text, outcome, timings = read(
                response, "event-stream" in response.headers["content-type"]
            )
            assert outcome != "internal_server_error", body
            seconds -= (timings.get("prompt_ms", 0) + timings.get("predicted_ms", 0)) / 1000
            if schema is not None and outcome in ("stop", "tool_calls"):
                jsonschema.validate(json.loads(text), schema)
                outcome = "valid"
        outcomes[outcome] += 1
        stall = max(stall, (seconds, seed))
    print(f"{dict(outcomes)}; the longest stall was {stall[0]:.2f} s, for seed {stall[1]}")
    assert min(outcomes["valid"], outcomes[400], outcomes["length"]) > len(seeds) / 20


def test_some(server):
    check(server, range(150))


@pytest.mark.slow
@pytest.mark.parametrize("trained", [False, True])
def test_two_thousand(trained):
    with running(
        model=model_file("SmolLM2-135M", "Q8_0") if trained else "dense", logits_all=True
    ) as server:
        check(server, range(2000))
