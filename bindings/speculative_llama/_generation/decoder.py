"""From tokens to the next token, on the one text that a `Llama` holds."""

import contextlib
import ctypes
import functools
import time
from collections.abc import Callable, Generator, Sequence
from typing import Any

import llama_cpp
import numpy as np
import numpy.typing as npt
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

from speculative_llama._compat.llama import Internals
from speculative_llama._compat.objects import Context
from speculative_llama._generation import snapshots
from speculative_llama._generation.grammars import Grammars
from speculative_llama._generation.request import Request
from speculative_llama._generation.sampling import Sampling
from speculative_llama._generation.snapshots import Checkpoint, Snapshot
from speculative_llama._native.marshal import Guide
from speculative_llama.errors import BusyError, CallOrderError, IncompatibleError, SpeculativeError
from speculative_llama.speculator import Speculator
from speculative_llama.stats import SpeculativeStats

TokenStream = Generator[int, Sequence[int] | None]
# A request with its temperature and its guide.
type _Opening = tuple[Request, float, Guide | None]

_NOBODY: _Opening = (Request(None), 0, None)


@functools.lru_cache(256)
def _floats_at(address: int, count: int) -> npt.NDArray[np.float32]:
    """A view, which a stopping criterion needs for each token, at the same few addresses."""
    return np.frombuffer((ctypes.c_float * count).from_address(address), np.float32)


