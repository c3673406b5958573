"""The kernel in whole models: whom it applies to, and what it leaves unchanged."""

import pickle
import pydoc_data.topics

import llama_cpp
import numpy as np
import psutil
import pytest
from llama_cpp._internals import LlamaModel

from speculative_llama import SpeculativeLlama
from speculative_llama._marshal import string
from speculative_llama.errors import ArgumentError, IncompatibleError
from speculative_llama.runtime import ffi, runtime
from speculative_llama.speculator import attach_kernel, inspect_models
from tests.kernel.support import KERNELS, needs_kernel
from tests.models import attention, model_path
from tests.models.language import CYCLE_TOKENS
from tests.support import (
    PROFILE,
    PROMPT,
    SETTINGS,
    assert_speculated,
    context,
    decode,
    isolated,
    logits,
    run_of,
)
from tools.models import quantise
from tools.smollm import smollm

pytestmark = needs_kernel


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Constructed models by format. The wide one has Q4_K, Q6_K, and formats that are not ours."""
    folder = tmp_path_factory.mktemp("quantised")
    attention.dense(width=256).write(folder / "wide.gguf")
    sources = {"Q4_K_M": folder / "wide.gguf"}
    sources |= dict.fromkeys(["Q4_0", "Q8_0", "Q5_0", "IQ4_NL"], model_path("dense"))
    for quant, source in sources.items():
        quantise(source, folder / quant, quant)
    return {quant: str(folder / quant) for quant in sources}


def load(path, kernel="", **fields):
    params = llama_cpp.llama_model_default_params()
    for field, value in ({"use_extra_bufts": not kernel} | fields).items():
        setattr(params, field, value)
    model = LlamaModel(path_model=str(path), params=params, verbose=False)
    attach_kernel(model, kernel)
    return model


def all_logits(target, tokens, batch_size):
    rows = []
    for start in range(0, len(tokens), batch_size):
        run = run_of(tokens[start : start + batch_size], start)
        decode(target, run)
        rows += [logits(target, row) for row in range(len(run))]
    return np.array(rows)


def speculative(path, **settings):
    return SpeculativeLlama(path, **SETTINGS | {"cost_profile": PROFILE} | settings)


def last_logits(llm):
    llm.reset()
    llm.eval(PROMPT)
    return logits(llm._ctx)


@pytest.mark.parametrize("flash", [0, 1])
@pytest.mark.parametrize("quant", ["Q4_0", "Q8_0"])
@pytest.mark.parametrize("kernel", KERNELS)
def test_logits_are_the_same_in_any_batch(files, kernel, quant, flash):
    model, tokens = load(files[quant], kernel), (list(CYCLE_TOKENS) * 600)[:600]
    alone, *batched = (
        all_logits(context(model, n_ctx=1024, flash_attn_type=flash), tokens, size)
        for size in (1, 7, 40, 512)
    )
    assert all(np.array_equal(alone, other) for other in batched)
    stock = all_logits(context(load(files[quant]), n_ctx=1024, flash_attn_type=flash), tokens, 512)
    assert 0 < np.abs(alone - stock).mean() < 0.02 * stock.std()


@pytest.mark.parametrize("flash", [False, True])
def test_trees_leave_the_logits_of_plain_decoding(files, flash):
    seen = {}
    for kinds, options in (("none", {}), ("auto", {"tree_branches": 4})):
        settings = {"speculative": kinds, "speculative_options": options, "flash_attn": flash}
        llm = speculative(files["Q8_0"], verify_kernel="avx2", **settings)
        rows = seen[kinds] = []

        def record(_, scores, rows=rows):
            rows.append(scores.copy())
            return scores

        processors = llama_cpp.LogitsProcessorList([record])
        llm.create_completion(PROMPT, max_tokens=400, seed=1, logits_processor=processors)
    assert llm.speculative_info.max_branches == 4
    assert_speculated(llm.speculative_stats)
    assert len(seen["auto"]) == 400 and np.array_equal(seen["auto"], seen["none"])


@pytest.mark.parametrize("quant", ["Q4_0", "Q4_K_M", "Q8_0"])
def test_a_plain_llama_beside_it_is_untouched(files, quant):
    plain = llama_cpp.Llama(files[quant], **SETTINGS)
    before = last_logits(plain)
    ours = last_logits(speculative(files[quant], verify_kernel="avx2"))
    assert 0 < np.abs(ours - before).max() < 0.1 * before.std()
    later = llama_cpp.Llama(files[quant], **SETTINGS)
    for llm in (plain, later, speculative(files[quant], verify_kernel=False)):
        assert np.array_equal(last_logits(llm), before)


def test_weights_that_are_not_mapped_give_the_same_logits():
    path = smollm("135M", "Q4_0")  # large enough for several threads to pack
    mapped, read = (
        last_logits(speculative(path, verify_kernel="avx2", use_mmap=use_mmap))
        for use_mmap in (True, False)
    )
    assert np.array_equal(mapped, read)


def test_an_adapter_applies(files):
    adapter = {"lora_path": model_path("dense-lora")}
    stock = last_logits(llama_cpp.Llama(files["Q4_0"], **SETTINGS, **adapter))
    ours, bare = (
        last_logits(speculative(files["Q4_0"], verify_kernel="avx2", **more))
        for more in (adapter, {})
    )
    assert np.abs(ours - stock).max() < 0.2 * np.abs(bare - stock).max()


def test_it_is_chosen_only_for_formats_that_it_speeds_up(files):
    best = inspect_models(files["Q8_0"]).kernel
    if not best:
        pytest.skip("this machine has faster hardware")
    assert inspect_models(files["Q4_0"]).kernel == best
    for path in (files["Q5_0"], files["IQ4_NL"], model_path("dense")):
        assert inspect_models(path).kernel == ""
    assert speculative(files["Q8_0"]).speculative_info.kernel == best


@pytest.mark.parametrize(("choice", "kernel"), [("avx2", "avx2"), (False, "")])
def test_the_choice_reaches_the_draft_model_and_survives_pickling(files, choice, kernel):
    llm = speculative(files["Q8_0"], draft_model_path=files["Q4_0"], verify_kernel=choice)
    llm = pickle.loads(pickle.dumps(llm))
    assert llm.speculative_info.kernel == kernel
    draft = llm._speculator._contexts[1].model
    expected = all_logits(context(load(files["Q4_0"], kernel)), PROMPT, 5)
    assert np.array_equal(all_logits(context(draft), PROMPT, 5), expected)


@isolated
def test_misuse_is_refused(files):
    with pytest.raises(ArgumentError, match=r"no kernel 'neon'; choose from auto, none.*avx2"):
        speculative(files["Q8_0"], verify_kernel="neon")
    with pytest.raises(ArgumentError, match="verify_kernel is True, False or a name"):
        speculative(files["Q8_0"], verify_kernel=None)
    with pytest.raises(ArgumentError, match="model is null"):
        runtime().check(runtime().lib.speculative_attach_kernel(ffi.NULL, string("auto")))
    repacked = load(files["Q4_0"])
    before = all_logits(context(repacked), PROMPT, 5)
    with pytest.raises(IncompatibleError, match="use_extra_bufts"):
        attach_kernel(repacked)
    assert np.array_equal(all_logits(context(repacked), PROMPT, 5), before)


@isolated
def test_one_copy_of_the_weights_is_resident_until_the_model_is_freed():
    path, process = smollm("135M", "Q4_0"), psutil.Process()
    load(path, "avx2").close()
    before, size = process.memory_info().rss, path.stat().st_size
    model = load(path, "avx2")
    attach_kernel(model, "auto")
    assert 0.8 * size < process.memory_info().rss - before < 1.3 * size
    model.close()
    assert process.memory_info().rss - before < 0.3 * size


def perplexity(model, n_tokens):
    """Of Python's language reference, in runs of 512 tokens."""
    text = " ".join(" ".join(pydoc_data.topics.topics.values()).split())[: 8 * n_tokens]
    tokens, losses = model.tokenize(text.encode(), False, False)[:n_tokens], []
    for start in range(0, n_tokens, 512):
        run = tokens[start : start + 512]
        rows = all_logits(context(model, flash_attn_type=1), run[:-1], 512)
        losses += list(np.logaddexp.reduce(rows, axis=1) - rows[np.arange(len(rows)), run[1:]])
    return np.exp(np.mean(losses))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "quant", "n_tokens"),
    [("135M", "Q4_0", 4096), ("135M", "Q8_0", 4096), ("1.7B", "Q4_K_M", 6144)],
)
def test_perplexity_is_within_half_a_percent_of_stock(size, quant, n_tokens):
    stock = perplexity(load(smollm(size, quant)), n_tokens)
    for kernel in ("avx2", "auto"):
        ours = perplexity(load(smollm(size, quant), kernel), n_tokens)
        print(f"{size} {quant}: {stock:.4f} with llama.cpp's kernels, {ours:.4f} with {kernel}")
        assert ours != stock and ours == pytest.approx(stock, rel=0.005)
