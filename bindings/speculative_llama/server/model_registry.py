"""llama-cpp-python's registry of models, loading ours."""

import random
from typing import Any, cast

import llama_cpp
from llama_cpp.server import settings as stock
from llama_cpp.server.model import LlamaProxy

from speculative_llama._compat import server as compat
from speculative_llama.llama import SpeculativeLlama
from speculative_llama.server.grammar_process import GrammarProcess
from speculative_llama.server.settings import ModelSettings

_OUR_ARGUMENTS = set(ModelSettings.model_fields) - set(stock.ModelSettings.model_fields)


class ModelRegistry(LlamaProxy):
    """One model is loaded at a time, as in llama-cpp-python."""

    def __init__(self, models: list[ModelSettings]) -> None:
        super().__init__([*models])
        seed = models[0].seed
        self._seeds = random.Random(None if seed in (-1, llama_cpp.LLAMA_DEFAULT_SEED) else seed)
        self.loaded = cast(SpeculativeLlama, self())
        self.grammars = GrammarProcess(self.loaded.model_path)

    def select(self, alias: str | None) -> tuple[SpeculativeLlama, ModelSettings]:
        """A lone model answers to any name."""
        if alias not in (None, *(names := [*self])) and len(names) > 1:
            raise ValueError(f"model: there is no such model; choose one of {', '.join(names)}")
        if (llm := cast(SpeculativeLlama, self(alias))) is not self.loaded:
            self.grammars.close()
            self.loaded, self.grammars = llm, GrammarProcess(llm.model_path)
        return llm, compat.current_settings(self)

    def free(self) -> None:
        self.grammars.close()
        self.loaded.close()

    def next_seed(self) -> int:
        """`Llama` derives it from the last request's, which would let one client set another's."""
        return self._seeds.randrange(2**31)

    @staticmethod
    def load_llama_from_model_settings(settings: Any) -> llama_cpp.Llama:
        ours = settings.model_dump(include=_OUR_ARGUMENTS)
        settings = settings.model_copy(update={"chat_template_kwargs": None})  # requests get them
        return cast(llama_cpp.Llama, compat.load_model(settings, SpeculativeLlama, **ours))
