"""Times the same greedy generations through C, Python, the command and HTTP, interleaved.

Run `python -m benchmarks.interfaces -m MODEL.gguf` in a clone, on Linux. A time runs from the
prompt's text to the last token. The command's also holds its start and the loading of the model,
which the row of one token shows alone.
"""

import argparse
import contextlib
import functools
import inspect
import itertools
import json
import operator
import random
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx2
from tabulate import tabulate
from tqdm import tqdm

from speculative_llama import runtime_info
from speculative_llama._compat.objects import library as llama_library
from speculative_llama.model_settings import ModelSettings
from speculative_llama.upstream import llama_cpp_source
from tools import ROOT

COMMAND = [sys.executable, "-m", "speculative_llama.cli"]
GREEDY = {"temperature": 0, "repeat_penalty": 1}


@dataclass(frozen=True)
class Case:
    prompt_tokens: int
    prompt: str
    max_tokens: int
    corpus: Path | None = None


@dataclass(frozen=True)
class Run:
    text: str
    wall: float
    cpu: float


Interface = Callable[[Case], Run]


def timed(generate: Callable[[Case], str], cpu_clock: Callable[[], float]) -> Interface:
    def run(case: Case) -> Run:
        wall, cpu = time.perf_counter(), cpu_clock()
        text = generate(case)
        return Run(text, time.perf_counter() - wall, cpu_clock() - cpu)

    return run


def text_of(reply: Any) -> str:
    return reply["choices"][0]["text"]


def output_of(*command: object) -> str:
    done = subprocess.run([*map(str, command)], capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-2000:])
    return done.stdout.decode(errors="ignore")


class Interfaces:
    """Every generation starts with no history and no cached prompt."""

    def __init__(self, settings: ModelSettings, stack: contextlib.ExitStack) -> None:
        self.settings = settings
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.llm = stack.enter_context(contextlib.closing(settings.load_speculative()))
        self.llm.history_scope = None
        self.profile = self.llm.speculative_info.profile
        self.server, self.client = self._serve(stack)
        self.program = self._compile()

    def all(self) -> dict[str, Interface]:
        # Linux's id for the CPU clock of another process. The client's time is not in it.
        server_cpu = functools.partial(time.clock_gettime, ~self.server.pid << 3 | 2)
        return {
            "Python": timed(self.python, time.process_time),
            "C": self.c,
            "command": timed(self.command, _children_cpu),
            "HTTP": timed(self.http, server_cpu),
            "Python, streamed": timed(self.python_streamed, time.process_time),
            "HTTP, streamed": timed(self.streamed, server_cpu),
        }

    def add_corpus(self, texts: list[str]) -> Path:
        sources = [self.folder / f"{number}.txt" for number in range(len(texts))]
        for source, text in zip(sources, texts, strict=True):
            source.write_text(text)
        index = self.folder / "corpus.index"
        output_of(*COMMAND, "corpus", "build", "-m", self.settings.model, "-o", index, *sources)
        self.llm.corpora.add("corpus", path=index)
        self._post("/add_external_corpus", {"corpus_id": "corpus", "file_path": str(index)})
        return index

    def python(self, case: Case) -> str:
        return text_of(self._call(case, stream=False))

    def python_streamed(self, case: Case) -> str:
        return "".join(map(text_of, self._call(case, stream=True)))

    def c(self, case: Case) -> Run:
        sizes = (case.max_tokens, self.settings.context, self.settings.threads)
        arguments = (self.settings.model, case.prompt, *sizes, self.profile, case.corpus or "")
        text, _, times = output_of(self.program, *arguments).rpartition("\n")
        return Run(text, *map(float, times.split()))

    def command(self, case: Case) -> str:
        model = ["-m", self.settings.model, "-t", self.settings.threads]
        sampling = ["--temperature", 0, "-n", case.max_tokens]
        corpus = ["--corpus", case.corpus] if case.corpus else []
        return output_of(*COMMAND, "generate", *model, *sampling, *corpus, "--raw", case.prompt)

    def http(self, case: Case) -> str:
        return text_of(self._post("/v1/completions", self._request(case)).json())

    def streamed(self, case: Case) -> str:
        events = self._post("/v1/completions", self._request(case) | {"stream": True}).text
        return "".join(
            text_of(json.loads(data)) for data in re.findall(r"(?m)^data: ({.*)", events)
        )

    def _post(self, path: str, body: dict[str, object]) -> httpx2.Response:
        return self.client.post(path, json=body).raise_for_status()

    def _serve(self, stack: contextlib.ExitStack) -> tuple[subprocess.Popen[str], httpx2.Client]:
        given = self.settings.llama_arguments() | {
            "host": "127.0.0.1",
            "port": 0,
            "use_mlock": False,
        }
        given |= {
            "model": given.pop("model_path"),
            "cost_profile": self.profile,
            "corpus_source_folder": self.folder,
        }
        command = [*COMMAND, "serve", *(f"--{name}={value}" for name, value in given.items())]
        server = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        stack.enter_context(server)
        stack.callback(server.terminate)
        url = next(line.split()[4] for line in server.stderr if "running on" in line)
        return server, stack.enter_context(
            httpx2.Client(base_url=url, timeout=None, trust_env=False)
        )

    def _call(self, case: Case, stream: bool) -> Any:
        self.llm.reset()
        self.llm.corpora.selected = None if case.corpus else []
        return self.llm(case.prompt, max_tokens=case.max_tokens, stream=stream, **GREEDY)

    def _request(self, case: Case) -> dict[str, object]:
        ids = None if case.corpus else []
        return {"prompt": case.prompt, "max_tokens": case.max_tokens, "corpus_ids": ids} | GREEDY

    def _compile(self) -> Path:
        libraries = Path(llama_library._name).parent
        upstream, library = llama_cpp_source(), runtime_info().path
        includes = [ROOT / "native/include", upstream / "include", upstream / "ggml" / "include"]
        # The loader looks for the soname, which may have a version that the file's name lacks.
        (self.folder / f"{library.name}.{runtime_info().abi_version[0]}").symlink_to(library)
        output_of(
            *("cc", "-O2", Path(__file__).with_suffix(".c"), "-o", self.folder / "program"),
            *(f"-I{folder}" for folder in includes),
            *(library, f"-L{libraries}", "-lllama"),
            f"-Wl,--disable-new-dtags,-rpath,{self.folder}:{library.parent}:{libraries}",
        )
        return self.folder / "program"


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def make_cases(interfaces: Interfaces, small: int) -> Iterator[Case]:
    """The model continues a module of the standard library. The corpus holds its answers."""
    llm, sizes = interfaces.llm, (small, 10 * small)
    source = inspect.getsource(textwrap.TextWrapper._wrap_chunks)
    tokens = llm.tokenize(source.encode(), add_bos=False)
    prompts = {size: llm.detokenize(tokens[:size]).decode() for size in sizes}
    answers = [p + interfaces.python(Case(n, p, sizes[-1])) for n, p in prompts.items()]
    index = interfaces.add_corpus(answers)
    yield Case(small, prompts[small], 1)
    for corpus, prompt_tokens, max_tokens in itertools.product((None, index), sizes, sizes):
        yield Case(min(prompt_tokens, len(tokens)), prompts[prompt_tokens], max_tokens, corpus)


