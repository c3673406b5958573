"""What maintainers run in a clone. This file has what all of it shares."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HEADER = Path("native/include/speculative.h")


class UnusableInput(Exception):
    """A file or repository that a tool cannot work on. The message is one line."""
