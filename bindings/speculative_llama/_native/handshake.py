"""Decides whether this binding, a runtime and the loaded llama.cpp can work together.

It takes speculative_abi_version and speculative_declaration on trust, and calls nothing else
before both sides are known to declare it alike.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from speculative_llama._native import cdef
from speculative_llama._native.ffi import ffi, text
from speculative_llama.upstream import HOSTS, NEWEST, host_of, installed_host

_QUERIES = (
    "speculative_struct_size",
    "speculative_handshake",
    "speculative_last_error",
    "speculative_llama_commit",
    "speculative_loaded_llama_commit",
    "speculative_loaded_llama_path",
)
_REINSTALL = "python -m pip install --force-reinstall --no-deps"


class AbiVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


BINDING_ABI = AbiVersion(cdef.SPECULATIVE_ABI_MAJOR, cdef.SPECULATIVE_ABI_MINOR)
_OLDEST_ABI = AbiVersion(BINDING_ABI.major, 0)


@dataclass
class Report:
    """What the handshake found. The runtime may be used only if there are no gaps."""

    path: Path
    lib: Any = None
    abi_version: AbiVersion | None = None
    facts: dict[str, str] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)
    """Each gap, and the command that fixes it."""
    absent: dict[str, AbiVersion] = field(default_factory=dict)
    """Optional functions that the runtime lacks, and their first versions."""

    def __str__(self) -> str:
        sections = {
            "Found": [f"{name}: {fact}" for name, fact in self.facts.items()],
            "Gaps": list(self.gaps),
            "Features that are off": [f"{name} (ABI {v})" for name, v in self.absent.items()],
            "To fix this": list(dict.fromkeys(self.gaps.values())),
        }
        return "\n".join(
            "\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines
        )


def shake_hands(path: Path) -> Report:
    """Opens the runtime at `path`, for good, and collects every gap that it is safe to look for."""
    report = Report(path)
    report.facts["binding"] = f"ABI {BINDING_ABI} at {Path(__file__).resolve().parents[1]}"
    report.facts["runtime"] = str(path)
    package_library = _check_package(report)
    if package_library and _open(report) and _check_version(report):
        _check_symbols(report)
        can_declare = hasattr(report.lib, "speculative_declaration")
        alike = _check_declarations(report) if can_declare else set()
        if all(name in alike and hasattr(report.lib, name) for name in _QUERIES):
            _check_sizes(report, alike)
            _check_llama_cpp(report, package_library)
    return report


def runtime_remedy() -> str:
    """The command that brings in the runtime that this binding was released with."""
    if os.environ.get("SPECULATIVE_LIBRARY"):
        return "unset SPECULATIVE_LIBRARY"
    return f"{_REINSTALL} 'speculative-llama=={BINDING_ABI}.*'"


def _package_remedy() -> str:
    redirections = ["LLAMA_CPP_LIB_PATH", "LD_PRELOAD", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"]
    reinstall = f"{_REINSTALL} llama-cpp-python=={installed_host().version}"
    if names := " ".join(name for name in redirections if os.environ.get(name)):
        return f"unset {names}  # and if that is not enough: {reinstall}"
    return reinstall


def _check_package(report: Report) -> Path | None:
    """Imports llama_cpp, to whose libraries the runtime then binds by name."""
    try:
        import llama_cpp

        from speculative_llama._compat import objects
    except (ImportError, OSError, RuntimeError, AttributeError) as error:
        report.gaps[f"llama-cpp-python does not load: {error}"] = _package_remedy()
        return None
    version, library = llama_cpp.__version__, Path(objects.library._name).resolve()
    report.facts["llama-cpp-python"] = f"{version}, which loaded {library}"
    if not host_of(version):
        gap = f"llama-cpp-python is {version}, and this release supports {' and '.join(HOSTS)}"
        report.gaps[gap] = f"{_REINSTALL} llama-cpp-python=={NEWEST.version}"
        return None
    return library


def _open(report: Report) -> bool:
    # Lazily, so that a llama.cpp which lacks symbols can still be asked for its version.
    flags = getattr(os, "RTLD_LAZY", 0) | getattr(os, "RTLD_NODELETE", 0)
    try:
        report.lib = ffi.dlopen(str(report.path), flags)
    except OSError as error:
        reason = str(error).partition(".  Additionally")[0]  # cffi's own search is no news.
        is_package_at_fault = report.path.exists() and ("libllama" in reason or "libggml" in reason)
        report.gaps[reason] = _package_remedy() if is_package_at_fault else runtime_remedy()
    return report.lib is not None


def _check_version(report: Report) -> bool:
    if not hasattr(report.lib, "speculative_abi_version"):
        gap = (
            "the runtime has no speculative_abi_version: it is another library, or one with "
            f"per-kind functions (mtp_*, ngram_*), and the binding needs ABI {BINDING_ABI.major}.x"
        )
        report.gaps[gap] = runtime_remedy()
        return False
    found = report.abi_version = AbiVersion(*divmod(report.lib.speculative_abi_version(), 65536))
    report.facts["runtime"] = f"ABI {found} at {report.path}"
    if found.major != BINDING_ABI.major:
        gap = f"the runtime has ABI {found}, and a binding for {BINDING_ABI} needs the same major"
        report.gaps[gap] = runtime_remedy()
    return found.major == BINDING_ABI.major


def _check_symbols(report: Report) -> None:
    """What the major version began with is required, and what a minor added is optional."""
    for name, (kind, since, _) in cdef.DECLARATIONS.items():
        if kind != "function" or hasattr(report.lib, name):
            continue
        if since <= _OLDEST_ABI:
            report.gaps[f"the runtime lacks the required symbol {name}"] = runtime_remedy()
        else:
            report.absent[name] = AbiVersion(*since)


def _check_declarations(report: Report) -> set[str]:
    """Returns the names that both sides declare alike."""
    alike = set()
    for name, (kind, since, ours) in cdef.DECLARATIONS.items():
        pointer = report.lib.speculative_declaration(name.encode())
        if not pointer:
            if since <= _OLDEST_ABI:
                report.gaps[f"the runtime was built without {name}"] = runtime_remedy()
        elif _tokens(ours) == _tokens(theirs := text(pointer)):
            alike.add(name)
        elif not (kind == "struct" and _has_only_grown(report, ours, theirs)):
            gap = f"{name} is `{ours}` in the binding and `{theirs}` in the runtime"
            report.gaps[gap] = runtime_remedy()
    return alike


def _has_only_grown(report: Report, ours: str, theirs: str) -> bool:
    if report.abi_version is None or report.abi_version == BINDING_ABI:
        return False
    older, newer = (theirs, ours) if report.abi_version < BINDING_ABI else (ours, theirs)
    return _tokens(newer).startswith(_tokens(older).rpartition("}")[0])


def _check_sizes(report: Report, alike: set[str]) -> None:
    for name in sorted(name for name in alike if cdef.DECLARATIONS[name][0] == "struct"):
        ours, theirs = ffi.sizeof(name), report.lib.speculative_struct_size(name.encode())
        if ours != theirs:
            gap = f"{name} has {ours} bytes in the binding and {theirs} in the runtime"
            report.gaps[gap] = runtime_remedy()


def _tokens(declaration: str) -> str:
    return "".join(declaration.split())


def _check_llama_cpp(report: Report, library: Path) -> None:
    lib = report.lib
    bound = text(lib.speculative_loaded_llama_path())
    report.facts["llama.cpp"] = (
        f"{text(lib.speculative_loaded_llama_commit())} at {Path(bound or library).resolve()}"
        f"; the runtime was built for {text(lib.speculative_llama_commit())}"
    )
    if bound and not library.samefile(bound):
        gap = f"the runtime is bound to {bound}, and llama-cpp-python uses {library}"
        report.gaps[gap] = _package_remedy()
    if lib.speculative_handshake(*_OLDEST_ABI) != cdef.SPECULATIVE_OK:
        report.gaps[text(lib.speculative_last_error())] = _package_remedy()
