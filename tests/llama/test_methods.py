"""The rest of `Llama`: low-level calls, tools, adapters, embeddings, images and loading."""

import base64
import functools
import itertools
import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from llama_cpp import LLAMA_POOLING_TYPE_MEAN
from llama_cpp.llama_chat_format import Llava15ChatHandler, MTMDChatHandler
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

from speculative_llama import IncompatibleError, SpeculativeLlama
from tests.llama.setups import (
    PROMPT,
    Setup,
    assert_same,
    compare,
    every_dense_setup,
    every_setup,
    greedy,
    reference,
    text_of,
    totals,
    witnessed,
)
from tests.models import model_path
from tests.models.adapters import IMAGE_SIZE
from tests.support import PROFILE, SETTINGS, assert_speculated, isolated, logits

MESSAGES = [{"role": "user", "content": PROMPT}]
ARGUMENTS = {
    "type": "object",
    "properties": {"word": {"type": "string", "minLength": 50, "maxLength": 60}},
    "required": ["word"],
}


@every_setup
@isolated
def test_a_loop_of_eval_and_sample_speculates(setup):
    def calls(llm):
        llm.eval(llm.tokenize(PROMPT.encode()))
        for _ in range(80):
            llm.eval([llm.sample(1)])
        text, last_row = list(llm.eval_tokens), logits(llm._ctx)
        llm.reset()
        llm.eval(np.array(text[:20], np.int64))
        return text, last_row, llm.sample(temp=0, idx=19), logits(llm._ctx)

    compare(setup, calls)


def own_loop(llm, prompt="Hello"):
    """The steps that 100 tokens take."""
    before = totals(llm)
    llm.reset()
    llm.eval(llm.tokenize(prompt.encode()))
    for _ in range(100):
        llm.eval([llm.sample(temp=0)])
    return (totals(llm) - before).steps


@isolated
def test_such_a_loop_is_not_held_to_the_last_calls_max_tokens():
    llm = Setup("dense").load()
    greedy(llm, max_tokens=1)
    assert own_loop(llm) < 80


@isolated
def test_such_a_loop_learns_within_its_scope_alone():
    llm, steps = Setup("dense", "suffix").load(), []
    for scope in ("a", None, "b", "a"):
        llm.history_scope = scope
        steps.append(own_loop(llm))
    assert steps[0] == steps[1] == steps[2] > steps[3]


@every_setup
@isolated
def test_the_context_can_be_read_after_any_token(setup):
    def calls(llm):
        tokens = itertools.islice(llm.generate(llm.tokenize(PROMPT.encode()), temp=0), 80)
        return [(token, logits(llm._ctx)) for index, token in enumerate(tokens) if index % 5 == 0]

    compare(setup, calls)


def with_sends(llm, expected):
    """Sends guesses, of which the last is wrong, after every tenth token."""
    tokens = llm.generate(llm.tokenize(PROMPT.encode()), temp=0)
    taken = [next(tokens)]
    while (n := len(taken)) < len(expected):
        taken.append(tokens.send(None if n % 10 else [*expected[n : n + 2], 50]))
    return taken


@every_setup
@pytest.mark.parametrize("logits_all", [False, True])
@isolated
def test_tokens_sent_to_generate_are_guesses(setup, logits_all):
    """`Llama` aborts on them without logits_all, and cannot take them back from a recurrence."""
    plain = reference(setup.model, logits_all=True)
    expected = list(itertools.islice(plain.generate(plain.tokenize(PROMPT.encode()), temp=0), 80))
    if setup.model in ("dense", "swa"):
        assert with_sends(plain, expected) == expected
    llm = setup.load(logits_all=logits_all)
    assert with_sends(llm, expected) == expected
    assert totals(llm).accepted > 0


@isolated
def test_the_hosts_own_draft_model_still_works():
    drafter = LlamaPromptLookupDecoding(num_pred_tokens=4)
    llm, plain = Setup("dense", "none").load(draft_model=drafter), reference("dense")
    sources = set()
    greedy(llm, "Hello", 100, stopping_criteria=lambda *_: sources.add(llm.last_token_source))
    assert "suggestion" in sources
    assert_same(witnessed(llm, "Hello", 100), witnessed(plain, "Hello", 100))


@every_setup
@pytest.mark.parametrize("chat_format", [None, "chatml-function-calling"])
@isolated
def test_a_tool_call_equals_plains(setup, chat_format):
    tool = {"type": "function", "function": {"name": "spell", "parameters": ARGUMENTS}}
    options = {"tools": [tool], "tool_choice": tool, "temperature": 0.5, "seed": 1}

    def calls(llm):
        chunks = list(llm.create_chat_completion(MESSAGES, stream=True, **options))
        return llm.create_chat_completion(MESSAGES, **options), chunks

    reply, _ = compare(setup, calls, has_schema=True, chat_format=chat_format, n_ctx=1024)
    [call] = reply["choices"][0]["message"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]).keys() == {"word"}


