"""The verification kernel beside llama.cpp's own: steps, operations, prompts, loading and memory.

Run `python -m benchmarks.kernel -m model.gguf` in a clone, on an idle machine. The two take turns,
and each time is the least of its rounds.
"""

import argparse
import collections
import ctypes
import dataclasses
import multiprocessing
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import llama_cpp
from llama_cpp._internals import LlamaBatch, LlamaContext
from llama_cpp._utils import suppress_stdout_stderr
from tabulate import tabulate

from speculative_llama import SpeculativeLlama
from speculative_llama.cli.arguments import integer
from speculative_llama.model_settings import ModelSettings
from speculative_llama.speculator import inspect_models
from speculative_llama.upstream import HOST_VERSION, cache_folder, llama_cpp_source

ROWS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
PROFILED_ROWS = (1, 8)
STOCK = "stock"


def load(settings: ModelSettings, kernel: str) -> llama_cpp.Llama:
    if kernel == STOCK:
        return llama_cpp.Llama(**settings.llama_arguments())
    return SpeculativeLlama(speculative="none", verify_kernel=kernel, **settings.llama_arguments())


def decode_ms(context: LlamaContext, position: int, n_tokens: int, all_logits: bool) -> float:
    """Decodes tokens from `position` on, in place of whatever was there."""
    context.kv_cache_seq_rm(0, position, -1)
    batch = LlamaBatch(n_tokens=n_tokens, embd=0, n_seq_max=1)
    tokens = [7 * (position + i) % context.model.n_vocab() for i in range(n_tokens)]
    batch.set_batch(tokens, position, all_logits)
    start = time.perf_counter()
    context.decode(batch)
    return 1000 * (time.perf_counter() - start)


def prompt_ms(context: LlamaContext, n_tokens: int) -> float:
    size = context.params.n_batch
    starts = range(0, n_tokens, size)
    return sum(decode_ms(context, start, min(size, n_tokens - start), False) for start in starts)


def footprint(settings: ModelSettings, kernel: str) -> tuple[float, float]:
    """Seconds to load, and peak megabytes after a step. It needs a process of its own."""
    start = time.perf_counter()
    llm = load(settings, kernel)
    seconds = time.perf_counter() - start
    decode_ms(llm._ctx, 0, 8, True)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


class Profiler:
    """A context that runs a node at a time, which adds some microseconds to each."""

    def __init__(self, llm: llama_cpp.Llama) -> None:
        text_of = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_void_p)
        self._operation = text_of(("ggml_op_desc", llama_cpp.llama_cpp._lib))
        self._name = text_of(("ggml_get_name", llama_cpp.llama_cpp._lib))
        self._start = 0.0
        self._ms: dict[str, float] = collections.defaultdict(float)
        params = llama_cpp.llama_context_params.from_buffer_copy(llm.context_params)
        params.cb_eval = llama_cpp.ggml_backend_sched_eval_callback(self._observe)
        with suppress_stdout_stderr(disable=False):
            self.context = LlamaContext(model=llm._model, params=params, verbose=False)

    def step(self, position: int, n_rows: int) -> dict[str, float]:
        self._ms = collections.defaultdict(float)
        decode_ms(self.context, position, n_rows, True)
        return dict(self._ms)

    def _observe(self, node: int, is_next: bool, _: object) -> bool:
        if is_next:
            self._start = time.perf_counter()
        else:
            elapsed = time.perf_counter() - self._start
            self._ms[self._kind(node)] += 1000 * elapsed
        return True

    def _kind(self, node: int) -> str:
        operation = self._operation(node).decode()
        if operation == "FLASH_ATTN_EXT" or self._name(node).startswith(b"kq"):
            return "attention"
        return "weight products" if operation == "MUL_MAT" else "other operations"


def print_table(title: str, rows: list[list[object]], headers: list[object], digits: int) -> None:
    table = tabulate(rows, [title, *map(str, headers)], "github", floatfmt=f".{digits}f")
    print(table, end="\n\n", flush=True)


def report_footprints(settings: ModelSettings, kernels: list[str], rounds: int) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = [[pool.apply(footprint, (settings, k)) for k in kernels] for _ in range(rounds)]
    rows: list[list[object]] = [
        [kernel, min(run[i][0] for run in runs), round(max(run[i][1] for run in runs))]
        for i, kernel in enumerate(kernels)
    ]
    print_table("loading", rows, ["seconds", "peak MB"], 2)


