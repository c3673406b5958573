"""The text of a list of tokens that is asked for again after each new token."""

from collections.abc import Callable

# Shorter lists, such as a stream's latest piece, do not displace the one that is growing.
_MIN_REMEMBERED = 16


class GrowingText:
    """Gives what `spell`, the host's `detokenize`, would, but calls it for new tokens only."""

    def __init__(self) -> None:
        self._known: tuple[list[int], bytes] = ([], b"")

    def of(self, tokens: list[int], spell: Callable[[list[int]], bytes], bos: int) -> bytes:
        if len(tokens) < _MIN_REMEMBERED:
            return spell(tokens)
        # Forgotten meanwhile, so that an exception cannot leave tokens and text out of step.
        (known, text), self._known = self._known, ([], b"")
        new = tokens[len(known) :]
        known += new
        # A space after an opening BOS is dropped, so neither part may be where the text starts.
        if text and known == tokens and new[:1] != [bos]:
            text += spell(new)
        else:
            known, text = list(tokens), spell(tokens)
        self._known = (known, text)
        return text
