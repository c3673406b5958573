"""Trained models under the kernel: the same bits however they are run, and stock's perplexity."""

import contextlib
import gc
import pydoc_data.topics

import llama_cpp
import numpy as np
import pytest

from speculative_llama import SpeculativeLlama
from speculative_llama.speculator import Requirements, prepare_context
from tests.kernel.support import RUNNABLE, all_logits, load, needs_kernel, sampled_logits
from tests.support import PROFILE, assert_speculated, context
from tools.models import QUANTS, model_file

pytestmark = [needs_kernel, pytest.mark.slow]

TEXT = " ".join(" ".join(pydoc_data.topics.topics.values()).split()).encode()
MODELS = ["SmolLM2-1.7B", "SmolLM3-3B", "granite-1b-a400m"]
CACHES = {
    "stepwise": (False, llama_cpp.GGML_TYPE_F16),
    "flash": (True, llama_cpp.GGML_TYPE_F16),
    "q8_0": (True, llama_cpp.GGML_TYPE_Q8_0),
    "q4_0": (True, llama_cpp.GGML_TYPE_Q4_0),
}


@pytest.fixture(autouse=True)
def freed_models():
    """They take gigabytes, which Python's collector does not know."""
    yield
    gc.collect()


def tokens_of(model, n_tokens):
    return model.tokenize(TEXT[: 8 * n_tokens], False, False)[:n_tokens]


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("name", MODELS)
def test_logits_depend_on_neither_batch_nor_threads(name, cache):
    flash, kind = CACHES[cache]
    for kernel in RUNNABLE:
        model = load(model_file(name, "Q4_K_M"), kernel)
        fields = {"flash_attn_type": int(flash), "type_k": kind, "type_v": kind}
        prepare_context(
            model, Requirements(False, False, 0), llama_cpp.llama_context_params(**fields)
        )
        alone, *others = (
            all_logits(
                context(model, n_threads=n_threads, n_threads_batch=n_threads, **fields),
                tokens_of(model, 72),
                size,
            )
            for size, n_threads in ((1, 2), (7, 1), (36, 3))
        )
        assert all(np.array_equal(alone, other) for other in others), kernel


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("name", MODELS)
def test_trees_give_the_logits_of_plain_decoding(name, cache):
    flash, kind = CACHES[cache]
    seen = {}
    for kinds in ("none", "auto"):
        llm = SpeculativeLlama(
            model_file(name, "Q4_K_M"),
            speculative=kinds,
            cost_profile=PROFILE,
            flash_attn=flash,
            type_k=kind,
            type_v=kind,
            n_threads=2,
            verbose=False,
        )
        seen[kinds] = sampled_logits(llm, tokens_of(llm._model, 240), 64)
    assert llm.speculative_info.max_branches > 1
    assert_speculated(llm.speculative_stats)
    assert np.array_equal(seen["auto"], seen["none"])


def perplexity(model, n_tokens):
    """Of Python's language reference, in runs of 512 tokens."""
    tokens, losses = tokens_of(model, n_tokens), []
    for start in range(0, n_tokens, 512):
        run = tokens[start : start + 512]
        with contextlib.closing(context(model, flash_attn_type=1, n_threads_batch=2)) as target:
            rows = all_logits(target, run[:-1], 512)
        losses += list(np.logaddexp.reduce(rows, axis=1) - rows[np.arange(len(rows)), run[1:]])
    return np.exp(np.mean(losses))


@pytest.mark.parametrize(
    ("name", "quant", "n_tokens"),
    [
        *((name, "Q4_K_M", 6144) for name in MODELS),
        *(("SmolLM2-135M", quant, 4096) for quant in QUANTS if quant != "F16"),
    ],
)
def test_perplexity_is_within_half_a_percent_of_stock(name, quant, n_tokens):
    stock = perplexity(load(model_file(name, quant)), n_tokens)
    # Both sets with VNNI round alike.
    for kernel in {RUNNABLE[0], RUNNABLE[-1]}:
        ours = perplexity(load(model_file(name, quant), kernel), n_tokens)
        print(f"{name} {quant}: {stock:.4f} with llama.cpp's kernels, {ours:.4f} with {kernel}")
        assert ours != stock and ours == pytest.approx(stock, rel=0.005)
