"""What we add to llama.cpp's server, and what its clients keep."""

import json

import openai
import pytest

from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.upstream import llama_cpp_source
from tests.cli.command import run
from tests.kernel.support import RUNNABLE
from tests.llama_server.running import OURS, assert_drafted, running
from tests.models import model_path
from tools.models import model_file

pytestmark = pytest.mark.slow

SHORT = {"prompt": "Hello", "n_predict": 30}


def accepted(reply):
    return reply["timings"].get("draft_n_accepted", 0)


@pytest.fixture(scope="module")
def unaided():
    with running("dense") as server:
        return server.complete(**SHORT)


def test_clients_teach_each_other_only_if_the_operator_says_so(unaided):
    with running("dense") as server:
        for slot in (0, 0, 1):
            reply = server.complete(**SHORT, id_slot=slot)
            assert reply["timings"].get("draft_n") == unaided["timings"].get("draft_n")
            assert accepted(reply) == accepted(unaided)
    with running("dense", "--share-history") as server:
        server.complete(**SHORT)
        assert accepted(server.complete(**SHORT)) >= accepted(unaided) + 10


def test_a_prediction_serves_its_own_request(unaided):
    text = unaided["content"]
    parts = [{"type": "text", "text": text[:9]}, {"type": "text", "text": text[9:]}]
    with running("dense") as server:
        for prediction in (text, *({"type": "content", "content": each} for each in (text, parts))):
            reply = server.complete(**SHORT, prediction=prediction)
            assert (
                reply["tokens"] == unaided["tokens"] and accepted(reply) >= accepted(unaided) + 10
            )
        assert accepted(server.complete(**SHORT)) == accepted(unaided)
        for wrong in (5, {"content": {}}, {"content": [7]}, "a" * (2**22 + 1)):
            assert server.post("/completion", json=SHORT | {"prediction": wrong}).status_code == 400


def test_a_corpus(unaided, tmp_path):
    vocabulary = Vocabulary.load(model_path("dense"))
    documents = vocabulary.tokenize(["Hello" + unaided["content"]])
    write_index(
        index := tmp_path / "an index",
        build_index(documents, vocabulary.size, vocabulary.fingerprint),
    )
    with running("dense", "--corpus", index) as server:
        reply = server.complete(**SHORT)
    assert reply["tokens"] == unaided["tokens"] and accepted(reply) >= accepted(unaided) + 10


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--corpus", __file__], "not a corpus index"),
        (["--corpus", "absent"], "No such file"),
        (["--spec-option", "tree_branches=99"], "from 1 to 32"),
        (["--spec-type", "draft-mtp"], "needs MTP layers"),
        (["--verify-kernel", "neon"], "there is no kernel"),
    ],
)
def test_what_cannot_be_done_is_refused_at_the_start(flags, cause):
    place = ["--host", "127.0.0.1", "--port", "0"]
    status, output, errors = run([*OURS, "-m", model_path("dense"), *place, *flags])
    assert status == 1 and cause in output + errors


def test_help_has_our_flags_and_its_own():
    status, output, _ = run([*OURS, "--help"])
    assert status == 0 and "--share-history" in output and "--spec-type" in output


@pytest.fixture(scope="module")
def trained():
    template = llama_cpp_source() / "models/templates/Qwen-Qwen2.5-7B-Instruct.jinja"
    with running(model_file("SmolLM2-135M", "Q8_0"), "--chat-template-file", template) as server:
        server.openai = openai.OpenAI(base_url=f"{server.base_url}/v1", api_key="none")
        yield server


def test_it_computes_with_our_kernel(trained):
    assert f"computing with {RUNNABLE[-1] if RUNNABLE else 'llama.cpp'}" in trained.log()
    reply = trained.complete("Here is how to make tea. First,")
    assert_drafted(reply)
    with running(model_file("SmolLM2-135M", "Q8_0"), "--spec-type", "none") as server:
        assert server.complete("Here is how to make tea. First,")["tokens"] == reply["tokens"]


def test_the_official_client_gets_streamed_tool_calls(trained):
    city = {"type": "string", "enum": ["Oslo", "Lima"]}
    parameters = {"type": "object", "properties": {"city": city}, "required": ["city"]}
    call = {"name": "weather", "arguments": '{"city": "Lima"}'}
    example = [
        {"role": "user", "content": "What is the weather in Lima?"},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "1", "content": "Fog"},
    ]
    chunks = trained.openai.chat.completions.create(
        model="any",
        messages=[*example * 3, {"role": "user", "content": "What is the weather in Oslo?"}],
        tools=[{"type": "function", "function": {"name": "weather", "parameters": parameters}}],
        tool_choice="required",
        parallel_tool_calls=False,
        temperature=0,
        max_tokens=200,
        stream=True,
    )
    calls = [call.function for chunk in chunks for call in chunk.choices[0].delta.tool_calls or []]
    assert len(calls) > 1 and calls[0].name == "weather"
    assert json.loads("".join(call.arguments or "" for call in calls))["city"] in city["enum"]


def test_the_official_client_gets_responses_and_reused_prompts(trained):
    question = "Name three rivers of Europe, and say where each of them meets the sea."
    asked = {"model": "any", "input": question, "max_output_tokens": 30, "temperature": 0}
    first, second = (trained.openai.responses.create(**asked) for _ in range(2))
    assert first.output_text and first.output_text == second.output_text
    assert second.usage.input_tokens_details.cached_tokens == second.usage.input_tokens - 1
