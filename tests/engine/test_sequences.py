"""Sequences that share batches do not notice each other."""

import llama_cpp
import pytest

from speculative_llama import DecodeError, Speculator
from tests.engine.setups import (
    EVERYTHING,
    EXACT,
    MEMORIES,
    SNAPSHOTS,
    Setup,
    assert_plains_logits,
    on,
    plain_text,
)
from tests.support import (
    PROMPT,
    assert_speculated,
    context,
    decode,
    driven_tokens,
    host_loop_tokens,
    isolated,
    logits,
    run_of,
    sampler,
)

PROMPTS = {0: PROMPT, 1: PROMPT[:3], 2: PROMPT + PROMPT[1:8]}
N_TOKENS = 90
# They pool what they learn from all sequences.
POOLING = ("suffix", "ngram-mod")


@on(EVERYTHING)
@isolated
def test_three_prompts_at_once_equal_solo_runs(setup):
    target, spec = setup.open(n_seq_max=3)
    together = host_loop_tokens(target, spec, N_TOKENS, PROMPTS)
    for seq_id, prompt in PROMPTS.items():
        assert prompt + together[seq_id] == plain_text(setup.model, N_TOKENS, prompt)
        assert spec.stats(seq_id).accepted > 0
        if setup.kinds not in POOLING:
            solo_target, solo = setup.open()
            host_loop_tokens(solo_target, solo, N_TOKENS, {0: prompt})
            ours, theirs = spec.stats(seq_id), solo.stats()
            assert (ours.drafted, ours.accepted) == (theirs.drafted, theirs.accepted)


@on(EVERYTHING)
@isolated
def test_sequence_1_alone_equals_sequence_0(setup):
    (_, first), (_, second) = setup.open(), setup.open(n_seq_max=2, kv_unified=True)
    assert driven_tokens(second, N_TOKENS, seq_id=1) == driven_tokens(first, N_TOKENS)
    ours, theirs = second.stats(1), first.stats()
    assert (ours.drafted, ours.accepted) == (theirs.drafted, theirs.accepted)
    assert_speculated(ours)
    assert second.stats(0).generated == 0


@pytest.mark.parametrize("batches", [[[0], [1, 2]], [[0, 1, 2]]], ids=["later", "same"])
@isolated
def test_a_recurrent_state_that_other_sequences_displace_is_still_rolled_back(batches):
    """Sequence 0's state lies between the others', which llama.cpp then puts side by side."""
    target, spec = Setup("hybrid", "suffix", fields=SNAPSHOTS).open(n_seq_max=3)
    for seq_id in (1, 0, 2):
        spec.eval(PROMPTS[seq_id], seq_id)
    runs = {}
    for seq_id, guesses in {0: [5, 6, 7, 8], 1: [5], 2: [6]}.items():
        spec.suggest(guesses, seq_id)
        runs[seq_id] = run_of([9, *spec.draft(9, seq_id)], len(PROMPTS[seq_id]), seq_id)
    for batch in batches:
        spec.process_batch(*decode(target, [row for seq_id in batch for row in runs[seq_id]]))
    for seq_id, prompt in PROMPTS.items():
        spec.accept(0, seq_id)
        spec.eval([10], seq_id)
        assert_plains_logits(logits(target), "hybrid", [*prompt, 9, 10])


@on(MEMORIES)
@isolated
def test_a_settled_sequence_can_be_copied(setup):
    target, spec = setup.open(n_seq_max=2, kv_unified=True)
    spec.eval(PROMPT)
    text = [*PROMPT, spec.sample(sampler())]
    spec.suggest([5, 6, 7])
    spec.eval(text[-1:])
    spec.settle()
    assert spec.stats().drafted == 3
    llama_cpp.llama_memory_seq_cp(llama_cpp.llama_get_memory(target.ctx), 0, 1, -1, -1)
    spec.begin(text, 1)
    for seq_id in (1, 0):
        spec.eval([9], seq_id)
        assert_plains_logits(logits(target), setup.model, [*text, 9])


@pytest.mark.parametrize("n_seq_max", [2, 3])
@isolated
def test_making_a_handle_keeps_a_long_prompt_that_sequences_share(n_seq_max):
    """The context has no room for two copies of it."""
    target = context("dense", n_ctx=256, n_seq_max=n_seq_max, kv_unified=True, **EXACT)
    text = PROMPT * 15
    decode(target, run_of(text))
    llama_cpp.llama_memory_seq_cp(llama_cpp.llama_get_memory(target.ctx), 0, 1, -1, -1)
    if n_seq_max == 2:
        with pytest.raises(DecodeError, match="clear one of its sequences"):
            Speculator(target)
    else:
        Speculator(target).close()
    for seq_id in (0, 1):
        decode(target, run_of([9], len(text), seq_id))
        assert_plains_logits(logits(target), "dense", [*text, 9])


@on(MEMORIES)
@isolated
def test_making_a_handle_keeps_a_copy_that_llama_cpp_has_put_off(setup):
    target = context(setup.model, n_seq_max=2, **EXACT | setup.fields)
    decode(target, run_of(PROMPT, 0, 1))
    llama_cpp.llama_memory_seq_cp(llama_cpp.llama_get_memory(target.ctx), 1, 0, -1, -1)
    Speculator(target, "none").close()
    decode(target, run_of([9], len(PROMPT)))
    assert_plains_logits(logits(target), setup.model, [*PROMPT, 9])


def test_drafts_shrink_as_the_batch_fills():
    """Rows are free up to 8, and dear from there on."""

    def guesses_per_step(n_sequences):
        target = context("dense", n_seq_max=8, n_ctx=2048, **EXACT)
        spec = Speculator(target, "suffix", profile="1=100 8=105 9=160 16=500 32=1300")
        prompts = dict.fromkeys(range(n_sequences), PROMPT)
        found = host_loop_tokens(target, spec, N_TOKENS, prompts)
        assert PROMPT + found[0] == plain_text("dense", N_TOKENS)
        return spec.stats().drafted / spec.stats().steps

    alone, shared, full = map(guesses_per_step, (1, 3, 8))
    assert alone > shared > 0.1 > full
