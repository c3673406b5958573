"""Finds the draft heads that were downloaded with a model."""

import contextlib
import re
from pathlib import Path

HEAD_PREFIX = re.compile("(mtp|dflash|eagle3|dspark)-")
_FORMAT_AND_SHARD = re.compile(r"([-.](ud-)?(i?q\d\w*|b?f\d\d|mxfp4\w*))?(-\d+-of-\d+)?\.gguf$")


def heads_beside(model: Path) -> list[Path]:
    """The smallest first. Outside a repository's own folder, a head must bear the model's name."""
    is_repository = model.parent.parent.name == "snapshots"

    def belongs(name: str) -> bool:
        prefix = HEAD_PREFIX.match(name)
        return prefix is not None and (
            is_repository or _bare(name[prefix.end() :]) == _bare(model.name.lower())
        )

    with contextlib.suppress(OSError):
        files = [file for file in model.parent.glob("*.gguf") if belongs(file.name.lower())]
        return sorted(set(files) - {model}, key=lambda file: (file.stat().st_size, file.name))
    return []


def _bare(name: str) -> str:
    return _FORMAT_AND_SHARD.sub("", name)
