"""Real contexts on the constructed models, and the loops that a host would write around them."""

import contextlib
import functools
import multiprocessing
import traceback

import llama_cpp
import numpy as np
import pytest
from llama_cpp._internals import LlamaBatch, LlamaContext, LlamaModel, LlamaSampler

from speculative_llama import SpeculativeLlama, Speculator
from speculative_llama._native.ffi import ffi
from speculative_llama._native.marshal import struct
from tests.models import model_path

# Costs under which drafts pay. Measured ones would make the tests depend on the machine.
PROFILE = "1=100 2=110 4=130 8=170 16=250 draft=5"
IS_OLDER_HOST = llama_cpp.__version__ == "0.3.36"
PROMPT = [1] + [byte + 3 for byte in b"Hello world"]
SETTINGS = {"verbose": False, "n_threads": 1, "n_threads_batch": 1, "n_ctx": 512}


needs_newer_host = pytest.mark.skipif(IS_OLDER_HOST, reason="this llama.cpp lacks it")


def plain(model, **settings):
    return llama_cpp.Llama(model_path(model), **SETTINGS | settings)


def speculative(model, kinds="auto", draft=None, options=None, **settings):
    return SpeculativeLlama(
        model_path(model),
        speculative=kinds,
        speculative_options=options,
        draft_model_path=draft and model_path(draft),
        **SETTINGS | {"cost_profile": PROFILE} | settings,
    )


def draft_context(spec):
    """The pointer, which the handle may have made itself."""
    spec._handle.call("speculative_get_info", found := struct("speculative_info"))
    return int(ffi.cast("uintptr_t", found.draft))


def assert_speculated(stats):
    """A dead drafter gives the right text too."""
    assert 0 < stats.accepted < stats.drafted, stats


def isolated(test):
    """Runs a test in a child process, so that an abort fails it alone."""

    def child(pipe, args, kwargs):
        try:
            test(*args, **kwargs)
        except BaseException:
            pipe.send(traceback.format_exc())
        else:
            pipe.send("")

    @functools.wraps(test)
    def parent(*args, **kwargs):
        # Only for single-threaded contexts: OpenMP's threads do not survive a fork.
        forking = multiprocessing.get_context("fork")
        receiver, sender = forking.Pipe(duplex=False)
        process = forking.Process(target=child, args=(sender, args, kwargs))
        process.start()
        sender.close()
        failure = "the child died"
        try:
            with contextlib.suppress(EOFError):
                failure = receiver.recv()
            process.join()
        finally:
            process.kill()  # if the test's time is up
        assert not failure and process.exitcode == 0, f"exit {process.exitcode}: {failure}"

    return parent


def load(name, mtp=False):
    llama_cpp.llama_backend_init()
    params = llama_cpp.llama_model_default_params()
    params.load_mtp = mtp
    return LlamaModel(path_model=model_path(name), params=params, verbose=False)


def context(model, **fields):
    """A context of a loaded or named model, with `fields` set in its parameters."""
    params = llama_cpp.llama_context_default_params()
    defaults = {"n_ctx": 512, "n_batch": 512, "n_threads": 1, "n_threads_batch": 1}
    defaults["flash_attn_type"] = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    for field, value in (defaults | fields).items():
        assert hasattr(params, field), field
        setattr(params, field, value)
    model = load(model) if isinstance(model, str) else model
    return LlamaContext(model=model, params=params, verbose=False)


def speculator(model, kinds, draft=None, options=None, **fields):
    """The target context and a speculator on it, with a draft context if the kinds need one."""
    mtp = "draft-mtp" in kinds
    target = context(load(model, mtp and not draft), **fields)
    second = None
    if draft or mtp:
        fields |= {"n_rs_seq": 0, "n_outputs_max": 0, "ctx_other": target.ctx}
        fields |= {"ctx_type": llama_cpp.LLAMA_CONTEXT_TYPE_MTP} if mtp else {}
        second = context(load(draft, mtp) if draft else target.model, **fields)
    return target, Speculator(target, kinds, options, draft=second, profile=PROFILE)


def sampler(seed=None, temperature=0.8):
    """Greedy without a seed."""
    chain = LlamaSampler()
    if seed is None:
        chain.add_greedy()
    else:
        chain.add_temp(temperature)
        chain.add_dist(seed)
    return chain


def decode(target, rows):
    """Decodes (token, position, sequence) rows. Returns them as process_batch takes them."""
    owner = LlamaBatch(n_tokens=len(rows), embd=0, n_seq_max=1)
    batch = owner.batch
    batch.n_tokens = len(rows)
    for i, (token, position, seq_id) in enumerate(rows):
        batch.token[i], batch.pos[i], batch.seq_id[i][0] = token, position, seq_id
        batch.n_seq_id[i] = batch.logits[i] = 1
    target.decode(owner)
    return (*map(list, zip(*rows, strict=True)), [True] * len(rows))


def run_of(tokens, position=0, seq_id=0):
    return [(token, position + i, seq_id) for i, token in enumerate(tokens)]


def logits(target, row=-1):
    return np.ctypeslib.as_array(target.get_logits_ith(row), (target.model.n_vocab(),)).copy()


def plain_tokens(model, n_tokens, seed=None, prompt=PROMPT, **fields):
    target, chain, tokens = context(model, **fields), sampler(seed), []
    decode(target, run_of(prompt))
    while len(tokens) < n_tokens:
        tokens.append(chain.sample(target))
        decode(target, run_of(tokens[-1:], len(prompt) + len(tokens) - 1))
    return tokens


def driven_tokens(spec, n_tokens, seed=None, prompt=PROMPT, seq_id=0):
    chain, tokens = sampler(seed), []
    spec.begin(seq_id=seq_id)
    spec.eval(prompt, seq_id)
    while len(tokens) < n_tokens:
        tokens.append(spec.sample(chain, seq_id))
        spec.eval(tokens[-1:], seq_id)
    return tokens


def host_loop_tokens(target, spec, n_tokens, prompts, seed=None):
    """Generates for {sequence: prompt}, all in the same batches. Returns {sequence: tokens}."""
    chains = {seq_id: sampler(seed) for seq_id in prompts}
    texts = {seq_id: list(prompt) for seq_id, prompt in prompts.items()}
    for seq_id, prompt in prompts.items():
        spec.begin(seq_id=seq_id)
        spec.process_batch(*decode(target, run_of(prompt, 0, seq_id)))
        texts[seq_id].append(chains[seq_id].sample(target))
    while live := [s for s in prompts if len(texts[s]) < len(prompts[s]) + n_tokens]:
        drafts = {seq_id: spec.draft(texts[seq_id][-1], seq_id) for seq_id in live}
        runs = [run_of(texts[s][-1:] + drafts[s], len(texts[s]) - 1, s) for s in live]
        spec.process_batch(*decode(target, [row for run in runs for row in run]))
        first_row, n_accepted = 0, {}
        for seq_id, draft in drafts.items():
            for index, guess in enumerate([*draft, None]):
                texts[seq_id].append(chains[seq_id].sample(target, first_row + index))
                if texts[seq_id][-1] != guess:
                    n_accepted[seq_id] = index
                    break
            first_row += len(draft) + 1
        for seq_id in live:
            if drafts[seq_id]:
                spec.accept(n_accepted[seq_id], seq_id)
    return {s: texts[s][len(prompt) :][:n_tokens] for s, prompt in prompts.items()}
