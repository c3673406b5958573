"""The stock request bodies, with our fields and the forms that OpenAI's clients send today."""

import json
from typing import Any, Self

from llama_cpp import llama_grammar
from llama_cpp.server import types as stock
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

# llama-cpp-python's routes keep these from `Llama` too.
_NOT_ARGUMENTS = {"n", "best_of", "logit_bias_type", "user", "min_tokens"}


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class _Additions(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    speculative: str | None = Field(None, description="Kinds to use in place of the server's.")
    corpus_ids: list[str] | None = Field(None, description="Corpora to match; all by default.")
    cache_salt: str | None = Field(
        None, min_length=1, description="A secret. Requests with the same one share history."
    )
    stream_options: StreamOptions | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_null_for_the_default(cls, body: Any) -> Any:
        if not isinstance(body, dict):
            return body
        # There, null means no limit.
        return {k: v for k, v in body.items() if v is not None or k == "max_tokens"}

    def arguments(self) -> dict[str, Any]:
        """For the method of `Llama` that answers this request."""
        return self.model_dump(exclude=_NOT_ARGUMENTS | set(_Additions.model_fields))


class CompletionBody(_Additions, stock.CreateCompletionRequest):
    @field_validator("prompt")
    @classmethod
    def _one_prompt(cls, prompt: str | list[str]) -> str:
        if isinstance(prompt, list) and len(prompt) > 1:
            raise ValueError("send one prompt in each request")
        return "".join(prompt)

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
    @model_validator(mode="before")
    @classmethod
    def _translate_newer_forms(cls, body: Any) -> Any:
        match body:
            case {"max_completion_tokens": limit} if limit is not None:
                body = body | {"max_tokens": limit}
        match body:
            case {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}:
                body = body | {"response_format": {"type": "json_object", "schema": schema}}
        match body:
            case {"messages": [*messages]}:
                body = body | {"messages": [_as_templates_expect(m) for m in messages]}
        return body

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.messages:
            raise ValueError("messages is empty; give at least one")
        if self.logprobs and self.top_logprobs is None:
            self.top_logprobs = 0  # or llama-cpp-python gives none
        return self

    def arguments(self) -> dict[str, Any]:
        if self.response_format and "schema" in self.response_format:
            _require_usable(self.response_format["schema"])
        return super().arguments()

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
        text = json.dumps([self.messages, self.tools, self.functions], ensure_ascii=False)
        return len(text) - sum(map(len, self.image_urls))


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


def _require_usable(schema: object) -> None:
    """llama-cpp-python would silently settle for any JSON."""
    try:
        llama_grammar.json_schema_to_gbnf(json.dumps(schema))
    except Exception as error:
        raise ValueError(f"the JSON schema cannot be made a grammar: {error!r}") from error
