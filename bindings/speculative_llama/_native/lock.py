"""A re-entrant lock that Ctrl-C cannot leave held."""

import _thread

_acquire = _thread.RLock.acquire


class Lock(_thread.RLock):  # type: ignore[misc]
    """Python 3.14 can raise KeyboardInterrupt between a native `__enter__` and its block.

    It cannot after one written in Python, nor before the native `__exit__`.
    """

    def __enter__(self) -> bool:  # type: ignore[override]
        taken: list[bool] = []
        try:
            taken.extend(map(_acquire, (self,)))  # takes it and notes that, in one native call
        except BaseException:
            if taken:
                self.release()
            raise
        return True
