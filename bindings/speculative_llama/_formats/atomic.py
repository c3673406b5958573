"""Replaces a file in one step."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacement(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place and the permissions of `path` if the block ends well."""
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(prefix=".speculative-", dir=target.parent) as staging:
        staged = Path(staging, target.name)
        with staged.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(FileNotFoundError):
            shutil.copymode(target, staged)
        staged.replace(target)
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
