"""Misuse gets an error, and the handle still works afterwards."""

import pytest
from llama_cpp._internals import LlamaSampler

from speculative_llama import ArgumentError, CallOrderError
from speculative_llama._native import cdef
from speculative_llama._native.ffi import ffi
from speculative_llama._native.runtime import runtime
from tests.support import (
    PROMPT,
    assert_speculated,
    decode,
    driven_tokens,
    isolated,
    plain_tokens,
    run_of,
    sampler,
    speculator,
)


def prefill(target, spec):
    spec.begin()
    spec.process_batch(*decode(target, run_of(PROMPT)))


def verify(target, spec):
    prefill(target, spec)
    spec.suggest([10, 11])
    spec.process_batch(*decode(target, run_of([9, *spec.draft(9)], len(PROMPT))))


def verify_and_accept(target, spec):
    verify(target, spec)
    spec.accept(1)


def draft_only(target, spec):
    prefill(target, spec)
    spec.suggest([10, 11])
    assert spec.draft(9)


def nothing(target, spec):
    pass


def evaluate(target, spec):
    spec.eval(PROMPT)


MISUSES = {
    "accept before any draft": (prefill, lambda s: s.accept(1), CallOrderError),
    "accept nothing before any draft": (prefill, lambda s: s.accept(0), CallOrderError),
    "accept before verifying": (draft_only, lambda s: s.accept(1), CallOrderError),
    "accept twice": (verify_and_accept, lambda s: s.accept(1), CallOrderError),
    "accept too many": (verify, lambda s: s.accept(3), ArgumentError),
    "accept 65536": (verify, lambda s: s.accept(65536), ArgumentError),
    "accept a negative count": (verify, lambda s: s.accept(-1), ArgumentError),
    "draft before accepting": (verify, lambda s: s.draft(9), CallOrderError),
    "eval before accepting": (verify, lambda s: s.eval([9]), CallOrderError),
    "draft before begin": (nothing, lambda s: s.draft(9), CallOrderError),
    "sample before eval": (nothing, lambda s: s.sample(sampler()), CallOrderError),
    "begin with undecoded tokens": (nothing, lambda s: s.begin(PROMPT), CallOrderError),
    "report an undecoded batch": (
        prefill,
        lambda s: s.process_batch([9], [len(PROMPT)], [0], [True]),
        CallOrderError,
    ),
    "report an empty batch": (prefill, lambda s: s.process_batch([], [], [], []), ArgumentError),
    "a sampler that picks nothing": (evaluate, lambda s: s.sample(LlamaSampler()), ArgumentError),
    "begin sequence 1": (nothing, lambda s: s.begin(seq_id=1), ArgumentError),
    "draft for sequence -1": (prefill, lambda s: s.draft(9, -1), ArgumentError),
    "accept for sequence 99": (verify, lambda s: s.accept(1, 99), ArgumentError),
    "draft after token 259": (prefill, lambda s: s.draft(259), ArgumentError),
    "eval token -1": (nothing, lambda s: s.eval([-1]), ArgumentError),
    "eval token 2**40": (nothing, lambda s: s.eval([2**40]), ArgumentError),
    "suggest token 259": (prefill, lambda s: s.suggest([259]), ArgumentError),
}


@pytest.mark.parametrize(
    ("model", "kinds", "draft"),
    [
        ("dense", "suffix", None),
        ("dense", "ngram-simple", None),
        ("dense", "draft-simple", "dense-draft"),
        ("hybrid-mtp", "draft-mtp", None),
    ],
)
@pytest.mark.parametrize("misuse", MISUSES)
@isolated
def test_misuse_is_refused_and_the_handle_still_works(misuse, model, kinds, draft):
    target, spec = speculator(model, kinds, draft, n_rs_seq=3)
    prepare, call, error = MISUSES[misuse]
    prepare(target, spec)
    with pytest.raises(error):
        call(spec)
    before = spec.stats()
    assert driven_tokens(spec, 150) == plain_tokens(model, 150)
    assert_speculated(spec.stats() - before)


@isolated
def test_a_refused_accept_leaves_the_draft_outstanding():
    target, spec = speculator("dense", "suffix")
    verify(target, spec)
    with pytest.raises(ArgumentError, match="2 tokens"):
        spec.accept(3)
    spec.accept(2)
    assert spec.stats().accepted == 2


@isolated
def test_nulls_and_unsized_structs_get_a_status():
    _, spec = speculator("dense", "suffix")
    lib, handle, null = runtime().lib, spec._handle._pointer, ffi.NULL
    number, count = ffi.new("int32_t *"), ffi.new("uint32_t *")
    statuses = [
        lib.speculative_init(null, null, null),
        lib.speculative_inspect(null, null, null, null),
        lib.speculative_option_describe(0, null),
        lib.speculative_begin(null, 0, number, 1),
        lib.speculative_begin(handle, 0, null, 1),
        lib.speculative_eval(handle, 0, null, 1, 0),
        lib.speculative_sample(handle, 0, null, number),
        lib.speculative_draft(handle, 0, 9, null, 4, count),
        lib.speculative_draft(handle, 0, 9, number, 1, null),
        lib.speculative_process_batch(handle, null),
        lib.speculative_get_stats(handle, 0, null),
        lib.speculative_get_stats(handle, 0, ffi.new("speculative_stats *")),
    ]
    assert set(statuses) == {cdef.SPECULATIVE_ERROR_ARGUMENT}
    assert b"struct_size" in ffi.string(lib.speculative_last_error())
    lib.speculative_free(null)
    assert driven_tokens(spec, 50) == plain_tokens("dense", 50)


@isolated
def test_closing_the_context_closes_its_speculator_first():
    target, spec = speculator("hybrid-mtp", "draft-mtp", n_rs_seq=3)
    target.close()
    with pytest.raises(CallOrderError, match="closed"):
        spec.begin()


@isolated
def test_the_driver_does_not_sample_the_row_of_a_guess_that_the_host_rejected():
    target, spec = speculator("dense", "none")
    spec.begin()
    spec.process_batch(*decode(target, run_of(PROMPT)))
    spec.suggest([20, 21])
    spec.process_batch(*decode(target, run_of([9, *spec.draft(9)], len(PROMPT))))
    spec.accept(1)
    spec.begin([*PROMPT, 9, 20])
    with pytest.raises(CallOrderError, match="speculative_eval"):
        spec.sample(sampler())
    spec.eval([30])
    assert [spec.sample(sampler())] == plain_tokens("dense", 1, prompt=[*PROMPT, 9, 20, 30])