@every_dense_setup
@isolated
def test_an_adapter_applies_to_every_verified_row(setup):
    lora = model_path("dense-lora")
    adapted = compare(setup, lambda llm: witnessed(llm, max_tokens=100), lora_path=lora)
    assert text_of(adapted[0]) != text_of(greedy(reference("dense"), max_tokens=100))


def picture(shade):
    pixmap = f"P6 {IMAGE_SIZE} {IMAGE_SIZE} 255\n".encode() + shade * 3 * IMAGE_SIZE**2
    url = f"data:image/x-portable-pixmap;base64,{base64.b64encode(pixmap).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


@every_setup
@pytest.mark.parametrize(
    "handler", [Llava15ChatHandler, pytest.param(MTMDChatHandler, marks=pytest.mark.slow)]
)
@isolated
def test_drafting_resumes_after_an_image(setup, handler):
    words = {"type": "text", "text": PROMPT}

    def calls(llm):
        llm.chat_handler = handler(model_path("dense-mmproj"), verbose=False)
        replies = []
        for content in ([words, picture(b"\0"), words], [picture(b"\xff"), words, picture(b"\1")]):
            # The handler leaves these as they are at an image's positions.
            llm.input_ids[:] = -7
            messages = [{"role": "user", "content": content}]
            replies += [llm.create_chat_completion(messages, max_tokens=60, temperature=0)]
            replies += [logits(llm._ctx)]
            if getattr(llm, "speculative", "none") != "none":
                assert llm.speculative_stats.accepted > 0
        return replies, witnessed(llm)

    compare(setup, calls, n_ctx=1024)


@pytest.mark.parametrize("kinds", ["auto", "suffix"])
@pytest.mark.parametrize("pooling", [{}, {"pooling_type": LLAMA_POOLING_TYPE_MEAN}], ids=str)
@isolated
def test_embeddings_equal_plains(kinds, pooling):
    def calls(llm):
        embed = functools.partial(llm.create_embedding, ["one", "and two"])
        # A pooling context gives no logits.
        return embed() if pooling else [greedy(llm), embed(), greedy(llm)]

    settings = {"embedding": True, "n_batch": 128, **pooling}
    llm = Setup("dense", kinds).load(**settings)
    assert_same(calls(llm), calls(reference("dense", **settings)))
    assert (llm.speculative_stats.accepted > 0) == (kinds == "suffix" and not pooling)


@isolated
def test_a_vocabulary_alone_loads_and_cannot_be_switched_on():
    llm = Setup("dense").load(vocab_only=True)
    assert llm.detokenize(llm.tokenize(b"one two")) == b"one two"
    assert llm.speculative_info is None
    with pytest.raises(IncompatibleError, match="name a kind when you load"):
        llm.speculative = "suffix"


@every_setup
@isolated
def test_a_pickled_object_speculates_as_the_original(setup):
    llm = setup.load()
    copy = pickle.loads(pickle.dumps(llm))
    assert_same(greedy(copy, max_tokens=100), greedy(llm, max_tokens=100))
    assert copy.speculative_info == llm.speculative_info
    assert copy.speculative_stats.drafted == llm.speculative_stats.drafted > 0


@isolated
def test_from_pretrained_passes_our_arguments_on(monkeypatch):
    path = Path(model_path("dense"))
    listing = SimpleNamespace(ls=lambda repo, recursive: [f"{repo}/{path.name}"])
    monkeypatch.setattr("huggingface_hub.HfFileSystem", lambda: listing)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda **_: str(path))
    llm = SpeculativeLlama.from_pretrained(
        "some/model", "*.gguf", speculative="suffix", cost_profile=PROFILE, **SETTINGS
    )
    greedy(llm, max_tokens=100)
    assert llm.speculative_info.kinds == ("suffix",)
    assert_speculated(llm.speculative_stats)


@every_setup
@isolated
def test_kinds_switch_between_calls_and_keep_the_text(setup):
    llm, plain = setup.load(), reference(setup.model)
    prompt = PROMPT
    for kinds in (setup.kinds, "none", "suffix", "ngram-simple", setup.kinds, "auto"):
        llm.speculative = kinds
        assert_same(witnessed(llm, prompt), witnessed(plain, prompt))
        assert llm.speculative_info.kinds[0] == kinds.split(",")[0]
        if kinds != "ngram-simple":  # whose default match is too long for this text
            assert (llm.speculative_stats.accepted > 0) == (kinds != "none")
        prompt = [*plain._input_ids.tolist(), 50]


@isolated
def test_a_refused_switch_changes_nothing():
    llm = Setup("dense", "suffix").load()
    with pytest.raises(IncompatibleError):
        llm.speculative = "draft-simple"
    with pytest.raises(ValueError, match="from 0 to"):
        llm.speculative_options = {"draft_n_max": -1}
    llm.speculative_options = {"draft_n_max": 2}
    greedy(llm, max_tokens=100)
    assert (llm.speculative, llm.speculative_info.max_draft) == ("suffix", 2)
    assert_speculated(llm.speculative_stats)
