"""GNU OpenMP keeps a team of threads for each thread that has decoded."""

import os

from speculative_llama._compat.objects import library

_PAUSE_SOFT = 1


def end_own_team() -> None:
    """Of the calling thread. Its next decode starts a new one.

    While all teams together have more threads than there are processors, each sleeps at every
    barrier instead of spinning, which slows a small model by a third.
    """
    if hasattr(library, "GOMP_parallel"):
        library["omp_pause_resource_all"](_PAUSE_SOFT)


def end_team_before_forks() -> None:
    """Its threads do not survive a fork, and a child would wait for them for good."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=end_own_team)
