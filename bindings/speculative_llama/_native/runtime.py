"""Finds and opens libspeculative, and turns its statuses into exceptions."""

import functools
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speculative_llama import errors
from speculative_llama._native import cdef
from speculative_llama._native.ffi import ffi, text
from speculative_llama._native.handshake import AbiVersion, runtime_remedy, shake_hands
from speculative_llama.upstream import installed_host

_EXCEPTIONS: dict[int, type[errors.SpeculativeError]] = {
    cdef.SPECULATIVE_ERROR_ARGUMENT: errors.ArgumentError,
    cdef.SPECULATIVE_ERROR_CALL_ORDER: errors.CallOrderError,
    cdef.SPECULATIVE_ERROR_INCOMPATIBLE: errors.IncompatibleError,
    cdef.SPECULATIVE_ERROR_DECODE: errors.DecodeError,
    cdef.SPECULATIVE_ERROR_BUSY: errors.BusyError,
    cdef.SPECULATIVE_ERROR_FILE: errors.FileError,
    cdef.SPECULATIVE_ERROR_VERSION: errors.VersionSkewError,
    cdef.SPECULATIVE_ERROR_MEMORY: errors.OutOfMemoryError,
    cdef.SPECULATIVE_ERROR_INTERNAL: errors.InternalError,
}
_OPTION_TYPES: dict[int, type] = {
    cdef.SPECULATIVE_OPTION_INTEGER: int,
    cdef.SPECULATIVE_OPTION_REAL: float,
    cdef.SPECULATIVE_OPTION_TEXT: str,
}


@dataclass(frozen=True)
class Option:
    """What a key of `speculative_options` accepts."""

    key: str
    type: type
    minimum: float
    maximum: float
    kinds: tuple[str, ...]
    choices: tuple[str, ...]
    default: str


@dataclass(frozen=True)
class RuntimeInfo:
    """The native library in use, and what it offers."""

    path: Path
    abi_version: AbiVersion
    llama_cpp_commit: str
    kinds: tuple[str, ...]
    options: dict[str, Option]


class Runtime:
    """An open libspeculative. It stays loaded for the life of the process."""

    def __init__(self, path: Path) -> None:
        report = shake_hands(path)
        if report.gaps or report.abi_version is None:
            raise errors.VersionSkewError(f"speculative-llama cannot use this runtime.\n{report}")
        self.path = path
        self.lib: Any = report.lib
        self.abi_version = report.abi_version
        self._absent = report.absent

    def check(self, status: int) -> None:
        """Raises the exception for a status, with the message that this thread's call left."""
        if status != cdef.SPECULATIVE_OK:
            exception = _EXCEPTIONS.get(status, errors.SpeculativeError)
            raise exception(text(self.lib.speculative_last_error()))

    def call(self, function: str, *arguments: object) -> None:
        self.check(self.require(function)(*arguments))

    def require(self, symbol: str) -> Any:
        """A function that an older minor version may lack."""
        if symbol in self._absent:
            raise errors.VersionSkewError(
                f"{symbol} came with ABI {self._absent[symbol]}, and {self.path} "
                f"(ABI {self.abi_version}) lacks it. To fix this: {runtime_remedy()}"
            )
        return getattr(self.lib, symbol)


@functools.cache
def runtime() -> Runtime:
    """The library that SPECULATIVE_LIBRARY names, or else the one bundled for this host."""
    return Runtime(library_path())


def runtime_info() -> RuntimeInfo:
    """Describes the native library, loading it if need be."""
    loaded = runtime()
    kinds: list[str] = []
    while name := loaded.lib.speculative_kind_name(len(kinds)):
        kinds.append(text(name))
    options = [_option(loaded, index) for index in range(loaded.lib.speculative_option_count())]
    return RuntimeInfo(
        path=loaded.path,
        abi_version=loaded.abi_version,
        llama_cpp_commit=text(loaded.lib.speculative_llama_commit()),
        kinds=tuple(kinds),
        options={option.key: option for option in options},
    )


def library_path() -> Path:
    """The file that `runtime` opens. It may not exist."""
    if chosen := os.environ.get("SPECULATIVE_LIBRARY"):
        return Path(chosen).resolve()
    names = {"win32": "speculative.dll", "darwin": "libspeculative.dylib"}
    name = names.get(sys.platform, "libspeculative.so")
    return installed(f"lib/{installed_host().version}/{name}")


def installed(name: str) -> Path:
    """What the native build has put into the package. It may not exist."""
    # An editable install spreads the package over the source folder and site-packages.
    paths = [Path(folder, name) for folder in sys.modules["speculative_llama"].__path__]
    return next((path for path in paths if path.exists()), paths[0]).resolve()


def _option(loaded: Runtime, index: int) -> Option:
    info: Any = ffi.new("speculative_option_info *", [ffi.sizeof("speculative_option_info")])
    loaded.check(loaded.lib.speculative_option_describe(index, info))
    return Option(
        key=text(info.key),
        type=_OPTION_TYPES.get(info.type, str),
        minimum=info.minimum,
        maximum=info.maximum,
        kinds=tuple(filter(None, text(info.kinds).split(","))),
        choices=tuple(filter(None, text(info.choices).split(","))),
        default=text(info.default_value),
    )
