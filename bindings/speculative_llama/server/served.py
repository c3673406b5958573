"""The model as the server runs it: one request at a time, apart from the others, and measured."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import llama_cpp

from speculative_llama.errors import FileError, IncompatibleError
from speculative_llama.llama import SpeculativeLlama
from speculative_llama.server.corpus_backend import Corpus
from speculative_llama.stats import SpeculativeStats

# Tokenizing takes seconds for megabytes, and real text has about 4 bytes in a token.
MAX_BYTES_PER_TOKEN = 64
SHARED_SCOPE = ""
# These kinds of llama.cpp know no scopes, and forget only when they are set anew.
_KEEP_TEXT_UNSCOPED = ("ngram-mod", "ngram-map")


class Abandoned(Exception):
    """Nobody waits for the reply any longer."""


@dataclass
class Account:
    """What one request took. A chat format may generate several times for it."""

    cached_tokens: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_seconds: float = 0
    seconds: float = 0
    stats: SpeculativeStats = field(default_factory=SpeculativeStats)

    @property
    def decode_seconds(self) -> float:
        return self.seconds - self.prompt_seconds

    def usage(self) -> dict[str, int]:
        prompt = self.cached_tokens + self.prompt_tokens
        return {
            "prompt_tokens": prompt,
            "completion_tokens": self.completion_tokens,
            "total_tokens": prompt + self.completion_tokens,
        }

    def timings(self) -> dict[str, float]:
        """As llama-server reports them."""
        generated = self.stats.generated
        return {
            "cache_n": self.cached_tokens,
            **_speed("prompt", self.prompt_tokens, self.prompt_seconds),
            # The first token comes with the prompt.
            **_speed("predicted", max(generated - 1, 0), self.decode_seconds),
            "predicted_n": generated,
            "draft_n": self.stats.drafted,
            "draft_n_accepted": self.stats.accepted,
        }


class ServedLlama(SpeculativeLlama):
    _account: Account | None = None
    _awaiting_prompt: Account | None = None
    _abandoned = threading.Event()
    _last_scope: str | None = None

    def isolate(self, scope: str | None, kinds: str) -> None:
        """Lets the next request see only what its own scope left behind, and None nothing."""
        stranger = scope is None or scope != self._last_scope
        leaky = any(kind in kinds for kind in _KEEP_TEXT_UNSCOPED)
        if kinds != self.speculative or (stranger and leaky):
            self.speculative = kinds
        if stranger:
            # A reused prefix shows, by the time it saves, how the last prompt began.
            self.reset()  # type: ignore[no-untyped-call]
        self._last_scope = scope
        # An n-gram cache pools the text of every scope, and leaves out private requests alone.
        pools = "ngram-cache" in kinds or "lookup_cache_dynamic" in self.speculative_options
        self.history_scope = None if pools and scope != SHARED_SCOPE else scope

    def use_corpora(self, corpora: Mapping[str, Corpus], ids: list[str] | None) -> None:
        """Here a corpus goes by its file, so that an id which is used anew is a new corpus."""
        for corpus_id in ids or ():
            if corpus_id not in corpora:
                raise ValueError(f"there is no corpus {corpus_id!r}; see /list_external_corpora")
        wanted = {corpus.key: corpus.path for corpus in corpora.values()}
        loaded = self.corpora.list()
        for key in loaded.keys() - wanted.keys():
            self.corpora.remove(key)
        for key in [key for key in wanted if key not in loaded]:
            # It was removed while the request waited, or is for another model's vocabulary.
            with contextlib.suppress(FileNotFoundError, FileError, IncompatibleError):
                self.corpora.add(key, path=wanted[key])
        chosen = {corpora[corpus_id].key for corpus_id in ids or ()}
        self.corpora.selected = None if ids is None else chosen.intersection(self.corpora.list())

    @contextlib.contextmanager
    def serving(self, account: Account, abandoned: threading.Event) -> Iterator[None]:
        """Fills in `account`, and raises `Abandoned` at the next batch once the event is set."""
        self._account, self._abandoned = account, abandoned
        before, start = self._totals(), time.perf_counter()
        try:
            yield
        finally:
            self._account = None
            account.stats, account.seconds = self._totals() - before, time.perf_counter() - start

    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = False) -> list[int]:
        if self._account is not None and len(text) > MAX_BYTES_PER_TOKEN * self._n_ctx:
            raise ValueError(
                f"a prompt of {len(text)} bytes cannot fit the context of {self._n_ctx} tokens; "
                "shorten it"
            )
        return super().tokenize(text, add_bos, special)

    def generate(self, tokens: Sequence[int], *args: Any, **kwargs: Any) -> Any:
        account, vocab = self._account or Account(), self._model.vocab
        account.cached_tokens += len(tokens)
        self._awaiting_prompt, start = account, time.perf_counter()
        for index, token in enumerate(super().generate(tokens, *args, **kwargs)):
            if index == 0:
                account.prompt_seconds += time.perf_counter() - start
            account.completion_tokens += not llama_cpp.llama_vocab_is_eog(vocab, token)
            yield token

    def eval(self, tokens: Sequence[int]) -> None:
        if (account := self._awaiting_prompt) is not None:
            self._awaiting_prompt = None
            account.cached_tokens -= len(tokens)
            account.prompt_tokens += len(tokens)
        for start in range(0, max(len(tokens), 1), self.n_batch):
            if self._account is not None and self._abandoned.is_set():
                raise Abandoned
            super().eval(tokens[start : start + self.n_batch])

    def _totals(self) -> SpeculativeStats:
        return self._speculator.stats() if self._speculator else SpeculativeStats()


def _speed(name: str, tokens: int, seconds: float) -> dict[str, float]:
    return {
        f"{name}_n": tokens,
        f"{name}_ms": 1000 * seconds,
        f"{name}_per_token_ms": 1000 * seconds / tokens if tokens else 0,
        f"{name}_per_second": tokens / seconds if seconds else 0,
    }
