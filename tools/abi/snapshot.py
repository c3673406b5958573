"""The record of one version of the ABI, as it is stored in native/abi/."""

import json
from pathlib import Path
from typing import Any

import cffi
from packaging.version import Version as PackageVersion

from tools.abi import SNAPSHOTS
from tools.header import Declaration, Header

Snapshot = dict[str, Any]


def take_snapshot(header: Header, offer: dict[str, Any]) -> Snapshot:
    """`offer` holds the `kinds` and `options` that the built library reports."""
    ffi = cffi.FFI()
    ffi.cdef(header.cdef)
    return {
        "abi": str(header.version),
        "declarations": {each.name: _record(each, ffi) for each in header.declarations},
        "kinds": sorted(offer["kinds"]),
        "options": dict(sorted(offer["options"].items())),
    }


def snapshot_path(root: Path, version: str) -> Path:
    return root / SNAPSHOTS / f"{version}.json"


def released_versions(root: Path) -> list[str]:
    """The package versions that have a snapshot, oldest first."""
    return sorted((path.stem for path in (root / SNAPSHOTS).glob("*.json")), key=PackageVersion)


def load_snapshot(root: Path, version: str) -> Snapshot:
    snapshot: Snapshot = json.loads(snapshot_path(root, version).read_bytes())
    return snapshot


def _record(declaration: Declaration, ffi: cffi.FFI) -> dict[str, Any]:
    record: dict[str, Any] = {"kind": declaration.kind, "since": str(declaration.since)}
    if declaration.deprecated:
        record["deprecated"] = str(declaration.deprecated)
    if declaration.kind != "struct":
        return record | {"text": declaration.text}
    layout: dict[str, Any] = dict(ffi.typeof(declaration.name).fields or [])
    fields = [
        {
            "text": field.text,
            "since": str(field.since),
            "offset": layout[field.name].offset,
            "size": ffi.sizeof(layout[field.name].type),
        }
        for field in declaration.fields
    ]
    return record | {"size": ffi.sizeof(declaration.name), "fields": fields}
