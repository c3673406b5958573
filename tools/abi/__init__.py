"""Everything that is derived from speculative.h or proves it: see docs/compatibility.md."""

from pathlib import Path

SNAPSHOTS = Path("native/abi")
MANIFESTS = Path("native/releases")
