"""Finds special tokens in text, so that users' text stays text and tokenising stays linear."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import llama_cpp

MARK = "\ufdd0"
"""A code point that Unicode keeps for internal use. Inside a control token, it keeps that text."""

type Tokenize = Callable[[bytes, bool, bool], list[int]]

_CONTROL = llama_cpp.LLAMA_TOKEN_ATTR_CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_UNKNOWN
_SPECIAL = _CONTROL | llama_cpp.LLAMA_TOKEN_ATTR_USER_DEFINED
# llama.cpp takes time by the square of a text's special tokens.
_SPECIALS_AT_ONCE = 512
# Some of its tokenizers recurse once for each character of a run of letters, digits or signs, and
# overflow the stack.
_LONGEST_RUN = 8192
_RUNS = [
    re.compile(f"{kind}{{64,}}")
    for kind in (r"[^\s\d!-@\[-`{-~\u3000-\u3002\uff01-\uff20]", r"\d", r"[\W_]")
]


class SpecialTokens:
    """For one vocabulary, which must outlive it."""

    def __init__(self, vocab: Any) -> None:
        self._vocab = vocab

    def marked(self, text: str) -> str:
        return self._control.sub(lambda found: found[0][0] + MARK + found[0][1:], text)

    def sealed(self, text: str) -> str:
        """Marks the end of a text if what a template puts next could complete a control token."""
        body = text.rstrip()
        return body + MARK + text[len(body) :] if body.endswith(self._beginnings) else text

    def tokenize(self, tokenize: Tokenize, text: bytes, add_bos: bool, special: bool) -> list[int]:
        if len(text) <= _LONGEST_RUN:
            return tokenize(text, add_bos, special)
        parts = [[*_cut_in_runs(part)] for part in self._parts(text, special)]
        if parts == [[text]]:
            return tokenize(text, add_bos, special)
        tokens = list[int]()
        for first, *later in parts:
            tokens += tokenize(first, False, special)
            for piece in later:
                # After some other text, so that the tokenizer puts no space before it.
                anchor = b"a" if piece[:1].isspace() else b"\n"
                head, joined = (tokenize(each, False, special) for each in (anchor, anchor + piece))
                is_apart = joined[: len(head)] == head
                tokens += joined[len(head) :] if is_apart else tokenize(piece, False, special)
        return self._framed(tokenize, tokens) if add_bos else tokens

    def tokenize_marked(self, tokenize: Tokenize, text: str, add_bos: bool) -> list[int]:
        """Only control tokens without a mark are parsed."""
        tokens, parts = list[int](), ["", *self._control.split(text), ""]
        for before, between, after in zip(parts[:-2:2], parts[1::2], parts[2::2], strict=True):
            part = between.replace(MARK, "").encode()
            part = part.lstrip() if self._has(before, llama_cpp.LLAMA_TOKEN_ATTR_RSTRIP) else part
            part = part.rstrip() if self._has(after, llama_cpp.LLAMA_TOKEN_ATTR_LSTRIP) else part
            tokens += self.tokenize(tokenize, part, False, False) if part else []
            tokens += [self._ids[after]] if after else []
        return self._framed(tokenize, tokens) if add_bos else tokens

    def _parts(self, text: bytes, special: bool) -> Iterator[bytes]:
        """Each but the first starts with a special token, where llama.cpp would cut as well."""
        start = 0
        for number, found in enumerate(self._parsed[special].finditer(text), 1):
            if number % _SPECIALS_AT_ONCE == 0:
                part = text[start : found.start()]
                strips = self._has(found[0].decode(), llama_cpp.LLAMA_TOKEN_ATTR_LSTRIP)
                yield part.rstrip() if strips else part
                start = found.start()
        yield text[start:]

    def _framed(self, tokenize: Tokenize, tokens: list[int]) -> list[int]:
        frame = tokenize(b"", True, False)
        n_first = frame[:1] == [llama_cpp.llama_vocab_bos(self._vocab)]
        return frame[:n_first] + tokens + frame[n_first:]

    def _has(self, text: str, attributes: int) -> bool:
        return bool(
            text and llama_cpp.llama_vocab_get_attr(self._vocab, self._ids[text]) & attributes
        )

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        vocab = self._vocab
        if llama_cpp.llama_vocab_type(vocab) == llama_cpp.LLAMA_VOCAB_TYPE_NONE:
            return {}
        return {
            text: token
            for token in range(llama_cpp.llama_vocab_n_tokens(vocab))
            if llama_cpp.llama_vocab_get_attr(vocab, token) & _SPECIAL
            and (text := llama_cpp.llama_vocab_get_text(vocab, token).decode(errors="ignore"))
        }

    @functools.cached_property
    def _control(self) -> re.Pattern[str]:
        return re.compile(_any_of(text for text in self._ids if self._has(text, _CONTROL)))

    @functools.cached_property
    def _beginnings(self) -> tuple[str, ...]:
        texts = [text for text in self._ids if self._has(text, _CONTROL)]
        return tuple({text[:end] for text in texts for end in range(1, len(text))})

    @functools.cached_property
    def _parsed(self) -> list[re.Pattern[bytes]]:
        """What llama.cpp looks for, without and with `special`."""
        always = (text for text in self._ids if not self._has(text, _CONTROL))
        return [re.compile(_any_of(texts).encode()) for texts in (always, self._ids)]


def _cut_in_runs(data: bytes) -> Iterator[bytes]:
    text = data.decode(errors="surrogateescape")
    runs = (run.span() for kind in _RUNS for run in kind.finditer(text))
    cuts = {cut for start, end in runs for cut in range(start + _LONGEST_RUN, end, _LONGEST_RUN)}
    for start, end in itertools.pairwise([0, *sorted(cuts), len(text)]):
        yield text[start:end].encode(errors="surrogateescape")


def _any_of(texts: Iterable[str]) -> str:
    return f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})"