def row(case: Case, runs: dict[str, list[Run]], clock: str) -> list[object]:
    """Python's median times, and the others' speed as a share of the one to their left."""
    cells: list[object] = [case.prompt_tokens, case.max_tokens, "yes" if case.corpus else "no"]
    for name, repeats in runs.items():
        times = [getattr(run, clock) for run in repeats]
        if name.startswith("Python"):
            base, cell = times, f"{1000 * statistics.median(times):.0f} ms"
        else:
            cell = f"{statistics.median(map(operator.truediv, base, times, strict=False)):.1%}"
        same = all(run.text.rstrip() == runs["Python"][0].text.rstrip() for run in repeats)
        cells.append(cell if same else f"{cell} (other text)")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("-t", "--threads", type=int, default=ModelSettings.threads)
    parser.add_argument("--tokens", type=int, default=24, help="the small size of prompt and reply")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        interfaces = Interfaces(ModelSettings(args.model, threads=args.threads), stack)
        cases, named = list(make_cases(interfaces, args.tokens)), interfaces.all()
        interfaces.http(cases[-1])
        results = {case: {name: [] for name in named} for case in cases}
        chance = random.Random(0)
        for case in tqdm(cases * args.repeats, disable=None):
            for name in chance.sample(list(named), len(named)):
                results[case][name].append(named[name](case))
    for clock, title in (("wall", "Wall time"), ("cpu", "CPU time")):
        rows = [row(case, runs, clock) for case, runs in results.items()]
        print(f"{title}\n\n{tabulate(rows, ['prompt', 'reply', 'corpus', *named], 'github')}\n")


if __name__ == "__main__":
    main()
