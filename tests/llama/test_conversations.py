"""Kept texts give the logits of a prompt that is decoded anew."""

import random

import pytest

from speculative_llama._generation.conversations import Conversations, Turn
from speculative_llama._generation.request import Request
from tests.llama.setups import (
    PROMPT,
    QUICK,
    SETUPS,
    Setup,
    assert_same,
    each,
    greedy,
    reference,
    totals,
    witnessed,
)
from tests.models.language import CYCLE_TOKENS
from tests.support import assert_speculated, isolated


def in_turn(conversations, audience):
    return Request(None, prompt_cache=Turn(conversations, audience))


@each(SETUPS)
@isolated
def test_interleaved_conversations_reuse_their_own_prompts(setup):
    llm, plain, chance = setup.load(), reference(setup.model), random.Random(0)
    conversations = Conversations(2**30)
    texts = {name: ([1, *CYCLE_TOKENS[start:]], 0) for start, name in enumerate("abc")}
    for name in "abacbbcaabc":
        prompt, n_earlier = texts[name]
        request = in_turn(conversations, name)
        reply = witnessed(llm, prompt, 20, request=request)
        plain.reset()
        assert_same(reply, witnessed(plain, prompt, 20))
        assert n_earlier - 8 <= request.usage.cached_tokens < len(prompt)
        # A template may write the reply differently, and the prompt's last tokens too.
        answered = llm._input_ids.tolist()
        kept = answered[: chance.choice([len(answered), len(prompt) + 5, len(prompt) - 3])]
        texts[name] = [*kept, 50, *chance.choices(CYCLE_TOKENS, k=12)], min(len(prompt), len(kept))
    assert_speculated(totals(llm))


@each([each for each in QUICK if each.model in ("dense", "hybrid-mtp")])
def test_an_audience_comes_to_share_an_opening(setup):
    llm, conversations = setup.load(), Conversations(2**30)

    def n_cached(audience, ending):
        greedy(llm, PROMPT + ending * 20, 5, request=(request := in_turn(conversations, audience)))
        return request.usage.cached_tokens

    assert [n_cached("ours", ending) for ending in "123"][-1] == len(PROMPT) + 1
    assert n_cached("theirs", "3") == n_cached(None, "3") == n_cached(None, "3") == 0


@pytest.mark.parametrize(("room", "kept"), [(0, ""), (1.5, "c"), (2.5, "bc"), (9, "abc")])
def test_the_least_recently_used_go_when_memory_is_full(room, kept):
    llm = Setup("dense").load()
    greedy(llm, PROMPT, 5)
    size = llm._decoder.snapshot().n_bytes
    for name in "abc":
        conversations = Conversations(int(room * size))
        for audience in ["a", "b", "c", None, name]:
            greedy(llm, PROMPT, 5, request=(request := in_turn(conversations, audience)))
        assert (request.usage.cached_tokens > 0) == (name in kept)
