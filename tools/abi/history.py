"""Finds releases in git history by their content, since tags and hashes may not survive."""

import hashlib
import json
import subprocess
import tomllib
from collections.abc import Iterator
from pathlib import Path

from tools import UnusableInput
from tools.abi import MANIFESTS, SNAPSHOTS
from tools.abi.snapshot import released_versions, snapshot_path


def git(root: Path, *arguments: str) -> str:
    result = subprocess.run(["git", *arguments], cwd=root, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise UnusableInput(f"git {arguments[0]} failed: {' '.join(result.stderr.split())}")
    return result.stdout.strip()


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8", newline="\n")


def package_version(root: Path) -> str:
    with (root / "pyproject.toml").open("rb") as file:
        return str(tomllib.load(file)["project"]["version"])


def manifest_path(root: Path, version: str) -> Path:
    return root / MANIFESTS / f"{version}.json"


def has_history(root: Path) -> bool:
    """False for an unpacked archive and for a shallow clone."""
    return (root / ".git").exists() and git(root, "rev-parse", "--is-shallow-repository") == "false"


def release_commit(root: Path, version: str) -> str:
    """The commit that added a release's snapshot."""
    path = snapshot_path(Path(), version).as_posix()
    log = ["log", "--no-renames", "--diff-filter=A", "--format=%H", "--", path]
    commits = git(root, *log).split() if has_history(root) else []
    if not commits:
        raise UnusableInput(f"no commit adds {path}: fetch the history with git fetch --unshallow")
    return commits[-1]


def immutability_gate(root: Path) -> Iterator[str]:
    """A snapshot keeps the digest in its manifest, and both stay as they were first committed."""
    manifests = {path.stem for path in (root / MANIFESTS).glob("*.json")}
    for version in sorted({*released_versions(root), *manifests}):
        snapshot, manifest = snapshot_path(root, version), manifest_path(root, version)
        name = snapshot.relative_to(root).as_posix()
        if not (snapshot.exists() and manifest.exists()):
            yield f"release {version} needs both its snapshot and its manifest: restore them"
        elif json.loads(manifest.read_bytes())["sha256"][name] != sha256(snapshot):
            yield f"{name} is published and has changed: restore it"
    for name, blob in _first_blobs(root).items():
        if not (root / name).exists() or git(root, "hash-object", name) != blob:
            yield f"{name} differs from what was first committed: restore it"


def _first_blobs(root: Path) -> dict[str, str]:
    if not has_history(root):
        return {}
    options = ["--no-renames", "--diff-filter=A", "--format=", "--raw", "--no-abbrev"]
    log = git(root, "log", *options, "--", f"{SNAPSHOTS}/*.json", f"{MANIFESTS}/*.json")
    # Newest first, so that the oldest wins.
    return {line.partition("\t")[2]: line.split()[3] for line in log.splitlines() if line}
