"""llama-cpp-python's registry of models, loading ours."""

import random
from typing import Any, cast

import llama_cpp
from llama_cpp.server import settings as stock
from llama_cpp.server.model import LlamaProxy

from speculative_llama._compat import server as compat
from speculative_llama.llama import SpeculativeLlama
from speculative_llama.server.settings import ModelSettings

_OUR_ARGUMENTS = set(ModelSettings.model_fields) - set(stock.ModelSettings.model_fields)


class ModelRegistry(LlamaProxy):
    """One model is loaded at a time, as in llama-cpp-python."""

    def __init__(self, models: list[ModelSettings]) -> None:
        super().__init__([*models])
        seed = models[0].seed
        self._seeds = random.Random(None if seed in (-1, llama_cpp.LLAMA_DEFAULT_SEED) else seed)

    def select(self, alias: str | None) -> tuple[SpeculativeLlama, ModelSettings]:
        return cast(SpeculativeLlama, self(alias)), compat.current_settings(self)

    def next_seed(self) -> int:
        """`Llama` derives it from the last request's, which would let one client set another's."""
        return self._seeds.randrange(2**31)

    @staticmethod
    def load_llama_from_model_settings(settings: Any) -> llama_cpp.Llama:
        ours = settings.model_dump(include=_OUR_ARGUMENTS)
        return cast(llama_cpp.Llama, compat.load_model(settings, SpeculativeLlama, **ours))
