"""For frameworks that construct `llama_cpp.Llama` themselves."""

from typing import Any

from llama_cpp import Llama

from speculative_llama.llama import SpeculativeLlama


def install() -> None:
    """From now on `llama_cpp.Llama(...)` gives a `SpeculativeLlama`, anywhere in this process.

    The class itself is changed, so it holds for modules that have imported it already. Existing
    objects and other subclasses of `Llama` stay as they are.
    """

    def construct(cls: type[Llama], *_: Any, **__: Any) -> Llama:
        return object.__new__(SpeculativeLlama if cls is Llama else cls)

    Llama.__new__ = staticmethod(construct)  # type: ignore[method-assign, assignment]
