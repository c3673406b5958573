"""Reuses functions of llama-cpp-python's server that hard-code a name which we must replace."""

import types
from collections.abc import Callable
from typing import Any


def rebound(function: Callable[..., Any], **names: object) -> Callable[..., Any]:
    """A copy of `function` that sees other values for some globals. The original is untouched."""
    scope = function.__globals__ | names
    return types.FunctionType(function.__code__, scope, argdefs=function.__defaults__)
