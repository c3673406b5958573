"""llama-cpp-python's registry of models, loading ours."""

import random
from pathlib import Path
from typing import Any, cast

import llama_cpp
from llama_cpp.server import settings as stock
from llama_cpp.server.model import LlamaProxy

from speculative_llama._compat import server as compat
from speculative_llama._generation.conversations import Conversations
from speculative_llama._generation.fitting import memory_to_spare
from speculative_llama.llama import SpeculativeLlama
from speculative_llama.model_files import find_model
from speculative_llama.server.grammar_process import GrammarProcess
from speculative_llama.server.settings import ModelSettings

_OUR_ARGUMENTS = set(ModelSettings.model_fields) - set(stock.ModelSettings.model_fields)


def model_path(settings: ModelSettings) -> str:
    """Downloaded first, if need be."""
    if settings.hf_model_repo_id is None:
        return str(Path(find_model(settings.model)).absolute())
    fetch = llama_cpp.Llama.from_pretrained
    return fetch(
        settings.hf_model_repo_id, settings.model, vocab_only=True, verbose=False
    ).model_path


class ModelRegistry(LlamaProxy):
    """One model is loaded at a time, as in llama-cpp-python."""

    def __init__(self, models: list[ModelSettings], conversation_bytes: int | None) -> None:
        super().__init__([*models])
        self._conversation_bytes = (
            memory_to_spare() if conversation_bytes is None else conversation_bytes
        )
        self.conversations = Conversations(self._conversation_bytes)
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
            self.conversations = Conversations(self._conversation_bytes)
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
        ours["draft_model_path"] = settings.draft_model_path and find_model(
            settings.draft_model_path
        )
        path = settings.model if settings.hf_model_repo_id else find_model(settings.model)
        # Requests get the template's variables.
        settings = settings.model_copy(update={"model": path, "chat_template_kwargs": None})
        return cast(llama_cpp.Llama, compat.load_model(settings, SpeculativeLlama, **ours))
