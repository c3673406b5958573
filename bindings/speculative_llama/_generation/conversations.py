"""Keeps the texts that a model has decoded, and gives a request the part that it may reuse."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from speculative_llama._generation.decoder import Decoder
from speculative_llama._generation.request import Request
from speculative_llama._generation.snapshots import Checkpoint, Snapshot

_MOST_TEXTS = 256
# A template may end a prompt with a few tokens, such as "<think>", that the history then lacks.
_UNSURE_TOKENS = 8
# Restoring so many tokens takes about as long as decoding one.
_RESTORED_FOR_ONE_DECODED = 32


class Proof(NamedTuple):
    """Stands for a request and its reply."""

    length: int
    digest: bytes


class Transcript(Protocol):
    def held(self, proofs: Collection[Proof]) -> set[Proof]:
        """Those that this request holds."""

    def add(self, choice: Mapping[str, Any]) -> None:
        """Takes this request's reply, or each chunk of it."""

    def proofs(self) -> dict[Proof, bool]:
        """What a later request may hold of this one, and whether that has all of the reply."""


@dataclass(eq=False)
class _Text:
    audience: str | None
    """Requests of this audience may reuse any start of it."""
    limits: dict[Proof, int]
    """How many tokens the holder of each proof knows."""
    checkpoints: list[Checkpoint]
    last_proofs: set[Proof] = field(default_factory=set)
    tokens: npt.NDArray[np.intc] = field(default_factory=lambda: np.zeros(0, np.intc))
    snapshot: Snapshot | None = None
    """None while it is in the context."""
    can_be_cut_anywhere: bool = False

    @property
    def n_bytes(self) -> int:
        parts = sum(checkpoint.memory.nbytes for checkpoint in self.checkpoints)
        return parts + (self.snapshot.n_bytes if self.snapshot else 0)


@dataclass(frozen=True)
class _Match:
    text: _Text
    n_shared: int
    n_reused: int
    """Fewer, if the text can only be cut at a checkpoint."""
    checkpoint: Checkpoint | None
    replaces_text: bool

    @property
    def gain(self) -> int:
        n_restored = len(self.text.tokens) if self.text.snapshot else 0
        return self.n_reused - n_restored // _RESTORED_FOR_ONE_DECODED


class Conversations:
    """For one model, on its thread. Beside the text in the context, it keeps `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._stored: list[_Text] = []  # the least recently used first
        self._current: tuple[Request, _Text] | None = None

    def open(self, turn: Turn, decoder: Decoder, request: Request, prompt: Sequence[int]) -> int:
        """Leaves what the turn may reuse in the context. Returns how much it could have used."""
        current = self._take_current(decoder)
        texts = [*self._stored, *filter(None, [current])]
        proofs = {proof for text in texts for proof in text.limits}
        held = turn.transcript.held(proofs) if turn.transcript else set()
        tokens = np.array(prompt[:-1], np.intc)  # the last must be decoded, for its logits
        matches = [_match(text, turn, held, tokens) for text in texts] if turn.reuses else []
        best = max(
            (each for each in matches if each.gain > 0), key=lambda each: each.gain, default=None
        )
        source = best.text if best else None
        self._stored = [text for text in self._stored if text is not source]
        is_spent = best is not None and best.replaces_text
        if current and not (is_spent and source is current):
            self._store(current, decoder, source.n_bytes if source and source.snapshot else 0)
        turn.text = _Text(turn.audience, {}, [])
        if best is None:
            decoder.keep_only(0)
        else:
            if best.text is not current and best.text.snapshot:
                decoder.restore(best.text.snapshot)
                self._stored += [] if is_spent else [best.text]
            n_kept = decoder.keep_only(best.n_reused, best.checkpoint)
            turn.text.limits = {p: min(n, n_kept) for p, n in best.text.limits.items() if p in held}
            turn.text.checkpoints = [c for c in best.text.checkpoints if c.n_tokens <= n_kept]
        self._current = request, turn.text
        return max((each.n_shared for each in matches), default=0)

    def _take_current(self, decoder: Decoder) -> _Text | None:
        current, self._current = self._current, None
        if current is None or not decoder.holds_text_of(current[0]):
            return None
        text = current[1]
        text.tokens, text.can_be_cut_anywhere = decoder.tokens(), decoder.can_cut_anywhere()
        return text

    def _store(self, text: _Text, decoder: Decoder, n_reserved: int) -> None:
        """Makes room before it copies, so that the bound always holds."""
        room = self._max_bytes - n_reserved - text.n_bytes - decoder.snapshot_size()
        if room < 0 or len(text.tokens) == 0 or (text.audience is None and not text.limits):
            return
        used = sum(each.n_bytes for each in self._stored)
        while used > room or len(self._stored) >= _MOST_TEXTS:
            used -= self._stored.pop(0).n_bytes
        text.snapshot, text.can_be_cut_anywhere = decoder.snapshot(), not decoder.is_lossy
        self._stored.append(text)


class Turn:
    """One request's use of the conversations."""

    def __init__(
        self,
        conversations: Conversations,
        audience: str | None,
        transcript: Transcript | None = None,
        reuses: bool = True,
    ) -> None:
        self.transcript, self.audience, self.reuses = transcript, audience, reuses
        self.text: _Text | None = None
        self._conversations = conversations
        self._n_prompt = 0

    def prepare(self, decoder: Decoder, request: Request, prompt: Sequence[int]) -> list[int]:
        n_shared = self._conversations.open(self, decoder, request, prompt)
        self._n_prompt = len(prompt)
        # Where this prompt left another, the next is likely to leave this one.
        return [n_shared, len(prompt) - _UNSURE_TOKENS] if decoder.is_lossy else []

    def add_checkpoint(self, checkpoint: Checkpoint) -> None:
        """The first may be a shared opening, and the one before last serves a turn made again."""
        assert self.text is not None
        self.text.checkpoints.append(checkpoint)
        del self.text.checkpoints[1:-2]

    def note(self, choice: Mapping[str, Any]) -> None:
        if self.transcript is not None:
            self.transcript.add(choice)

    def close(self, n_tokens: int) -> None:
        """Once all of the reply is noted, and the context has so many tokens."""
        if self.text is not None and self.transcript is not None:
            proofs = self.transcript.proofs()
            self.text.last_proofs = set(proofs)
            for proof, is_whole in proofs.items():
                self.text.limits[proof] = n_tokens if is_whole else self._n_prompt


def _match(text: _Text, turn: Turn, held: set[Proof], prompt: npt.NDArray[np.intc]) -> _Match:
    is_own = text is turn.text  # a chat format may generate several times
    if is_own or (turn.audience is not None and text.audience == turn.audience):
        limit = len(text.tokens)
    else:
        limit = max((n for proof, n in text.limits.items() if proof in held), default=0)
    limit = min(limit, len(text.tokens), len(prompt))
    n_shared = int(np.append(text.tokens[:limit] != prompt[:limit], True).argmax())
    is_whole = n_shared == len(text.tokens)
    replaces_text = is_own or is_whole or not held.isdisjoint(text.last_proofs)
    if is_whole or text.can_be_cut_anywhere:
        return _Match(text, n_shared, n_shared, None, replaces_text)
    last = next((each for each in text.checkpoints[::-1] if each.n_tokens <= n_shared), None)
    return _Match(text, n_shared, last.n_tokens if last else 0, last, replaces_text)
