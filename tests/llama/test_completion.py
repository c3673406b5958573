"""Our completion loop, where `Llama`'s is wrong."""

import random

import llama_cpp
import numpy as np
import pytest
from llama_cpp import LlamaRAMCache

from speculative_llama import ArgumentError, SpeculativeLlama
from tests.llama.setups import EXACT_CACHE, PROMPT, assert_same, forcing, greedy, text_of
from tests.support import PROFILE, SETTINGS, plain, speculative
from tools.models import model_file
from tools.models.byte_vocabulary import EOS, FIRST_BYTE


@pytest.fixture(scope="module")
def llm():
    return speculative("dense", logits_all=True, **EXACT_CACHE)


@pytest.fixture(scope="module")
def trained():
    path = model_file("SmolLM2-135M", "Q8_0")
    return SpeculativeLlama(path, logits_all=True, cost_profile=PROFILE, **SETTINGS)


def writing(llm, data, **options):
    """The reply of a model that writes these bytes and ends."""
    tokens = [FIRST_BYTE + byte for byte in data] + [EOS]
    start = len(llm.tokenize(b"a"))
    return llm("a", temperature=0, logits_processor=forcing(lambda n: tokens[n - start]), **options)


def joined(chunks):
    choices = [chunk["choices"][0] for chunk in chunks]
    parts = [choice["logprobs"] for choice in choices if choice["logprobs"]]
    logprobs = {
        key: [x for part in parts for x in part[key]] for key in (parts[0] if parts else ())
    }
    return "".join(c["text"] for c in choices), logprobs, choices[-1]["finish_reason"]


@pytest.mark.parametrize("seed", range(150))
def test_streamed_and_whole_replies_agree_and_end_at_the_first_stop(llm, seed):
    rng = random.Random(seed)
    letters = [letter.encode() for letter in "abé🦀"] + [b"\xe2", b"\x80"]
    data = b"".join(rng.choices(letters, k=rng.randint(1, 14)))
    stops = ["".join(rng.choices("abé🦀", k=rng.randint(1, 3))) for _ in range(rng.randrange(3))]
    options = {
        "stop": stops,
        "max_tokens": rng.randint(1, 30),
        "logprobs": 1,
        "echo": seed % 4 == 0,
    }
    whole = writing(llm, data, **options)
    assert_same(joined(writing(llm, data, stream=True, **options)), joined([whole]))

    def text_at(n_tokens):
        return data[:n_tokens].decode(errors="ignore")

    last = min(len(data), options["max_tokens"])
    end = next((n for n in range(last + 1) if any(stop in text_at(n) for stop in stops)), None)
    text = text_at(last if end is None else end)
    text = text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]
    reason = "length" if end is None and options["max_tokens"] <= len(data) else "stop"
    assert (text_of(whole), joined([whole])[2]) == ("a" * options["echo"] + text, reason)
    assert whole["usage"]["completion_tokens"] == (end or last)


def test_a_context_that_ends_inside_a_character_ends_the_reply():
    llm = speculative("dense", n_ctx=256)
    lead = forcing(lambda _: FIRST_BYTE + 0xF0)
    reply = llm([1] + [50] * 252, max_tokens=None, logits_processor=lead)
    assert (reply["usage"]["total_tokens"], reply["choices"][0]["finish_reason"]) == (256, "length")


def test_an_echo_without_a_bos_has_each_tokens_own_logprob(trained):
    reply = trained("The capital of France is Paris", max_tokens=1, echo=True, logprobs=1)
    found = reply["choices"][0]["logprobs"]
    assert found["token_logprobs"][0] is None
    assert found["token_logprobs"][found["tokens"].index(" Paris")] == pytest.approx(-0.83, abs=0.1)


def test_a_long_token_is_kept(trained):
    vocab = llama_cpp.llama_model_get_vocab(trained.model)
    lengths = [
        len(llama_cpp.llama_vocab_get_text(vocab, t).decode()) for t in range(trained.n_vocab())
    ]
    longest = int(np.argmax(lengths))
    assert len(text_of(trained("a", max_tokens=1, logit_bias={longest: 99}))) == max(lengths) > 32


def test_an_empty_prompt_without_a_bos_is_refused(trained):
    with pytest.raises(ArgumentError, match="empty"):
        trained("")


def test_a_bias_and_a_processor_both_apply(llm):
    first = len(llm.tokenize(b"a"))
    processors = forcing({first: FIRST_BYTE + ord("X")}.get)
    reply = greedy(llm, "a", 3, logit_bias={FIRST_BYTE + ord("Y"): 99}, logits_processor=processors)
    assert text_of(reply) == "XYY" and len(processors) == 1


def test_a_processors_exception_reaches_the_caller(llm):
    with pytest.raises(ZeroDivisionError):
        greedy(llm, logits_processor=[lambda *_: 1 / 0])
    assert text_of(greedy(llm)) == text_of(greedy(plain("dense")))


def test_a_stopping_criterion_sees_the_logits_that_were_sampled():
    best = []
    reply = greedy(speculative("dense"), stopping_criteria=lambda _, row: best.append(row.argmax()))
    assert bytes(token - FIRST_BYTE for token in best).decode() == text_of(reply)


def test_a_stream_keeps_the_scope_of_its_call():
    llm = speculative("dense")
    llm.history_scope = "ann"
    stream = greedy(llm, stream=True)
    llm.history_scope = "bob"
    list(stream)
    assert llm._speculator.history("ann") and not llm._speculator.history("bob")


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_names_its_own_scope(stream):
    llm, messages = speculative("dense"), [{"role": "user", "content": PROMPT}]
    list(greedy(llm, stream=stream, history_scope="text"))
    list(llm.create_chat_completion(messages, max_tokens=20, stream=stream, history_scope="chat"))
    list(zip(range(20), llm.generate([1, 50], history_scope="tokens"), strict=False))
    scopes = ["text", "chat", "tokens", ""]
    assert [len(llm._speculator.history(scope)) for scope in scopes] == [1, 1, 1, 0]


def test_the_cache_of_states_keeps_scopes_apart(monkeypatch):
    llm, hits = speculative("dense"), []
    llm.set_cache(LlamaRAMCache())
    load = llm.load_state
    monkeypatch.setattr(llm, "load_state", lambda state: hits.append(scope) or load(state))
    for scope in ("ann", "bob", "", None, None, "ann", "", "bob"):
        greedy(llm, history_scope=scope)
    assert hits == ["ann", "", "bob"]
