"""The compatibility policy. Each gate yields one line for each thing that must be mended."""

import re
from collections.abc import Iterator, Mapping, Set

from tools.abi.compare import Change, compare
from tools.abi.snapshot import Snapshot
from tools.header import Version

_STRUCT_SIZE = re.compile(r"uint(32|64)_t struct_size;")


def form_gate(new: Snapshot) -> Iterator[str]:
    """What the header must look like for later versions to be able to grow it."""
    abi = Version.parse(new["abi"])
    for name, record in new["declarations"].items():
        fields = record.get("fields", [])
        marks = [record["since"], record.get("deprecated", "0.0"), *(f["since"] for f in fields)]
        if (newest := max(map(Version.parse, marks))) > abi:
            yield f"{name} names version {newest}, but the header is {abi}: raise its version"
        if fields and not _STRUCT_SIZE.fullmatch(fields[0]["text"]):
            yield f"{name} must start with struct_size"
        if fields and fields[-1]["offset"] + fields[-1]["size"] != record["size"]:
            yield f"{name} has tail padding, in which a later field could hide: fill it"


def version_gate(old: Snapshot, new: Snapshot) -> Iterator[str]:
    """The version must rise as far as the changes demand, and additions must bear it."""
    before, after = Version.parse(old["abi"]), Version.parse(new["abi"])
    next_minor = Version(before.major, before.minor + 1)
    if after < before:
        yield f"the header's version {after} is below the released {before}"
    for change in compare(old, new):
        needed = Version(before.major + 1, 0) if change.is_breaking else next_minor
        if after < needed:
            yield f"{change}: this needs ABI {needed}, and the header says {after}"
    for name, record in new["declarations"].items():
        known = old["declarations"].get(name, {})
        marks = [field["since"] for field in record.get("fields", [])]
        marks = marks[len(known.get("fields", [])) :] if known else [record["since"]]
        if "deprecated" in record and "deprecated" not in known:
            marks.append(record["deprecated"])
        if after.major == before.major and any(Version.parse(each) <= before for each in marks):
            yield f"{name}: mark what is new with its own version, {max(after, next_minor)}"


def retirement_gate(old: Snapshot, new: Snapshot, needs: Mapping[str, Set[str]]) -> Iterator[str]:
    """`needs` holds each consumer's symbols. The version gate demands the major version."""
    for name, record in old["declarations"].items():
        if record["kind"] != "function" or name in new["declarations"]:
            continue
        if "deprecated" not in record:
            yield f'{name} cannot go before a release has marked it "Deprecated since X.Y"'
        for consumer, symbols in needs.items():
            if name in symbols:
                yield f"{name} cannot go while {consumer} needs it"


def changelog_gate(changelog: str, version: str, changes: list[Change]) -> Iterator[str]:
    heading = rf"^## {re.escape(version)}(?![\w.])[^\n]*"
    section = re.search(rf"{heading}(.*?)(?=^## |\Z)", changelog, re.MULTILINE | re.DOTALL)
    if not section or not section[1].strip():
        yield f"CHANGELOG.md needs a section `## {version}` that says what changed"
        return
    words = set(re.findall(r"[\w-]+", section[1]))
    if unnamed := sorted({change.name for change in changes} - words):
        yield f"CHANGELOG.md's section {version} must name {', '.join(unnamed)}"
