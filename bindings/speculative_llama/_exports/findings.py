"""Compares a library's symbols with what it should export and what its consumers need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from speculative_llama._exports.binary import Image, is_binary, read_images
from speculative_llama._exports.names import read_symbol_list
from speculative_llama._exports.retired import is_retired, replacement
from speculative_llama.errors import FileError

# Linkers export these whatever they are told.
_LINKER_SYMBOLS = {"_init", "_fini", "_edata", "_end", "__bss_start"}
_LINKER_SYMBOLS |= {"_mh_dylib_header", "__dso_handle"}
# Our library serves any language, and holds its own copy of llama.cpp's common/.
_NEVER_OURS = ("Py[A-Z_]*", "_Py*", "_Z*[0-9]common_*", "[?]*common_*")


@dataclass(frozen=True)
class Contract:
    """What a library must export, and glob patterns for extra exports and for bad imports."""

    exports: frozenset[str]
    allowed: tuple[str, ...] = ()
    forbidden: tuple[str, ...] = ()


@dataclass(frozen=True)
class Finding:
    kind: str
    symbol: str
    where: str
    advice: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.symbol} ({self.where}): {self.advice}"


def own_contract(functions: Iterable[str]) -> Contract:
    return Contract(frozenset(functions), forbidden=_NEVER_OURS)


def read_library(path: Path) -> list[Image]:
    images = read_images(path)
    if not all(image.is_library for image in images):
        raise FileError(f"{path} is not a shared library: name a program with --consumer")
    return images


def needs(consumer: Path, contract: Contract) -> frozenset[str]:
    """All of a symbol list, or those of a binary's imports that belong to the library."""
    if not is_binary(consumer):
        return read_symbol_list(consumer)
    families = {_family(name) for name in contract.exports}
    imports = {name for image in read_images(consumer) for name in image.imports}
    return frozenset(name for name in imports if _family(name) in families or is_retired(name))


def check(images: list[Image], contract: Contract, consumers: Sequence[Path] = ()) -> list[Finding]:
    findings = [finding for image in images for finding in _check_image(image, contract)]
    everywhere = frozenset.intersection(*(image.exports for image in images))
    for consumer in consumers:
        for name in sorted(needs(consumer, contract) - everywhere):
            if is_retired(name):
                findings.append(Finding("retired", name, str(consumer), f"use {replacement(name)}"))
            else:
                findings.append(Finding("needed", name, str(consumer), "the library lacks it"))
    return findings


def _check_image(image: Image, contract: Contract) -> Iterable[Finding]:
    for name in sorted(contract.exports - image.exports):
        yield Finding("missing", name, image.target, "declared, but not exported")
    for name in sorted(image.exports - contract.exports - _LINKER_SYMBOLS):
        if is_retired(name):
            yield Finding("retired", name, image.target, f"replaced by {replacement(name)}")
        elif not _matches(name, contract.allowed):
            yield Finding("leaked", name, image.target, "exported, but not declared")
    for name in sorted(image.imports):
        if is_retired(name) or _matches(name, contract.forbidden):
            yield Finding("forbidden", name, image.target, "the library must not import it")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _family(name: str) -> str:
    """The first word, with any leading underscores."""
    bare = name.lstrip("_")
    return name.removesuffix(bare) + bare.partition("_")[0]
