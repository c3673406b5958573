"""Runs every contender on every prompt, in turns."""

import contextlib
import dataclasses
import io
from dataclasses import dataclass
from pathlib import Path

import psutil
from llama_cpp import Llama
from tqdm import tqdm

from speculative_llama.bench.contenders import Contender
from speculative_llama.bench.generation import Generation, Task, encode_prompt
from speculative_llama.bench.prompts import EARLIER, Prompt
from speculative_llama.bench.python_runner import PythonRunner
from speculative_llama.bench.runner import Runner
from speculative_llama.bench.server_runner import ServerRunner
from speculative_llama.bench.upstream_tools import upstream_tool
from speculative_llama.model_settings import ModelSettings

_WARM_UP = Prompt("warm-up", "", "Name a few knots that sailors use, and say what each is for.")
_WARM_UP_TOKENS = 16


@dataclass(frozen=True)
class Plan:
    settings: ModelSettings
    contenders: list[Contender]
    prompts: list[Prompt]
    max_tokens: int
    repeats: int = 1
    llama_server: Path | None = None
    temperature: float = 0

    @property
    def keeps_history(self) -> bool:
        return any(prompt.category == EARLIER for prompt in self.prompts)


@dataclass(frozen=True)
class Run:
    """One contender's answer to one prompt, and its process's peak in bytes by then."""

    contender: str
    prompt: Prompt
    repeat: int
    generation: Generation
    peak_memory: int


def measure(plan: Plan) -> list[Run]:
    """The runs in the order in which they were made."""
    tokens = _encode(plan)
    plan = _with_server(plan)
    runs: list[Run] = []
    total = plan.repeats * len(plan.prompts) * len(plan.contenders)
    with tqdm(total=total, unit="run", leave=False) as progress:
        for repeat in range(plan.repeats):
            # New processes, since some drafters remember the answers that they have given.
            with contextlib.ExitStack() as stack:
                runners: list[Runner] = []
                for contender in plan.contenders:
                    progress.set_description(f"Starting {contender.name}")
                    _check_room(contender, runners)
                    runners.append(stack.enter_context(contextlib.closing(_start(contender, plan))))
                    runners[-1].generate(
                        Task(tokens[_WARM_UP], min(_WARM_UP_TOKENS, plan.max_tokens))
                    )
                for turn, prompt in enumerate(plan.prompts, repeat * len(plan.prompts)):
                    task = Task(
                        tokens[prompt], plan.max_tokens, plan.temperature, not plan.keeps_history
                    )
                    first = turn % len(runners)
                    for runner in runners[first:] + runners[:first]:
                        progress.set_description(runner.name)
                        answer = runner.generate(task)
                        runs.append(Run(runner.name, prompt, repeat, answer, runner.peak_memory()))
                        progress.update()
    return runs


def _encode(plan: Plan) -> dict[Prompt, list[int]]:
    # A bare vocabulary has no training context, and llama.cpp warns that ours exceeds it.
    with contextlib.redirect_stderr(io.StringIO()):
        llm = Llama(plan.settings.model, vocab_only=True, verbose=False)
    with contextlib.closing(llm):
        tokens = {prompt: encode_prompt(llm, prompt.text) for prompt in (*plan.prompts, _WARM_UP)}
    longest = max(tokens, key=lambda prompt: len(tokens[prompt]))
    # llama-server stops one cell short of a full context.
    needed = len(tokens[longest]) + plan.max_tokens + 1
    if needed > plan.settings.context:
        raise ValueError(f"prompt {longest.id} and its answer do not fit; pass --context {needed}")
    return tokens


def _with_server(plan: Plan) -> Plan:
    if plan.llama_server or all(each.engine != "server" for each in plan.contenders):
        return plan
    if plan.settings.gpu_layers:
        raise ValueError("with --gpu-layers, name a GPU build of llama-server with --llama-server")
    return dataclasses.replace(plan, llama_server=upstream_tool("llama-server"))


def _check_room(contender: Contender, running: list[Runner]) -> None:
    """The mapped model counts as available, and has to stay resident or the timings are void."""
    needed = max((runner.peak_memory() for runner in running), default=0)
    if psutil.virtual_memory().available < needed:
        raise MemoryError(
            f"no room for {contender.name} beside {len(running)} contenders of up to "
            f"{needed / 1e6:.0f} MB; choose fewer with --contenders, or a smaller --context"
        )


def _start(contender: Contender, plan: Plan) -> Runner:
    settings = plan.settings
    if not contender.uses_draft_model:
        settings = dataclasses.replace(settings, draft_model=None)
    if not contender.speculates:
        settings = dataclasses.replace(settings, speculative="none", options={})
    if not contender.uses_kernel:
        settings = dataclasses.replace(settings, verify_kernel=False)
    if contender.engine == "server":
        assert plan.llama_server
        return ServerRunner(contender, settings, plan.llama_server)
    return PythonRunner(contender, settings)
