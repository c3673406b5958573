"""A reply that ends in the middle of an accepted draft."""

import llama_cpp
import pytest

from tests.llama.setups import (
    PROMPT,
    assert_same,
    every_setup,
    forcing,
    greedy,
    reference,
    text_of,
    totals,
    witnessed,
)
from tests.support import assert_speculated, isolated
from tools.models.byte_vocabulary import EOS

N_PROMPT = len(PROMPT) + 1
ENDINGS = {
    "eos": lambda text, n: {"logits_processor": forcing({N_PROMPT + n: EOS}.get)},
    "stop": lambda text, n: {"stop": [text[n : n + 3]]},
    "max_tokens": lambda text, n: {"max_tokens": n},
    "criterion": lambda text, n: {"stopping_criteria": lambda ids, _: len(ids) >= N_PROMPT + n},
}


def n_decoded(llm):
    llama_cpp.llama_synchronize(llm.ctx)
    counts = llama_cpp.llama_perf_context(llm.ctx)
    return counts.n_p_eval + counts.n_eval


def n_guesses_held(llm):
    return (
        llama_cpp.llama_memory_seq_pos_max(llm._internals.context().given.memory, 0)
        + 1
        - llm.n_tokens
    )


@every_setup
@pytest.mark.parametrize("ending", ENDINGS)
@isolated
def test_the_reply_and_the_next_turn_equal_plains(setup, ending):
    llm, plain = setup.load(), reference(setup.model)
    text, held = text_of(greedy(plain)), []
    for length in (5, 10, 11, 16, 21, 26):
        options = ENDINGS[ending](text, length) | {"stream": length % 2 == 1}
        replies = [greedy(one, **options) for one in (llm, plain)]
        assert_same(*[list(reply) if options["stream"] else reply for reply in replies])
        held.append(n_guesses_held(llm))

        second_turn = plain._input_ids.tolist() + plain.tokenize(b" and so", add_bos=False)
        before = n_decoded(llm)
        assert_same(witnessed(llm, second_turn, 1), witnessed(plain, second_turn, 1))
        assert n_decoded(llm) - before <= len(" and so")
    assert_speculated(totals(llm))
    # A known length is the one ending that no draft reaches past.
    assert ending == "max_tokens" or max(held) > 0


@every_setup
@isolated
def test_an_exact_prefix_hit_samples_from_the_last_kept_token(setup):
    llm, plain = setup.load(), reference(setup.model)
    for length in range(24, 30):
        for one in (llm, plain):
            greedy(one, **ENDINGS["criterion"]("", length))
        kept = plain._input_ids.tolist()
        assert_same(witnessed(llm, kept, 3), witnessed(plain, kept, 3))
    assert_speculated(totals(llm))
