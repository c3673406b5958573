"""One call loads a model the right way, and a host that samples for itself verifies trees."""

import contextlib

import llama_cpp
import numpy as np
import pytest

from speculative_llama import ArgumentError, CallOrderError, FileError, IncompatibleError
from speculative_llama._native import cdef
from speculative_llama._native.ffi import ffi, text
from speculative_llama._native.marshal import Config, pointer, string, struct
from speculative_llama._native.runtime import runtime
from tests.engine.setups import EXACT
from tests.kernel.support import RUNNABLE
from tests.models import model_path
from tests.support import PROFILE, PROMPT, context, decode, isolated, plain_tokens, run_of


def address(value):
    return int(ffi.cast("uintptr_t", value))


@contextlib.contextmanager
def loaded(model, kinds="auto", draft=None, options=None, profile=PROFILE, **fields):
    paths = {
        "model_path": string(model_path(model)),
        "draft_path": string(draft and model_path(draft)),
    }
    paths["profile"] = string(profile)
    config, llm = Config(kinds, options), struct("speculative_loaded")
    asked = struct("speculative_loading", **paths | {"n_threads": 1, "n_ctx": 512} | fields)
    runtime().call("speculative_load", config.pointer, asked, llm)
    try:
        runtime().call("speculative_get_info", llm.handle, info := struct("speculative_info"))
        yield llm, info
    finally:
        runtime().lib.speculative_free(llm.handle)


@isolated
def test_it_loads_what_each_model_needs():
    with loaded("dense.Q8_0") as (_, info):
        assert text(info.kernel) == [*RUNNABLE[-1:], ""][0] and not info.draft
        assert (info.max_branches > 1) == bool(RUNNABLE)
    with loaded("hybrid-mtp") as (_, info):
        assert info.target_rollback == cdef.SPECULATIVE_ROLLBACK_BOUNDED
        assert text(info.kinds).endswith("draft-mtp") and info.draft
    with loaded("dense", draft="eagle3") as (llm, info):
        assert text(info.kinds).endswith("draft-eagle3")
        assert llama_cpp.llama_n_ctx(address(llm.context)) == 512


@isolated
def test_it_stores_the_costs_that_it_measures(tmp_path):
    folder = string(tmp_path)
    for _ in range(100):  # a busy moment gives none to keep
        with loaded("dense", profile=None, cache_folder=folder) as (_, info):
            if text(info.profile):
                break
    [stored] = tmp_path.glob("profiles/*")
    stored.write_text("1=77 2=78")
    with loaded("dense", profile=None, cache_folder=folder) as (_, info):
        assert text(info.profile) == "1=77 2=78"


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (FileError, {"model_path": string("absent.gguf")}),
        (ArgumentError, {"model_path": ffi.NULL}),
        (ArgumentError, {"n_threads": 2**31}),
        (IncompatibleError, {"kinds": "draft-mtp"}),
        (IncompatibleError, {"model": "eagle3"}),
    ],
)
@isolated
def test_what_cannot_be_loaded_is_refused(error, arguments):
    with pytest.raises(error), loaded(**{"model": "dense"} | arguments):
        pass


@pytest.mark.parametrize("model", ["dense.Q8_0", "hybrid-mtp"])
@isolated
def test_a_tiny_context_ends_nothing(model):
    nowhere = string("")
    for n_ctx in (1, 2, 3, 5, 17):
        with loaded(model, n_ctx=n_ctx, profile=None, cache_folder=nowhere) as (llm, _):
            runtime().call("speculative_eval", llm.handle, 0, PROMPT, len(PROMPT), 0)


def tree_step(handle, target, token):
    """Returns the tokens that follow `token`, and the rows that they came from."""
    guesses, parents, count = ffi.new("int32_t[16]"), ffi.new("int32_t[16]"), ffi.new("uint32_t *")
    runtime().call("speculative_draft_tree", handle, 0, token, guesses, parents, 16, count)
    runtime().call("speculative_decode_draft", handle, 0)
    children = {(parents[i] + 1, guesses[i]): i + 1 for i in range(count[0])}
    tokens, rows = [], [0]
    while rows[-1] is not None:
        logits = llama_cpp.llama_get_logits_ith(target, rows[-1])
        tokens.append(int(np.ctypeslib.as_array(logits, (259,)).argmax()))
        rows.append(children.get((rows[-1], tokens[-1])))
    if count[0]:
        runtime().call("speculative_accept", handle, 0, rows[-2])
    return tokens, rows[:-1]


@pytest.mark.parametrize("owns_rollback", [False, True])
@isolated
def test_a_host_that_samples_for_itself_verifies_trees(owns_rollback):
    target, made = (
        context("dense", n_seq_max=8, kv_unified=True, **EXACT),
        ffi.new("speculative_handle **"),
    )
    config, profile = Config("auto", {"tree_branches": 8}), string("1=100 16=130")
    host = struct("speculative_host", profile=profile, n_branch_seqs=7)
    host.target = pointer("struct llama_context *", target.ctx)
    host.flags = cdef.SPECULATIVE_HOST_OWN_ROLLBACK * owns_rollback
    runtime().call("speculative_init", config.pointer, host, made)
    decode(target, run_of(PROMPT[:-1]))
    runtime().call("speculative_begin", made[0], 0, PROMPT[:-1], len(PROMPT) - 1)
    with pytest.raises(CallOrderError, match="no draft to decode"):
        runtime().call("speculative_decode_draft", made[0], 0)

    tokens, n_left_over, took_a_branch = [*PROMPT], 0, False
    while len(tokens) < 300:
        added, rows = tree_step(made[0], target.ctx, tokens[-1])
        tokens += added
        took_a_branch |= rows != [*range(len(rows))]
        n_left_over += llama_cpp.llama_memory_seq_pos_max(target.memory, 0) + 2 - len(tokens)
        target.kv_cache_seq_rm(0, len(tokens) - 1, -1)
    assert tokens[len(PROMPT) :] == plain_tokens("dense", len(tokens) - len(PROMPT), **EXACT)
    assert took_a_branch and (n_left_over > 0) == owns_rollback
    runtime().call("speculative_get_stats", made[0], 0, stats := struct("speculative_stats"))
    assert 0 < stats.accepted < stats.drafted and stats.generated == len(tokens) - len(PROMPT)
    if owns_rollback:
        with pytest.raises(CallOrderError, match="OWN_ROLLBACK"):
            runtime().call("speculative_eval", made[0], 0, [5], 1, 0)
