"""The completion loop, and the two shapes of its reply."""

import contextlib
import dataclasses
import hashlib
import random
import time
import uuid
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import llama_cpp
import numpy as np

from speculative_llama._generation.decoder import Decoder
from speculative_llama._generation.logprobs import Logprobs
from speculative_llama._generation.prediction import prediction_counts
from speculative_llama._generation.prompt import prompt_tokens
from speculative_llama._generation.request import Request
from speculative_llama._generation.sampling import is_schema
from speculative_llama._generation.states import enforce_capacity
from speculative_llama._generation.text import Piece, TextAssembler
from speculative_llama.errors import ArgumentError, VersionSkewError

Reply = dict[str, Any]
# The arguments that `generate` has no use for, or gets in another form.
_OWN = {"prompt", "suffix", "max_tokens", "temperature", "logprobs", "echo", "stop", "stream"}
_OWN |= {"seed", "model", "logit_bias"}


class Completion:
    """One call of `create_completion`, given all its arguments. Callers hold the model's lock."""

    def __init__(
        self, llm: llama_cpp.Llama, decoder: Decoder, request: Request, given: Mapping[str, Any]
    ) -> None:
        self._llm, self._decoder, self._given = llm, decoder, given
        self._tokens = prompt_tokens(llm, given["prompt"], given["suffix"])
        self._n_prompt = len(self._tokens)
        room, wanted = llm.n_ctx() - self._n_prompt, max(given["max_tokens"] or 0, 0)
        self._request = dataclasses.replace(request, max_tokens=min(wanted, llm.n_ctx()))
        self._n_most = self._n_prompt + min(wanted or room, room)
        request.usage.was_cut_short = False
        self._head = {
            "id": f"cmpl-{uuid.uuid4()}",
            "object": "text_completion",
            "created": int(time.time()),
            "model": llm.model_path if given["model"] is None else given["model"],
        }
        self._logprobs = None
        if given["logprobs"] is not None:
            if not decoder.internals.logits_all:
                raise ValueError(
                    "logprobs is not supported for models created with logits_all=False"
                )
            start, offset = (0, 0) if given["echo"] else (self._n_prompt, len(given["prompt"]))
            self._logprobs = Logprobs(llm, self._tokens, given["logprobs"], start, offset)

    def whole(self) -> Reply:
        pieces = list(self._pieces())
        self._store_state()
        text = "".join(piece.text for piece in pieces)
        reply = self._reply(
            Piece(text, sum(piece.n_tokens for piece in pieces)), self._finish_reason
        )
        n_prompt, n_all = self._n_prompt, len(self._tokens)
        usage = {"prompt_tokens": n_prompt, "completion_tokens": n_all - n_prompt}
        return reply | {"usage": usage | {"total_tokens": n_all} | self._request.usage.details}

    def chunks(self) -> Generator[Reply]:
        yield from map(self._reply, self._pieces())
        self._store_state()
        yield self._reply(None, self._finish_reason)

    @property
    def _finish_reason(self) -> str:
        return "length" if self._request.usage.was_cut_short else "stop"

    def _reply(self, piece: Piece | None, finish_reason: str | None = None) -> Reply:
        logprobs = self._logprobs.take(piece.n_tokens) if self._logprobs and piece else None
        choice = {"text": piece.text if piece else "", "index": 0, "logprobs": logprobs}
        return self._head | {"choices": [choice | {"finish_reason": finish_reason}]}

    def _pieces(self) -> Iterator[Piece]:
        llm, stop, prompt = self._llm, self._given["stop"], self._given["prompt"]
        if is_schema(self._given["grammar"]):
            stop = None  # it could only break the JSON
        text = TextAssembler(
            llm.detokenize, self._tokens, [stop] if isinstance(stop, str) else stop or ()
        )
        is_end = self._decoder.is_end
        # It waits for the prompt's logits.
        echo = []
        if self._given["echo"]:
            shown = (
                prompt
                if isinstance(prompt, str)
                else llm.detokenize(prompt).decode(errors="ignore")
            )
            echo = [Piece(shown, self._n_prompt)]
        for token in self._generate():
            if is_end(token):
                break
            self._tokens.append(token)
            self._request.usage.completion_tokens += 1
            pieces = text.add(token)
            if not prompt and pieces and len(self._tokens) == self._n_prompt + 1:
                pieces = [Piece(pieces[0].text.removeprefix(" "), 1)]  # as at the start of any text
            yield from echo + pieces
            echo = []
            if text.has_stopped:
                break
            if len(self._tokens) == self._n_most:
                self._request.usage.was_cut_short = True
                break
        if predicted := self._request.prediction:
            output = self._tokens[self._n_prompt :]
            self._request.usage.prediction_counts = prediction_counts(predicted, output)
        if llm.verbose:
            llama_cpp.llama_perf_context_print(llm.ctx)
        yield from echo + text.finish()

    def _generate(self) -> Iterator[int]:
        llm, given = self._llm, self._given
        processors = given["logits_processor"]
        if given["logit_bias"]:
            processors = [*(processors or ()), _biasing(given["logit_bias"], llm.n_vocab())]
        if llm.verbose:
            llama_cpp.llama_perf_context_reset(llm.ctx)
        self._load_stored_state()
        seed = given["seed"]
        llm.set_seed(
            random.Random(self._decoder.internals.seed).randint(0, 2**32) if seed is None else seed
        )
        sampling = {name: value for name, value in given.items() if name not in _OWN}
        sampling |= {"temp": given["temperature"], "logits_processor": processors}
        return self._decoder.generate(self._request, self._tokens[:], True, **sampling)

    def _cache_key(self) -> list[int] | None:
        """A cache finds the longest common prefix, so a scope's keys have a start of their own."""
        scope = self._request.scope
        if not self._llm.cache or scope is None or not self._request.saved:
            return None
        digest = hashlib.sha256(scope.encode(errors="surrogatepass")).digest()
        return [-int.from_bytes(digest), *self._tokens] if scope else self._tokens[:]

    def _load_stored_state(self) -> None:
        llm = self._llm
        if (key := self._cache_key()) and llm.cache:
            self._decoder.drop_text_of_others(self._request)
            # A cache on disk may outlast the host that filled it.
            with contextlib.suppress(KeyError, VersionSkewError):
                state = llm.cache[key]
                stored, held = (
                    llm.longest_token_prefix(ids.tolist(), self._tokens)
                    for ids in (state.input_ids, llm.input_ids[: llm.n_tokens])
                )
                if stored > held:
                    llm.load_state(state)

    def _store_state(self) -> None:
        if (
            (key := self._cache_key())
            and self._llm.cache
            and self._decoder.holds_text_of(self._request)
        ):
            self._llm.cache[key] = self._llm.save_state()
            enforce_capacity(self._llm.cache)


def _biasing(biases: Mapping[int | str, float], n_vocab: int) -> Any:
    ids, amounts = [int(token) for token in biases], np.array([*biases.values()], np.float32)
    if not 0 <= min(ids) <= max(ids) < n_vocab:
        raise ArgumentError(f"logit_bias takes token ids from 0 to {n_vocab - 1}")

    def add_biases(_: object, logits: Any) -> Any:
        logits[ids] += amounts
        return logits

    return add_biases
