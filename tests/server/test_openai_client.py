"""The official client against the server, compared with plain `Llama`."""

import json

import llama_cpp
import openai
import pydantic
import pytest

from tests.server.running import KEY, REQUEST, running, text_of
from tests.support import SETTINGS, plain
from tools.smollm import smollm

GREEDY = {"temperature": 0, "max_tokens": 40}
ECHO = [{"role": "user", "content": "Repeat three times: red fox, blue owl, red fox, blue hen."}]
WEATHER = [{"role": "user", "content": "What is the weather in Lisbon? Name the city: Lisbon."}]
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOL = {
    "tools": [{"type": "function", "function": {"name": "weather", "parameters": CITY}}],
    "tool_choice": {"type": "function", "function": {"name": "weather"}},
}


def client_of(server):
    http = openai.DefaultHttpxClient(trust_env=False)
    url = str(server.base_url.join("/v1"))
    return openai.OpenAI(base_url=url, api_key=KEY, max_retries=0, http_client=http)


@pytest.fixture(scope="module")
def chat():
    with running(model=smollm("135M", "Q8_0"), flash_attn=True, verify_kernel=False) as server:
        yield client_of(server).chat.completions


@pytest.fixture(scope="module")
def library():
    llm = llama_cpp.Llama(str(smollm("135M", "Q8_0")), flash_attn=True, **SETTINGS)

    def answer(messages, **arguments):
        llm.reset()
        # The penalty is the default of the host's server.
        return llm.create_chat_completion(messages, repeat_penalty=1.1, **GREEDY | arguments)

    return answer


def test_chat_is_the_librarys_streamed_or_not(chat, library):
    expected = library(ECHO)
    text = expected["choices"][0]["message"]["content"]
    reply = chat.create(model="any", messages=ECHO, **GREEDY)
    assert reply.choices[0].message.content == text
    expected["usage"]["prompt_tokens_details"] = {"cached_tokens": 0}
    assert reply.usage.to_dict() == expected["usage"]
    assert 0 < reply.timings["draft_n_accepted"] < reply.timings["draft_n"]

    options = {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last, usage = chat.create(model="any", messages=ECHO, **GREEDY, **options)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == text
    assert last.choices[0].finish_reason == expected["choices"][0]["finish_reason"]
    assert last.timings["draft_n_accepted"] == reply.timings["draft_n_accepted"]
    assert usage.usage.to_dict() == expected["usage"]


def test_a_prediction_is_used_and_counted_streamed_or_not(chat):
    request = {"model": "any", "messages": WEATHER, **GREEDY}
    without = chat.create(**request)
    request["prediction"] = {"type": "content", "content": without.choices[0].message.content}
    reply = chat.create(**request)
    assert reply.choices == without.choices
    assert reply.timings["draft_n_accepted"] > without.timings["draft_n_accepted"]
    details = reply.usage.completion_tokens_details
    assert details.accepted_prediction_tokens == reply.usage.completion_tokens
    assert details.rejected_prediction_tokens == 0

    *_, last = chat.create(**request, stream=True, stream_options={"include_usage": True})
    assert last.usage == reply.usage


def test_a_tool_is_called_streamed_or_not_and_its_result_taken(chat, library):
    expected = library(WEATHER, **TOOL)["choices"][0]["message"]["tool_calls"][0]["function"]
    assert "city" in json.loads(expected["arguments"])
    message = chat.create(model="any", messages=WEATHER, **GREEDY, **TOOL).choices[0].message
    assert message.tool_calls[0].function.to_dict() == expected

    with chat.stream(model="any", messages=WEATHER, **GREEDY, **TOOL) as stream:
        [call] = stream.get_final_completion().choices[0].message.tool_calls
    assert (call.function.name, call.function.arguments) == ("weather", expected["arguments"])

    result = {"role": "tool", "tool_call_id": call.id, "content": "sunny"}
    reply = chat.create(model="any", messages=[*WEATHER, message, result], max_completion_tokens=2)
    assert reply.usage.completion_tokens <= 2


def test_a_json_schema_gives_the_librarys_json(chat, library):
    class Place(pydantic.BaseModel):
        city: str
        in_europe: bool

    reply = chat.parse(model="any", messages=WEATHER, response_format=Place, **GREEDY)
    format_ = {"type": "json_object", "schema": Place.model_json_schema()}
    expected = library(WEATHER, response_format=format_)["choices"][0]["message"]["content"]
    assert reply.choices[0].message.content == expected
    assert reply.choices[0].message.parsed == Place.model_validate_json(expected)


def test_text_in_parts_and_the_developer_role_mean_what_their_older_forms_do(server):
    def answer(role, content):
        messages = [{"role": role, "content": content}]
        reply = client_of(server).chat.completions.create(model="any", messages=messages, **GREEDY)
        return reply.choices[0].message.content, reply.usage

    assert answer("developer", [{"type": "text", "text": "Hi"}]) == answer("system", "Hi")


def test_a_completion_is_the_librarys_under_every_kind(server):
    expected = text_of(plain("dense")(**REQUEST))
    replies = {kinds: server.complete(speculative=kinds) for kinds in ("none", "ngram-mod", None)}
    assert {text_of(reply) for reply in replies.values()} == {expected}
    assert "".join(map(text_of, server.chunks())) == expected
    assert replies["none"]["timings"]["draft_n"] == 0
    assert 0 < replies[None]["timings"]["draft_n_accepted"] < replies[None]["timings"]["draft_n"]


def test_the_hosts_other_routes_work(server):
    assert len(client_of(server).models.list().data) == 1
    tokens = server.post("/extras/tokenize", json={"input": "Hi"}).json()["tokens"]
    assert server.post("/extras/detokenize", json={"tokens": tokens}).json() == {"text": "Hi"}
    assert "cache_salt" in server.get("/openapi.json").text


def test_the_metrics_add_up_the_timings(server):
    names = {
        "prompt_n": "prompt_tokens_total",
        "predicted_n": "tokens_predicted_total",
        "draft_n": "spec_decode_num_draft_tokens_total",
        "draft_n_accepted": "spec_decode_num_accepted_tokens_total",
    }
    before = {key: server.metric(name) for key, name in names.items()}
    timings = server.complete()["timings"]
    assert (timings["prompt_n"], timings["predicted_n"]) == (6, REQUEST["max_tokens"])
    for key, name in names.items():
        assert server.metric(name) - before[key] == timings[key] > 0
