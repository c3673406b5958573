"""The C ABI as a Python class, for programs that run llama.cpp's contexts themselves."""

import ctypes
import enum
import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType
from typing import Any, Literal, Self

from speculative_llama._compat.objects import (
    Context,
    ContextLike,
    Pointer,
    SamplerLike,
    sampler_pointer,
)
from speculative_llama._formats.index_file import map_index
from speculative_llama._native import cdef
from speculative_llama._native.handle import Handle
from speculative_llama._native.marshal import (
    Config,
    Guide,
    Options,
    RequestStruct,
    StrPath,
    Tokens,
    int32_array,
    int32_room,
    pointer,
    read_stats,
    string,
    struct,
    text,
    typed_array,
)
from speculative_llama.corpora import Corpora, lent, selection
from speculative_llama.errors import ArgumentError, CallOrderError
from speculative_llama.requirements import (
    Requirements,
    attach_kernel,
    inspect_models,
    inspect_target,
    kernel_name,
    prepare_context,
)
from speculative_llama.stats import SpeculativeStats
from speculative_llama.upstream import cache_folder

__all__ = [
    "Info",
    "Requirements",
    "Rollback",
    "Speculator",
    "attach_kernel",
    "inspect_models",
    "inspect_target",
    "prepare_context",
]


class Rollback(enum.IntEnum):
    """How a context's memory takes tokens back."""

    NONE = cdef.SPECULATIVE_ROLLBACK_NONE
    WHOLE = cdef.SPECULATIVE_ROLLBACK_WHOLE
    BOUNDED = cdef.SPECULATIVE_ROLLBACK_BOUNDED
    PARTIAL = cdef.SPECULATIVE_ROLLBACK_PARTIAL


@dataclass(frozen=True)
class Info:
    """What a speculator found out about its contexts."""

    kinds: tuple[str, ...]
    target_rollback: Rollback
    draft_rollback: Rollback
    max_draft: int
    profile: str
    max_branches: int
    kernel: str
    """The verification kernel's instruction set, or "" under llama.cpp's own kernels."""
    kernel_share: float
    """The part of the multiplied weights that the kernel takes."""
    reasons: tuple[str, ...]
    """What holds the speed back: each a subject, a colon, the cause, and any remedy after a ";"."""


