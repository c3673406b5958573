"""Refuses the arguments of `Llama` on which llama.cpp would abort, hang or compute nonsense."""

import difflib
import inspect
import math
import numbers
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import llama_cpp

from speculative_llama._compat.objects import Model
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._generation.fitting import LEAST_CONTEXT
from speculative_llama._native.marshal import StrPath
from speculative_llama.errors import ArgumentError, FileError

LLAMA_PARAMETERS = inspect.signature(llama_cpp.Llama.__init__).parameters

# `Llama` has dropped these, and their users cannot leave them out.
_SENT_BY_FRAMEWORKS = {"n_parts", "f16_kv"}

_INT32 = 2**31 - 1
_FLOAT32 = 3e38
_MOST_TOKENS = 2**24
_MOST_THREADS = 512  # ggml's
_INTEGERS = {
    "n_ctx": (0, _MOST_TOKENS),
    "n_batch": (1, _MOST_TOKENS),
    "n_ubatch": (0, _MOST_TOKENS),
    "n_threads": (-1, _MOST_THREADS),
    "n_threads_batch": (-1, _MOST_THREADS),
    "n_gpu_layers": (-_INT32, _INT32),
    "main_gpu": (-1, _INT32),
    "split_mode": (0, 3),
    "rope_scaling_type": (-1, 3),
    "pooling_type": (-1, 4),
    "attention_type": (-1, 1),
    "numa": (0, 4),
    "yarn_orig_ctx": (0, _INT32),
    "last_n_tokens_size": (-1, _MOST_TOKENS),
}
_REALS = {
    **dict.fromkeys(["rope_freq_base", "rope_freq_scale"], (0, _FLOAT32)),
    **dict.fromkeys(
        ["yarn_ext_factor", "yarn_attn_factor", "yarn_beta_fast", "yarn_beta_slow", "lora_scale"],
        (-_FLOAT32, _FLOAT32),
    ),
}
# These are multiplied with logits or added to them, so they stay far from overflowing.
_SAMPLING = {
    **dict.fromkeys(
        ["temp", "frequency_penalty", "presence_penalty", "mirostat_tau", "mirostat_eta"],
        (-1e9, 1e9),
    ),
    **dict.fromkeys(["top_p", "min_p", "typical_p"], (-math.inf, math.inf)),
    "top_k": (-_INT32, _INT32),
    "repeat_penalty": (1e-9, 1e9),
}
_COUNTS = ["block_count", "expert_count", "expert_used_count", "nextn_predict_layers"]
# ggml's types that attention reads, by number.
_CACHE_TYPES = {0: "F32", 1: "F16", 30: "BF16", 8: "Q8_0", 7: "Q5_1", 6: "Q5_0", 3: "Q4_1"}
_CACHE_TYPES |= {2: "Q4_0", 20: "IQ4_NL", 43: "F8_E4M3"}


def take_automatic(given: dict[str, Any]) -> set[str]:
    """Names the arguments that are "auto", and gives them values to load the model with."""
    first_values = {"n_ctx": LEAST_CONTEXT, "flash_attn": False}
    names = {name for name in first_values if str(given.get(name)) == "auto"}
    given |= {name: first_values[name] for name in names}
    return names


def for_loading(path: StrPath, given: Mapping[str, Any], ours: Iterable[str]) -> dict[str, Any]:
    """The constructor's arguments, as `Llama` is to get them."""
    arguments = {name: value for name, value in given.items() if name in LLAMA_PARAMETERS}
    for name in given.keys() - arguments.keys() - _SENT_BY_FRAMEWORKS:
        near = difflib.get_close_matches(name, [*LLAMA_PARAMETERS, *ours], 1)
        remedy = f"did you mean {near[0]}?" if near else "leave it out"
        warnings.warn(f"there is no argument {name}, so it does nothing; {remedy}", stacklevel=3)
    if arguments.get("last_n_tokens_size", 0) is None:
        raise ArgumentError("last_n_tokens_size is None; give a number of tokens")
    _require_within(arguments, _INTEGERS, numbers.Integral)
    _require_within(arguments, _REALS, numbers.Real)
    for name in ("type_k", "type_v"):
        if arguments.get(name) not in (None, *_CACHE_TYPES):
            choices = ", ".join(f"{number} ({text})" for number, text in _CACHE_TYPES.items())
            raise ArgumentError(f"{name} is {arguments[name]!r}; give one of {choices}")
    _check_overrides(path, arguments.get("kv_overrides"))
    if lora := arguments.get("lora_path"):
        if not Path(lora).is_file():
            raise FileError(f"lora_path is {lora}, and there is no such file; check the path")
        arguments["lora_path"] = os.fspath(lora)
    # A step is a batch, and `Llama` would give it every processor.
    arguments["n_threads_batch"] = arguments.get("n_threads_batch") or arguments.get("n_threads")
    if arguments.get("embedding"):  # llama.cpp aborts if it must split a text that it reads whole
        arguments["n_ubatch"] = arguments.get("n_batch", LLAMA_PARAMETERS["n_batch"].default)
    return arguments


def _check_overrides(path: StrPath, overrides: Mapping[str, Any] | None) -> None:
    """llama.cpp asserts that a model's counts of layers and experts fit together."""
    counts = {
        key: value
        for key, value in (overrides or {}).items()
        if key.partition(".")[2] in _COUNTS and type(value) is int
    }
    metadata = Model.of(Vocabulary.load(path).model).metadata() if counts else {}
    for key, value in counts.items():
        architecture, _, name = key.partition(".")
        n_layers, n_experts, n_used, n_mtp = (
            int(text) if (text := metadata.get(f"{architecture}.{each}", "")).isdecimal() else 0
            for each in _COUNTS
        )
        bounds = [(n_mtp + 1, n_layers), (n_experts,) * 2, (min(n_used, 1), n_experts), (0, n_mtp)]
        least, most = bounds[_COUNTS.index(name)]
        if architecture == metadata["general.architecture"] and not least <= value <= most:
            raise ArgumentError(f"kv_overrides has {key} {value}; give {least} to {most}")


def check_sampling(arguments: Mapping[str, Any]) -> None:
    _require_within(arguments, _SAMPLING, numbers.Real)


def _require_within(
    arguments: Mapping[str, Any], bounds: Mapping[str, tuple[float, float]], kind: type[Any]
) -> None:
    for name, (least, most) in bounds.items():
        value = arguments.get(name)
        if value is not None and not (isinstance(value, kind) and least <= value <= most):
            noun = "an integer" if kind is numbers.Integral else "a number"
            shown = "temperature" if name == "temp" else name
            raise ArgumentError(f"{shown} is {value!r}; give {noun} from {least:,} to {most:,}")
