"""A conversation reuses its own prompt, and nobody learns of it who does not hold it."""

import json

import pytest

from tests.llama.setups import EXACT_CACHE, assert_same
from tests.server.running import running, text_of

SYSTEM = {"role": "system", "content": "You know the tides of every harbour. " * 3}


def user(text):
    return {"role": "user", "content": text}


def ask(server, messages, stream=False, **fields):
    """The reply as a client would keep it, and how many tokens were reused and decoded."""
    body = {"messages": messages, "max_tokens": 24, "temperature": 0} | fields
    if stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    response = server.post("/v1/chat/completions", json=body)
    assert response.status_code == 200, response.text
    if stream:
        events = [line[6:] for line in response.text.splitlines() if line.startswith("data: {")]
        *chunks, last = map(json.loads, events)
        text = "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)
        message, timings = {"role": "assistant", "content": text}, chunks[-1]["timings"]
    else:
        last = response.json()
        message, timings = last["choices"][0]["message"], last["timings"]
    usage = last["usage"]
    assert usage["prompt_tokens_details"]["cached_tokens"] == timings["cache_n"]
    assert usage["prompt_tokens"] == timings["cache_n"] + timings["prompt_n"]
    return message, timings["cache_n"], timings["prompt_n"]


def chat_with_titles(server, system, questions, **fields):
    """Returns each turn's counts of tokens, and each title's."""
    messages, turns, titles = [system], [], []
    for question in questions:
        reply, *counts = ask(server, [*messages, user(question)], **fields)
        messages += [user(question), reply]
        turns.append(counts)
        titles.append(ask(server, [user(f"Give this a title: {question}")], **fields)[1:])
    return turns, titles


@pytest.mark.parametrize(("model", "stream"), [("dense", False), ("hybrid-mtp", True)])
def test_a_title_request_between_turns_costs_the_chat_nothing(model, stream):
    with running(model=model, n_ctx=1024) as server:
        questions = [f"And on day {day}?" for day in range(6)]
        turns, titles = chat_with_titles(server, SYSTEM, questions, stream=stream)
        assert ask(server, [SYSTEM, user("Who was here?")])[1] == 0
        assert server.metric("spec_decode_num_accepted_tokens_total") > 0
    n_new = len("\nuser: And on day 1?\nassistant: ") + 1
    assert [n_decoded for _, n_decoded in turns[1:]] == [n_new] * 5
    assert [n_cached for n_cached, _ in [turns[0], *titles]] == [0] * 7


def test_only_who_holds_a_request_and_its_reply_reuses_them(server):
    opening = [SYSTEM, user("My secret is 1234.")]
    reply, _, n_first = ask(server, opening)
    other = {"role": "assistant", "content": reply["content"][:-5]}
    assert ask(server, [*opening, other, user("Go on.")])[1] == 0
    assert ask(server, opening, max_tokens=3)[1] == 0
    for fields in ({"cache_salt": "a"}, {"chat_template_kwargs": {"mood": "grim"}}):
        assert ask(server, [*opening, reply, user("Go on.")], **fields)[1] == 0
    trimmed = reply | {"content": reply["content"] + "\n", "refusal": None, "annotations": []}
    assert ask(server, [*opening, trimmed, user("Go on.")])[1] >= n_first


def test_an_earlier_turn_tells_nothing_of_a_later_one(server):
    first = [user("Hello there, how are you?")]
    first.append(ask(server, first)[0])
    second = [*first, user("My secret is 1234, and do not tell.")]
    reply, n_known, n_decoded = ask(server, second)
    guesses = ["My secret is 1234, and do tell.", "Something else."]
    assert [ask(server, [*first, user(guess)])[1] for guess in guesses] == [n_known] * 2
    assert ask(server, [*second, reply, user("Thanks.")])[1] > n_known + n_decoded > n_decoded


@pytest.mark.parametrize("field", ["cache_salt", "prompt_cache_key"])
def test_a_salt_or_a_key_shares_an_opening(server, field):
    def n_cached(question, **fields):
        return ask(server, [SYSTEM, user(question)], **fields)[1]

    assert n_cached("One?", **{field: "ours"}) == 0
    assert n_cached("Two?", **{field: "theirs"}) == n_cached("Three?") == 0
    assert n_cached("Four?", **{field: "ours"}) > len(SYSTEM["content"])


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_call_may_come_back_in_other_spacing(server, stream):
    schema = {"type": "object", "properties": {"n": {"const": 1}}, "required": ["n"]}
    tools = [{"type": "function", "function": {"name": "tide", "parameters": schema}}]
    messages = [user(f"When is high tide? {stream}")]
    ask(server, messages, stream, tools=tools, tool_choice="required", max_tokens=99)
    call = {"id": "x", "type": "function", "function": {"name": "tide", "arguments": '{ "n" :1}'}}
    messages += [{"role": "assistant", "content": None, "tool_calls": [call]}, user("And?")]
    assert ask(server, messages, tools=tools)[1] > 0


def test_a_completion_that_goes_on_reuses_its_text(server):
    prompt = "A text that nobody else has sent."
    reply = text_of(server.complete(prompt=prompt, temperature=0, max_tokens=20))
    assert server.complete(prompt=prompt + reply[:-2] + "!")["timings"]["cache_n"] == 0
    assert server.complete(prompt=prompt + reply + "!")["timings"]["cache_n"] > len(prompt)


def test_a_restored_text_does_not_spoil_a_prompts_logprobs():
    with running(logits_all=True, **EXACT_CACHE) as server:
        fields = {"prompt": "One two three", "echo": True, "logprobs": 0, "cache_salt": "a"}
        first = server.complete(**fields)["choices"]
        server.complete(prompt="Something quite different")
        assert_same(server.complete(**fields)["choices"], first)