class Speculator:
    """Speculation for every sequence of one context. `speculative.h` describes each call.

    It keeps its contexts alive, and is closed before either of them is. Threads take turns.
    A context is a `Llama` or a pointer from `llama_cpp`. A pointer must outlive this object.
    A `prior` is a corpus index, as a file or as its bytes, or True for the package's.
    A `draft` may also be a model's path, or True for the target's MTP layers; it then makes the
    context itself. For that, and to `store_profile`, the target must be more than a pointer.
    """

    def __init__(
        self,
        target: ContextLike,
        kinds: str = "auto",
        options: Options | None = None,
        *,
        draft: ContextLike | StrPath | Literal[True] | None = None,
        profile: str | None = None,
        n_branch_seqs: int = 0,
        corpora: Corpora | None = None,
        check_profile: bool = False,
        store_profile: bool = False,
        measure_again: bool = False,
        prior: StrPath | memoryview | bool | None = None,
        verify_kernel: bool | str = True,
    ) -> None:
        config, costs = Config(kinds, options, kernel_name(verify_kernel)), string(profile)
        self._requests: dict[int, RequestStruct] = {}
        self._offered: list[RequestStruct] = []
        makes_draft = draft is True or isinstance(draft, str | os.PathLike)
        given: list[Any] = [target] if draft is None or makes_draft else [target, draft]
        self._contexts = [Context.of(each) for each in given]
        flags = {
            cdef.SPECULATIVE_HOST_CHECK_PROFILE: check_profile,
            cdef.SPECULATIVE_HOST_STORE_PROFILE: store_profile,
            cdef.SPECULATIVE_HOST_MEASURE_AGAIN: measure_again,
            cdef.SPECULATIVE_HOST_DEFAULT_PRIOR: prior is True,
            cdef.SPECULATIVE_HOST_MAKE_DRAFT: makes_draft,
        }
        paths = {
            "draft_path": string(draft if isinstance(draft, str | os.PathLike) else None),
            "cache_folder": string(_cache_folder()),
        }
        pointers = [pointer("struct llama_context *", each.pointer) for each in self._contexts]
        host = struct(
            "speculative_host",
            profile=costs,
            n_branch_seqs=n_branch_seqs,
            flags=sum(flag for flag, is_set in flags.items() if is_set),
            **paths,
            **(_origin_of(self._contexts[0]) if makes_draft or store_profile else {}),
            **dict(zip(("target", "draft"), pointers, strict=False)),
        )
        if not isinstance(prior, bool | None):
            index = prior if isinstance(prior, memoryview) else map_index(Path(prior))
            self._prior = typed_array("uint8_t", index)
            host.prior, host.n_prior_bytes = self._prior, len(self._prior)
        with lent(corpora) as host.corpora:
            self._handle = Handle("speculative_handle", config.pointer, host)
        self._corpora = corpora
        for context in self._contexts:
            context.before_closing(self._handle.close)
        self._note_saving(options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_handle"):
            self._handle.close()

    def close(self) -> None:
        self._handle.close()

    @property
    def closed(self) -> bool:
        return self._handle.closed

    @property
    def available(self) -> bool:
        """False once closed, and inside a callback of the sampler."""
        with self._handle.lock:
            return not self._handle.closed and not self._handle.in_call

    @property
    def info(self) -> Info:
        found = struct("speculative_info")
        with self._handle.lock:
            self._handle.call("speculative_get_info", found)
            return Info(
                kinds=tuple(text(found.kinds).split(",")),
                target_rollback=Rollback(found.target_rollback),
                draft_rollback=Rollback(found.draft_rollback),
                max_draft=found.max_draft,
                profile=text(found.profile),
                max_branches=max(found.max_branches, 1),
                kernel=text(found.kernel),
                kernel_share=found.kernel_share,
                reasons=tuple(text(found.reasons).splitlines()),
            )

    def stats(self, seq_id: int = 0) -> SpeculativeStats:
        """Totals since this object was made; subtract two for one request."""
        found = struct("speculative_stats")
        self._handle.call("speculative_get_stats", seq_id, found)
        return read_stats(found)

    def configure(self, kinds: str, options: Options | None = None) -> None:
        """Switches kinds and options between requests."""
        config = Config(kinds, options)
        self._handle.call("speculative_configure", config.pointer)
        self._note_saving(options)

    def flush(self) -> None:
        """Adds what every sequence has seen to the file `lookup_cache_dynamic`."""
        if not self._handle.saves:
            raise CallOrderError(
                "there is no file to save to; give the option lookup_cache_dynamic"
            )
        self._handle.call("speculative_flush")

    def begin(self, tokens: Tokens = (), seq_id: int = 0) -> None:
        """Starts a request after `tokens`, which the target has already decoded."""
        self._call_with_tokens("speculative_begin", seq_id, tokens)

    def set_request(
        self,
        seq_id: int = 0,
        *,
        max_tokens: int = 0,
        temperature: float = 0,
        seed: int = 0,
        scope: str | None = "",
        saved: bool = True,
        corpus_ids: tuple[str, ...] | EllipsisType | None = ...,
        prediction: Tokens = (),
        guide: Guide | None = None,
    ) -> None:
        """With a `scope` of None it is private. By default it takes the corpora selected now."""
        limits = {"max_tokens": max_tokens, "temperature": temperature, "seed": seed}
        with self._handle.lock, selection(self._corpora, corpus_ids) as ids:
            request = RequestStruct(scope, ids, saved, prediction, guide, **limits)
            # After an interruption the library may have either guide, so both stay alive for good.
            self._offered.append(request)
            try:
                self._handle.call("speculative_set_request", seq_id, request.pointer)
            except ArgumentError:
                self._offered.pop()
                raise
            self._requests[seq_id] = request
            self._offered.pop()

    def eval(self, tokens: Tokens, seq_id: int = 0, *, all_logits: bool = False) -> None:
        """Appends tokens. One token right after `sample` is decoded with a draft, if at all."""
        flags = cdef.SPECULATIVE_EVAL_ALL_LOGITS if all_logits else 0
        self._call_with_tokens("speculative_eval", seq_id, tokens, flags)
        self._raise_for_guide(seq_id)

    def sample(self, sampler: SamplerLike, seq_id: int = 0) -> int:
        chain = pointer("struct llama_sampler *", sampler_pointer(sampler))
        return int(self._handle.fetch("speculative_sample", "int32_t", seq_id, chain))

    def logits_row(self, seq_id: int = 0) -> int:
        return int(self._handle.fetch("speculative_logits_row", "int32_t", seq_id))

    def token_source(self, seq_id: int = 0) -> str:
        """Who had drafted the token that was sampled last, or ""."""
        return text(self._handle.fetch("speculative_token_source", "const char *", seq_id))

    def suggest(self, tokens: Tokens, seq_id: int = 0) -> None:
        """Has the sequence's next draft be these tokens."""
        self._call_with_tokens("speculative_suggest", seq_id, tokens)

    def settle(self) -> None:
        """Leaves the target context as plain decoding would have."""
        self._handle.call("speculative_settle")

    def draft(self, last_token: int, seq_id: int = 0, *, capacity: int = 64) -> list[int]:
        """Guesses at what follows `last_token`, for the caller to decode after it."""
        if not 0 <= capacity <= _MAX_CAPACITY:
            raise ArgumentError(f"capacity is {capacity}; give 0 to {_MAX_CAPACITY}")
        guesses = int32_room(capacity)
        arguments = (seq_id, last_token, guesses, capacity)
        count = self._handle.fetch("speculative_draft", "uint32_t", *arguments)
        self._raise_for_guide(seq_id)
        return list(guesses[0:count])

    def process_batch(
        self, tokens: Tokens, positions: Tokens, seq_ids: Tokens, outputs: Sequence[bool]
    ) -> None:
        """Reports the batch that the target has just decoded."""
        if not len(tokens) == len(positions) == len(seq_ids) == len(outputs):
            raise ArgumentError("give one position, sequence id and output flag for each token")
        arrays = {
            "tokens": int32_array(tokens),
            "positions": int32_array(positions),
            "seq_ids": int32_array(seq_ids),
            "outputs": typed_array("int8_t", bytes(map(bool, outputs))),
        }
        batch = struct("speculative_batch", n_tokens=len(tokens), **arrays)
        self._handle.call("speculative_process_batch", batch)

    def accept(self, n_accepted: int, seq_id: int = 0) -> None:
        """Keeps the start of the verified draft and rolls back the rest."""
        self._handle.call("speculative_accept", seq_id, n_accepted)

    def save_state(self, seq_id: int = 0) -> bytes:
        """What the sequence's drafters know beyond its tokens."""
        return self._handle.fetch_bytes("speculative_save_state", "uint8_t", seq_id)

    def load_state(self, state: bytes, seq_id: int = 0) -> None:
        """Restores it, after the target's own state and `begin` with the same tokens."""
        data = typed_array("uint8_t", state)
        self._handle.call("speculative_load_state", seq_id, data, len(state))

    def forget(self, scope: str | None = None) -> None:
        """Drops what the requests of one scope, or of all, have taught."""
        self._handle.call("speculative_forget", string(scope))

    def history(self, scope: str = "") -> list[list[int]]:
        """The scope's earlier outputs, each after the last tokens of its prompt."""
        found = self._handle.fetch_bytes("speculative_get_history", "int32_t", string(scope))
        ids = memoryview(found).cast("i").tolist()
        return [list(run) for is_text, run in itertools.groupby(ids, lambda id: id >= 0) if is_text]

    def _raise_for_guide(self, seq_id: int) -> None:
        if (request := self._requests.get(seq_id)) and (failure := request.failure):
            request.failure = None
            raise failure

    def _note_saving(self, options: Options | None) -> None:
        if "lookup_cache_dynamic" in (options or {}):
            self._handle.start_saving()

    def _call_with_tokens(self, function: str, seq_id: int, tokens: Tokens, *more: int) -> None:
        array = int32_array(tokens)
        self._handle.call(function, seq_id, array, len(array), *more)


_MAX_CAPACITY = 65535


def _cache_folder() -> StrPath:
    try:
        return cache_folder()
    except OSError, RuntimeError:  # no home for one
        return ""


def _origin_of(target: Context) -> dict[str, Any]:
    """The fields of `speculative_host` that say how the target was made."""
    if isinstance(target.given, Pointer):
        raise ArgumentError("a bare pointer does not tell how its context was made; give a Llama")
    made = {"model_params": target.model.params, "context_params": target.params}
    return {
        name: pointer(f"struct llama_{name} *", ctypes.addressof(params))
        for name, params in made.items()
    }
