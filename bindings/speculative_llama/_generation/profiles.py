"""Cost profiles, measured once per model and machine and kept in the user's cache folder."""

import contextlib
import hashlib
import os
import platform
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

import filelock
import llama_cpp

from speculative_llama._compat.objects import Context
from speculative_llama._native.output import replacement
from speculative_llama._native.runtime import runtime_info
from speculative_llama.errors import ArgumentError, FileError
from speculative_llama.speculator import Speculator
from speculative_llama.upstream import PINNED_VERSION, cache_folder

_LIFETIME = timedelta(days=30)
_CONTEXT_FIELDS = (
    "n_threads",
    "n_threads_batch",
    "n_ubatch",
    "n_rs_seq",
    "flash_attn_type",
    "type_k",
    "type_v",
    "offload_kqv",
    "op_offload",
)


def profile_key(contexts: list[Context], *more: object) -> str:
    """A name for all that batch costs depend on."""
    facts: list[object] = [PINNED_VERSION, platform.node(), os.cpu_count(), *more]
    # Another build of our library may have another kernel.
    library = runtime_info().path.stat()
    facts += [llama_cpp.llama_print_system_info(), library.st_size, library.st_mtime_ns]
    for context in contexts:
        name, params = context.model.file
        facts += [Path(name).name, Path(name).stat().st_size, params.n_gpu_layers, params.main_gpu]
        facts += [params.use_extra_bufts, params.load_mode]
        facts += [getattr(context.params, field) for field in _CONTEXT_FIELDS]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


class StoredProfile:
    """Keeps a file equal to a speculator's profile, which changes when it proves wrong."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._path: Path | None = None
        self._text = ""

    def lend(self, make: Callable[[str | None], Speculator]) -> Speculator:
        """Calls `make` with the stored profile, if there is a recent one."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError, RuntimeError):  # no file, folder or home for one
                path = cache_folder() / "profiles" / f"{self._key}.txt"
                # Processes that measured side by side would each see half a machine.
                stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
                self._path = path
                if time.time() - path.stat().st_mtime < _LIFETIME.total_seconds():
                    self._text = path.read_text(errors="replace")
            try:
                speculator = make(self._text)
            except ArgumentError:
                speculator = make(None)  # raises again unless the stored profile was at fault
            self.update(speculator)
            return speculator

    def update(self, speculator: Speculator) -> None:
        if self._path is not None and (text := speculator.info.profile) != self._text:
            self._text = text
            with contextlib.suppress(OSError, FileError), replacement(self._path) as output:
                output.write(text.encode())
