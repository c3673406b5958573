"""Threads on separate handles run at once. On one handle, C refuses and Python takes turns."""

import threading
from concurrent.futures import ThreadPoolExecutor

from llama_cpp._internals import LlamaSampler

from speculative_llama._native import cdef
from speculative_llama._native.ffi import text
from speculative_llama._native.runtime import runtime
from tests.engine.setups import (
    DRAFT_MODELS,
    LOOKUPS,
    MEMORIES,
    MTP,
    OTHER_HEADS,
    assert_plains_logits,
    plain_text,
)
from tests.support import PROMPT, assert_speculated, driven_tokens, isolated, logits


@isolated
def test_threads_on_separate_handles_each_get_plains_tokens():
    setups = [MEMORIES[0], LOOKUPS[3], DRAFT_MODELS[0], MTP[0], OTHER_HEADS[1]]
    speculators = [setup.open()[1] for setup in setups]
    start = threading.Barrier(len(setups))

    def generate(spec):
        start.wait()
        return driven_tokens(spec, 120)

    with ThreadPoolExecutor(len(setups)) as pool:
        results = list(pool.map(generate, speculators))
    for setup, spec, tokens in zip(setups, speculators, results, strict=True):
        assert PROMPT + tokens == plain_text(setup.model, 120)
        assert_speculated(spec.stats())


@isolated
def test_c_refuses_a_second_thread_and_gives_it_its_own_message():
    _, spec = MEMORIES[0].open()
    lib, handle, answers = runtime().lib, spec._handle._pointer, []

    def intrude():
        return lib.speculative_settle(handle), text(lib.speculative_last_error())

    with ThreadPoolExecutor(1) as pool:
        chain = LlamaSampler()
        chain.add_custom(lambda _: answers.append(pool.submit(intrude).result()))
        chain.add_greedy()
        spec.eval(PROMPT)
        own_message = text(lib.speculative_last_error())
        assert spec.sample(chain) == plain_text("dense", 1)[-1]
        [(status, message)] = answers
        assert status == cdef.SPECULATIVE_ERROR_BUSY and "in use" in message
        assert text(lib.speculative_last_error()) == own_message != message
        assert pool.submit(intrude).result()[0] == cdef.SPECULATIVE_OK


@isolated
def test_python_threads_on_one_object_take_turns():
    target, spec = MTP[0].open(n_seq_max=3)
    texts = [plain_text("hybrid-mtp", 60, PROMPT[: 3 + seq_id]) for seq_id in range(3)]

    def evaluate(seq_id):
        for token in texts[seq_id][:-1]:
            spec.eval([token], seq_id)
            spec.draft(9, seq_id)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(evaluate, range(3)))
    for seq_id, tokens in enumerate(texts):
        spec.eval(tokens[-1:], seq_id)
        assert_plains_logits(logits(target), "hybrid-mtp", tokens)
