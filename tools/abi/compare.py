"""Names each difference between two snapshots as compatible or breaking."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tools.abi.snapshot import Snapshot


@dataclass(frozen=True)
class Change:
    name: str
    what: str
    is_breaking: bool

    def __str__(self) -> str:
        return f"{'breaking' if self.is_breaking else 'compatible'}: {self.name}: {self.what}"


def compare(old: Snapshot, new: Snapshot) -> list[Change]:
    changes: list[Change] = []
    for name in dict.fromkeys([*old["declarations"], *new["declarations"]]):
        before, after = old["declarations"].get(name), new["declarations"].get(name)
        if before and after:
            changes += _declaration_changes(name, before, after)
        else:
            changes.append(_arrival_or_removal(name, (before or after)["kind"], bool(before)))
    for noun, part in [("kind", "kinds"), ("option", "options")]:
        for name in sorted(set(old[part]) ^ set(new[part])):
            changes.append(_arrival_or_removal(name, noun, name in old[part]))
    for key in sorted(old["options"].keys() & new["options"].keys()):
        changes += _option_changes(key, old["options"][key], new["options"][key])
    return changes


def _arrival_or_removal(name: str, noun: str, is_removed: bool) -> Change:
    return Change(name, f"{noun} {'removed' if is_removed else 'added'}", is_removed)


def _declaration_changes(name: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    if old.get("text") != new.get("text"):
        yield Change(name, f"`{old.get('text')}` became `{new.get('text')}`", True)
    elif old["kind"] == "struct":
        yield from _field_changes(name, old["fields"], new["fields"])
    if old["since"] != new["since"]:
        yield Change(name, f"first version {old['since']} became {new['since']}", True)
    if old.get("deprecated") != new.get("deprecated"):
        what = f"deprecated since {new['deprecated']}" if "deprecated" in new else "undeprecated"
        yield Change(name, what, False)


def _field_changes(name: str, old: list[Any], new: list[Any]) -> Iterator[Change]:
    for before, after in zip(old, new, strict=False):
        if before != after:
            # Whatever follows has moved with it.
            yield Change(name, f"field {_field(before)} became {_field(after)}", True)
            return
    for field in old[len(new) :]:
        yield Change(name, f"field {_field(field)} removed", True)
    for field in new[len(old) :]:
        yield Change(name, f"field {_field(field)} appended", False)


def _field(field: dict[str, Any]) -> str:
    return f"`{field['text']}` (offset {field['offset']}, since {field['since']})"


def _option_changes(key: str, old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    """A change is breaking if a value that was accepted no longer is."""
    keeps_old_values = {
        "type": False,
        "minimum": new["minimum"] < old["minimum"],
        "maximum": new["maximum"] > old["maximum"],
        "kinds": set(new["kinds"]) > set(old["kinds"]),
        "choices": not new["choices"] or set(new["choices"]) > set(old["choices"]) > set(),
    }
    for part, is_kept in keeps_old_values.items():
        if old[part] != new[part]:
            yield Change(key, f"{part} {old[part]} became {new[part]}", not is_kept)
