"""Calls on which `Llama` aborts are errors, after which the object still works."""

import random

import pytest
from llama_cpp import GGML_TYPE_Q8_0, LLAMA_POOLING_TYPE_MEAN, Llama, LlamaGrammar

from speculative_llama import (
    ArgumentError,
    BusyError,
    CallOrderError,
    IncompatibleError,
    SpeculativeLlama,
)
from speculative_llama.upstream import llama_cpp_source
from tests.llama.setups import PROMPT, Setup, assert_same, greedy, reference, witnessed
from tests.support import IS_OLDER_HOST, SETTINGS, isolated, needs_newer_host, speculative
from tools.models.byte_vocabulary import VOCABULARY_SIZE


def sample_before_the_last_token(llm):
    greedy(llm)
    llm.sample(idx=llm.n_tokens - 2)


def sample_after_a_load(llm):
    plain = reference("dense")
    greedy(plain)
    llm.load_state(plain.save_state())
    llm.sample()


MISTAKES = {
    "a broken grammar": (
        lambda llm: greedy(llm, grammar=LlamaGrammar.from_string("root ::= (")),
        ArgumentError,
    ),
    "a grammar with no root": (
        lambda llm: greedy(llm, grammar=LlamaGrammar.from_string('start ::= "a"')),
        ArgumentError,
    ),
    "an unknown token in a prompt": (lambda llm: greedy(llm, [1, 2**40]), ArgumentError),
    "an unknown token to spell": (lambda llm: llm.detokenize([VOCABULARY_SIZE]), ArgumentError),
    "a negative token to spell": (lambda llm: llm.detokenize([5] * 50 + [-1]), ArgumentError),
    "no prompt": (lambda llm: next(llm.generate([])), CallOrderError),
    "a sample with no text": (lambda llm: llm.sample(), CallOrderError),
    "a sample before the last token": (sample_before_the_last_token, CallOrderError),
    "a sample after a load": (sample_after_a_load, CallOrderError),
}


@pytest.mark.parametrize("mistake", MISTAKES)
@isolated
def test_a_mistake_is_an_error(mistake):
    call, error = MISTAKES[mistake]
    llm = Setup("dense").load()
    with pytest.raises(error):
        call(llm)
    assert_same(witnessed(llm), witnessed(reference("dense")))


@pytest.mark.parametrize("kinds", ["auto", "suffix"])
@needs_newer_host
@isolated
def test_a_pooling_context_refuses_to_generate(kinds):
    llm = Setup("dense", kinds).load(embedding=True, pooling_type=LLAMA_POOLING_TYPE_MEAN)
    with pytest.raises(CallOrderError, match="no logits"):
        greedy(llm)


@isolated
def test_a_logits_processor_cannot_change_or_close_the_model():
    llm, refusals = Setup("dense").load(), []

    def meddle(_ids, logits):
        for call in (llm.close, llm.sample):
            with pytest.raises(BusyError) as refusal:
                call()
            refusals.append(refusal)
        return logits

    assert_same(greedy(llm, logits_processor=[meddle]), greedy(reference("dense")))
    assert len(refusals) == 2 * 60


@isolated
def test_a_stopping_criterion_that_closes_the_model_ends_the_call():
    llm = Setup("dense").load()
    with pytest.raises(CallOrderError, match="closed"):
        llm(PROMPT, stopping_criteria=lambda *_: llm.close())


@pytest.mark.parametrize("vocabulary", ["llama-spm", "gpt-2"])
def test_the_text_of_growing_lists_is_the_hosts(vocabulary):
    path = str(llama_cpp_source() / "models" / f"ggml-vocab-{vocabulary}.gguf")
    llm = SpeculativeLlama(path, vocab_only=True, **SETTINGS)
    rng, bos, tokens = random.Random(0), llm.token_bos(), []
    [spaced] = llm.tokenize(b"the" if vocabulary == "llama-spm" else b" the", add_bos=False)
    for _ in range(1500):
        if (roll := rng.random()) < 0.03:
            tokens = [bos] * rng.choice([0, 1, 20])
        elif roll < 0.1 and tokens:
            tokens[rng.randrange(len(tokens))] = spaced
        elif roll < 0.15:
            del tokens[-3:]
        tokens += rng.choices([bos, spaced, rng.randrange(llm.n_vocab())], k=rng.randrange(3))
        special = rng.random() < 0.1
        assert llm.detokenize(tokens, None, special) == Llama.detokenize(llm, tokens, None, special)


@isolated
def test_a_completion_spells_each_token_once(monkeypatch):
    llm, lengths = Setup("dense").load(), []
    spell = llm._detokenize
    monkeypatch.setattr(
        llm, "_detokenize", lambda some, special: lengths.append(len(some)) or spell(some, special)
    )
    greedy(llm, max_tokens=400)
    assert sum(lengths) == 400


@isolated
def test_granite_runs_with_quantised_keys_and_values(monkeypatch):
    """Its graph then outgrows what llama.cpp reserves, in the target's context and the draft's."""
    quantised = {"type_k": GGML_TYPE_Q8_0, "type_v": GGML_TYPE_Q8_0}
    if IS_OLDER_HOST:
        with pytest.raises(IncompatibleError, match="LLAMA_ATTN_ROT_DISABLE=1"):
            speculative("granite", flash_attn=True, **quantised)
        monkeypatch.setenv("LLAMA_ATTN_ROT_DISABLE", "1")
    llm = speculative("granite", draft="granite", flash_attn=True, **quantised)
    assert llm.create_completion(PROMPT, max_tokens=8, seed=1)["usage"]["completion_tokens"] >= 8
