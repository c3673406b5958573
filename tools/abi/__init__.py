"""Everything that is derived from speculative.h or proves it: see docs/compatibility.md."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER = Path("native/include/speculative.h")
SNAPSHOTS = Path("native/abi")
MANIFESTS = Path("native/releases")


class UnusableInput(Exception):
    """A file or repository that a tool cannot work on. The message is one line."""
