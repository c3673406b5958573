"""Measures the size of a corpus index, and the time to build it, open it and look up in it.

python -m benchmarks.corpus_index -m MODEL --tokens 100_000_000 FOLDER...
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from speculative_llama import Corpora, Vocabulary
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import verify_index, write_index
from speculative_llama._formats.readers import read_documents
from speculative_llama._formats.vocabulary import TokenArray

_NATIVE = Path(__file__).parents[1] / "native"
_SUFFIXES = {".c", ".cpp", ".h", ".hpp", ".md", ".py", ".rst"}
_QUERY_FILES = 200
_QUERY_TOKENS_PER_FILE = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    stdlib = [Path(sysconfig.get_path("stdlib"))]
    parser.add_argument("folders", nargs="*", type=Path, default=stdlib, help="of source code")
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--tokens", type=int, default=5_000_000, help="the most to index")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    args = parser.parse_args()
    vocabulary, files = Vocabulary.load(args.model), _text_files(args.folders)
    with tempfile.TemporaryDirectory() as folder:
        index, queries = Path(folder, "index"), Path(folder, "queries")
        _build(vocabulary, files[_QUERY_FILES:], args.tokens, args.threads, index)
        _open(vocabulary, index)
        held_out = vocabulary.tokenize(read_documents(files[:_QUERY_FILES]))
        np.concatenate([tokens[:_QUERY_TOKENS_PER_FILE] for tokens in held_out]).tofile(queries)
        _look_up(vocabulary, index, queries)


def _text_files(folders: list[Path]) -> list[Path]:
    """Distinct UTF-8 files, shuffled."""
    files = {}
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        if path.suffix in _SUFFIXES and path.is_file():
            contents = path.read_bytes()
            if b"\0" not in contents and contents.decode(errors="ignore").encode() == contents:
                files[hash(contents)] = path
    return random.Random(0).sample(list(files.values()), len(files))


def _build(
    vocabulary: Vocabulary, files: list[Path], n_tokens: int, threads: int, path: Path
) -> None:
    marks = [(time.perf_counter(), time.process_time())]

    def mark(stage: str) -> None:
        marks.append((time.perf_counter(), time.process_time()))
        wall, processor = np.subtract(marks[-1], marks[-2])
        print(f"{stage}: {wall:.1f} s, {processor:.1f} processor s", flush=True)

    def documents() -> Iterator[TokenArray]:
        room = n_tokens
        for tokens in vocabulary.tokenize(read_documents(files, progress=True), threads):
            yield tokens[:room]
            if (room := room - len(tokens)) <= 0:
                break
        mark(f"read and tokenise on {threads} threads")

    write_index(path, build_index(documents(), vocabulary.size, vocabulary.fingerprint))
    mark("sort and write")
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9:.2f} GB")
    n_indexed = verify_index(path).n_tokens
    print(f"size: {n_indexed:,} tokens at {path.stat().st_size / n_indexed:.2f} bytes each")


def _open(vocabulary: Vocabulary, path: Path) -> None:
    times = []
    with Corpora(vocabulary) as corpora:
        for number in range(21):
            start = time.perf_counter()
            corpora.add(str(number), path=path)
            times.append(time.perf_counter() - start)
    print(f"open: median {statistics.median(times) * 1e3:.1f} ms", flush=True)


def _look_up(vocabulary: Vocabulary, index: Path, queries: Path) -> None:
    program = index.with_name("lookup")
    sources = [
        *_NATIVE.glob("src/store/corpus/*.cpp"),
        *_NATIVE.glob("src/drafters/planned/corpus_*.cpp"),
        _NATIVE / "src/plan/evidence.cpp",
        _NATIVE / "src/base/truncation_guard.cpp",
    ]
    sources.append(Path(__file__).with_name("corpus_lookup.cpp"))
    flags = ["-std=c++20", "-O3", f"-I{_NATIVE / 'src'}", f"-I{_NATIVE / 'include'}"]
    subprocess.run([os.environ.get("CXX", "c++"), *flags, *sources, "-o", program], check=True)
    identity = map(str, (vocabulary.fingerprint, vocabulary.size))
    subprocess.run([program, queries, *identity, index], check=True)


if __name__ == "__main__":
    main()
