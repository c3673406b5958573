"""The verification kernel beside llama.cpp's own: steps, operations, prompts, loading and memory.

Run `python -m benchmarks.kernel -m model.gguf` in a clone, on an idle machine. The contenders take
turns, the machine's limits are measured between them, and each figure is the median of its rounds.
"""

import argparse
import collections
import multiprocessing
import os
import resource
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import llama_cpp
from tabulate import tabulate

from benchmarks.limits import Machine, Work
from benchmarks.steps import Profiler, Stepper
from speculative_llama import SpeculativeLlama
from speculative_llama.cli.arguments import integer
from speculative_llama.model_settings import CONTEXT, ModelSettings
from speculative_llama.speculator import inspect_models
from tools.llama_builds import libraries_with

ROWS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
PROFILED_ROWS = (1, 8)
STOCK = "stock"
CACHE_TYPES = {
    "f16": llama_cpp.GGML_TYPE_F16,
    "q8_0": llama_cpp.GGML_TYPE_Q8_0,
    "q4_0": llama_cpp.GGML_TYPE_Q4_0,
}


def load(settings: ModelSettings, kernel: str) -> llama_cpp.Llama:
    if kernel == STOCK:
        return llama_cpp.Llama(**settings.llama_arguments())
    return SpeculativeLlama(speculative="none", verify_kernel=kernel, **settings.llama_arguments())


def footprint(settings: ModelSettings, kernel: str) -> tuple[float, float, float]:
    """Seconds to load and to a first token, and peak megabytes. It needs a process of its own."""
    # A virtual machine gives free pages back to its host, and getting them again can take longer
    # than the load. So another process uses them just before.
    size = 2 * Path(settings.model).stat().st_size + (1 << 30)
    subprocess.run([sys.executable, "-c", f"import numpy; numpy.ones({size}, 'u1')"], check=True)
    start = time.perf_counter()
    llm = load(settings, kernel)
    loaded = time.perf_counter() - start
    llm.eval(range(8))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return loaded, time.perf_counter() - start, peak


def print_table(title: str, rows: list[list[Any]], headers: list[Any], style: str) -> None:
    table = tabulate(rows, [title, *map(str, headers)], "github", floatfmt=style)
    print(table, end="\n\n", flush=True)


def report_footprints(settings: ModelSettings, kernels: list[str], rounds: int) -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        runs = [[pool.apply(footprint, (settings, k)) for k in kernels] for _ in range(rounds)]
    rows = [
        [kernel, *map(median, zip(*(run[i] for run in runs), strict=True))]
        for i, kernel in enumerate(kernels)
    ]
    print_table("loading", rows, ["seconds", "to a first token", "peak MB"], ".2f")


def report_steps(steppers: Mapping[str, Stepper], kernel: str, args: argparse.Namespace) -> None:
    machine, work = Machine(args.threads), Work.of_model(args.model)
    prompts = collections.defaultdict(list)
    for _ in range(min(args.rounds, 3) if args.position <= 1024 else 1):
        for name, stepper in steppers.items():
            prompts[name].append(stepper.prompt_ms(args.position) / max(args.position, 1))
    n_bytes = work.n_bytes + next(iter(steppers.values())).cache_bytes()

    # By name and rows: milliseconds, shares of both limits, and the cost of a change of size.
    figures = collections.defaultdict(list)
    bandwidths, peaks = [], []
    for _ in range(args.rounds):
        for n_rows in args.rows:
            for name, stepper in steppers.items():
                bandwidths.append(machine.bandwidth())
                peaks.append(machine.peak(kernel))
                first, ms = stepper.step_ms(n_rows), stepper.step_ms(n_rows)
                read = 1000 * n_bytes / bandwidths[-1] / ms
                multiplied = 1000 * n_rows * work.n_weights / peaks[-1] / ms
                figures[name, n_rows].append((ms, read, multiplied, first - ms))

    def medians(index: int) -> list[list[Any]]:
        return [
            [name, *(median(each[index] for each in figures[name, n]) for n in args.rows)]
            for name in steppers
        ]

    def spread(rates: list[float]) -> str:
        return f"{median(rates) / 1e9:.0f} ({min(rates) / 1e9:.0f} to {max(rates) / 1e9:.0f})"

    print(f"A row meets {work.n_weights / 1e6:.0f}M weights; a step reads {n_bytes / 1e6:.0f} MB.")
    print(f"Limits: {spread(bandwidths)} GB/s; {spread(peaks)} G multiplications/s in {kernel}.\n")
    in_ms = [[*row, median(prompts[row[0]])] for row in medians(0)]
    print_table("ms for rows", in_ms, [*args.rows, "prompt token"], ".2f")
    print_table("of the bandwidth", medians(1), args.rows, ".0%")
    print_table("of the multiply peak", medians(2), args.rows, ".0%")
    print_table("more ms after another size", medians(3), args.rows, ".1f")


