"""The edges of the context and of a batch."""

import dataclasses

import pytest

from speculative_llama import DecodeError, IncompatibleError
from tests.engine.test_kinds import HEADS
from tests.llama.setups import (
    PROMPT,
    Setup,
    assert_same,
    compare,
    each,
    every_setup,
    greedy,
    reference,
    totals,
    witnessed,
)
from tests.models.attention import WINDOW
from tests.models.language import CYCLE_TOKENS
from tests.support import isolated

N_CTX = 256
TEXT = [1, *CYCLE_TOKENS * 40]


@every_setup
@isolated
def test_prompts_that_leave_few_cells_end_as_plain(setup):
    def calls(llm):
        with pytest.raises(ValueError, match="exceed context window"):
            greedy(llm, TEXT[:N_CTX])
        return [greedy(llm, TEXT[: N_CTX - free], max_tokens=None) for free in range(17, 0, -1)]

    options = setup.options | ({} if setup.loaded_as else {"draft_n_max": 16})
    replies = compare(dataclasses.replace(setup, options=options), calls, n_ctx=N_CTX)
    assert {reply["usage"]["total_tokens"] for reply in replies} == {N_CTX}


@every_setup
@pytest.mark.parametrize("sizes", [{"n_batch": 32}, {"n_batch": 32, "n_ubatch": 5}], ids=str)
@isolated
def test_a_prompt_longer_than_a_batch_is_split(setup, sizes):
    compare(setup, lambda llm: witnessed(llm, TEXT[:100], 100), **sizes)


@every_setup
@isolated
def test_a_batch_of_one_leaves_no_room_for_drafts(setup):
    llm = setup.load(n_batch=1)
    expected = witnessed(reference(setup.model, n_batch=1), TEXT[:100], 10)
    assert_same(witnessed(llm, TEXT[:100], 10), expected)
    assert llm.speculative_info.max_draft == totals(llm).drafted == 0


@pytest.mark.parametrize("head", HEADS)
@isolated
def test_a_micro_batch_smaller_than_a_heads_block_is_clamped_or_refused(head):
    setup = Setup("dense", f"draft-{head}", head)
    if head == "lilicorr":
        with pytest.raises(IncompatibleError, match="raise n_batch and n_ubatch"):
            setup.load(n_ubatch=3)
    else:
        compare(setup, witnessed, n_ubatch=3)


@each([Setup("dense"), Setup("hybrid-mtp", "draft-mtp"), Setup("dense", "auto", "eagle3")])
@isolated
def test_generating_past_the_context_raises_and_leaves_the_object_working(setup):
    llm = setup.load(n_ctx=N_CTX)
    with pytest.raises(DecodeError, match="context is full"):
        list(llm.generate(TEXT[:200], temp=0))
    assert llm.n_tokens == N_CTX
    assert_same(witnessed(llm), witnessed(reference(setup.model)))


@isolated
def test_a_recurrent_model_goes_on_past_the_context_as_plain_does():
    def calls(llm):
        tokens = llm.generate(TEXT[:100], temp=0)
        return [(next(tokens), index % 50 or bool(llm.ctx)) for index in range(300)]

    compare(Setup("recurrent"), calls, n_ctx=N_CTX)


@each([Setup("swa"), Setup("swa", "draft-simple", "dense-draft")], quick=[Setup("swa")])
@isolated
def test_a_sliding_window_that_has_dropped_cells_gives_a_fresh_objects_answer(setup):
    """`Llama` itself reuses a prefix whose window is gone."""
    settings = {"swa_full": False, "n_ubatch": 32, "n_ctx": 1024}
    llm = setup.load(**settings)
    for prompt in (TEXT[: 20 * WINDOW], TEXT[: 3 * WINDOW], PROMPT):
        assert_same(witnessed(llm, prompt), witnessed(reference("swa", **settings), prompt))
    assert totals(llm).accepted > 0
