"""One call of `create_chat_completion`: what its handler gets, and what is mended in its reply."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import wrapt
from markupsafe import Markup

from speculative_llama._compat.llama import chat_handler, escapes_html, only_formats_text
from speculative_llama._compat.overrides import overridden
from speculative_llama._generation.completion import Reply
from speculative_llama._generation.request import Request
from speculative_llama._generation.special_tokens import MARK, SpecialTokens
from speculative_llama.errors import ArgumentError

_NO_PARAMETERS = {"type": "object", "properties": {}, "additionalProperties": False}
# A template is given these too.
_RESERVED = {"llama", "bos_token", "eos_token", "add_generation_prompt"}
_RESERVED |= {"raise_exception", "strftime_now", "self"}


def chat(
    model: ForOneRequest,
    specials: SpecialTokens,
    given: dict[str, Any],
    variables: Mapping[str, Any],
) -> Reply | Iterator[Reply]:
    handler = chat_handler(model)
    if taken := variables.keys() & (_RESERVED | given.keys()):
        raise ArgumentError(f"chat_template_kwargs cannot set {min(taken)}; leave it out")
    given = given | _tools(given) | {"response_format": _format(given["response_format"])}
    if only_formats_text(handler):
        given["messages"] = [_for_template(message) for message in given["messages"]]
    texts = {name: given[name] for name in ("messages", "tools", "functions")}
    given |= _marked({**texts, **variables}, specials)
    if escapes_html(handler):
        given["messages"] = _unescapable(given["messages"])
    with overridden():
        result: Any = handler(llama=model, **given)
    return (
        _chunks(iter(result), model.request) if given["stream"] else _ended(result, model.request)
    )


class ForOneRequest(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The model as a chat handler sees it. Handlers pass on only the arguments that they know."""

    def __init__(
        self, llm: Any, request: Request, tokenize_marked: Callable[[str, bool], list[int]]
    ) -> None:
        super().__init__(llm)
        self._self_request, self._self_tokenize_marked = request, tokenize_marked

    @property
    def request(self) -> Request:
        return self._self_request

    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = False) -> Any:
        if special and MARK.encode() in text:
            return self._self_tokenize_marked(text.decode(), add_bos)
        return self.__wrapped__.tokenize(text.replace(MARK.encode(), b""), add_bos, special)

    def create_completion(self, prompt: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(prompt, str) and MARK in prompt:
            prompt = self._self_tokenize_marked(prompt, True)
        return self.__wrapped__.create_completion(prompt, *args, request=self.request, **kwargs)

    __call__ = create_completion

    def generate(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__.generate(*args, request=self.request, **kwargs)

    def eval(self, tokens: Any) -> None:
        self.__wrapped__.eval(tokens, request=self.request)


class _CallArguments(dict[str, Any]):
    """An object for templates that walk or dump it, and JSON for those that print it."""

    def __str__(self) -> str:
        return json.dumps(self, ensure_ascii=False)

    def __add__(self, text: str) -> str:
        return str(self) + text

    def __radd__(self, text: str) -> str:
        return text + str(self)


def _format(response_format: Any) -> Any:
    match response_format:
        case None | {"type": "text" | "json_object"}:
            return response_format
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return {"type": "json_object", "schema": schema}
    raise ArgumentError(
        'response_format needs the type "text" or "json_object", or "json_schema" with a schema '
        "in its field json_schema"
    )


def _tools(given: Mapping[str, Any]) -> dict[str, Any]:
    """Handlers ignore a choice that they cannot follow."""
    functions, tools, choice = given["functions"], given["tools"], given["tool_choice"]
    functions = functions and [{"parameters": _NO_PARAMETERS} | each for each in functions]
    tools = tools and [*map(with_parameters, tools)]
    names = [each["name"] for each in functions or [tool["function"] for tool in tools or ()]]
    if choice == "required" and len(names) == 1:
        choice = {"type": "function", "function": {"name": names[0]}}
    elif choice == "required":
        raise ArgumentError('tool_choice "required" needs exactly one tool; name the one to call')
    named = {"tool_choice": isinstance(choice, dict) and choice["function"]}
    for field, function in (named | {"function_call": given["function_call"]}).items():
        if isinstance(function, dict) and function["name"] not in names:
            raise ArgumentError(f"{field} names {function['name']!r}; add it to tools")
    return {"functions": functions, "tools": tools, "tool_choice": choice}


def with_parameters(tool: Any) -> Any:
    """OpenAI lets a function go without them, and handlers do not."""
    match tool:
        case {"function": dict() as function} if "parameters" not in function:
            return tool | {"function": function | {"parameters": _NO_PARAMETERS}}
    return tool


def _for_template(message: Mapping[str, Any]) -> dict[str, Any]:
    message = dict(message)
    if isinstance(parts := message.get("content"), list):
        if other := next((part["type"] for part in parts if part["type"] != "text"), None):
            raise ArgumentError(
                f"a message has a part of type {other}, and this model reads only text; "
                "leave it out, or load a vision model with its chat handler"
            )
        message["content"] = "\n".join(part["text"] for part in parts)
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [call | {"function": _parsed(call["function"])} for call in calls]
    return message


def _parsed(function: dict[str, Any]) -> dict[str, Any]:
    with contextlib.suppress(KeyError, TypeError, ValueError, RecursionError):
        if isinstance(arguments := json.loads(function["arguments"]), dict):
            return function | {"arguments": _CallArguments(arguments)}
    return function


def _marked(value: Any, specials: SpecialTokens, key: object = None) -> Any:
    if isinstance(value, str):
        text = specials.marked(value)
        return specials.sealed(text) if key in ("content", "text") else text
    if isinstance(value, list | tuple):
        return [_marked(item, specials) for item in value]
    if isinstance(value, dict) and key != "image_url":
        items = {_marked(k, specials): _marked(item, specials, k) for k, item in value.items()}
        return _CallArguments(items) if isinstance(value, _CallArguments) else items
    return value


def _unescapable(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_unescapable, value)]
    if isinstance(value, dict):
        return {key: _unescapable(item) for key, item in value.items()}
    return Markup(value) if isinstance(value, str) else value


def _chunks(chunks: Iterator[Reply], request: Request) -> Iterator[Reply]:
    while True:
        with overridden():
            chunk = next(chunks, None)
        if chunk is None:
            return
        yield _ended(chunk, request)


def _ended(reply: Reply, request: Request) -> Reply:
    """Handlers report a tool call as whole even when it was cut short."""
    if request.usage.was_cut_short:
        for choice in reply["choices"]:
            choice["finish_reason"] = choice["finish_reason"] and "length"
    return reply
