"""An object says what holds its speed back, and fits itself to the model."""

import logging
import os

import llama_cpp
import pytest

from speculative_llama import SpeculativeLlama
from speculative_llama._generation import fitting
from tests.kernel.support import AVAILABLE, HAS_AMX
from tests.support import PROFILE, speculative
from tools.models import model_file

under_kernel = pytest.mark.skipif(not AVAILABLE or HAS_AMX, reason="needs the kernel")


@under_kernel
def test_a_covered_model_has_no_reason_and_logs_nothing(caplog):
    with caplog.at_level(logging.INFO, "speculative_llama"):
        info = speculative("dense.Q8_0").speculative_info
    assert (info.kernel_share, info.reasons, caplog.messages) == (1, (), [])


@under_kernel
@pytest.mark.parametrize(
    ("model", "settings", "reason", "is_warning"),
    [
        ("dense", {}, "kernel: llama.cpp multiplies the weights that are in f32; a file in", True),
        ("dense", {}, "trees: they pay only where", False),
        ("dense.Q8_0", {"verify_kernel": False}, "kernel: it is switched off", False),
        ("dense.Q8_0", {"type_k": llama_cpp.GGML_TYPE_F32}, "kernel: llama.cpp computes", True),
        ("hybrid.Q8_0", {}, "trees: this model's recurrent layers", False),
        ("dense.Q8_0", {"draft": "eagle3"}, "trees: these kinds", False),
        ("dense.Q8_0", {"kinds": "ngram-mod"}, "drafts: these kinds draft whether", False),
        ("dense.Q8_0", {"kinds": "none"}, "drafts: the kind", False),
        ("hybrid-mtp", {"kinds": "suffix"}, "drafts: the model's MTP layers", False),
        ("dense.Q8_0", {"cost_profile": "1=100 4=300"}, "rows: 4 take 3 times as long", False),
        ("dense.Q8_0", {"n_threads_batch": os.cpu_count() + 1}, "threads: ", True),
        ("glm4-nextn", {}, "heads: drafting without the model's MTP layers", True),
    ],
)
def test_a_reason_is_given_and_logged_once(model, settings, reason, is_warning, caplog):
    with caplog.at_level(logging.INFO, "speculative_llama"):
        info = speculative(model, **settings).speculative_info
    assert [each for each in info.reasons if each.startswith(reason)], info.reasons
    [record] = [each for each in caplog.records if each.getMessage().startswith(reason)]
    assert (record.levelno == logging.WARNING) == is_warning


@under_kernel
def test_the_share_counts_the_weights_that_the_kernel_takes():
    assert speculative("dense").speculative_info.kernel_share == 0
    assert speculative("dense", verify_kernel="avx2").speculative_info.kernel_share == 1


@pytest.mark.parametrize(("n_affordable", "n_ctx"), [(100, 4096), (6200, 6144), (10**6, 8192)])
def test_an_automatic_context_fits_the_model_and_the_memory(monkeypatch, n_affordable, n_ctx):
    bytes_of_a_token = 30 * 3 * 64 * 2 * 2  # layers, heads, their size, keys and values, F16
    monkeypatch.setattr(fitting, "memory_to_spare", lambda: n_affordable * bytes_of_a_token)
    path = model_file("SmolLM2-135M", "Q8_0")
    llm = SpeculativeLlama(path, n_ctx="auto", cost_profile=PROFILE, verbose=False)
    assert llm.n_ctx() == len(llm.input_ids) == n_ctx


@under_kernel
@pytest.mark.parametrize(("model", "is_on"), [("dense.Q8_0", True), ("dense", False)])
def test_automatic_flash_attention_goes_with_the_kernel(model, is_on):
    chosen = speculative(model, flash_attn="auto").context_params.flash_attn_type
    assert (chosen == llama_cpp.LLAMA_FLASH_ATTN_TYPE_ENABLED) == is_on
