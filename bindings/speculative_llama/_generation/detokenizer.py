"""llama-cpp-python's `detokenize`, for a caller that asks for the whole text again after each token."""

from collections.abc import Sequence

from llama_cpp._internals import LlamaModel

from speculative_llama.errors import ArgumentError

# Shorter lists, such as a stream's latest piece, do not displace the one that is growing.
_MIN_REMEMBERED = 16


class CachingDetokenizer:
    """Gives what `LlamaModel.detokenize` does, but asks llama.cpp about new tokens only."""

    def __init__(self, model: LlamaModel) -> None:
        self._model = model
        self._n_vocab = model.n_vocab()
        self._bos = model.token_bos()
        self._pieces: dict[int, bytes] = {}
        self._known: tuple[list[int], bytes] = ([], b"")

    def spell(self, tokens: Sequence[int], special: bool) -> bytes:
        if special or not isinstance(tokens, list):
            return self._ask(tokens, special)
        if len(tokens) < _MIN_REMEMBERED:
            return self._join(tokens)
        # Forgotten meanwhile, so that an exception cannot leave tokens and text out of step.
        (known, text), self._known = self._known, ([], b"")
        new = tokens[len(known) :]
        known += new
        # A space after an opening BOS is dropped, so the text must start in the known part.
        if text and self._bos not in new and known == tokens:
            text += self._join(new)
        else:
            known, text = list(tokens), self._join(tokens)
        self._known = (known, text)
        return text

    def _join(self, tokens: list[int]) -> bytes:
        if self._bos in tokens:
            return self._ask(tokens, False)
        text = []
        for token in tokens:
            if token not in self._pieces:
                self._pieces[token] = self._ask([token], False)
            text.append(self._pieces[token])
        return b"".join(text)

    def _ask(self, tokens: Sequence[int], special: bool) -> bytes:
        for token in tokens:
            if not 0 <= token < self._n_vocab:  # llama.cpp would abort
                raise ArgumentError(
                    f"token id {token} is out of range; the vocabulary has ids 0 to "
                    f"{self._n_vocab - 1}"
                )
        return self._model.detokenize(tokens, special)  # type: ignore[arg-type]
