"""Times whole requests through the class, C, the command and both servers, interleaved.

Run `python -m benchmarks.interfaces -m MODEL.gguf` in a clone, on Linux. A time runs from the
message to the last token. The command's also holds its start and the loading of the model.
"""

import argparse
import contextlib
import functools
import inspect
import json
import operator
import random
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import httpx2
from tabulate import tabulate
from tqdm import tqdm

from speculative_llama import SpeculativeLlama, runtime_info
from speculative_llama._compat.objects import library as llama_library
from speculative_llama.bench.generation import encode_prompt
from speculative_llama.model_settings import THREADS, ModelSettings
from speculative_llama.upstream import llama_cpp_source
from tools import ROOT

COMMAND = [sys.executable, "-m", "speculative_llama.cli"]
GREEDY = {"temperature": 0, "repeat_penalty": 1}
SUBJECTS = [
    "tides",
    "yeast",
    "chess",
    "glaciers",
    "bees",
    "rust",
    "maps",
    "violins",
    "comets",
    "cheese",
]
CONTEXT = 8192


@dataclass(frozen=True)
class Case:
    name: str
    message: str
    max_tokens: int

    @property
    def request(self) -> dict[str, Any]:
        messages = [{"role": "user", "content": self.message}]
        return {"messages": messages, "max_tokens": self.max_tokens} | GREEDY


@dataclass(frozen=True)
class Run:
    text: str
    seconds: float


type Interface = Callable[[Case], Run]


def timed(generate: Callable[[Case], str]) -> Interface:
    def run(case: Case) -> Run:
        start = time.perf_counter()
        return Run(generate(case), time.perf_counter() - start)

    return run


def output_of(*command: object, piped: str = "") -> str:
    done = subprocess.run([*map(str, command)], input=piped.encode(), capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode()[-2000:])
    return done.stdout.decode(errors="ignore")


def whole(client: httpx2.Client, case: Case) -> str:
    reply = client.post("/v1/chat/completions", json=case.request).raise_for_status()
    return reply.json()["choices"][0]["message"]["content"]


def streamed(client: httpx2.Client, case: Case) -> str:
    events = client.post("/v1/chat/completions", json=case.request | {"stream": True}).text
    chunks = map(json.loads, re.findall(r"(?m)^data: ({.*)", events))
    return "".join(chunk["choices"][0]["delta"].get("content") or "" for chunk in chunks)