def report_steps(models: dict[str, llama_cpp.Llama], position: int, rounds: int) -> None:
    prompts, steps = collections.defaultdict(list), collections.defaultdict(list)
    for _ in range(min(rounds, 2)):
        for kernel, llm in models.items():
            prompts[kernel].append(prompt_ms(llm._ctx, position) / position)
    for _ in range(rounds):
        for n_rows in ROWS:
            for kernel, llm in models.items():
                steps[kernel, n_rows].append(decode_ms(llm._ctx, position, n_rows, True))
    curves = {kernel: [min(steps[kernel, n_rows]) for n_rows in ROWS] for kernel in models}
    in_ms: list[list[object]] = [[k, *curve, min(prompts[k])] for k, curve in curves.items()]
    print_table("ms for rows", in_ms, [*ROWS, "prompt token"], 1)
    single = curves[STOCK][0]
    relative: list[list[object]] = [[k, *(ms / single for ms in c)] for k, c in curves.items()]
    print_table("in stock single steps", relative, [*ROWS], 2)


def report_operations(models: dict[str, llama_cpp.Llama], position: int, rounds: int) -> None:
    kinds = ["weight products", "attention", "other operations"]
    rows: list[list[object]] = []
    for kernel, llm in models.items():
        profiler = Profiler(llm)
        prompt_ms(profiler.context, position)
        for n_rows in PROFILED_ROWS:
            steps = [profiler.step(position, n_rows) for _ in range(rounds)]
            rows.append([kernel, n_rows, *(min(step[kind] for step in steps) for kind in kinds)])
        profiler.context.close()
    print_table("ms by operation", rows, ["rows", *kinds], 1)


def avx2_libraries() -> Path:
    """The host's libraries, with a CPU backend that is built for AVX2 alone on first use."""
    build = cache_folder() / f"avx2-{HOST_VERSION}"
    libraries = build / "host"
    if not libraries.exists():
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=OFF", "-DLLAMA_BUILD_COMMON=OFF"]
        options += [f"-DGGML_{name}=ON" for name in ("AVX", "AVX2", "BMI2", "F16C", "FMA")]
        for arguments in (
            ["-S", str(llama_cpp_source()), "-B", str(build), "-G", "Ninja", *options],
            ["--build", str(build), "--target", "ggml-cpu"],
        ):
            subprocess.run(["cmake", *arguments], stdout=sys.stderr, check=True)
        staged = build / "staged"
        shutil.copytree(llama_cpp.llama_cpp._base_path, staged, dirs_exist_ok=True)
        for library in (build / "bin").glob("libggml-cpu.so*"):
            shutil.copy(library, staged)
        staged.rename(libraries)
    return libraries


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-m", "--model", type=Path, required=True, metavar="GGUF")
    add("-t", "--threads", type=integer(1), default=ModelSettings.threads)
    add("--position", type=integer(1), default=256, help="tokens of prompt before each step")
    add("--rounds", type=integer(1), default=5)
    add("--flash-attention", action=argparse.BooleanOptionalAction, default=True)
    add("--avx2", action="store_true", help="hold both to AVX2; builds a part of llama.cpp, once")
    args = parser.parse_args()
    if args.avx2 and os.environ.get("LLAMA_CPP_LIB_PATH") != str(avx2_libraries()):
        environment = os.environ | {"LLAMA_CPP_LIB_PATH": str(avx2_libraries())}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)

    settings = ModelSettings(str(args.model), threads=args.threads)
    settings = dataclasses.replace(
        settings,
        context=max(settings.context, args.position + max(ROWS)),
        flash_attention=args.flash_attention,
    )
    chosen = inspect_models(args.model, verify_kernel="avx2" if args.avx2 else True).kernel
    if not chosen:
        parser.error("the kernel is not used for this model on this machine; see docs/kernel.md")
    print(f"{args.model.name}, {args.threads} threads, position {args.position}")
    print(llama_cpp.llama_print_system_info().decode(), end="\n\n", flush=True)
    report_footprints(settings, [STOCK, chosen], args.rounds)
    models = {kernel: load(settings, kernel) for kernel in (STOCK, chosen)}
    report_steps(models, args.position, args.rounds)
    report_operations(models, args.position, args.rounds)


if __name__ == "__main__":
    main()
