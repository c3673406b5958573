"""The stock request bodies, with our fields and the forms that OpenAI's clients send today.

Each field is honoured, or refused by name.
"""

import json
from typing import Annotated, Any, Self

from llama_cpp.server import types as stock
from pydantic import BaseModel, ConfigDict, Field, StrictInt, field_validator, model_validator

from speculative_llama._generation.chat import with_parameters

_MAX_MESSAGES = 10_000
_MAX_TOOLS = 1024
_MAX_TOOL_CHARACTERS = 2**20
_MAX_LOGPROBS = 100
_Stop = Annotated[str, Field(max_length=1024)]
_Bias = Annotated[float, Field(ge=-1e9, le=1e9)]

# These describe the caller, or a wish. No reply could depend on them.
_NOTES = {"user", "metadata", "safety_identifier", "prompt_cache_retention"}
# The values that ask for what the server does anyway.
_FIXED: dict[str, list[Any]] = {
    "n": [1],
    "best_of": [1],
    "store": [False],
    "service_tier": ["auto", "default"],
    "modalities": [["text"]],
    "verbosity": ["medium"],
}
# `Llama` takes none of these as they are.
_NOT_ARGUMENTS = {*_NOTES, *_FIXED, "logit_bias_type", "min_tokens", "max_completion_tokens"}
_NOT_ARGUMENTS |= {"speculative", "corpus_ids", "cache_salt", "prompt_cache_key", "stream_options"}
_NOT_ARGUMENTS |= {"parallel_tool_calls", "reasoning_effort"}


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class _Additions(BaseModel):
    # So that a message's own fields, such as its name, reach the template.
    model_config = ConfigDict(allow_inf_nan=False, extra="allow")

    speculative: str | None = Field(None, description="Kinds to use in place of the server's.")
    corpus_ids: list[str] | None = Field(None, description="Corpora to match; all by default.")
    cache_salt: str | None = Field(
        None, min_length=1, description="A secret. Requests with the same one share history."
    )
    prompt_cache_key: str | None = Field(
        None, description="Requests with the same one reuse each other's prompts."
    )
    prediction: str | dict[str, Any] | None = Field(None, description="The expected answer.")
    stream_options: StreamOptions | None = None
    typical_p: float = Field(1.0, description="Locally typical sampling; 1 for none.")
    stop: _Stop | Annotated[list[_Stop], Field(max_length=256)] | None = stock.stop_field
    logit_bias: dict[str, _Bias] | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_known_fields(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        # For max_tokens, null means no limit. For the rest, the default.
        body = {k: v for k, v in body.items() if v is not None or k == "max_tokens"}
        for name, value in body.items():
            if name in _FIXED and value not in _FIXED[name]:
                raise ValueError(f"{name}: only {json.dumps(_FIXED[name][0])} is supported")
            if name not in cls.model_fields and name not in _FIXED and name not in _NOTES:
                raise ValueError(f"{name[:100]}: this field is not supported; leave it out")
        if body.get("max_tokens") == 0:
            raise ValueError("max_tokens: give at least 1, or null for no limit")
        return body

    def arguments(self) -> dict[str, Any]:
        """For the method of `Llama` that answers this request."""
        return {name: value for name, value in self if name not in _NOT_ARGUMENTS}


class CompletionBody(_Additions, stock.CreateCompletionRequest):
    prompt: str | list[StrictInt] = Field("", description="Text, or token ids.")  # type: ignore[assignment]
    logprobs: int | None = Field(None, ge=0, le=_MAX_LOGPROBS)

    @field_validator("prompt", mode="before")
    @classmethod
    def _one_prompt(cls, prompt: Any) -> Any:
        match prompt:
            case [str() | list() as only]:
                return only
            case [str() | list(), *_]:
                raise ValueError("send one prompt in each request")
        return prompt

    @property
    def wants_logprobs(self) -> bool:
        return self.logprobs is not None

    @property
    def image_urls(self) -> list[str]:
        return []

    @property
    def n_text_characters(self) -> int:
        return len(self.prompt) + len(self.suffix or "")


class ChatBody(_Additions, stock.CreateChatCompletionRequest):
    max_completion_tokens: int | None = Field(None, ge=1, description="The same as max_tokens.")
    top_logprobs: int | None = Field(None, ge=0, le=_MAX_LOGPROBS)
    response_format: dict[str, Any] | None = None  # type: ignore[assignment]
    chat_template_kwargs: dict[str, Any] = Field({}, description="Variables of the template.")
    reasoning_effort: str | None = Field(None, description="For a template that reads it.")
    parallel_tool_calls: bool = True

    @model_validator(mode="before")
    @classmethod
    def _translate_newer_forms(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        for name, most, translate in (
            ("messages", _MAX_MESSAGES, _as_templates_expect),
            ("tools", _MAX_TOOLS, with_parameters),
        ):
            if isinstance(items := body.get(name), list):
                if len(items) > most:
                    raise ValueError(f"{name}: there are over {most}; send fewer")
                body = body | {name: [*map(translate, items)]}
        return body

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.messages:
            raise ValueError("messages is empty; give at least one")
        if self.top_logprobs and not self.logprobs:
            raise ValueError("top_logprobs needs logprobs to be true")
        for name in ("tools", "functions", "chat_template_kwargs"):
            if len(json.dumps(getattr(self, name), ensure_ascii=False)) > _MAX_TOOL_CHARACTERS:
                raise ValueError(f"{name}: over {_MAX_TOOL_CHARACTERS} characters; send less")
        is_structured = (self.response_format or {}).get("type", "text") != "text"
        choices = (self.tool_choice, self.function_call)
        if self.grammar is not None and (
            is_structured or any(choice not in (None, "none", "auto") for choice in choices)
        ):
            raise ValueError("grammar cannot go with response_format or a forced tool; drop one")
        self.max_tokens = self.max_completion_tokens or self.max_tokens
        self.top_logprobs = self.top_logprobs or 0  # or llama-cpp-python gives no logprobs
        return self

    @property
    def wants_logprobs(self) -> bool:
        return bool(self.logprobs)

    @property
    def image_urls(self) -> list[str]:
        contents = [message.get("content") for message in self.messages]
        parts = [part for content in contents if isinstance(content, list) for part in content]
        images = [part["image_url"] for part in parts if part["type"] == "image_url"]
        return [image if isinstance(image, str) else image["url"] for image in images]

    @property
    def n_text_characters(self) -> int:
        return len(json.dumps(self.messages, ensure_ascii=False)) - sum(map(len, self.image_urls))


Body = CompletionBody | ChatBody


def _as_templates_expect(message: Any) -> Any:
    """Text as one string and never null, no other nulls, and `developer` as `system`."""
    if not isinstance(message, dict):
        return message
    message = {"content": ""} | {key: value for key, value in message.items() if value is not None}
    if message.get("role") == "developer":
        message["role"] = "system"
    if isinstance(parts := message["content"], list):
        texts = [part.get("text") if isinstance(part, dict) else None for part in parts]
        if all(isinstance(text, str) for text in texts):
            message["content"] = "\n".join(map(str, texts))
    return message
