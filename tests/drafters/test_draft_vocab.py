"""Under `auto`, a draft model scores only the likely part of its vocabulary."""

import llama_cpp
import numpy as np
import pytest

from speculative_llama import SpeculativeLlama
from tests.kernel.support import KERNELS
from tests.support import PROFILE, SETTINGS, assert_speculated, draft_context
from tools.models import model_file

ENGLISH = (
    "The flamingo is an elegant aquatic bird. Here is what is known of the way in which it lives:"
)
UNUSUAL = "".join(f"{word} " for word in ["ბაღი", "Zürich", "quokka", "Þórr", "xylem", "Nguyễn"])


def generate(prompt, kernel, kinds="auto", **options):
    """The reply, the statistics, and the last logits of the draft model."""
    llm = SpeculativeLlama(
        model_file("SmolLM2-135M", "Q8_0"),
        draft_model_path=None if kinds == "none" else model_file("SmolLM2-135M", "Q4_0"),
        speculative=kinds,
        speculative_options=options,
        verify_kernel=kernel,
        cost_profile=PROFILE,
        **SETTINGS | {"n_threads_batch": 2, "n_threads": 2},
    )
    reply = llm(prompt, max_tokens=3 if prompt == UNUSUAL else 24, temperature=0)["choices"]
    last = llama_cpp.llama_get_logits_ith(draft_context(llm._speculator) or llm.ctx, -1)
    return reply, llm, np.ctypeslib.as_array(last, (llm.n_vocab(),)).copy()


@pytest.mark.parametrize("kernel", KERNELS)
def test_it_scores_the_lowest_ids_and_those_of_the_text(kernel):
    reply, llm, scores = generate(ENGLISH, kernel, draft_vocab=16384)
    assert reply == generate(ENGLISH, kernel, "none")[0]
    assert_speculated(llm.speculative_stats)
    [scored], prompt = np.nonzero(scores > -1e6), llm.tokenize(ENGLISH.encode())
    assert max(prompt) > 16384 and {*range(16384), *prompt} <= {*scored.tolist()}
    assert len(scored) <= 16384 + 32 * llm.n_tokens


@pytest.mark.parametrize("kernel", KERNELS[:1])
@pytest.mark.parametrize(("prompt", "size"), [(ENGLISH, 0), (UNUSUAL, 32)])
def test_it_scores_all_when_asked_or_when_the_text_is_unusual(kernel, prompt, size):
    assert generate(prompt, kernel, draft_vocab=size)[2].min() > -1e6