class Decoder:
    """Leaves `n_tokens`, `input_ids` and `scores` as plain decoding would.

    The context may hold verified guesses past `n_tokens`, until `settle`. Callers hold the lock.
    """

    def __init__(self, internals: Internals, speculator: Speculator | None) -> None:
        self.internals = internals
        self.speculator = speculator
        self.earlier_stats = SpeculativeStats()
        self._llm = internals.llm
        self._context = internals.context()
        self._vocabulary_size = self._llm.n_vocab()
        self._request: Request | None = None
        # Of the request that made the text, or None if the caller put it there for the next one.
        self._audience: object = None
        # `n_tokens` as the speculator knows it, or None if someone may have changed the context.
        self._n_driven: int | None = None
        # How many of the last tokens have their logits in the context.
        self._n_scored = 0
        vocab: Any = llama_cpp.llama_model_get_vocab(self._llm.model)
        self.is_end = functools.cache(functools.partial(llama_cpp.llama_vocab_is_eog, vocab))
        self._grammars = Grammars(vocab)
        self._sampling: Sampling | None = None
        self._opening = _NOBODY
        self.is_lossy = snapshots.has_lossy_part(self._llm.model)

    def totals(self) -> SpeculativeStats:
        return self.speculator.stats() if self.speculator else SpeculativeStats()

    def settle(self) -> None:
        if self.speculator is not None and self.speculator.available:
            self._n_driven = None
            self.speculator.settle()

    def release_text(self) -> None:
        """The caller has replaced the text."""
        self._request = self._audience = None

    def holds_text_of(self, request: Request) -> bool:
        return self._request is request

    def drop_text_of_others(self, request: Request) -> None:
        """A reused prefix shows, by the time that it saves, how the last prompt began."""
        if self._audience not in (None, request.audience):
            self._llm.reset()  # type: ignore[no-untyped-call]

    def generate(
        self,
        request: Request,
        prompt: Sequence[int],
        reset: bool,
        stopping_criteria: llama_cpp.StoppingCriteriaList | None,
        **sampling: Any,
    ) -> TokenStream:
        """`Llama.generate`. Whatever is sent to it, or comes from `draft_model`, is a draft."""
        llm, usage, start = self._llm, request.usage, time.perf_counter()
        sampler = Sampling.make(self.internals, sampling, self._grammars, request.start_grammar)
        self._sampling, self.internals.sampler = sampler, sampler.chain
        cache = request.prompt_cache
        stops = cache.prepare(self, request, prompt) if cache else []
        # Mirostat learns from the token that it picked itself, so its pick must stand.
        self._open(request, 0 if sampling["mirostat_mode"] else sampling["temp"], sampler.guide)
        self._n_driven, self.earlier_stats = None, self.totals()
        tokens = self._unseen_part(request, list(prompt)) if reset else list(prompt)
        self._request, self._audience = request, request.audience
        usage.cached_tokens += len(prompt) - len(tokens)
        usage.prompt_tokens += len(tokens)
        for stop in stops:
            if cache and (n_before := stop - llm.n_tokens) > 0:
                self._eval(tokens[:n_before])
                tokens = tokens[n_before:]
                memory = snapshots.read_memory(self._context, snapshots.LOSSY_PART)
                cache.add_checkpoint(Checkpoint(stop, memory))
        self._eval(tokens)
        usage.prompt_seconds += time.perf_counter() - start
        draft_model = self._draft_model()
        while True:
            token, n_tokens = self._sample(sampler, -1), llm.n_tokens
            usage.generated_tokens += 1
            if stopping_criteria is not None and stopping_criteria(
                llm.input_ids[:n_tokens], self._last_logits()
            ):
                return
            guesses = yield token
            if not self.holds_text_of(request) or llm.n_tokens != n_tokens:
                raise BusyError(
                    "the model was given another text in the middle of this stream; read a stream "
                    "to its end first, or give each a model of its own"
                )
            if guesses is None and draft_model is not None:
                guesses = draft_model(np.append(llm.input_ids[:n_tokens], np.intc(token))).tolist()
            if guesses is not None and self.speculator is not None:
                self._catch_up(self.speculator)
                self.speculator.suggest(guesses)
            self._eval([token])

    def eval(self, request: Request, tokens: Sequence[int]) -> None:
        """For the caller's own loop, where more than one token is a new prompt."""
        if self._request is None or len(tokens) > 1 or self._llm.n_tokens == 0:
            self._open(request)
            self._request, self._audience = request, request.scope
        self._eval(tokens)

    def sample(self, idx: int | None = None, **sampling: Any) -> int:
        sampler, chain = self._sampling, self.internals.sampler
        if chain is None:
            sampler = Sampling.make(self.internals, sampling, self._grammars)
        elif sampler is None or sampler.chain is not chain:  # `Llama`'s own loop has made it
            sampler = Sampling(chain)
        return self._sample(sampler, -1 if idx is None else idx - self._llm.n_tokens)

    def tokens(self) -> npt.NDArray[np.intc]:
        return self._llm.input_ids[: self._llm.n_tokens].copy()

    def can_cut_anywhere(self) -> bool:
        return not self.is_lossy or snapshots.holds_every_position(Context.of(self._llm))

    def keep_only(self, n_tokens: int, checkpoint: Checkpoint | None = None) -> int:
        """Cuts the text back, for the next request. Returns how many tokens could be kept."""
        llm, context = self._llm, Context.of(self._llm)  # which settles a pending draft
        self.release_text()
        # In this order, since Ctrl-C can come between any two.
        self.internals.requires_eval = True
        if checkpoint is not None:
            llm.n_tokens = 0
            snapshots.write_memory(context, checkpoint.memory, snapshots.LOSSY_PART)
        llm.n_tokens = n_tokens
        if n_tokens == 0 or not context.cut_back(n_tokens):
            llm.reset()  # type: ignore[no-untyped-call]
        return int(llm.n_tokens)

    def snapshot_size(self) -> int:
        """Without the drafters' part."""
        return snapshots.memory_size(Context.of(self._llm), snapshots.WHOLE)

    def snapshot(self) -> Snapshot:
        drafters = self.drafters_state()
        memory = snapshots.read_memory(Context.of(self._llm), snapshots.WHOLE)
        return Snapshot(self.tokens(), memory, drafters)

    def restore(self, snapshot: Snapshot, opening: _Opening = _NOBODY) -> None:
        """By default no scope learns the text, since the next request may get only a part."""
        self._open(*opening)
        self.keep_only(0)
        snapshots.write_memory(self._context, snapshot.memory, snapshots.WHOLE)
        self._llm.input_ids[: len(snapshot.tokens)] = snapshot.tokens
        self._n_driven, self._n_scored, self._llm.n_tokens = None, 0, len(snapshot.tokens)
        self.take_drafters_state(snapshot.drafters)

    def bookmark(self) -> Callable[[], bool]:
        """Saves the running generation. The result resumes it, and says if that took work."""
        llm, snapshot, stats = self._llm, self.snapshot(), self.totals() - self.earlier_stats
        request, audience, opening = self._request, self._audience, self._opening
        samplers = self._sampling, self.internals.sampler
        scores = llm.scores[: llm.n_tokens if self.internals.logits_all else 0].copy()

        def resume() -> bool:
            if request and self.holds_text_of(request) and llm.n_tokens == len(snapshot.tokens):
                return False
            self.restore(snapshot, opening)
            llm.scores[: len(scores)] = scores
            self._sampling, self.internals.sampler = samplers
            self._request, self._audience = request, audience
            self.earlier_stats = self.totals() - stats
            return True

        return resume

    def drafters_state(self) -> bytes:
        if self.speculator is None or self._llm.n_tokens == 0:
            return b""
        self._catch_up(self.speculator)
        return self.speculator.save_state()

    def take_drafters_state(self, state: bytes) -> None:
        self.release_text()
        if self.speculator is not None and state:
            # Of another kind or draft model, it is no use, and drafting resumes without it.
            with contextlib.suppress(SpeculativeError):
                self._catch_up(self.speculator)
                self.speculator.load_state(state)

    def _open(self, request: Request, temperature: float = 0, guide: Guide | None = None) -> None:
        self._opening = request, temperature, guide
        if self.speculator is not None:
            self.speculator.set_request(
                max_tokens=request.max_tokens,
                temperature=temperature,
                seed=self.internals.seed % 2**32,
                scope=request.scope,
                saved=request.saved,
                corpus_ids=request.corpus_ids,
                prediction=request.prediction,
                guide=guide,
            )

    def _unseen_part(self, request: Request, prompt: list[int]) -> list[int]:
        """Cuts the text back to what the prompt can reuse."""
        self.drop_text_of_others(request)
        llm = self._llm
        n_kept = llm.longest_token_prefix(llm.input_ids[: llm.n_tokens].tolist(), prompt)
        if n_kept == len(prompt) == llm.n_tokens > 0 and not self.internals.requires_eval:
            return []
        # The last token must be decoded, for its logits.
        return prompt[self.keep_only(max(min(n_kept, len(prompt) - 1), 0)) :]

    def _draft_model(self) -> Any:
        """Prompt lookup is one of the planner's sources, and would only displace the others."""
        model = self._llm.draft_model
        is_lookup = type(model) is LlamaPromptLookupDecoding
        return (
            None
            if is_lookup and self.speculator and "suffix" in self.speculator.info.kinds
            else model
        )

    def _sample(self, sampler: Sampling, row: int) -> int:
        n_tokens = self._llm.n_tokens
        is_kept = self.speculator is None or -self._n_scored <= row < 0 < n_tokens
        if self.speculator and is_kept and row == -1 and self._n_driven == n_tokens:
            return sampler.pick(self.speculator.sample, sampler.chain)
        if (logits := llama_cpp.llama_get_logits_ith(self._llm.ctx, row)) and is_kept:
            return sampler.pick(
                sampler.sample_row, np.ctypeslib.as_array(logits, (self._vocabulary_size,))
            )
        raise CallOrderError(
            f"there are no logits for position {n_tokens + row}; call eval first, "
            "with logits_all=True to sample before its last token"
        )

    def _last_logits(self, n_rows: int = 1) -> npt.NDArray[np.float32]:
        last = self.speculator.logits_row() if self.speculator else -1
        logits = llama_cpp.llama_get_logits_ith(self._context.pointer, last - n_rows + 1)
        return _floats_at(ctypes.addressof(logits.contents), n_rows * self._vocabulary_size)

    def _catch_up(self, speculator: Speculator) -> None:
        if self._n_driven != (n_tokens := self._llm.n_tokens):
            # A vision handler leaves the ids at an image's positions unset, and a recurrent
            # model can go on past the end of the array.
            ids, known = self._llm.input_ids[:n_tokens], np.full(n_tokens, -1, np.int32)
            np.copyto(known[: len(ids)], ids, where=(ids >= 0) & (ids < self._vocabulary_size))
            speculator.begin(known)
            self._n_driven = n_tokens

    def _eval(self, tokens: Sequence[int]) -> None:
        llm, before_batch = self._llm, self._request and self._request.before_batch
        if self.speculator is not None:
            self._catch_up(self.speculator)
        elif not llama_cpp.llama_get_memory(self._context.pointer):
            raise IncompatibleError(
                "this model cannot generate; load a language model, without vocab_only"
            )
        for start in range(0, len(tokens), llm.n_batch):
            if before_batch:
                before_batch()
            if self.speculator is None:
                llama_cpp.Llama.eval(llm, tokens[start : start + llm.n_batch])
            else:
                self._eval_batch(self.speculator, tokens[start : start + llm.n_batch])

    def _eval_batch(self, speculator: Speculator, batch: Sequence[int]) -> None:
        llm, all_logits = self._llm, self.internals.logits_all
        start, end = llm.n_tokens, llm.n_tokens + len(batch)
        # Until all below has happened: Ctrl-C can come at any point.
        self._n_driven, self.internals.requires_eval = None, True
        speculator.eval(batch, all_logits=all_logits)
        llm.input_ids[start:end] = batch
        if all_logits:
            llm.scores[start:end] = self._last_logits(len(batch)).reshape(len(batch), -1)
        self._n_scored = len(batch) if all_logits else 1
        llm.n_tokens = self._n_driven = end
        self.internals.requires_eval = False
