"""What a benchmark is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from speculative_llama.bench.contenders import Contender
from speculative_llama.bench.prompts import EARLIER, Prompt
from speculative_llama.model_settings import ModelSettings


@dataclass(frozen=True)
class Plan:
    settings: ModelSettings
    contenders: list[Contender]
    prompts: list[Prompt]
    max_tokens: int
    repeats: int = 1
    # Another build than the pinned one.
    llama_server: Path | None = None
    temperature: float = 0
    # Takes the place of the settings' own. None leaves it to a trial.
    flash_attention: bool | None = None

    @property
    def keeps_history(self) -> bool:
        return any(prompt.category == EARLIER for prompt in self.prompts)
