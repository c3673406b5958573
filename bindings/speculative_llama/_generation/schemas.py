"""Narrows a JSON schema to what its author most likely wants written."""

from collections.abc import Iterator
from typing import Any

_ONE = ("items", "additionalProperties", "additionalItems")
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")
_JOINING = {"anyOf", "oneOf", "allOf", "$ref"}
_OPENING = {"additionalProperties", "patternProperties", "minProperties"}


def close_objects(schema: Any) -> bool:
    """Has an object that lists its properties get no others. Returns whether any was changed.

    Not where several schemas describe one object, since each would forbid the others' properties.
    """
    parts = [*_parts(schema)]
    if any(map(_is_joined, parts)):
        return False
    closable = [
        part
        for part in parts
        if part.get("properties")
        and not _OPENING & part.keys()
        and part["properties"].keys() >= set(part.get("required", ()))
    ]
    for part in closable:
        part["additionalProperties"] = False
    return bool(closable)


def _is_joined(part: dict[str, Any]) -> bool:
    n_others = len(part.keys() & (_JOINING | {"properties", "required"}))
    return len(part.get("allOf", ())) > 1 or (n_others > 1 and bool(_JOINING & part.keys()))


def _parts(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for key, value in schema.items():
            if key in _MANY and isinstance(value, list):
                children = value
            elif key in _NAMED and isinstance(value, dict):
                children = [*value.values()]
            else:
                children = [value] if key in _ONE else []
            for child in children:
                yield from _parts(child)
