"""Whatever is taken back, the target goes on as if it had never been decoded."""

import llama_cpp
import pytest
from llama_cpp._internals import LlamaSampler

from speculative_llama import CallOrderError
from tests.engine.setups import (
    EVERYTHING,
    MEMORIES,
    MTP,
    SNAPSHOTS,
    Setup,
    assert_plains_logits,
    on,
    plain_text,
)
from tests.support import (
    PROMPT,
    assert_speculated,
    decode,
    driven_tokens,
    host_loop_tokens,
    isolated,
    logits,
    run_of,
    sampler,
)

WRONG = 5  # no model says it


def wrong_at(index, guesses):
    return [WRONG if i == index else token for i, token in enumerate(guesses)]


@on(EVERYTHING)
@isolated
def test_the_driver_recovers_from_a_wrong_first_middle_or_last_guess(setup):
    target, spec = setup.open()
    text, chain, position = plain_text(setup.model, 20), sampler(), len(PROMPT)
    spec.eval(PROMPT)
    for index in (0, 2, 3, 4):
        before = spec.stats()
        spec.suggest(wrong_at(index, text[position + 1 : position + 5]))
        for token in text[position : position + index + 1]:
            assert spec.sample(chain) == token
            spec.eval([token])
        position += index + 1
        step = spec.stats() - before
        assert (step.drafted, step.accepted) == (4, index)
        assert_plains_logits(logits(target, spec.logits_row()), setup.model, text[:position])
    spec.eval(text[position:])
    assert_plains_logits(logits(target), setup.model, text)


@on(EVERYTHING)
@isolated
def test_a_host_loop_recovers_from_a_wrong_first_middle_or_last_guess(setup):
    target, spec = setup.open()
    text, position = plain_text(setup.model, 20), len(PROMPT)
    spec.eval(PROMPT)
    for index in (0, 2, 3, 4, 0):
        guesses = wrong_at(index, text[position + 1 : position + 5])
        spec.suggest(guesses)
        assert spec.draft(text[position]) == guesses
        spec.process_batch(*decode(target, run_of([text[position], *guesses], position)))
        position += index + 1
        assert_plains_logits(logits(target, index), setup.model, text[:position])
        spec.accept(index)


@on([*MEMORIES, *MTP])
@pytest.mark.parametrize("cuts", [[1], [4], [5], [9], [1, 1], [2, 6]], ids=str)
@isolated
def test_any_tail_can_be_undone_even_twice_or_past_the_snapshots(setup, cuts):
    """The last batch has five tokens, of which snapshots reach four."""
    target, spec = setup.open()
    text = plain_text(setup.model, 5)
    spec.eval(PROMPT)
    spec.eval(text[len(PROMPT) :])
    for cut in cuts:
        text = text[:-cut]
        spec.begin(text)
    spec.eval([9])
    assert_plains_logits(logits(target), setup.model, [*text, 9])


@isolated
def test_a_draft_longer_than_the_snapshots_is_cut_and_a_host_that_decodes_more_is_told():
    target, spec = Setup("hybrid", "suffix", fields=SNAPSHOTS).open()
    spec.eval(PROMPT)
    spec.suggest([WRONG] * 8)
    assert spec.draft(9) == [WRONG] * 4
    spec.process_batch(*decode(target, run_of([9, *[WRONG] * 8], len(PROMPT))))
    with pytest.raises(CallOrderError, match="no verified draft"):
        spec.accept(0)
    spec.begin([*PROMPT, 9])
    spec.eval([10])
    assert_plains_logits(logits(target), "hybrid", [*PROMPT, 9, 10])


@on([*MEMORIES, *MTP])
@isolated
def test_each_position_is_sampled_once_by_a_sampler_that_never_repeats_an_answer(setup):
    """It picks the best token, but on every third call the second best."""
    target, spec = setup.open()
    rows = []

    def pick(candidates):
        array = candidates.contents
        rows.append([array.data[token].logit for token in range(array.size)])
        ranked = sorted(range(array.size), key=rows[-1].__getitem__)
        array.selected = ranked[-2 if len(rows) % 3 == 0 else -1]

    chain, text = LlamaSampler(), list(PROMPT)
    chain.add_custom(pick)
    spec.eval(text)
    for n_sampled in range(1, 13):
        token = spec.sample(chain)
        assert len(rows) == n_sampled
        assert_plains_logits(rows[-1], setup.model, text)
        spec.suggest(plain_text(setup.model, 3, [*text, token])[-3:])
        spec.eval([token])
        text.append(token)
    assert_speculated(spec.stats())
    spec.settle()
    memory = llama_cpp.llama_get_memory(target.ctx)
    assert llama_cpp.llama_memory_seq_pos_max(memory, 0) == len(text) - 1


@pytest.mark.parametrize(("kinds", "draft"), [("suffix", None), ("draft-simple", "dense-draft")])
@isolated
def test_a_sliding_window_that_has_dropped_cells_equals_plain(kinds, draft):
    """The window's cache has 256 cells, so the text wraps around it."""
    target, spec = Setup("swa", kinds, draft).open(swa_full=False, n_ubatch=16)
    text = plain_text("swa", 400)
    prompt, rest = text[:300], text[300:]
    assert driven_tokens(spec, len(rest), prompt=prompt) == rest
    assert llama_cpp.llama_memory_seq_pos_min(llama_cpp.llama_get_memory(target.ctx), 0) > 100
    assert_speculated(spec.stats())
    spec.begin(text[:96])
    spec.eval(text[96:97])
    assert_plains_logits(logits(target), "swa", text[:97])
    assert host_loop_tokens(target, spec, 300, {0: text[:96]}) == {0: text[96:396]}
