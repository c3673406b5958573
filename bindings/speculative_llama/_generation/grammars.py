"""The tokens that a grammar allows next: by llguidance for a JSON schema, by llama.cpp for GBNF."""

import contextlib
import ctypes
import functools
import json
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import llama_cpp
import numpy as np
import numpy.typing as npt

from speculative_llama._compat.overrides import SCHEMA_PREFIX
from speculative_llama._generation.schemas import close_objects
from speculative_llama._generation.special_tokens import MARK
from speculative_llama._native.cdef import SPECULATIVE_GUIDE_FORBIDDEN, SPECULATIVE_GUIDE_FREE
from speculative_llama.errors import ArgumentError

UNPARSABLE = "llama.cpp cannot parse the grammar; correct it (verbose=True shows where)"

# A short answer would not repay the making of a trie, nor a large grammar its translation.
_SCOUTING_DELAY = 8
_MOST_SCOUTED_CHARACTERS = 2**14
_MOST_SCOUTED_RULES = 200

# One space at most, as in `Llama`. Lenient, so that it warns of all it cannot keep.
_JSON_OPTIONS: Any = {
    "whitespace_pattern": r"\x20",
    "item_separator": ",",
    "key_separator": ":",
    "lenient": True,
    "coerce_one_of": False,
}


class Masks(Protocol):
    """A grammar that follows one generation."""

    def mask(self, token: int | None, /) -> bytes:
        """Takes the token sampled last, if there is a new one. Gives a bit for each allowed one."""

    def guide(self, path: list[int], /) -> int:
        """For `Speculator.set_request`. The path starts after the tokens that `mask` has had."""


class Scout:
    """Tries guesses on a matcher of its own, since a matcher never recovers from an error."""

    def __init__(self, make_matcher: Callable[[], Any], delay: int = 0) -> None:
        """It starts after `delay` tokens. Without a matcher, it knows nothing."""
        self._matcher, self._delay = functools.cache(make_matcher), delay
        self._unscouted: list[int] = []

    def follow(self, token: int | None) -> None:
        if token is not None:
            self._unscouted.append(token)
            self._delay -= 1

    def guide(self, path: list[int], /) -> int:
        if self._delay > 0 or (matcher := self._matcher()) is None:
            return SPECULATIVE_GUIDE_FREE
        if self._unscouted:
            matcher.consume_tokens(self._unscouted)
            self._unscouted.clear()
        n_allowed = matcher.try_consume_tokens(path)
        forced = matcher.compute_ff_tokens() if n_allowed == len(path) else []
        matcher.rollback(n_allowed)
        if n_allowed < len(path) and not matcher.is_error():
            return SPECULATIVE_GUIDE_FORBIDDEN
        return int(forced[0]) if forced else SPECULATIVE_GUIDE_FREE


class _SchemaMasks:
    def __init__(self, matcher: Any) -> None:
        self._matcher, copy = matcher, matcher.deep_copy()
        self._scout = Scout(lambda: copy)

    def mask(self, token: int | None, /) -> bytes:
        self._scout.follow(token)
        if token is not None:
            self._matcher.consume_token(token)
        mask = self._matcher.compute_bitmask()
        if self._matcher.is_error():
            raise _refusal(self._matcher.get_error())
        return bytes(mask)

    def guide(self, path: list[int], /) -> int:
        return self._scout.guide(path)


class _GbnfMasks:
    def __init__(self, vocab: Any, grammar: str, scout: Scout) -> None:
        self._size, self._scout = llama_cpp.llama_vocab_n_tokens(vocab), scout
        self._grammar = llama_cpp.llama_sampler_init_grammar(vocab, grammar.encode(), b"root")
        if not self._grammar:
            raise ArgumentError(UNPARSABLE)
        weakref.finalize(self, llama_cpp.llama_sampler_free, self._grammar)

    def mask(self, token: int | None, /) -> bytes:
        self._scout.follow(token)
        if token is not None:
            llama_cpp.llama_sampler_accept(self._grammar, token)
        candidates, _ = applied(self._grammar, np.zeros(self._size, np.float32))
        return np.packbits(candidates["logit"] == 0, bitorder="little").tobytes()

    def guide(self, path: list[int], /) -> int:
        return self._scout.guide(path)


class Grammars:
    """For one vocabulary, which must outlive it."""

    def __init__(self, vocab: Any) -> None:
        self._vocab, self._size = vocab, llama_cpp.llama_vocab_n_tokens(vocab)

    def start(self, grammar: str) -> Masks:
        if grammar.startswith(SCHEMA_PREFIX):
            return self._of_schema(grammar.removeprefix(SCHEMA_PREFIX))
        return _GbnfMasks(self._vocab, grammar, self.scout(grammar))

    def scout(self, gbnf: str) -> Scout:
        """By llguidance, as llama.cpp would have to go through the vocabulary for each guess."""

        def make_matcher() -> Any:
            from llguidance import LLMatcher, grammar_from

            if len(gbnf) <= _MOST_SCOUTED_CHARACTERS and gbnf.count("::=") <= _MOST_SCOUTED_RULES:
                with contextlib.suppress(ValueError):
                    return LLMatcher(self.trie, grammar_from("gbnf", gbnf), log_level=0)
            return None

        return Scout(make_matcher, _SCOUTING_DELAY)

    @functools.cached_property
    def trie(self) -> Any:
        """It takes about a second to make."""
        from llguidance.llamacpp import lltokenizer_from_vocab

        is_end = functools.partial(llama_cpp.llama_vocab_is_eog, self._vocab)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return lltokenizer_from_vocab(
                self._vocab, eos_token=[*filter(is_end, range(self._size))]
            )

    def _of_schema(self, text: str) -> Masks:
        text = "{}" if text == "true" else text.replace(json.dumps(MARK)[1:-1], "")
        # The schema as it was given decides whether it can be kept.
        matcher = self._matcher(text)
        with contextlib.suppress(ArgumentError, AttributeError, TypeError):
            if close_objects(schema := json.loads(text)):
                matcher = self._matcher(json.dumps(schema))

        return _SchemaMasks(matcher)

    def _matcher(self, schema: str) -> Any:
        from llguidance import LLMatcher, LLParserLimits

        try:
            grammar = LLMatcher.grammar_from_json_schema(schema, overrides=_JSON_OPTIONS)
        except ValueError as error:
            raise _refusal(str(error)) from None
        limits = LLParserLimits(verbose_errors=False)
        matcher = LLMatcher(self.trie, grammar, log_level=0, limits=limits)
        # A format that a validator does not know is only a comment.
        dropped = [each for each in matcher.get_grammar_warnings() if "Unknown format" not in each]
        if dropped or matcher.is_error():
            raise _refusal(matcher.get_error() or dropped[0].partition(", falling back")[0])
        return matcher


def _refusal(cause: str) -> ArgumentError:
    cause = " ".join(cause.split())[:500]
    return ArgumentError(f"the JSON schema cannot be kept ({cause}); change that part")


def applied(sampler: Any, logits: npt.NDArray[np.float32]) -> tuple[npt.NDArray[Any], int]:
    """The candidates as a sampler leaves them, and the index of its pick."""
    candidates: Any = np.zeros(len(logits), np.dtype(llama_cpp.llama_token_data))
    candidates["id"], candidates["logit"] = np.arange(len(logits)), logits
    data = candidates.ctypes.data_as(llama_cpp.llama_token_data_p)
    array = llama_cpp.llama_token_data_array(data, len(logits), -1, False)
    llama_cpp.llama_sampler_apply(sampler, ctypes.pointer(array))
    return candidates, array.selected
