"""Microseconds that a step of `suffix` takes outside llama_decode and the sampler.

Run `python -m benchmarks.step_overhead "$(python -m tests.models dense)"` in a clone: that tiny
model repeats a cycle of tokens. Only the last token of the history is decoded, which keeps steps
short and changes nothing outside llama_decode.
"""

import argparse
import contextlib
import io
import itertools
import statistics
import time
from collections.abc import Callable

import llama_cpp
import numpy as np
from tabulate import tabulate

from speculative_llama import SpeculativeLlama, SpeculativeStats
from speculative_llama._native.ffi import ffi
from speculative_llama._native.marshal import pointer
from speculative_llama._native.runtime import runtime

BLOCK = 32
N_TOKENS = 40 * BLOCK
TEMPERATURE = 0.8
# With free rows, the planner drafts as much after a long history as after a short one.
DRAFTING = {"speculative_options": {"draft_n_max": 7}, "cost_profile": "1=100 2=100 8=100"}
SETTINGS = {"n_batch": 64, "n_threads": 1, "n_threads_batch": 1, "seed": 1, "verbose": False}
CYCLE_LENGTH = 32


class Meter:
    """Takes a reading after each block of tokens. The median passes over a busy moment."""

    def __init__(self, llm: SpeculativeLlama) -> None:
        self._llm = llm
        self._blocks: list[tuple[float, SpeculativeStats]] = []
        self._n_tokens = 0
        self._start = (time.perf_counter(), llm.speculative_stats)

    def count(self, *_: object) -> bool:
        self._n_tokens += 1
        if self._n_tokens % BLOCK == 0:
            now, stats = time.perf_counter(), self._llm.speculative_stats
            self._blocks.append((now - self._start[0], stats - self._start[1]))
            self._start = (time.perf_counter(), stats)
        return False

    def median(self, of: Callable[[float, SpeculativeStats], float]) -> float:
        # The first block also indexes the history.
        blocks = self._blocks[1:]
        return statistics.median(of(seconds, done) / done.steps for seconds, done in blocks)

    def overhead(self) -> float:
        return 1e6 * self.median(
            lambda seconds, of: seconds - of.verify_seconds - of.sample_seconds
        )


def with_history(path: str, n_tokens: int) -> SpeculativeLlama:
    """A model that seems to have written `n_tokens` tokens of its language."""
    steps = np.random.default_rng(0).choice([1, 5, 9], n_tokens, p=[0.8, 0.12, 0.08])
    n_ctx = n_tokens + 2 * N_TOKENS
    with contextlib.redirect_stderr(io.StringIO()):  # llama.cpp warns of so long a context
        llm = SpeculativeLlama(path, speculative="suffix", n_ctx=n_ctx, **DRAFTING, **SETTINGS)
    cycle = list(
        itertools.islice(llm.generate([llm.token_bos()], temp=0, history_scope=None), CYCLE_LENGTH)
    )
    llm.reset()
    llm.input_ids[:n_tokens] = np.take(cycle, steps.cumsum(), mode="wrap")
    llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(llm.ctx), False)
    llm.n_tokens = n_tokens - 1
    llama_cpp.Llama.eval(llm, [llm.input_ids[n_tokens - 1]])
    llm.eval(cycle[:1])
    return llm


def bare_calls(llm: SpeculativeLlama, meter: Meter) -> None:
    """The header's loop. It includes two calls through cffi for each token."""
    lib, handle = runtime().lib, llm._speculator._handle._pointer
    sampler, token = llm._init_sampler(temp=TEMPERATURE), ffi.new("int32_t *")
    chain = pointer("struct llama_sampler *", sampler.sampler)
    for _ in range(N_TOKENS):
        failed = lib.speculative_sample(handle, 0, chain, token)
        if failed or lib.speculative_eval(handle, 0, token, 1, 0):
            raise RuntimeError(ffi.string(lib.speculative_last_error()))
        meter.count()


def generate(llm: SpeculativeLlama, meter: Meter) -> None:
    for _ in itertools.islice(llm.generate([], temp=TEMPERATURE, reset=False), N_TOKENS):
        meter.count()


def complete(llm: SpeculativeLlama, meter: Meter, stream: bool = False) -> None:
    options = {"max_tokens": N_TOKENS, "temperature": TEMPERATURE, "stopping_criteria": meter.count}
    list(llm(llm._input_ids.tolist(), stream=stream, **options))


LOOPS = {
    "C": bare_calls,
    "generate": generate,
    "completion": complete,
    "stream": lambda llm, meter: complete(llm, meter, stream=True),
}


def measure(path: str, n_history: int) -> dict[str, float]:
    meters = {}
    for name, loop in LOOPS.items():
        llm = with_history(path, n_history)
        loop(llm, meters.setdefault(name, Meter(llm)))
        llm.close()
    return {
        "history": n_history,
        "tokens a step": meters["C"].median(lambda _, done: done.generated),
        "guesses a step": meters["C"].median(lambda _, done: done.drafted),
        "draft_ns": 1e6 * meters["C"].median(lambda _, done: done.draft_seconds),
        **{name: meter.overhead() for name, meter in meters.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--history", type=int, nargs="+", default=[2**n for n in (10, 13, 15, 17)])
    parser.add_argument("model")
    args = parser.parse_args()
    rows = [measure(args.model, n_history) for n_history in args.history]
    print(tabulate(rows, headers="keys", floatfmt=".1f"))
    print("\nTimes are microseconds a step, and each includes those to its left.")


if __name__ == "__main__":
    main()
