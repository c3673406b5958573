"""From tokens to text that may be shown: whole characters, and nothing of a stop."""

import codecs
from collections.abc import Callable, Sequence
from typing import NamedTuple

# A tokenizer needs a little of what came before, as for a word's leading space.
_N_TOKENS_BEFORE = 16


class Piece(NamedTuple):
    text: str
    n_tokens: int


class TextAssembler:
    """Each token goes into exactly one piece. Bytes that make no character are dropped."""

    def __init__(
        self,
        detokenize: Callable[[list[int], list[int]], bytes],
        prompt: list[int],
        stops: Sequence[str],
    ) -> None:
        self.has_stopped = False
        self._detokenize, self._stops = detokenize, stops
        self._first_letters = {stop[:1] for stop in stops}
        self._before = prompt[-_N_TOKENS_BEFORE:]
        self._held: list[Piece] = []  # they may be the start of a stop
        self._pending: list[int] = []  # they end inside a character
        self._pending_text = ""

    def add(self, token: int) -> list[Piece]:
        """Returns the pieces that are now sure. Once it has stopped, only `finish` may follow."""
        self._pending.append(token)
        data = self._detokenize(self._pending, self._before)
        text, n_decoded = codecs.utf_8_decode(data, "ignore", False)
        # Hugging Face's tokenizers give the replacement character for a partial one.
        may_be_partial = text.endswith("\ufffd") and len(self._pending) < _N_TOKENS_BEFORE
        self._pending_text = text
        if n_decoded == len(data) and not may_be_partial:
            self._end_piece()
            if (
                len(self._held) == 1
                and self._first_letters.isdisjoint(text)
                and "" not in self._stops
            ):
                return [self._held.pop()]
        unsure = "".join(piece.text for piece in self._held) + self._pending_text
        self.has_stopped = any(stop in unsure for stop in self._stops)
        n_sure, sure = self._n_before_partial_stop(unsure), []
        while not self.has_stopped and self._held and len(self._held[0].text) <= n_sure:
            sure.append(self._held.pop(0))
            n_sure -= len(sure[-1].text)
        return sure

    def finish(self) -> list[Piece]:
        """The rest, up to the first stop."""
        if self._pending:
            self._end_piece()
        text, pieces = "".join(piece.text for piece in self._held), list[Piece]()
        n_left = min((text.index(stop) for stop in self._stops if stop in text), default=len(text))
        for index, piece in enumerate(self._held):
            if len(piece.text) >= n_left:
                n_tokens = sum(later.n_tokens for later in self._held[index:])
                return [*pieces, Piece(piece.text[:n_left], n_tokens)]
            pieces.append(piece)
            n_left -= len(piece.text)
        return pieces

    def _end_piece(self) -> None:
        self._held.append(Piece(self._pending_text, len(self._pending)))
        self._before = (self._before + self._pending)[-_N_TOKENS_BEFORE:]
        self._pending, self._pending_text = [], ""

    def _n_before_partial_stop(self, text: str) -> int:
        starts = range(len(text) if self._stops else 0)
        partial = (i for i in starts if any(stop.startswith(text[i:]) for stop in self._stops))
        return next(partial, len(text))
