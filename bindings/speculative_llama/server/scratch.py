"""Temporary folders that do not outlast a killed server for good."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import filelock

_PREFIX = "speculative-corpora-"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """Also deletes those whose process has ended."""
    for mark in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/locked"):
        with contextlib.suppress(OSError), filelock.FileLock(mark.with_name("owner"), timeout=0):
            shutil.rmtree(mark.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        filelock.FileLock(Path(folder, "owner"), thread_local=False),
    ):
        Path(folder, "locked").touch()
        yield Path(folder)
