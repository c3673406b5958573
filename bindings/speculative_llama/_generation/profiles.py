"""Cost profiles, measured once per model and machine and kept in the user's cache folder."""

import contextlib
import hashlib
import os
import platform
from collections.abc import Callable
from pathlib import Path

import filelock
import llama_cpp

from speculative_llama._compat.objects import Context
from speculative_llama._native.runtime import runtime_info
from speculative_llama.errors import ArgumentError
from speculative_llama.speculator import Speculator
from speculative_llama.upstream import PINNED_VERSION, cache_folder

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
    facts += [llama_cpp.llama_print_system_info(), runtime_info().path.stat().st_size]
    for context in contexts:
        name, params = context.model.file
        facts += [Path(name).name, Path(name).stat().st_size, params.n_gpu_layers, params.main_gpu]
        facts += [params.use_extra_bufts, params.load_mode]
        facts += [getattr(context.params, field) for field in _CONTEXT_FIELDS]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def with_stored_profile(key: str, make: Callable[[str | None], Speculator]) -> Speculator:
    """Calls `make` with the stored profile, if any, and stores the one that it ends up with."""
    with contextlib.ExitStack() as stack:
        try:
            path = cache_folder() / "profiles" / f"{key}.txt"
            # Processes that measured side by side would each see half a machine.
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
            stored = path.read_text(errors="replace") if path.exists() else ""
        except OSError, RuntimeError:  # no cache folder, or no home for one
            return make(None)
        try:
            speculator = make(stored)
        except ArgumentError:
            speculator = make(None)  # raises again unless the stored profile was at fault
        if (measured := speculator.info.profile) and measured != stored:
            with contextlib.suppress(OSError):
                path.write_text(measured)
        return speculator
