"""The log probabilities of a reply's tokens, in OpenAI's form."""

import codecs
from typing import Any

import llama_cpp
import numpy as np


class Logprobs:
    """Reports on a growing list of tokens, whose logits are in `scores`, from `start` on."""

    def __init__(
        self, llm: llama_cpp.Llama, tokens: list[int], n_top: int, start: int, offset: int
    ) -> None:
        self._llm, self._tokens, self._n_top = llm, tokens, n_top
        self._next, self._offset = start, offset
        self._is_echo = start == 0
        self._bos = llm.token_bos()
        self._characters = codecs.getincrementaldecoder("utf-8")("ignore")

    def take(self, n_tokens: int) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {
            "tokens": [],
            "text_offset": [],
            "token_logprobs": [],
            "top_logprobs": [],
        }
        start, self._next = self._next, self._next + n_tokens
        for position in range(start, self._next):
            if self._tokens[position] != self._bos:
                for column, value in zip(found.values(), self._entry(position), strict=True):
                    column.append(value)
        return found

    def _entry(self, position: int) -> tuple[str, int, float | None, dict[str, float] | None]:
        token, before = self._tokens[position], self._tokens[max(position - 1, 0) : position]
        data, offset = self._llm.detokenize([token], before), self._offset
        self._offset += len(self._characters.decode(data))
        text = data.decode(errors="ignore")
        if position == 0 or (position == 1 and before == [self._bos] and self._is_echo):
            return text, offset, None, None
        row = self._llm.logits_to_logprobs(self._llm.scores[position - 1])
        n_top = min(self._n_top, len(row))
        best = np.argpartition(row, -n_top)[-n_top:].tolist() if n_top > 0 else []
        top = {
            self._llm.detokenize([other], before).decode(errors="ignore"): float(row[other])
            for other in sorted(best, key=lambda other: (row[other], other), reverse=True)
        }
        return text, offset, float(row[token]), top | {text: float(row[token])}
