"""What one request leaves for the next: nothing stale, and all that is saved."""

import itertools
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import llama_cpp
import pytest
from llama_cpp import LlamaDiskCache, LlamaRAMCache

from speculative_llama import SpeculativeLlama, VersionSkewError
from tests.llama.setups import (
    PROMPT,
    QUICK,
    SETUPS,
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
from tests.support import assert_speculated, isolated, logits, speculative

OTHER = "waltz, " + PROMPT[::-1][:30]


@every_setup
@isolated
def test_each_request_gets_a_fresh_objects_answer(setup):
    llm, plain = setup.load(), reference(setup.model)
    requests = [PROMPT * 3, "x", PROMPT, OTHER, PROMPT, PROMPT[:-3] + "zzz", PROMPT[:40], ""]
    for prompt in requests:
        plain.reset()
        # `Llama` counts the BOS of an empty prompt as generated too.
        assert_same(witnessed(llm, prompt, 25), witnessed(plain, prompt or [1], 25))
    assert_speculated(totals(llm))


@each([setup for setup in SETUPS if setup.kinds in ("auto", "suffix")])
@isolated
def test_scopes_and_forgetting_change_drafts_alone_even_inside_a_stream(setup):
    def calls(llm):
        replies = []
        for scope in ("a", "b", "a", None, ""):
            llm.history_scope = scope
            for index, chunk in enumerate(greedy(llm, stream=True)):
                replies.append(chunk)
                if index == 22 and scope != "a" and isinstance(llm, SpeculativeLlama):
                    llm.forget(scope)
        return replies, witnessed(llm)

    compare(setup, calls)


@every_setup
@isolated
def test_the_last_tokens_can_be_edited(setup):
    """Snapshots let a hybrid model keep this prefix, where plain decodes it all again."""

    def calls(llm):
        replies = [witnessed(llm)]
        for n_dropped in (1, 2, 3, 4, 1, 8):
            replies.append(witnessed(llm, [*llm._input_ids[:-n_dropped].tolist(), 50], 9))
        return replies

    compare(setup, calls)


@isolated
def test_llamas_own_loop_cuts_a_hybrid_back_no_further_than_it_can():
    llm, plain = Setup("hybrid").load(), reference("hybrid")
    for n_dropped in (2, 5, 7):
        greedy(llm)
        prompt = [*llm._input_ids[:-n_dropped].tolist(), 50]
        plain.reset()
        for model in (llm, plain):
            next(llama_cpp.Llama.generate(model, prompt, temp=0))
        assert_same(logits(llm._ctx), logits(plain._ctx))


def saved_midway(llm):
    """A pickled state from inside a generation, the text so far, and the next 60 tokens."""
    tokens = llm.generate(llm.tokenize(PROMPT.encode()), temp=0)
    *_, last = itertools.islice(tokens, 31)
    state = pickle.dumps(llm.save_state())
    return state, [*llm._input_ids.tolist(), last], list(itertools.islice(tokens, 60))


def resumed(llm, state, text):
    llm.load_state(pickle.loads(state))
    assert llm._input_ids.tolist() == text[:-1]
    return list(itertools.islice(llm.generate(text[-1:], temp=0, reset=False), 60))


@every_setup
@isolated
def test_states_pass_both_ways_between_plain_and_speculative(setup):
    llm, plain = setup.load(), reference(setup.model)
    ours, text, tokens = saved_midway(llm)
    theirs, *expected = saved_midway(plain)
    assert [text, tokens] == expected
    assert b"speculative_llama" not in ours
    assert resumed(plain, ours, text) == tokens
    for state, loader in [(theirs, setup.load()), (ours, setup.load()), (ours, llm)]:
        greedy(loader, OTHER, 10)
        assert resumed(loader, state, text) == tokens
        assert loader.speculative_stats.accepted > 0


def resume_all(jobs):
    objects = [(setup.load(), state, text) for setup, state, text in jobs]
    return [(resumed(llm, state, text), totals(llm)) for llm, state, text in objects]


@pytest.mark.parametrize(
    "setups", [QUICK, pytest.param(SETUPS, marks=pytest.mark.slow)], ids=["quick", "all"]
)
def test_a_new_process_goes_on_from_a_saved_state(setups):
    saved = [(setup, *saved_midway(setup.load())) for setup in setups]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        results = pool.submit(resume_all, [job[:3] for job in saved]).result()
    for (setup, _, _, expected), (tokens, stats) in zip(saved, results, strict=True):
        assert tokens == expected, setup
        assert stats.accepted > 0, setup


@isolated
def test_mtp_drafts_after_a_load_as_it_would_have_without_one():
    setup = Setup("hybrid-mtp", "draft-mtp")
    saver, loader = setup.load(), setup.load()
    greedy(saver, max_tokens=30)
    text = [*saver._input_ids.tolist(), 50]
    loader.load_state(saver.save_state())
    assert_same(greedy(loader, text), greedy(saver, text))
    ours, theirs = loader.speculative_stats, saver.speculative_stats
    assert (ours.drafted, ours.accepted) == (theirs.drafted, theirs.accepted)
    assert_speculated(ours)


@isolated
def test_the_state_of_another_kind_still_loads():
    state, text, tokens = saved_midway(Setup("dense", "draft-eagle3", "eagle3").load())
    for setup in (Setup("dense"), Setup("dense", "draft-dflash", "dflash")):
        llm = setup.load()
        assert resumed(llm, state, text) == tokens
        assert_speculated(llm.speculative_stats)


@every_setup
@pytest.mark.parametrize("where", ["memory", pytest.param("disk", marks=pytest.mark.slow)])
@isolated
def test_a_prompt_cache_is_filled_and_hit(setup, where, tmp_path):
    def calls(llm):
        folder = str(tmp_path / type(llm).__name__ / str(id(llm)))
        llm.set_cache(LlamaRAMCache() if where == "memory" else LlamaDiskCache(folder))
        loads, load_state = [], llm.load_state
        llm.load_state = lambda state: (loads.append(state.n_tokens), load_state(state))
        first = witnessed(llm)
        longer = [*llm._input_ids.tolist(), 50]
        return first, witnessed(llm, OTHER, 10), witnessed(llm, longer), loads

    assert compare(setup, calls)[-1]


@isolated
def test_a_state_that_cannot_be_read_leaves_the_object_usable():
    llm, other = speculative("dense"), speculative("hybrid")
    expected = llm("Hello there", max_tokens=20, temperature=0)["choices"]
    other("Hello there", max_tokens=20, temperature=0)
    with pytest.raises(RuntimeError, match="another model"):
        llm.load_state(other.save_state())
    assert llm.n_tokens == 0
    assert llm("Hello there", max_tokens=20, temperature=0)["choices"] == expected

    vars(state := llm.save_state())["session_format"] = 3
    with pytest.raises(VersionSkewError, match="format 3"):
        llm.load_state(state)
