"""The properties of the constructed models that other tests rely on to be able to fail."""

import base64
import itertools
import json

import numpy as np
import pytest
from llama_cpp import Llama, LlamaGrammar
from llama_cpp.llama_chat_format import Llava15ChatHandler

from . import model_path
from .adapters import IMAGE_SIZE
from .language import CYCLE_TOKENS

PROMPT = "Hello world"
LENGTH = 150

each_target = pytest.mark.parametrize("target", ["dense", "swa", "recurrent", "hybrid"])


def load(name, **options):
    return Llama(model_path(name), n_threads=1, n_threads_batch=1, verbose=False, **options)


def generate(name, prompt=PROMPT, temperature=0.0, **options):
    llm = load(name, **options)
    stream = llm.generate(llm.tokenize(prompt.encode()), temp=temperature)
    return list(itertools.islice(stream, LENGTH))


def logits_for(name, tokens):
    """Row i holds the model's scores for the place of `tokens[i]`, after the prompt."""
    llm = load(name, logits_all=True)
    llm.eval(llm.tokenize(PROMPT.encode()) + tokens[:-1])
    return llm.scores[llm.n_tokens - len(tokens) : llm.n_tokens].copy()


@each_target
def test_text_is_printable_and_far_from_ties(target):
    tokens = generate(target)
    assert set(tokens) <= set(CYCLE_TOKENS)
    ranked = np.sort(logits_for(target, tokens))
    assert (ranked[:, -1] - ranked[:, -2]).min() > 2e-3


@each_target
def test_one_wrong_token_changes_choices_long_after(target):
    tokens = generate(target)
    spoiled = [*tokens[:20], tokens[10], *tokens[21:]]
    right, wrong = (logits_for(target, history)[26:] for history in (tokens, spoiled))
    assert np.abs(right - wrong).max() > 0.3
    assert (right.argmax(axis=1) != wrong.argmax(axis=1)).any()


@each_target
def test_repeats_of_twelve_tokens_both_go_on_and_break_off(target):
    tokens = generate(target)
    followers, outcomes = {}, []
    for end in range(12, LENGTH):
        ngram = tuple(tokens[end - 12 : end])
        if ngram in followers:
            outcomes.append(followers[ngram] == tokens[end])
        followers[ngram] = tokens[end]
    assert outcomes.count(True) >= 10
    assert outcomes.count(False) >= 2


@each_target
@pytest.mark.parametrize("draft", ["dense-draft", "recurrent-draft"])
@pytest.mark.parametrize("temperature", [0.0, 0.8])
def test_drafts_are_often_right_and_often_wrong(target, draft, temperature):
    tokens = generate(target, temperature=temperature, seed=1)
    assert 0.4 < np.mean(logits_for(draft, tokens).argmax(axis=1) == tokens) < 0.85


@each_target
def test_sampled_text_depends_on_the_seed(target):
    assert generate(target, temperature=0.8, seed=1) != generate(target, temperature=0.8, seed=2)


@pytest.mark.parametrize("name", ["hybrid-mtp", "hybrid-mtp-stripped"])
def test_the_mtp_layer_leaves_the_trunk_alone(name):
    assert generate(name) == generate("hybrid")


def test_text_round_trips_at_one_token_a_byte():
    llm = load("dense")
    text = " two  words,\n café".encode()
    tokens = llm.tokenize(text, add_bos=False)
    assert len(tokens) == len(text)
    assert llm.detokenize(tokens) == text


def test_a_chat_held_to_a_schema_completes_its_json():
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
    reply = load("dense").create_chat_completion(
        [{"role": "user", "content": PROMPT}],
        grammar=LlamaGrammar.from_json_schema(json.dumps(schema), verbose=False),
        temperature=0,
    )["choices"][0]
    assert reply["finish_reason"] == "stop"
    assert list(json.loads(reply["message"]["content"])) == ["a"]


def test_the_adapter_changes_the_text():
    assert generate("dense", lora_path=model_path("dense-lora")) != generate("dense")


def test_the_reply_depends_on_the_image():
    def reply(shade):
        pixmap = f"P6 {IMAGE_SIZE} {IMAGE_SIZE} 255\n".encode() + shade * 3 * IMAGE_SIZE**2
        url = f"data:image/x-portable-pixmap;base64,{base64.b64encode(pixmap).decode()}"
        llm = load(
            "dense", chat_handler=Llava15ChatHandler(model_path("dense-mmproj"), verbose=False)
        )
        messages = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
        completion = llm.create_chat_completion(messages, max_tokens=100, temperature=0)
        return completion["choices"][0]["message"]["content"]

    assert reply(b"\x00") != reply(b"\xff")


def test_the_big_vocabulary_speaks_the_same_language():
    assert load("big-vocabulary").n_vocab() == 150_000
    assert set(generate("big-vocabulary")) <= set(CYCLE_TOKENS)


def test_other_tokens_differs_in_spelling_but_not_in_size():
    other, dense = load("other-tokens"), load("dense")
    assert other.n_vocab() == dense.n_vocab()
    assert other.tokenize(b"abc") != dense.tokenize(b"abc")
