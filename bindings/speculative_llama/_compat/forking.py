"""Lets the child of a fork use models."""

import os

from speculative_llama._compat.objects import library

_OMP_PAUSE_SOFT = 1


def end_threads_before_forks() -> None:
    """GNU OpenMP's threads do not survive a fork, and a child would wait for them for good.

    The next decode starts new ones, on either side.
    """
    if hasattr(os, "register_at_fork") and hasattr(library, "GOMP_parallel"):
        os.register_at_fork(before=lambda: library["omp_pause_resource_all"](_OMP_PAUSE_SOFT))
