"""Runs every contender on every prompt, in turns."""

import contextlib
import io
from dataclasses import dataclass

from llama_cpp import Llama
from tqdm import tqdm

from speculative_llama.bench.flash_attention import Choice, choose_flash_attention
from speculative_llama.bench.generation import Generation, Task, encode_prompt
from speculative_llama.bench.lineup import Lineup
from speculative_llama.bench.plan import Plan
from speculative_llama.bench.prompts import Prompt
from speculative_llama.bench.upstream_tools import upstream_tool

_WARM_UP = Prompt("warm-up", "", "Name a few knots that sailors use, and say what each is for.")
_WARM_UP_TOKENS = 16


@dataclass(frozen=True)
class Run:
    """One contender's answer to one prompt, and its process's peak in bytes by then."""

    contender: str
    prompt: Prompt
    repeat: int
    generation: Generation
    peak_memory: int


def measure(plan: Plan) -> tuple[list[Run], dict[str, Choice]]:
    """The runs in the order in which they were made, and each contender's flash attention."""
    tokens = _encode(plan)
    _build_server(plan)
    warm_up = Task(tokens[_WARM_UP], min(_WARM_UP_TOKENS, plan.max_tokens))
    choices = choose_flash_attention(plan, tokens, warm_up)
    runs: list[Run] = []
    total = plan.repeats * len(plan.prompts) * len(plan.contenders)
    with tqdm(total=total, unit="run", leave=False) as progress:
        for repeat in range(plan.repeats):
            with Lineup(plan, warm_up) as lineup:
                for contender in plan.contenders:
                    progress.set_description(f"Starting {contender.name}")
                    lineup.add(contender, bool(choices[contender.name].enabled))
                # The order changes from prompt to prompt, and for one prompt from pass to pass.
                for turn, prompt in enumerate(plan.prompts, repeat):
                    task = Task(
                        tokens[prompt], plan.max_tokens, plan.temperature, not plan.keeps_history
                    )
                    for runner in lineup.order(turn):
                        progress.set_description(runner.name)
                        answer = runner.generate(task)
                        runs.append(Run(runner.name, prompt, repeat, answer, runner.peak_memory()))
                        progress.update()
    return runs, choices


def _encode(plan: Plan) -> dict[Prompt, list[int]]:
    # A bare vocabulary has no training context, and llama.cpp warns that ours exceeds it.
    with contextlib.redirect_stderr(io.StringIO()):
        llm = Llama(plan.settings.model, vocab_only=True, verbose=False)
    with contextlib.closing(llm):
        tokens = {prompt: encode_prompt(llm, prompt.text) for prompt in (*plan.prompts, _WARM_UP)}
    longest = max(tokens, key=lambda prompt: len(tokens[prompt]))
    # llama-server stops one cell short of a full context.
    needed = len(tokens[longest]) + plan.max_tokens + 1
    if needed > int(plan.settings.context):
        raise ValueError(f"prompt {longest.id} and its answer do not fit; pass --context {needed}")
    return tokens


def _build_server(plan: Plan) -> None:
    """If it is needed, and before anything is timed."""
    if plan.llama_server or all(each.engine != "server" for each in plan.contenders):
        return
    if plan.settings.gpu_layers:
        raise ValueError("with --gpu-layers, name a GPU build of llama-server with --llama-server")
    upstream_tool("llama-server")