class Interfaces:
    """Every generation starts with no history and no cached prompt."""

    def __init__(self, settings: ModelSettings, stack: contextlib.ExitStack) -> None:
        self._settings, self._stack = settings, stack
        self._flags = ["-m", settings.model, "-t", settings.threads]
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.llm = stack.enter_context(contextlib.closing(settings.load_speculative()))
        self.llm.history_scope = None
        self._program = self._compile()

    def all(self) -> dict[str, Interface]:
        ours = self._serve("serve")
        theirs = self._serve("llama-server", "--no-cache-prompt", "--cache-ram", 0)
        return {
            "class": timed(self._python),
            "C": self._c,
            "command": timed(self._command),
            "serve": timed(functools.partial(whole, ours)),
            "serve, streamed": timed(functools.partial(streamed, ours)),
            "llama-server": timed(functools.partial(whole, theirs)),
        }

    def _python(self, case: Case) -> str:
        return self.llm.create_chat_completion(**case.request)["choices"][0]["message"]["content"]

    def _c(self, case: Case) -> Run:
        prompt = self.llm.detokenize(encode_prompt(self.llm, case.message), special=True).decode()
        sizes = (case.max_tokens, self._settings.context, self._settings.threads)
        output = output_of(self._program, self._settings.model, prompt, *sizes)
        text, _, seconds = output.rpartition("\n")
        return Run(text, float(seconds))

    def _command(self, case: Case) -> str:
        sampling = ["--temperature", 0, "-n", case.max_tokens]
        return output_of(*COMMAND, "generate", *self._flags, *sampling, piped=case.message)

    def _serve(self, name: str, *flags: object) -> httpx2.Client:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        address = ["--host", "127.0.0.1", "--port", port]
        command = [*COMMAND, name, *self._flags, "-c", CONTEXT, *address, *flags]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        server = self._stack.enter_context(subprocess.Popen([*map(str, command)], **quiet))
        self._stack.callback(server.terminate)
        client = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False)
        self._stack.enter_context(client)
        while server.poll() is None:
            with contextlib.suppress(httpx2.TransportError):
                if client.get("/health").is_success:
                    return client
            time.sleep(0.1)
        raise RuntimeError(f"`speculative {name}` did not start; run it to see why")

    def _compile(self) -> Path:
        libraries = Path(llama_library._name).parent
        upstream, library = llama_cpp_source(), runtime_info().path
        includes = [ROOT / "native/include", upstream / "include", upstream / "ggml" / "include"]
        # The loader looks for the soname, which may have a version that the file's name lacks.
        (self._folder / f"{library.name}.{runtime_info().abi_version[0]}").symlink_to(library)
        output_of(
            *("cc", "-O2", Path(__file__).with_suffix(".c"), "-o", self._folder / "program"),
            *(f"-I{folder}" for folder in includes),
            *(library, f"-L{libraries}", "-lllama"),
            f"-Wl,--disable-new-dtags,-rpath,{self._folder}:{library.parent}:{libraries}",
        )
        return self._folder / "program"


def make_cases(llm: SpeculativeLlama) -> Iterator[Case]:
    """The document is Python's language reference, and the code is of its library."""

    def start_of(text: str, n_tokens: int) -> str:
        tokens = llm.tokenize(text.encode(), add_bos=False)[:n_tokens]
        return llm.detokenize(tokens).decode(errors="ignore")

    for size in (1, 10):
        questions = " ".join(f"Tell me about {subject}." for subject in SUBJECTS[:size])
        document = start_of(topics["types"], 600 * size)
        code = start_of(inspect.getsource(argparse.HelpFormatter), 150 * size)
        yield Case("chat", questions, 64 * size)
        yield Case("document", f"{document}\n\nSummarise this text.", 64)
        yield Case(
            "edit",
            f"```python\n{code}\n```\n\nRename prog to name, and show all the code.",
            160 * size,
        )


def row(llm: SpeculativeLlama, case: Case, runs: dict[str, list[Run]]) -> list[object]:
    """The class's median time, and the others' over it."""
    reference, *others = runs.values()
    base, answer = [run.seconds for run in reference], reference[0].text.strip()
    sizes = len(encode_prompt(llm, case.message)), len(llm.tokenize(answer.encode(), False))
    cells: list[object] = [case.name, *sizes, f"{statistics.median(base):.2f} s"]
    for repeats in others:
        ratios = map(operator.truediv, [run.seconds for run in repeats], base, strict=True)
        is_same = all(run.text.strip() == answer for run in repeats)
        cells.append(f"{statistics.median(ratios):.2f}" + ("" if is_same else " (other text)"))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("-t", "--threads", type=int, default=THREADS)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    settings = ModelSettings(args.model, context=CONTEXT, threads=args.threads)
    with contextlib.ExitStack() as stack:
        interfaces = Interfaces(settings, stack)
        cases, named = list(make_cases(interfaces.llm)), interfaces.all()
        for interface in named.values():
            interface(cases[0])
        results = {case: {name: [] for name in named} for case in cases}
        chance = random.Random(0)
        for case in tqdm(cases * args.repeats, disable=None):
            for name in chance.sample(list(named), len(named)):
                results[case][name].append(named[name](case))
        rows = [row(interfaces.llm, case, runs) for case, runs in results.items()]
    print(tabulate(rows, ["request", "prompt", "reply", *named], "github"))


if __name__ == "__main__":
    main()
