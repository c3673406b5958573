"""Reads the names that a library should export from anyone's C header, or from a list."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from speculative_llama.errors import FileError

_SYMBOL = re.compile(r"[A-Za-z_?$][\w?$@.]*", re.ASCII)
_PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
_DECORATION = re.compile(rf"\b(?:__attribute__|__declspec|__asm__|_Pragma)\s*{_PARENTHESES}")
# `name(`, `(name)(`, or the variable in `(*name)(`.
_DECLARATOR = re.compile(r"\(\s*\*?\s*(\w+)\s*\)\s*\(|(\w+)\s*\((?!\s*\*|\s*\w+\s*\)\s*\()")


def read_symbol_list(path: Path) -> frozenset[str]:
    """One name on each line; `#` starts a comment."""
    names = set()
    for number, line in enumerate(_read_text(path).splitlines(), start=1):
        name = line.partition("#")[0].strip()
        if name and not _SYMBOL.fullmatch(name):
            raise FileError(
                f"{path}:{number}: {name[:60]!r} is not a symbol: write one name on each line"
            )
        names.add(name)
    return _some(names - {""}, path)


def read_header_symbols(
    paths: Sequence[Path], defines: Sequence[str] = (), folders: Sequence[Path] = ()
) -> frozenset[str]:
    """The functions and extern variables that these C headers themselves declare.

    A C parser would need every type, and so the target's system headers. Names do not.
    """
    try:
        code = _preprocess(paths, defines, folders)
    except RecursionError:
        raise FileError(f"{paths[0]} nests too deeply; list its names for --symbols") from None
    code = re.sub(r'extern\s*"C"\s*\{?|"(?:\\.|[^"\\\n])*"', " ", code)
    code = _DECORATION.sub(" ", code)
    while (flatter := re.sub(r"\{[^{}]*\}", "@", code)) != code:
        code = flatter
    names = set()
    for statement in re.sub(r"\)\s*@", ") static;", code).split(";"):  # A body ends a statement.
        if re.search(r"\b(typedef|static|_Static_assert|static_assert)\b", statement):
            continue
        if declarator := _DECLARATOR.search(statement):
            names.add(declarator[1] or declarator[2])
        elif re.search(r"\bextern\b", statement):
            names.update(re.findall(r"(\w+)\s*(?:\[[^]]*\]\s*)*(?:,|$)", statement))
    return _some(names, paths[0])


def _preprocess(paths: Sequence[Path], defines: Sequence[str], folders: Sequence[Path]) -> str:
    import pcpp

    class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
        expanding: frozenset[str] = frozenset()

        # pcpp forgets, within an argument, which macros it is in, and so never ends on
        # `#define NAME SUFFIXED(NAME)`.
        def expand_macros(self, tokens: Any, expanding_from: Sequence[str] = ()) -> Any:
            outer, self.expanding = self.expanding, self.expanding.union(expanding_from)
            try:
                return super().expand_macros(tokens, [*self.expanding])
            finally:
                self.expanding = outer

        def on_file_open(self, _is_system: bool, path: str) -> io.StringIO:
            return io.StringIO(_read_text(Path(path)))

        def on_include_not_found(self, *_: Any) -> None:
            raise pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)

        def on_directive_unknown(self, *_: Any) -> bool:
            return True

        def on_error(self, file: str, line: int, message: str) -> None:
            raise FileError(f"{file}:{line}: {' '.join(message.split())}")

    preprocessor = Preprocessor()
    for define in ["__STDC__", "__STDC_VERSION__=201112L", *defines]:
        preprocessor.define(define.replace("=", " ", 1) if "=" in define else f"{define} 1")
    for folder in [*folders, *(path.resolve().parent for path in paths)]:
        preprocessor.add_path(str(folder))
    preprocessor.rewrite_paths = []  # Each token names its file by its absolute path.
    for path in paths:
        _read_text(path)  # pcpp would pass over one that it cannot read
    own = {str(path.resolve()) for path in paths}
    preprocessor.parse("".join(f'#include "{path.resolve()}"\n' for path in paths), "headers")
    tokens = list(iter(preprocessor.token, None))
    others = {each.included_abspath for each in preprocessor.include_times if each.depth}
    others = {path for path in others if path and str(Path(path).resolve()) not in own}
    text = "".join(token.value for token in tokens if token.source not in others)
    return re.sub(r"^\s*#.*", "", text, flags=re.MULTILINE)


def _read_text(path: Path) -> str:
    # Names are ASCII, so a comment in another encoding does no harm.
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise FileError(f"{path} is not UTF-8 text: save it as UTF-8")
    return text


def _some(names: set[str], path: Path) -> frozenset[str]:
    if not names:
        raise FileError(f"{path} names no symbols")
    return frozenset(names)
