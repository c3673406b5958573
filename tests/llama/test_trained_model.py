"""On trained weights, where llama.cpp's arithmetic is the same for small batches."""

import functools

import pytest
from llama_cpp import Llama

from speculative_llama import SpeculativeLlama
from tests.support import PROFILE, assert_speculated
from tools.smollm import smollm

CODE = """def area(width, height):
    return width * height

def border(width, height):
    return 2 * (width + height)
"""
MESSAGES = [{"role": "user", "content": f"Add a docstring to each function:\n\n{CODE}"}]
SETTINGS = {
    "flash_attn": True,
    "n_ctx": 256,
    "n_threads": 1,
    "n_threads_batch": 1,
    "verbose": False,
}
SAMPLING = [{"temperature": 0}, {"temperature": 0.7, "seed": 3}]


def reply(llm, sampling):
    llm.reset()
    return llm.create_chat_completion(MESSAGES, max_tokens=90, **sampling)["choices"]


@functools.cache
def plain_replies(verify_kernel):
    """The kernel rounds in its own way, so with it plain decoding is the kind "none"."""
    load = functools.partial(SpeculativeLlama, speculative="none") if verify_kernel else Llama
    llm = load(str(smollm("135M", "Q8_0")), **SETTINGS)
    return [reply(llm, sampling) for sampling in SAMPLING]


@pytest.mark.parametrize(
    ("kinds", "options"),
    [
        ("auto", {}),
        ("suffix", {}),
        ("ngram-simple", {"ngram_simple_size_n": 2, "ngram_simple_size_m": 7}),
        ("ngram-map-k", {"ngram_map_k_size_n": 2, "ngram_map_k_size_m": 7}),
        ("ngram-map-k4v", {"ngram_map_k4v_size_n": 2, "ngram_map_k4v_size_m": 7}),
        ("ngram-mod", {"ngram_mod_n_match": 2, "ngram_mod_n_min": 2, "ngram_mod_n_max": 7}),
        ("draft-simple", {}),
    ],
)
@pytest.mark.parametrize("verify_kernel", [False, True])
def test_every_kind_gives_plains_reply(kinds, options, verify_kernel):
    llm = SpeculativeLlama(
        smollm("135M", "Q8_0"),
        speculative=kinds,
        speculative_options=options,
        draft_model_path=smollm("135M", "Q4_0") if kinds == "draft-simple" else None,
        cost_profile=PROFILE,
        verify_kernel=verify_kernel,
        **SETTINGS,
    )
    assert [reply(llm, sampling) for sampling in SAMPLING] == plain_replies(verify_kernel)
    assert_speculated(llm._speculator.stats())
