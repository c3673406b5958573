"""What a subclass of `Llama` needs beyond its public names."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any, cast

import llama_cpp
import numpy as np
from llama_cpp.llama_grammar import LlamaGrammar

from speculative_llama._compat.objects import Context, Model, Sampler


class _Field[Value]:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, internals: Internals, _: object) -> Value:
        value: Value = getattr(internals.llm, self._name)
        return value

    def __set__(self, internals: Internals, value: Value) -> None:
        setattr(internals.llm, self._name, value)


class Internals:
    """The private state of a `Llama`, which it does not keep alive."""

    logits_all = _Field[bool]("_logits_all")
    # The context's logits are not those of the last token.
    requires_eval = _Field[bool]("_requires_eval")
    # Of the last generation. `sample` goes on with it.
    sampler = _Field[Sampler | None]("_sampler")
    make_sampler = _Field[Callable[..., Sampler]]("_init_sampler")
    seed = _Field[int]("_seed")
    # Closed with the object. It is missing if the constructor failed early.
    resources = _Field[contextlib.ExitStack]("_stack")

    def __init__(self, llm: llama_cpp.Llama) -> None:
        self.llm = cast(llama_cpp.Llama, weakref.proxy(llm))

    def context(self) -> Context:
        """Without a word to the hook."""
        return Context(vars(self.llm)["_ctx"])


def fit_buffers(llm: llama_cpp.Llama) -> None:
    """0.3.36 sizes them for the context that was asked for, which llama.cpp rounds up."""
    if (n_missing := llm._n_ctx - len(llm.input_ids)) > 0:
        llm.input_ids = np.pad(llm.input_ids, (0, n_missing))
    if llm._logits_all and len(llm.scores) < llm._n_ctx:
        llm.scores = np.zeros((llm._n_ctx, llm._n_vocab), np.single)


def grammar_text(grammar: LlamaGrammar) -> str:
    return grammar._grammar


def chat_handler(llm: Any) -> Callable[..., Any]:
    """The one that `Llama.create_chat_completion` would call."""
    handler: Callable[..., Any] | None = llm.chat_handler or llm._chat_handlers.get(llm.chat_format)
    return handler or llama_cpp.llama_chat_format.get_chat_completion_handler(llm.chat_format)


def only_formats_text(handler: Callable[..., Any]) -> bool:
    """True for a model's own template and the named formats; false for tools and images."""
    maker = llama_cpp.llama_chat_format.chat_formatter_to_chat_completion_handler
    return getattr(handler, "__qualname__", "").startswith(maker.__name__)


def escapes_html(handler: Callable[..., Any]) -> bool:
    """Its template would give the model `&lt;` for a message's `<`."""
    return handler is llama_cpp.llama_chat_format.chatml_function_calling


def hooked[Subclass: llama_cpp.Llama](
    *,
    model_params_made: Callable[[Any, llama_cpp.llama_model_params], None],
    model_loaded: Callable[[Any, Model], None],
    model_wanted: Callable[[Any], None],
    context_wanted: Callable[[Any], None],
    adapter_refused: Callable[[Any], None],
) -> Callable[[type[Subclass]], type[Subclass]]:
    """Has a subclass told, with the object, whenever `Llama`'s code sets or reads these.

    The constructor has no arguments for what must be done between its steps, and its methods and
    chat handlers use the context without asking.
    """

    def check_adapter(llm: object, adapter: object) -> None:
        if adapter is not None and not adapter:  # `Llama` would go on with the null pointer
            adapter_refused(llm)

    def hook(cls: type[Subclass]) -> type[Subclass]:
        _watch(cls, "model_params", written=model_params_made)
        _watch(cls, "_model", model_wanted, lambda llm, model: model_loaded(llm, Model(model)))
        _watch(cls, "_ctx", context_wanted)
        _watch(cls, "_lora_adapter", written=check_adapter)
        return cls

    return hook


def _watch(
    cls: type,
    name: str,
    read: Callable[[Any], None] = lambda _: None,
    written: Callable[[Any, Any], None] = lambda *_: None,
) -> None:
    def get(llm: object) -> object:
        read(llm)
        return vars(llm)[name]

    def put(llm: object, value: object) -> None:
        vars(llm)[name] = value
        written(llm, value)

    setattr(cls, name, property(get, put))
