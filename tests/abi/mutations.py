"""Edits of the real header, at places that a seed picks. Each returns the text and the name hit."""

import re

from tests.abi.binaries import CURRENT, FUNCTIONS, HEADER_TEXT
from tools.header import Version

NEXT_MINOR = Version(CURRENT.version.major, CURRENT.version.minor + 1)
NEXT_MAJOR = Version(CURRENT.version.major + 1, 0)
_TAKEN_ON_TRUST = ("speculative_abi_version", "speculative_declaration")
_END = "#ifdef __cplusplus\n}"


def with_version(text, version):
    text = re.sub(r"(define SPECULATIVE_ABI_MAJOR) \d+", rf"\1 {version.major}", text)
    return re.sub(r"(define SPECULATIVE_ABI_MINOR) \d+", rf"\1 {version.minor}", text)


def with_function(text, name, comment):
    return text.replace(_END, f"/* {comment} */\nSPECULATIVE_API void {name}(void);\n\n{_END}")


def with_field(text, struct, field):
    return text.replace(f"}} {struct};", f"    {field}\n}} {struct};")


def drop_function(rng):
    name = rng.choice(CURRENT.of_kind("function")).name
    return re.sub(rf"SPECULATIVE_API [^;(]*\b{name}\([^;]*;", "", HEADER_TEXT), name


def rename_function(rng):
    name = rng.choice(CURRENT.of_kind("function")).name
    return HEADER_TEXT.replace(f"{name}(", f"{name}2("), name


def change_signature(rng, name=None):
    name = name or rng.choice([each for each in FUNCTIONS if each not in _TAKEN_ON_TRUST])

    def add_parameter(match):
        return match[1] + ("int32_t extra" if match[2] == "void" else f"{match[2]}, int32_t extra")

    return re.sub(rf"(SPECULATIVE_API [^;(]*\b{name}\()([^)]*)", add_parameter, HEADER_TEXT), name


def change_constant(rng):
    constant = rng.choice(CURRENT.of_kind("constant"))
    changed = f"#define {constant.name} {constant.value + 100}"
    return re.sub(rf"#define {constant.name} .*", changed, HEADER_TEXT), constant.name


def change_field_type(rng):
    def flip_sign(lines):
        index = rng.choice([i for i, line in enumerate(lines) if re.match(r" *u?int", line)])
        line = lines[index].lstrip()
        lines[index] = line[1:] if line.startswith("u") else f"u{line}"

    return _edit_fields(rng.choice(CURRENT.of_kind("struct")).name, flip_sign)


def swap_fields(rng):
    """Two fields of one type, so that no size or offset moves."""
    pairs = [
        (struct.name, first.name, second.name)
        for struct in CURRENT.of_kind("struct")
        for first, second in zip(struct.fields[1:], struct.fields[2:], strict=False)
        if first.text.replace(first.name, "") == second.text.replace(second.name, "")
    ]
    struct, first, second = rng.choice(pairs)

    def swap(lines):
        other = {first: second, second: first}
        lines[:] = [re.sub(rf"\b({first}|{second})(?=;)", lambda m: other[m[1]], x) for x in lines]

    return _edit_fields(struct, swap)


def insert_field(rng):
    def insert(lines):
        fields = [i for i, line in enumerate(lines) if re.match(r" *\w[^/]*;", line)]
        lines.insert(rng.choice(fields[:-1]) + 1, "uint64_t inserted;")

    return _edit_fields(rng.choice(CURRENT.of_kind("struct")).name, insert)


def _edit_fields(struct, edit):
    body = re.search(rf"typedef struct {struct} {{\n(.*?)\n}}", HEADER_TEXT, re.DOTALL)
    lines = body[1].splitlines()
    edit(lines)
    return HEADER_TEXT[: body.start(1)] + "\n".join(lines) + HEADER_TEXT[body.end(1) :], struct


IN_PLACE = [change_signature, change_constant, change_field_type, swap_fields, insert_field]
BREAKING = [drop_function, rename_function, *IN_PLACE]
