"""A sequence is saved in one process and goes on in another."""

import ctypes
import pickle
import struct

import llama_cpp
import numpy as np
import pytest

from speculative_llama import ArgumentError, CallOrderError, IncompatibleError, VersionSkewError
from tests.engine.setups import (
    EVERYTHING,
    EXACT,
    MEMORIES,
    MTP,
    OTHER_HEADS,
    WITH_MODELS,
    on,
    plain_text,
)
from tests.support import (
    IS_OLDER_HOST,
    PROMPT,
    assert_speculated,
    context,
    decode,
    driven_tokens,
    isolated,
    run_of,
    sampler,
)

HEADER = struct.Struct("=4sIQQQ")
N_SAVED = 80


def fnv1a(data):
    digest = 0xCBF29CE484222325
    for byte in data:
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


def memory_of(target, seq_id=0):
    size = llama_cpp.llama_state_seq_get_size(target.ctx, seq_id)
    buffer = (ctypes.c_uint8 * size)()
    assert llama_cpp.llama_state_seq_get_data(target.ctx, buffer, size, seq_id) == size
    return bytes(buffer)


def restore(target, memory, seq_id=0):
    buffer = (ctypes.c_uint8 * len(memory)).from_buffer_copy(memory)
    assert llama_cpp.llama_state_seq_set_data(target.ctx, buffer, len(memory), seq_id)


def go_on(spec, text, seq_id=0):
    """Evaluates the first token that was not saved, and checks the rest."""
    before, chain = spec.stats(seq_id), sampler()
    spec.eval(text[N_SAVED : N_SAVED + 1], seq_id)
    for token in text[N_SAVED + 1 :]:
        assert spec.sample(chain, seq_id) == token
        spec.eval([token], seq_id)
    return spec.stats(seq_id) - before


@on(EVERYTHING)
def test_a_new_process_goes_on_with_the_same_tokens_and_drafts(setup, tmp_path):
    shape = {"n_seq_max": 2, "kv_unified": True}

    @isolated
    def save():
        target, spec = setup.open(**shape)
        text = plain_text(setup.model, 160)
        driven_tokens(spec, N_SAVED - len(PROMPT))
        state = spec.save_state()
        saved = (text, memory_of(target), state, go_on(spec, text))
        (tmp_path / "saved").write_bytes(pickle.dumps(saved))

    @isolated
    def load():
        text, memory, state, unbroken = pickle.loads((tmp_path / "saved").read_bytes())
        target, spec = setup.open(**shape)
        restore(target, memory, 1)
        spec.begin(text[:N_SAVED], 1)
        spec.load_state(state, 1)
        resumed = go_on(spec, text, 1)
        assert_speculated(resumed)
        if setup in WITH_MODELS and setup.draft != "recurrent-draft":
            draft_memory = llama_cpp.llama_get_memory(spec._contexts[1].given.ctx)
            assert llama_cpp.llama_memory_seq_pos_min(draft_memory, 1) == 0
        # With a dense target, llama.cpp keeps back one hidden state of EAGLE-3's.
        if setup in WITH_MODELS and (setup.model, setup.draft) != ("dense", "eagle3"):
            assert (resumed.drafted, resumed.accepted) == (unbroken.drafted, unbroken.accepted)

    save()
    load()


@on(EVERYTHING)
@isolated
def test_drafting_resumes_from_the_targets_state_alone(setup):
    text, plain = plain_text(setup.model, 160), context(setup.model, **EXACT)
    decode(plain, run_of(text[:N_SAVED]))
    target, spec = setup.open()
    restore(target, memory_of(plain))
    spec.begin(text[:N_SAVED])
    assert_speculated(go_on(spec, text))


@isolated
def test_format_1_without_a_head_is_these_bytes():
    _, spec = MEMORIES[0].open()
    spec.eval(PROMPT)
    tokens = fnv1a(np.int32(PROMPT).tobytes())
    assert spec.save_state() == HEADER.pack(b"SPST", 1, tokens, 0, fnv1a(b""))


@isolated
def test_format_1_with_mtp_holds_the_hidden_row_and_the_draft_context():
    target, spec = MTP[0].open()
    spec.eval(PROMPT)
    row_size = 4 * target.model.n_embd()
    state = spec.save_state()
    row = state[HEADER.size + 8 :][:row_size]
    assert np.frombuffer(row, np.float32).std() > 0.1
    payload = struct.pack("=Q", row_size) + row + memory_of(spec._contexts[1].given)
    tokens = fnv1a(np.int32(PROMPT).tobytes())
    version = 0xFFFF0001 if IS_OLDER_HOST else 1  # the upper half is llama.cpp's format, less 4
    header = HEADER.pack(b"SPST", version, tokens, target.model.n_params(), fnv1a(payload))
    assert state == header + payload


@isolated
def test_a_state_that_does_not_fit_is_refused_and_the_sequence_goes_on():
    (_, spec), (_, other) = MTP[0].open(), OTHER_HEADS[0].open()
    text = plain_text("hybrid-mtp", 160)
    spec.eval(text[: N_SAVED - 1])
    earlier = spec.save_state()
    spec.eval(text[N_SAVED - 1 : N_SAVED])
    other.eval(text[:N_SAVED])
    state = spec.save_state()
    for bad, error, cause in [
        (b"", ArgumentError, "damaged"),
        (state[:-1], ArgumentError, "damaged"),
        (state[:-1] + bytes([state[-1] ^ 1]), ArgumentError, "damaged"),
        (state[:4] + struct.pack("=I", 2) + state[8:], VersionSkewError, "format 2"),
        (earlier, CallOrderError, "other tokens"),
        (other.save_state(), IncompatibleError, "another kind or draft model"),
    ]:
        with pytest.raises(error, match=cause):
            spec.load_state(bad)
    assert spec.save_state() == state
    assert_speculated(go_on(spec, text))
