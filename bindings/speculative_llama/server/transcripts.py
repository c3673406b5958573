"""Tells whether a request continues a conversation: whether it holds an earlier one and its reply.

Text is compared and not tokens, since a template may write a reply differently in the history.
"""

import contextlib
import functools
import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from speculative_llama._generation.conversations import Proof
from speculative_llama.server.bodies import ChatBody, CompletionBody

_END_OF_THINKING = "</think>"


class ChatTranscript:
    def __init__(self, body: ChatBody) -> None:
        self._messages: list[Any] = body.messages
        rendered = (body.tools, body.functions, body.chat_template_kwargs, body.reasoning_effort)
        self._digests = [_digest(b"chat", [body.cache_salt, *rendered])]
        for message in self._messages:
            self._digests.append(_digest(self._digests[-1], message))
        self._content = list[str]()
        self._calls = defaultdict[int, dict[str, str]](lambda: {"name": "", "arguments": ""})

    def held(self, proofs: Collection[Proof]) -> set[Proof]:
        return self._held.intersection(proofs)

    def add(self, choice: Mapping[str, Any]) -> None:
        part = choice.get("message") or choice.get("delta") or {}
        self._content.append(part.get("content") or "")
        for index, call in enumerate(part.get("tool_calls") or ()):
            known = self._calls[call.get("index", index)]
            known["name"] = call["function"].get("name") or known["name"]
            known["arguments"] += call["function"].get("arguments") or ""

    def proofs(self) -> dict[Proof, bool]:
        """Clients may leave a reply's thinking out."""
        content = "".join(self._content)
        answer = content.rpartition(_END_OF_THINKING)[2]
        return {
            self._proof(len(self._messages), text, [*self._calls.values()]): is_whole
            for text, is_whole in ((answer, False), (content, True))
        }

    @functools.cached_property
    def _held(self) -> set[Proof]:
        return {
            self._proof(index, message.get("content"), _functions_called(message))
            for index, message in enumerate(self._messages)
            if message["role"] == "assistant"
        }

    def _proof(self, n_messages: int, content: object, calls: list[Any]) -> Proof:
        """Clients trim a reply, and write a call's arguments anew."""
        called = [(call.get("name"), _parsed(call.get("arguments"))) for call in calls]
        reply = [str(content or "").strip(), called]
        return Proof(n_messages, _digest(self._digests[n_messages], reply))


class TextTranscript:
    def __init__(self, body: CompletionBody, prompt: bytes) -> None:
        self._start = _digest(b"text", [body.cache_salt, body.suffix])
        self._prompt, self._echoes = prompt, body.echo
        self._reply = list[str]()

    def held(self, proofs: Collection[Proof]) -> set[Proof]:
        own, hashed, done = set[Proof](), hashlib.sha256(self._start), 0
        for length in sorted({proof.length for proof in proofs}):
            hashed.update(self._prompt[done:length])
            own.add(Proof(done := length, hashed.digest()))
        return own.intersection(proofs)

    def add(self, choice: Mapping[str, Any]) -> None:
        self._reply.append(choice["text"])

    def proofs(self) -> dict[Proof, bool]:
        """Without a reply, a mere opening would do."""
        reply = "".join(self._reply).encode()
        reply = (reply.removeprefix(self._prompt) if self._echoes else reply).rstrip()
        text = self._prompt + reply
        proof = Proof(len(text), hashlib.sha256(self._start + text).digest())
        return {proof: True} if reply else {}


def _functions_called(message: Mapping[str, Any]) -> list[Any]:
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return calls or [*filter(None, [message.get("function_call")])]


def _parsed(arguments: Any) -> object:
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        return json.dumps(json.loads(arguments), sort_keys=True)
    return arguments


def _digest(before: bytes, value: object) -> bytes:
    return hashlib.sha256(before + json.dumps(value, sort_keys=True).encode()).digest()
