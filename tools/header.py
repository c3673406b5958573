"""Reads speculative.h into plain data.

"Since X.Y" in the comment before a declaration is its first version, and "Deprecated since X.Y"
the version that deprecated it. Declarations with no blank line between them share a comment. A
struct field is as old as the field before it unless a comment before or beside it says otherwise.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pycparser import c_ast, c_generator, c_parser

from tools import HEADER, UnusableInput

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_DEFINE = re.compile(r"^#define (SPECULATIVE_\w+)[ \t]+(\S.*?)[ \t]*$", re.MULTILINE)
_NOT_C99 = re.compile(r"^#ifdef __cplusplus$.*?^#endif|^#[^\n]*|SPECULATIVE_API", re.M | re.S)
_STDINT = "".join(f"typedef int {u}int{bits}_t;" for u in ("", "u") for bits in (8, 16, 32, 64))
VERSION_CONSTANTS = ("SPECULATIVE_ABI_MAJOR", "SPECULATIVE_ABI_MINOR")

Kind = Literal["constant", "type", "struct", "function"]


class Version(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Self:
        major, minor = text.split(".")[:2]
        return cls(int(major), int(minor))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


@dataclass(frozen=True)
class Field:
    name: str
    text: str
    since: Version


@dataclass(frozen=True)
class Declaration:
    name: str
    kind: Kind
    text: str
    """One line of C, without comments or parameter names."""
    spelling: str
    """The same with parameter names."""
    since: Version
    deprecated: Version | None
    comment: str
    line: int
    fields: tuple[Field, ...] = ()

    @property
    def value(self) -> int:
        """A constant's number."""
        return int(self.text.split()[-1])


@dataclass(frozen=True)
class Header:
    version: Version
    declarations: tuple[Declaration, ...]
    """In the header's order, without the two version constants."""

    def of_kind(self, kind: Kind) -> list[Declaration]:
        return [each for each in self.declarations if each.kind == kind]

    @property
    def cdef(self) -> str:
        return "\n".join(each.text for each in self.declarations)


def read_header(root: Path) -> Header:
    """The header of the project at `root`."""
    return parse_header((root / HEADER).read_text(encoding="utf-8"))


def parse_header(source: str) -> Header:
    code = _COMMENT.sub(_blank, source)
    comments = _Comments(source, code)
    found = sorted(_constants(code, comments) + _declarations(code, comments), key=lambda d: d.line)
    numbers = [each.value for each in found if each.name in VERSION_CONSTANTS]
    if len(numbers) != len(VERSION_CONSTANTS):
        raise UnusableInput(f"the header must define {' and '.join(VERSION_CONSTANTS)}")
    rest = tuple(each for each in found if each.name not in VERSION_CONSTANTS)
    return Header(Version(*numbers), rest)


class _Comments:
    """Finds the comments that belong to a line of code."""

    def __init__(self, source: str, code: str) -> None:
        self._source = source.splitlines()
        self._code = code.splitlines()

    def before(self, line: int) -> str:
        """The comment that ends just above a line."""
        end = start = line - 1
        while start and self._source[start - 1].strip() and not self._code[start - 1].strip():
            start -= 1
        return _prose("\n".join(self._source[start:end]))

    def beside(self, line: int) -> str:
        return _prose(self._source[line - 1])

    def governing(self, line: int) -> str:
        """The nearest comment of a line's paragraph that names a first version."""
        while line and self._source[line - 1].strip():
            if self._code[line - 1].strip() and _marked("Since", self.before(line)):
                return self.before(line)
            line -= 1
        return ""


def _constants(code: str, comments: _Comments) -> list[Declaration]:
    found = []
    for match in _DEFINE.finditer(code):
        name, value = match.groups()
        if name == "SPECULATIVE_API":
            continue
        line = code.count("\n", 0, match.start()) + 1
        value = re.sub(r"^\((-\d+)\)$", r"\1", value)
        if not re.fullmatch(r"-?(0|[1-9]\d*|0x[\da-fA-F]+)", value):
            raise UnusableInput(f"line {line}: {name} must be a plain integer, not {value}")
        text = f"#define {name} {int(value, 0)}"
        found.append(_declare(name, "constant", text, text, line, comments))
    return found


def _declarations(code: str, comments: _Comments) -> list[Declaration]:
    try:
        tree = c_parser.CParser().parse(_STDINT + _NOT_C99.sub(_blank, code), "header")
    except c_parser.ParseError as error:
        raise UnusableInput(f"cannot parse the {error}") from None
    found, lines = [], code.splitlines()
    for node in tree.ext[_STDINT.count(";") :]:
        if node.name is None:
            continue  # One of llama.cpp's opaque structs.
        if isinstance(node.type, c_ast.FuncDecl):
            kind: Kind = "function"
        elif not isinstance(node, c_ast.Typedef):
            raise UnusableInput(f"{node.name}: the ABI has functions and types, never variables")
        else:
            kind = "struct" if getattr(node.type.type, "decls", None) else "type"
        members = node.type.type.decls if kind == "struct" else []
        line = node.type.type.coord.line if members else node.coord.line
        if lines[line - 2].strip().startswith("SPECULATIVE_API") and ";" not in lines[line - 2]:
            line -= 1  # The return type has a line of its own.
        spelling = _text(node)
        _WithoutParameterNames().visit(node)
        found.append(_declare(node.name, kind, _text(node), spelling, line, comments, members))
    return found


def _declare(
    name: str,
    kind: Kind,
    text: str,
    spelling: str,
    line: int,
    comments: _Comments,
    members: Any = (),
) -> Declaration:
    governing = comments.governing(line)
    since = _marked("Since", governing)
    if since is None:
        raise UnusableInput(f'line {line}: the comment before {name} must say "Since X.Y"')
    comment = comments.before(line)
    deprecated = _marked("Deprecated since", f"{comment} {governing}")
    fields: list[Field] = []
    for member in members:
        note = f"{comments.before(member.coord.line)} {comments.beside(member.coord.line)}"
        first = _marked("[Ss]ince", note) or (fields[-1].since if fields else since)
        fields.append(Field(member.name, _text(member), first))
    return Declaration(name, kind, text, spelling, since, deprecated, comment, line, tuple(fields))


class _WithoutParameterNames(c_ast.NodeVisitor):  # type: ignore[misc]
    def visit_ParamList(self, node: Any) -> None:
        for parameter in node.params:
            while not isinstance(parameter, c_ast.TypeDecl):
                parameter = parameter.type
            parameter.declname = None
        self.generic_visit(node)


def _text(node: Any) -> str:
    return " ".join(c_generator.CGenerator().visit(node).split()) + ";"


def _marked(marker: str, comment: str) -> Version | None:
    match = re.search(rf"(?<!Deprecated )\b{marker} (\d+\.\d+)", comment)
    return Version.parse(match[1]) if match else None


def _prose(source: str) -> str:
    text = " ".join(_COMMENT.findall(source))
    return " ".join(re.sub(r"/\*|\*/|//|^\s*\*(?!/)", " ", text, flags=re.MULTILINE).split())


def _blank(match: re.Match[str]) -> str:
    """Keeps line numbers."""
    return "\n" * match[0].count("\n")