def report_operations(profilers: Mapping[str, Profiler], args: argparse.Namespace) -> None:
    columns = {}
    for name, profiler in profilers.items():
        profiler.prompt_ms(args.position)
        for n_rows in PROFILED_ROWS:
            steps = [profiler.ms_by_kind(n_rows) for _ in range(args.rounds)]
            columns[f"{name}: {n_rows}"] = {k: median(s[k] for s in steps) for k in steps[0]}
    totals = sum(map(collections.Counter, columns.values()), collections.Counter[str]())
    kinds = [kind for kind, _ in totals.most_common(10)]
    rows = [[name, *(column.get(kind, 0.0) for kind in kinds)] for name, column in columns.items()]
    print_table("ms by operation", rows, kinds, ".1f")


def narrow_libraries(instruction_set: str) -> Path:
    """The host's libraries, with a CPU backend that is built for no more than this on first use."""
    options = ["-DCMAKE_BUILD_TYPE=Release"]
    options += [f"-DGGML_{name}=ON" for name in ("AVX", "AVX2", "BMI2", "F16C", "FMA")]
    options.append(f"-DGGML_AVX_VNNI={'ON' if instruction_set == 'avx-vnni' else 'OFF'}")
    return libraries_with("ggml-cpu", instruction_set, options)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("-m", "--model", type=Path, required=True, metavar="GGUF")
    add("-t", "--threads", type=integer(1), default=ModelSettings.threads)
    add("--position", type=integer(0), default=256, help="tokens of prompt before each step")
    add("--rows", type=integer(1), nargs="+", default=list(ROWS), help="the sizes of the steps")
    add("--rounds", type=integer(1), default=5)
    add("--flash-attention", action=argparse.BooleanOptionalAction, help="by default, both ways")
    add("--cache-type", choices=CACHE_TYPES, default="f16", help="others need flash attention")
    add("--snapshots", type=integer(0), default=0, help="of a recurrent state, as for drafts")
    parts = ["loading", "steps", "operations"]
    add("--report", choices=parts, nargs="+", default=parts)
    for name in ("avx2", "avx-vnni"):
        text = f"hold both to {name}; builds a part of llama.cpp, once"
        add(f"--{name}", dest="narrow", action="store_const", const=name, help=text)
    args = parser.parse_args()
    if args.narrow and os.environ.get("LLAMA_CPP_LIB_PATH") != str(narrow_libraries(args.narrow)):
        environment = os.environ | {"LLAMA_CPP_LIB_PATH": str(narrow_libraries(args.narrow))}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], environment)
    args.kernel = inspect_models(args.model, verify_kernel=args.narrow or True).kernel
    if not args.kernel:
        parser.error("the kernel is not used for this model on this machine; see docs/kernel.md")
    return args


def main() -> None:
    args = parse_arguments()
    # A recurrent model's steps follow each other.
    context = max(CONTEXT, args.position + 2 * args.rounds * sum(args.rows))
    settings = ModelSettings(str(args.model), threads=args.threads, context=context)
    print(f"{args.model.name}, {args.threads} threads, position {args.position}")
    print(llama_cpp.llama_print_system_info().decode(), end="\n\n", flush=True)
    if "loading" in args.report:
        report_footprints(settings, [STOCK, args.kernel], args.rounds)

    models = {kernel: load(settings, kernel) for kernel in (STOCK, args.kernel)}
    flashes = [False, True] if args.cache_type == "f16" else [True]
    cache = CACHE_TYPES[args.cache_type]
    fields = {"type_k": cache, "type_v": cache, "n_rs_seq": args.snapshots}
    contenders = {
        kernel + ", flash" * flash: (llm, fields | {"flash_attn_type": int(flash)})
        for kernel, llm in models.items()
        for flash in (flashes if args.flash_attention is None else [args.flash_attention])
    }
    if "steps" in args.report:
        steppers = {name: Stepper(llm, **more) for name, (llm, more) in contenders.items()}
        report_steps(steppers, args.kernel, args)
        del steppers
    if "operations" in args.report:
        report_operations({n: Profiler(llm, **more) for n, (llm, more) in contenders.items()}, args)


if __name__ == "__main__":
    main()
