"""Measures `speculative cache` beside llama-lookup-create and llama-lookup-stats.

    python benchmarks/ngram_cache.py --work FOLDER TEXT_FOLDER...

The replayed text is held out of the first text folder. docs/caches.md has the method and results.
"""

import argparse
import bisect
import hashlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import llama_cpp
import numpy as np
from llama_cpp._internals import LlamaContext
from tabulate import tabulate

from speculative_llama import Speculator
from speculative_llama._formats.ngram_records import COUNT, read_rows
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.bench.upstream_tools import upstream_tool
from tools.smollm import smollm

MB = 10**6
SUFFIXES = {".py", ".pyi", ".c", ".cpp", ".h", ".hpp", ".cu", ".md", ".rst"}
REQUESTS, CONTEXT, DRAFT = 35, 4096, 8
REPLAYED_BYTES = 600_000  # more than those requests take
OURS = [sys.executable, "-m", "speculative_llama.cli", "cache"]


@dataclass(frozen=True)
class Run:
    output: str
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int

    def number(self, label: str) -> float:
        """The one that the output has after `label`."""
        [found] = re.findall(rf"{label} *[:=] +([\d,.]+)", self.output)
        return float(found.replace(",", ""))

    def cpu_milliseconds(self, label: str) -> float:
        """Both programs time by the clock, so this takes off the share that other processes had."""
        return self.number(label) * min(self.cpu_seconds / self.wall_seconds, 1)


def run(*command: object) -> Run:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        child = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if child.returncode:
        sys.exit(f"{command[0]} failed:\n{output[-2000:]}")
    wall_seconds = time.perf_counter() - started
    return Run(output, usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss * 1024)


def distinct_texts(folders: Sequence[Path]) -> Iterator[bytes]:
    """Folder by folder, each in a seeded order."""
    seen = set()
    for folder in folders:
        paths = sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES)
        random.Random(0).shuffle(paths)
        for path in filter(Path.is_file, paths):
            text = path.read_text("utf-8-sig", "replace").replace("\0", "").encode()
            if len(text) < MB and (digest := hashlib.sha256(text).digest()) not in seen:
                seen.add(digest)
                yield text


def write_texts(folders: Sequence[Path], work: Path, megabytes: Sequence[int]) -> None:
    """The replayed text comes first, and each corpus is the start of all that follows it."""
    for size in megabytes:
        texts = distinct_texts(folders)
        for name, n_bytes in (("replayed", REPLAYED_BYTES), (size, size * MB)):
            with (work / f"{name}.txt").open("wb") as file:
                while file.tell() < n_bytes:
                    if (text := next(texts, None)) is None:
                        sys.exit(f"the folders hold less than {size} MB of text; name more")
                    file.write(text)


def upstream(tool: str, model: Path, text: Path, *arguments: object) -> Run:
    settings = ("-c", CONTEXT, "-t", 1, "--no-escape")
    return run(upstream_tool(tool), "-m", model, "-f", text, *settings, *arguments)


def count_digest(cache: Path) -> tuple[int, int]:
    """The sum of a file's counts, and a hash of them that their order does not change."""
    total = digest = 0
    for rows in read_rows(cache):
        hashes = np.zeros(len(rows), np.uint64)
        for column in rows.T:
            hashes = (hashes ^ hashes >> np.uint64(29) ^ column.astype(np.uint64)) * np.uint64(
                0x9E3779B97F4A7C15
            )
        total += int(rows[:, COUNT].sum())
        digest += int(hashes.sum())
    return total, digest % 2**64


def compare_create(model: Path, work: Path, size: int) -> dict[str, object]:
    text, their_cache, our_cache = (work / f"{size}.{end}" for end in ("txt", "bin", "ours.bin"))
    theirs = upstream("llama-lookup-create", model, text, "-lcs", their_cache)
    ours = run(*OURS, "create", text, "-m", model, "-o", our_cache, "-t", 1)
    digest = count_digest(our_cache)
    return {
        "text MB": size,
        "tokens": digest[0] + 2,
        "file MB": their_cache.stat().st_size / MB,
        "same counts": digest == count_digest(their_cache),
        "their CPU s": theirs.cpu_seconds,
        "our CPU s": ours.cpu_seconds,
        "their peak MB": theirs.peak_bytes / MB,
        "our peak MB": ours.peak_bytes / MB,
    }


def start_of(text: str, n_tokens: int, vocabulary: Vocabulary) -> str:
    """The start that has that many tokens, give or take a few."""

    def count(end: int) -> int:
        return len(next(vocabulary.tokenize([text[:end]])))

    end = bisect.bisect(range(len(text)), n_tokens, key=count)
    return text[:end]


