"""Writes text that a model or a file supplied, without letting it command the terminal."""

import sys

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0)]
_ESCAPES = {code: f"\\x{code:02x}" for code in _CONTROLS if chr(code) not in "\n\t"}
_ESCAPES[ord("\r")] = ""


def printable(text: str) -> str:
    """Spells out control characters one by one, so a sequence split over chunks is safe too."""
    return text.translate(_ESCAPES)


def coloured(text: str, colour: int) -> str:
    return f"\x1b[{colour}m{printable(text)}\x1b[0m"


def tell(text: str) -> None:
    """A line for the user, apart from the output."""
    print(printable(text), file=sys.stderr)


def write(text: str, colour: int | None = None) -> None:
    """Writes to stdout at once. Without an ANSI colour, a pipe or a file gets the text as it is."""
    if colour is not None:
        text = coloured(text, colour)
    elif sys.stdout.isatty():
        text = printable(text)
    sys.stdout.write(text)
    sys.stdout.flush()
