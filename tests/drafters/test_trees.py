"""Token trees: a sequence id for each branch, in one batch."""

import llama_cpp
import numpy as np
import pytest

from speculative_llama import ArgumentError, IncompatibleError, Speculator
from tests import support
from tests.support import PROMPT, assert_speculated, isolated

# Rows so cheap that the planner takes every branch that it can.
CHEAP = "1=100 4=101 16=104 32=108 draft=1"
TREES = {"tree_branches": 8}


def with_trees(model="dense", kinds="auto", draft=None, options=TREES, **settings):
    return support.speculative(model, kinds, draft, options, cost_profile=CHEAP, **settings)


def complete(llm, prompt=PROMPT, **settings):
    answer = llm.create_completion(prompt, **{"max_tokens": 200, "seed": 5} | settings)
    return answer["choices"], answer["usage"], llm._input_ids.tolist()


@pytest.mark.parametrize("temperature", [0, 0.8, 2])
@pytest.mark.parametrize("flash_attn", [False, True])
@pytest.mark.parametrize("expansion", ["chance", "frequency", "recency"])
def test_trees_give_plain_tokens(temperature, flash_attn, expansion):
    llm = with_trees(options=TREES | {"tree_expansion": expansion}, flash_attn=flash_attn)
    plain = support.plain("dense", flash_attn=flash_attn)
    assert llm.speculative_info.max_branches == 8
    for prompt in (PROMPT, PROMPT[:5], PROMPT + PROMPT[1:]):
        expected = complete(plain, prompt, temperature=temperature)
        assert complete(llm, prompt, temperature=temperature) == expected
        assert_speculated(llm.speculative_stats)


def test_branches_add_accepted_tokens():
    def steps(n_branches):
        llm = with_trees(options={"tree_branches": n_branches})
        complete(llm, temperature=2, max_tokens=400)
        return llm.speculative_stats.steps

    assert steps(16) < 0.95 * steps(1)


def test_a_draft_model_joins_the_tree():
    llm = with_trees(draft="dense-draft")
    assert llm.speculative_info.max_branches == 8
    sources = []
    watch = {"stopping_criteria": lambda *_: sources.append(llm.last_token_source)}
    assert complete(llm, temperature=1, **watch) == complete(support.plain("dense"), temperature=1)
    assert_speculated(llm.speculative_stats)
    assert "model" in sources


@pytest.mark.parametrize(
    ("model", "draft"),
    [("swa", None), ("recurrent", None), ("hybrid", None), ("dense", "eagle3")],
)
def test_drafts_stay_chains_where_the_memory_or_a_head_needs_them(model, draft):
    llm = with_trees(model, draft=draft)
    assert llm.speculative_info.max_branches == 1
    assert llm.context_params.n_seq_max == 1
    assert complete(llm, temperature=1) == complete(support.plain(model), temperature=1)
    assert_speculated(llm.speculative_stats)


@pytest.mark.parametrize("n_free", range(1, 18, 2))
def test_a_tree_fits_the_cells_that_are_left(n_free):
    prompt = (PROMPT * 30)[: 256 - n_free]
    llm, plain = with_trees(n_ctx=256), support.plain("dense", n_ctx=256)
    complete(llm, temperature=2)  # so that it has guesses to branch on
    plain.reset(), llm.reset()
    assert complete(llm, prompt, temperature=2) == complete(plain, prompt, temperature=2)
    assert (llm.speculative_stats.drafted > 0) == (n_free > 1)


def test_saved_state_holds_no_branch_and_loads_in_plain_llama():
    llm, plain = with_trees(), support.plain("dense")
    *_, text = complete(llm, temperature=2, max_tokens=60)
    assert_speculated(llm.speculative_stats)
    plain.load_state(llm.save_state())
    memory = llama_cpp.llama_get_memory(llm.ctx)
    assert [llama_cpp.llama_memory_seq_pos_max(memory, seq) for seq in range(1, 8)] == [-1] * 7
    assert complete(plain, [*text, 70], temperature=1) == complete(llm, [*text, 70], temperature=1)


def test_two_sequences_take_turns_with_the_spare_ids():
    target = support.context("dense", n_seq_max=6, kv_unified=True)
    spec = Speculator(target, profile=CHEAP, n_branch_seqs=4)
    prompts = [PROMPT, PROMPT[:6]]
    texts, chains = [list(prompt) for prompt in prompts], [support.sampler(3), support.sampler(3)]
    for turn in range(8):
        seq = turn % 2
        spec.eval(texts[seq] if turn < 2 else texts[seq][-1:], seq)
        for step in range(25):
            texts[seq].append(spec.sample(chains[seq], seq))
            if step < 24:
                spec.eval(texts[seq][-1:], seq)
    for seq, prompt in enumerate(prompts):
        expected = support.plain_tokens("dense", 100, 3, prompt)
        np.testing.assert_array_equal(texts[seq][len(prompt) :], expected)
        assert_speculated(spec.stats(seq))
    with pytest.raises(ArgumentError, match="ids 0 to 1"):
        spec.begin(seq_id=2)


@isolated
def test_spare_ids_that_cannot_work_are_refused():
    with pytest.raises(IncompatibleError, match="kv_unified"):
        Speculator(support.context("dense", n_seq_max=4), n_branch_seqs=3)
    with pytest.raises(ArgumentError, match="n_seq_max"):
        Speculator(support.context("dense", n_seq_max=4, kv_unified=True), n_branch_seqs=4)
