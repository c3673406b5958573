"""Writes text that a model or a file supplied, without letting it command the terminal."""

import sys

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0)]
_ESCAPES = {code: f"\\x{code:02x}" for code in _CONTROLS if chr(code) not in "\n\t"}
_ESCAPES[ord("\r")] = ""


def printable(text: str) -> str:
    """Spells out control characters one by one, so a sequence split over chunks is safe too."""
    return text.translate(_ESCAPES)


def write(text: str) -> None:
    """Writes to stdout at once. A pipe or a file gets the text unchanged."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()
