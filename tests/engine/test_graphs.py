"""Small batches keep their graphs, for as long as the context would compute the same."""

import ctypes

import llama_cpp
import pytest

from tests.models import model_path
from tests.support import (
    PROMPT,
    assert_speculated,
    driven_tokens,
    isolated,
    plain_tokens,
    sampler,
    speculator,
)

SHORT_DRAFTS = {"draft_n_max": 3}


@isolated
def test_a_change_of_size_builds_no_graph():
    target, spec = speculator("dense", "auto", options=SHORT_DRAFTS, no_perf=False)
    before = llama_cpp.llama_perf_context(target.ctx).n_reused
    assert driven_tokens(spec, 200, seed=1) == plain_tokens("dense", 200, seed=1)
    stats = spec.stats()
    assert_speculated(stats)
    assert stats.drafted < 2.5 * stats.steps, "the batches should differ in size"
    assert stats.steps - (llama_cpp.llama_perf_context(target.ctx).n_reused - before) <= 5


def add_adapter(target):
    adapter = llama_cpp.llama_adapter_lora_init(
        target.model.model, model_path("dense-lora").encode()
    )
    adapters = (llama_cpp.llama_adapter_lora_p_ctypes * 1)(adapter)
    llama_cpp.llama_set_adapters_lora(target.ctx, adapters, 1, (ctypes.c_float * 1)(1))


@pytest.mark.parametrize("prompt", [[1], [1, 5, 6]], ids=["a kept size", "another size"])
@isolated
def test_an_adapter_that_comes_later_applies_to_every_size(prompt):
    def tokens_after(n_earlier_tokens):
        target, spec = speculator("dense", "auto", options=SHORT_DRAFTS)
        before = driven_tokens(spec, n_earlier_tokens, seed=1, prompt=prompt)
        spec.begin()
        add_adapter(target)
        tokens = driven_tokens(spec, 200, seed=1, prompt=prompt)
        assert_speculated(spec.stats())
        return before, tokens

    without, used = tokens_after(200)
    assert without != used == tokens_after(0)[1]


@isolated
def test_a_cache_may_be_shifted_before_a_small_batch():
    def shift(target):
        memory = llama_cpp.llama_get_memory(target.ctx)
        llama_cpp.llama_memory_seq_rm(memory, 0, 1, 5)
        llama_cpp.llama_memory_seq_add(memory, 0, 5, -1, -4)

    def tokens_with(kinds):
        target, spec = speculator("dense", kinds)
        text = PROMPT + driven_tokens(spec, 60, seed=1)
        spec.settle()
        shift(target)
        spec.begin(text[:1] + text[5:])
        chain = sampler(2)
        for _ in range(100):
            spec.eval(text[-1:])
            text.append(spec.sample(chain))
        return text, spec.stats()

    (tokens, stats), (expected, _) = tokens_with("auto"), tokens_with("none")
    assert tokens == expected
    assert_speculated(stats)
