"""Finds out whether each contender decodes faster with flash attention or without."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median
from typing import Literal

from tqdm import tqdm

from speculative_llama.bench.contenders import PLAIN, Contender
from speculative_llama.bench.generation import Task
from speculative_llama.bench.lineup import Lineup
from speculative_llama.bench.plan import Plan
from speculative_llama.bench.prompts import EARLIER, Prompt
from speculative_llama.bench.server_command import FLASH_ATTENTION, has_option

_TRIAL_PROMPTS = 3
_TRIAL_TOKENS = 32


@dataclass(frozen=True)
class Choice:
    # None where a peer's command decides.
    enabled: bool | None
    chosen_by: Literal["trial", "option", "command"]
    # Who ran the trial, and its decode speed with flash attention over that without.
    tried_with: str | None = None
    on_over_off: float | None = None


def choose_flash_attention(
    plan: Plan, tokens: dict[Prompt, list[int]], warm_up: Task
) -> dict[str, Choice]:
    """By contender. Those with the same kernels share a trial, so their tokens stay comparable."""
    choices = {}
    groups = defaultdict(list)
    for contender in plan.contenders:
        if has_option(contender.command, FLASH_ATTENTION):
            choices[contender.name] = Choice(None, "command")
        elif plan.flash_attention is not None:
            choices[contender.name] = Choice(plan.flash_attention, "option")
        else:
            groups[_kernels(contender, plan)].append(contender)
    for group in tqdm(groups.values(), "Trying flash attention", unit="trial", leave=False):
        delegate = next((each for each in group if each.speculates), group[0])
        with Lineup(plan, warm_up) as lineup:
            choice = _trial(delegate, lineup, _tasks(plan, tokens))
        choices |= {each.name: choice for each in group}
    return choices


def _kernels(contender: Contender, plan: Plan) -> str:
    if contender.ours and contender.uses_kernel and plan.settings.verify_kernel:
        return "speculative"
    if contender.engine == "server" and plan.llama_server:
        return "server"
    # A peer's flags may change its kernels, so even two of one program do not share.
    return contender.name if contender.engine == "peer" else PLAIN


def _tasks(plan: Plan, tokens: dict[Prompt, list[int]]) -> list[Task]:
    """The prompts of middling length, each once, since a server would draft from its answer."""
    measured = [each for each in plan.prompts if each.category != EARLIER] or plan.prompts
    prompts = sorted((tokens[each] for each in measured), key=len)
    first = max(len(prompts) - _TRIAL_PROMPTS, 0) // 2
    return [
        Task(prompt, min(_TRIAL_TOKENS, plan.max_tokens), plan.temperature)
        for prompt in prompts[first : first + _TRIAL_PROMPTS]
    ]


def _trial(contender: Contender, lineup: Lineup, tasks: list[Task]) -> Choice:
    # Only one setting may work: a quantised cache of values needs flash attention, for one.
    try:
        on = lineup.add(contender, flash_attention=True)
    except RuntimeError:
        lineup.add(contender, flash_attention=False)
        return Choice(False, "trial", contender.name)
    try:
        off = lineup.add(contender, flash_attention=False)
    except RuntimeError:
        return Choice(True, "trial", contender.name)
    ratios = []
    for turn, task in enumerate(tasks):
        answers = {runner: runner.generate(task) for runner in lineup.order(turn)}
        if answers[on].decoded and answers[off].decoded:
            ratios.append(answers[on].tokens_per_second / answers[off].tokens_per_second)
    ratio = median(ratios) if ratios else None
    return Choice(ratio is None or ratio >= 1, "trial", contender.name, ratio)
