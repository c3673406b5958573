"""Writes the committed files that are derived from the header."""

from pathlib import Path

from tools.abi.reference import reference_page
from tools.abi.snapshot import load_snapshot, released_versions
from tools.header import VERSION_CONSTANTS, Header, Version, read_header

NOTICE = "Generated from speculative.h by `python -m tools.abi generate`. Do not edit."


def generated_files(root: Path) -> dict[Path, str]:
    """What each derived file of the project at `root` should hold."""
    header = read_header(root)
    names = sorted(function.name for function in header.of_kind("function"))
    exports = root / "native/exports"
    return {
        root / "docs/c-reference.md": reference_page(header, NOTICE),
        root / "bindings/speculative_llama/_native/cdef.py": _python(header),
        root / "native/src/api/declarations.h": _cpp(header, _oldest_sizes(root, header)),
        exports / "speculative.map": (
            f"/* {NOTICE} */\n{{\n  global:\n{_lines('    {};', names)}  local:\n    *;\n}};\n"
        ),
        exports / "speculative.exp": f"# {NOTICE}\n{_lines('_{}', names)}",
        exports / "speculative.def": f"; {NOTICE}\nEXPORTS\n{_lines('    {}', names)}",
    }


def stale_files(root: Path) -> dict[Path, str]:
    """The derived files that regenerating would change, with their right contents."""
    return {
        path: text
        for path, text in generated_files(root).items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    }


def generate(root: Path) -> list[Path]:
    """Rewrites only what changed, so that nothing is rebuilt for nothing."""
    stale = stale_files(root)
    for path, text in stale.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="\n")
    return list(stale)


def _python(header: Header) -> str:
    constants = dict(zip(VERSION_CONSTANTS, header.version, strict=True))
    constants |= {constant.name: constant.value for constant in header.of_kind("constant")}
    numbers = [f"{name} = {value}" for name, value in constants.items()]
    entries = [
        f'"{each.name}": ("{each.kind}", {tuple(each.since)}, "{each.text}"),'
        for each in header.declarations
    ]
    return (
        f'"""{NOTICE}"""\n# ruff: noqa: E501\n# fmt: off\n\n{_lines("{}", numbers)}\n'
        "# Each name's kind, first version and C text.\n"
        "DECLARATIONS: dict[str, tuple[str, tuple[int, int], str]] = {\n"
        f"{_lines('    {}', entries)}}}\n\n"
        'CDEF = "\\n".join(text for _, _, text in DECLARATIONS.values())\n'
    )


def _oldest_sizes(root: Path, header: Header) -> list[str]:
    """A struct that has grown ended, in its first release, where the next field now starts."""
    n_fields: dict[str, int] = {}
    for version in released_versions(root):
        snapshot = load_snapshot(root, version)
        if Version.parse(snapshot["abi"]).major == header.version.major:
            for name, record in snapshot["declarations"].items():
                n_fields.setdefault(name, len(record.get("fields", [])))
    return [
        f"kOldestSize<{each.name}> = offsetof({each.name}, {later[0].name})"
        for each in header.of_kind("struct")
        if (later := each.fields[n_fields.get(each.name, len(each.fields)) :])
    ]


def _cpp(header: Header, oldest_sizes: list[str]) -> str:
    """The table behind speculative_declaration. The compiler supplies the sizes."""
    entries = [
        f'{{"{each.name}", "{each.text}", {f"sizeof({each.name})" if each.fields else 0}}},'
        for each in header.declarations
    ]
    return f"""// {NOTICE}
// clang-format off
#pragma once

#include "speculative.h"

#include <array>
#include <cstddef>

namespace speculative {{

struct Declaration {{
    const char *name;
    const char *text;
    uint32_t size;
}};

inline constexpr std::array<Declaration, {len(entries)}> declarations{{{{
{_lines("    {}", entries)}}}}};

template <typename Struct> inline constexpr size_t kOldestSize = sizeof(Struct);
{_lines("template <> inline constexpr size_t {};", oldest_sizes)}
}} // namespace speculative
"""


def _lines(pattern: str, items: list[str]) -> str:
    return "".join(pattern.format(item) + "\n" for item in items)