def bytes_to_draft(model: Path, cache: Path, n_sequences: int) -> int:
    """By how much peak memory grows as a cache is loaded and each sequence drafts from it."""

    def peak() -> int:
        return 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0])

    llm = llama_cpp.Llama(str(model), n_ctx=256, n_threads=1, n_threads_batch=1, verbose=False)
    params = llm.context_params
    params.n_seq_max, params.n_ctx = n_sequences, 256 * n_sequences
    with Speculator(LlamaContext(model=llm._model, params=params, verbose=False), "none") as spec:
        prompt = llm.tokenize(b"if __name__ == '__")
        for seq_id in range(n_sequences):
            spec.begin(seq_id=seq_id)
            spec.eval(prompt[:-1], seq_id)
        Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
        before = peak()
        spec.configure("ngram-cache", {"lookup_cache_static": cache})
        if not all(spec.draft(prompt[-1], seq_id) for seq_id in range(n_sequences)):
            raise RuntimeError("a sequence drafted nothing; give folders that hold Python")
        return peak() - before


def replays(model: Path, text: Path, cache: Path | None) -> tuple[Run, Run]:
    """Upstream's, and ours."""
    their_options = ("--spec-draft-n-max", DRAFT, *(("-lcs", cache) if cache else ()))
    our_options = ("--draft-n-max", DRAFT, *(("--static", cache) if cache else ()))
    # It logs from a thread, and on a busy machine can exit before its last lines are out.
    tries = (upstream("llama-lookup-stats", model, text, *their_options) for _ in range(10))
    return (
        next(done for done in tries if "n_accept" in done.output),
        run(*OURS, "stats", text, "-m", model, "-c", CONTEXT, "-t", 1, *our_options),
    )


def compare_replays(model: Path, work: Path, megabytes: Sequence[int], repeats: int) -> None:
    text, median = work / "replayed.txt", statistics.median
    # llama-lookup-stats leaves out a last request that is not whole.
    text.write_text(start_of(text.read_text(), REQUESTS * CONTEXT + 8, Vocabulary.load(model)))
    drafting: list[dict[str, object]] = []
    loading: list[dict[str, object]] = []
    for size in [0, *megabytes]:
        cache = work / f"{size}.bin" if size else None
        theirs, ours = zip(*(replays(model, text, cache) for _ in range(repeats)), strict=True)
        their_us = median(
            1e3 * r.cpu_milliseconds("t_draft") / r.number("n_drafted") for r in theirs
        )
        our_us = median(1e3 * r.cpu_milliseconds("drafting") / r.number("drafted") for r in ours)
        drafting.append(
            {
                "text MB": size,
                "their accepted %": 100
                * theirs[0].number("n_accept")
                / theirs[0].number("n_drafted"),
                "our accepted %": 100 * ours[0].number("accepted") / ours[0].number("drafted"),
                "their us": their_us,
                "our us": our_us,
                "times faster": their_us / our_us,
                "CPU share": median(r.cpu_seconds / r.wall_seconds for r in theirs),
            }
        )
        if cache is None:
            bare_bytes = theirs[0].peak_bytes
            continue
        their_ms = median(r.cpu_milliseconds("t_draft_flat") for r in theirs)
        our_ms = median(r.cpu_milliseconds("loading") for r in ours)
        n_bytes = cache.stat().st_size
        row: dict[str, object] = {
            "text MB": size,
            "their load ms": their_ms,
            "our load ms": our_ms,
            "times faster": their_ms / our_ms,
            "their memory / file": (theirs[0].peak_bytes - bare_bytes) / n_bytes,
        }
        for n_sequences in (1, 8):
            with ProcessPoolExecutor(1) as process:
                grown = process.submit(bytes_to_draft, model, cache, n_sequences).result()
            row[f"ours, {n_sequences} seq."] = grown / n_bytes
        loading.append(row)
    show(drafting)
    show(loading)


def show(rows: Sequence[dict[str, object]]) -> None:
    print(tabulate(rows, "keys", "github", floatfmt=".3f"), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="TEXT_FOLDER")
    add("--work", type=Path, required=True, help="for the texts and caches")
    add("--megabytes", type=int, nargs="+", default=[30, 300], help="of text in each cache")
    add("--repeats", type=int, default=5, help="of each replay")
    add("--only", choices=["create", "replay"], help="replay uses the files that create left")
    args = parser.parse_args()
    model = smollm("135M", "Q8_0")
    args.work.mkdir(parents=True, exist_ok=True)
    if args.only != "replay":
        write_texts(args.folders, args.work, args.megabytes)
        show([compare_create(model, args.work, size) for size in args.megabytes])
    if args.only != "create":
        compare_replays(model, args.work, args.megabytes, args.repeats)


if __name__ == "__main__":
    main()
