"""The host's `detokenize`, for a caller that asks for the whole text again after each token."""

from collections.abc import Sequence

from llama_cpp._internals import LlamaModel

from speculative_llama.errors import ArgumentError

# Shorter lists, such as a stream's latest piece, do not displace the one that is growing.
_MIN_REMEMBERED = 16


class Speller:
    """Gives what `LlamaModel.detokenize` does, but asks llama.cpp about new tokens only."""

    def __init__(self, model: LlamaModel) -> None:
        self._model = model
        self._n_vocab = model.n_vocab()
        self._bos = model.token_bos()
        self._known: tuple[list[int], bytes] = ([], b"")

    def spell(self, tokens: Sequence[int], special: bool) -> bytes:
        if special or len(tokens) < _MIN_REMEMBERED or not isinstance(tokens, list):
            return self._ask(tokens, special)
        # Forgotten meanwhile, so that an exception cannot leave tokens and text out of step.
        (known, text), self._known = self._known, ([], b"")
        new = tokens[len(known) :]
        known += new
        # A space after an opening BOS is dropped, so the text must start in the known part.
        if text and self._bos not in new and known == tokens:
            text += self._ask(new, special)
        else:
            known, text = list(tokens), self._ask(tokens, special)
        self._known = (known, text)
        return text

    def _ask(self, tokens: Sequence[int], special: bool) -> bytes:
        for token in tokens:
            if not 0 <= token < self._n_vocab:  # llama.cpp would abort
                raise ArgumentError(
                    f"token id {token} is out of range; the vocabulary has ids 0 to "
                    f"{self._n_vocab - 1}"
                )
        return self._model.detokenize(tokens, special)  # type: ignore[arg-type]
