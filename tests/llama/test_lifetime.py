"""Closing, dropping, interrupting and sharing an object, and the memory that it takes."""

import contextlib
import ctypes
import gc
import itertools
import platform
import resource
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import speculative_llama
from speculative_llama import BusyError, CallOrderError
from speculative_llama._native.lock import Lock
from tests.llama.setups import (
    PROMPT,
    QUICK,
    SETUPS,
    Setup,
    assert_same,
    each,
    every_setup,
    greedy,
    reference,
    totals,
    witnessed,
)
from tests.server.running import wait_until
from tests.support import assert_speculated, isolated

MEGABYTE = 2**20


class HeapInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def allocated():
    """Bytes that malloc has handed out. Resident memory also holds what it keeps for reuse."""
    gc.collect()
    counts = ctypes.CFUNCTYPE(HeapInfo)(("mallinfo2", ctypes.CDLL(None)))().counts
    mapped, in_arenas = counts[4], counts[7]
    return mapped + in_arenas


def on_another_thread(call, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *args).result()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="asks glibc's allocator")
@each(SETUPS, quick=[Setup("dense", "auto", "dense-draft")])
@isolated
def test_fifty_rounds_leave_memory_flat(setup):
    def used():
        llm = setup.load(n_ctx=256)
        greedy(llm, max_tokens=8)
        return llm

    for _ in range(16):  # the kernel keeps the plans of as many recent graphs
        used().close()
    before = allocated()
    for _ in range(50):
        used().close()
    assert allocated() - before < MEGABYTE / 10
    with contextlib.closing(used()):
        assert allocated() - before > MEGABYTE


@every_setup
@isolated
def test_a_closed_object_refuses_every_call(setup):
    llm = setup.load()
    state, stream = llm.save_state(), greedy(llm, stream=True)
    next(stream)
    llm.close()
    llm.close()
    names = "save_state reset sample n_ctx n_vocab n_embd token_eos token_nl pooling_type"
    for call in [
        *(getattr(llm, name) for name in names.split()),
        lambda: next(stream),
        lambda: greedy(llm),
        lambda: llm.eval([1]),
        lambda: llm.tokenize(b"a"),
        lambda: llm.detokenize([5]),
        lambda: llm.load_state(state),
        lambda: llm.ctx,
        lambda: llm.model,
        lambda: setattr(llm, "speculative", "none"),
    ]:
        with pytest.raises(CallOrderError, match="closed"):
            call()


@every_setup
@isolated
def test_close_waits_for_a_call_on_another_thread(setup):
    llm = setup.load()
    closer = threading.Thread(target=llm.close)

    def start_closing(ids, logits):
        if len(ids) == len(PROMPT) + 10:
            closer.start()
        return logits

    assert_same(greedy(llm, logits_processor=[start_closing]), greedy(reference(setup.model)))
    closer.join()
    with pytest.raises(CallOrderError, match="closed"):
        greedy(llm)


@every_setup
@isolated
def test_a_half_read_stream_holds_nothing(setup):
    llm, expected = setup.load(), witnessed(reference(setup.model))
    kept = greedy(llm, stream=True)
    for stream in (kept, greedy(llm, stream=True)):
        assert len(list(itertools.islice(stream, 22))) == 22
    del stream
    assert_same(on_another_thread(witnessed, llm), expected)
    assert_speculated(totals(llm))


@isolated
def test_an_object_is_freed_with_its_last_reference():
    llm = Setup("dense", "auto", "dense-draft").load()
    next(greedy(llm, stream=True))
    alive = weakref.ref(llm)
    del llm
    assert alive() is None


@contextlib.contextmanager
def ctrl_c_at(moment):
    """Python looks for signals as it enters a function and as it comes back from a native one."""
    ours, moments = str(Path(speculative_llama.__file__).parent), itertools.count()

    def watch(frame, event, _):
        counts = event in ("call", "c_return") and frame.f_code.co_filename.startswith(ours)
        if counts and next(moments) == moment:
            raise KeyboardInterrupt

    # Python drops an interrupt that lands in the finaliser of some other test's garbage.
    gc.disable()
    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)
        gc.enable()


@every_setup
@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.slow)])
@isolated
def test_the_object_works_after_ctrl_c_at_any_moment(setup, stride):
    llm, plain = setup.load(), reference(setup.model)
    for moment in range(0, 330, stride):
        with pytest.raises(KeyboardInterrupt), ctrl_c_at(moment):
            greedy(llm, PROMPT[:40])
        text = llm._input_ids.tolist() or [1]
        plain.reset()
        assert_same(on_another_thread(witnessed, llm, text, 2), witnessed(plain, text, 2))


@each(QUICK)
@pytest.mark.parametrize("shared", [True, False], ids=["one object", "an object each"])
@isolated
def test_threads_get_their_own_answers(setup, shared):
    prompts = [PROMPT[start:] for start in range(6)]
    objects = [setup.load()] * 3 if shared else [setup.load() for _ in range(3)]
    plain = reference(setup.model)
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(witnessed, objects * 2, prompts))
    assert_same(replies, [witnessed(plain, prompt) for prompt in prompts])
    assert_speculated(totals(objects[0]))


@pytest.mark.skipif(not psutil.LINUX, reason="of GNU OpenMP")
@isolated
def test_loading_leaves_no_threads_that_would_slow_another_threads_decodes():
    before = psutil.Process().num_threads()
    llm = Setup("dense").load(n_threads=2, n_threads_batch=2)
    wait_until(lambda: psutil.Process().num_threads() == before, 10)
    greedy(llm)
    assert psutil.Process().num_threads() > before


@isolated
def test_a_stream_may_move_between_threads():
    stream = greedy(Setup("dense").load(), stream=True)
    chunks = [next(stream), on_another_thread(next, stream), *stream]
    assert_same(chunks, list(greedy(reference("dense"), stream=True)))


@pytest.mark.parametrize("own_call_between", [False, True])
@isolated
def test_a_generation_that_another_thread_overtook_is_refused(own_call_between):
    llm = Setup("dense").load()
    overtaken, later = llm.generate([1, 50]), greedy(llm, stream=True)
    next(overtaken)
    with ThreadPoolExecutor(1) as pool:
        chunks = [pool.submit(next, later).result()]
        if own_call_between:
            chunks.append(next(later))
        with pytest.raises(BusyError, match="another thread"):
            next(overtaken)
        chunks += pool.submit(list, later).result()
    assert_same(chunks, list(greedy(reference("dense"), stream=True)))


@pytest.mark.parametrize(
    "setup",
    [
        Setup("big-vocabulary"),
        pytest.param(Setup("big-vocabulary", "ngram-simple"), marks=pytest.mark.slow),
        pytest.param(Setup("big-vocabulary", "auto", "big-vocabulary"), marks=pytest.mark.slow),
    ],
    ids=str,
)
@isolated
def test_nothing_takes_context_times_vocabulary(setup):
    """That would be 20 GB, and 1.2 GB for the tokens that are used."""
    before = psutil.Process().memory_info().rss
    llm = setup.load(n_ctx=32_768)
    greedy(llm, PROMPT * 30, 30)
    assert llm.speculative_stats.accepted > 0
    assert llm.scores.shape == (llm.n_batch, 150_000)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
    assert peak - before < 500 * MEGABYTE


@isolated
def test_a_real_signal_never_leaves_the_lock_held():
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for _ in range(500):
        lock = Lock()
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 1e-3)
            while True:
                with lock:
                    pass
        assert not lock.locked()
