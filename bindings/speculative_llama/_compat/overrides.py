"""Functions of llama-cpp-python that act otherwise within `overridden()`, and nowhere else.

Its constructor and its chat handlers call them by name, and cannot be given others.
"""

import contextlib
import contextvars
import logging
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import llama_cpp
import wrapt
from llama_cpp import _internals
from llama_cpp._logger import logger

SCHEMA_PREFIX = "%json "
"""Starts a grammar that is a JSON schema. No GBNF starts so."""

_MUTE = logging.CRITICAL + 1
_active = contextvars.ContextVar("overridden", default=False)


def overridden() -> contextvars.Token[bool]:
    return _active.set(True)


@contextlib.contextmanager
def silenced(disable: bool) -> Iterator[None]:
    """Mutes llama.cpp's log. The original redirects the whole process's stdout and stderr."""
    level = logger.level
    if not disable:
        logger.setLevel(_MUTE)
    try:
        yield
    finally:
        if logger.level == _MUTE != level:
            logger.setLevel(level)


def _override(module: ModuleType, name: str, ours: Callable[..., Any]) -> None:
    def choose(theirs: Callable[..., Any], _: object, args: Any, kwargs: Any) -> Any:
        return (ours if _active.get() else theirs)(*args, **kwargs)

    wrapt.wrap_function_wrapper(module, name, choose)


_override(llama_cpp.llama, "suppress_stdout_stderr", silenced)
_override(_internals, "suppress_stdout_stderr", silenced)
_override(llama_cpp.llama_grammar, "json_schema_to_gbnf", lambda schema: SCHEMA_PREFIX + schema)
