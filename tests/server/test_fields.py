"""Each field of a request is honoured, or refused by name."""

import base64
import json

import numpy as np
import pytest

from tests.schemas import tool
from tests.server.running import model_settings, running, text_of

HELLO = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    models = [
        model_settings(model_alias="embedder", embedding=True, n_batch=64),
        model_settings(
            model_alias="mean", embedding=True, kv_overrides=["llama.pooling_type=int:1"]
        ),
        model_settings("moody", model_alias="moody", chat_template_kwargs={"mood": "ab"}),
    ]
    config = tmp_path_factory.mktemp("several") / "config.json"
    config.write_text(json.dumps({"models": models}))
    with running(config_file=config) as server:
        yield server


def chat(server, **fields):
    return server.post("/v1/chat/completions", json=HELLO | fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"n": 3},
        {"tool_choice": "required", "tools": [tool({}), tool({}, "other")]},
        {"tool_choice": {"type": "function", "function": {"name": "absent"}}},
        {"response_format": {"type": "xml"}},
        {"modalities": ["audio"]},
        {"store": True},
        {"reasoning_effort": "low"},
        {"top_logprobs": 2},
        {"max_tokens": 0},
        {"web_search_options": {}},
        {"temprature": 0},
    ],
    ids=lambda fields: next(iter(fields)),
)
def test_what_cannot_be_honoured_is_named(server, fields):
    response = chat(server, **fields)
    assert response.status_code == 400 and next(iter(fields)) in response.text


def test_notes_and_defaults_are_taken(server):
    fields = {"n": 1, "store": False, "user": "a", "metadata": {}, "parallel_tool_calls": False}
    assert chat(
        server, **fields, audio=None, tools=[{"type": "function", "function": {"name": "a"}}]
    ).is_success


def test_an_image_for_a_text_model_is_refused(server):
    assert chat(server, messages=[{"role": "user", "content": [IMAGE]}]).status_code == 400


@pytest.mark.parametrize("prompt", [[1, 75, 108], [[1, 75, 108]]])
def test_a_prompt_may_be_token_ids(server, prompt):
    assert text_of(server.complete(prompt=prompt)) == text_of(server.complete(prompt="Hi"))


def test_an_empty_prompt_is_refused(server):
    assert (
        server.post("/v1/completions", json={"prompt": []})
        .json()["error"]["message"]
        .count("empty")
    )


def test_a_name_that_is_none_of_the_models_is_refused(server, several):
    assert chat(server, model="any").is_success
    response = chat(several, model="any")
    assert response.status_code == 400 and "embedder, mean, moody" in response.text


def test_the_template_gets_its_variables(several):
    def size(**fields):
        return chat(several, model="moody", **fields).json()["usage"]["prompt_tokens"]

    assert [size(), size(chat_template_kwargs={"mood": "abcd"}), size(reasoning_effort="low")] == [
        2,
        4,
        5,
    ]
    assert chat(several, model="moody", chat_template_kwargs={"n": 0}).status_code == 400


def test_a_chat_with_an_embedding_model_is_counted(several):
    before = several.metric("tokens_predicted_total")
    assert chat(several, model="embedder").json()["timings"]["predicted_n"] == 4
    assert several.metric("tokens_predicted_total") == before + 4


def test_embeddings_come_whole_and_in_the_form_asked_for(several):
    def embed(**fields):
        return several.post("/v1/embeddings", json={"model": "mean", "input": "Hi"} | fields)

    floats, packed = (
        embed(encoding_format=form).json()["data"][0]["embedding"] for form in ("float", "base64")
    )
    assert np.frombuffer(base64.b64decode(packed), "<f4").tolist() == floats
    assert "dimensions" in embed(dimensions=3).json()["error"]["message"]
    assert "n_batch" in embed(model="embedder", input="x" * 99).json()["error"]["message"]
