"""Reads and completes a command line, in the flags that llama-server and its forks share."""

from collections.abc import Sequence
from pathlib import Path

from speculative_llama.model_settings import ModelSettings

# The spellings of one option. We write the first.
Option = tuple[str, ...]
ADDRESS = ("--host", "--port")
DRAFT_MODEL = ("--model-draft", "-md", "--spec-draft-model")
FLASH_ATTENTION = ("--flash-attn", "-fa", "--no-flash-attn", "-no-fa")
# Forks do not take "all".
_ALL_LAYERS = 999


def has_option(command: Sequence[str], option: Option) -> bool:
    """The flags of a wrapper before llama-server, as in `taskset -c 0`, do not count."""
    start = next((at for at, word in enumerate(command) if "llama-server" in Path(word).name), 0)
    return any(word.replace("_", "-") in option for word in command[start:])


def with_settings(command: Sequence[str], settings: ModelSettings) -> list[str]:
    """Appends each setting that the command leaves open. Batches get the threads of tokens."""
    gpu_layers = _ALL_LAYERS if settings.gpu_layers < 0 else settings.gpu_layers
    values: dict[Option, object] = {
        ("--model", "-m"): settings.model,
        ("--ctx-size", "-c"): settings.context,
        ("--batch-size", "-b"): settings.batch,
        ("--ubatch-size", "-ub"): settings.batch,
        ("--threads", "-t"): settings.threads,
        ("--gpu-layers", "-ngl", "--n-gpu-layers"): gpu_layers,
        FLASH_ATTENTION: "on" if settings.flash_attention else "off",
        ("--parallel", "-np"): 1,
        ("--cache-ram", "-cram"): 0,
    }
    if settings.draft_model:
        values |= {
            DRAFT_MODEL: settings.draft_model,
            ("--gpu-layers-draft", "-ngld", "--n-gpu-layers-draft", "--spec-draft-ngl"): gpu_layers,
        }
    completed = list(command)
    for option, value in values.items():
        if not has_option(command, option):
            completed += [option[0], str(value)]
    return completed
