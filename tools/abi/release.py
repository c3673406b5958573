"""Checks a tree against every gate, and cuts a release from it."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from speculative_llama._exports import findings
from tools import HEADER, UnusableInput
from tools.abi import gates
from tools.abi.builds import WHEEL_INPUTS, Build, build_commit, offer
from tools.abi.bundle import make_bundle
from tools.abi.compare import Change, compare
from tools.abi.consumers import imports_of_examples
from tools.abi.generate import generated_files, stale_files
from tools.abi.history import (
    git,
    immutability_gate,
    manifest_path,
    package_version,
    sha256,
    write_json,
)
from tools.abi.snapshot import (
    Snapshot,
    load_snapshot,
    released_versions,
    snapshot_path,
    take_snapshot,
)
from tools.header import Version, read_header


@dataclass(frozen=True)
class Review:
    """A tree's ABI, how it differs from the last release's, and what stands in a release's way."""

    snapshot: Snapshot
    changes: list[Change]
    problems: list[str]


def review(
    root: Path, build: Build, consumers: Sequence[Path] = (), *, examples: bool = True
) -> Review:
    """Proves that the header, the snapshots, the binary and the derived files agree."""
    header, offered, version = read_header(root), offer(build), package_version(root)
    snapshot = take_snapshot(header, offered)
    contract = findings.own_contract(each.name for each in header.of_kind("function"))
    problems = [f"{path} is stale: run python -m tools.abi generate" for path in stale_files(root)]
    problems += map(str, findings.check(findings.read_library(build.library), contract))
    problems += [*immutability_gate(root), *gates.form_gate(snapshot)]
    for source, stated in [("the library", offered["abi"]), ("pyproject.toml", version)]:
        if Version.parse(stated) != header.version:
            problems.append(f"{source} is version {stated}, but the header is {header.version}")
    changes = []
    if released := released_versions(root):
        last = load_snapshot(root, released[-1])
        changes = compare(last, snapshot)
        needs = {str(consumer): findings.needs(consumer, contract) for consumer in consumers}
        if examples and last["declarations"].keys() - snapshot["declarations"].keys():
            with tempfile.TemporaryDirectory() as scratch:
                needs |= imports_of_examples(root, Path(scratch))
        problems += gates.version_gate(last, snapshot)
        problems += gates.retirement_gate(last, snapshot, needs)
    changelog = (root / "CHANGELOG.md").read_text(encoding="utf-8")
    problems += gates.changelog_gate(changelog, version, changes)
    return Review(snapshot, changes, problems)


def release(
    root: Path, consumers: Sequence[Path] = (), *, examples: bool = True, bundle: bool = True
) -> Review:
    """Builds HEAD and, if no gate objects, commits its snapshot and manifest and tags it."""
    version = package_version(root)
    if version in released_versions(root) or git(root, "tag", "--list", f"v{version}"):
        raise UnusableInput(f"{version} is already released: raise the version in pyproject.toml")
    if status := git(root, "status", "--porcelain", "--", *WHEEL_INPUTS, "CHANGELOG.md"):
        raise UnusableInput(f"commit these first: {' '.join(status.split())}")
    build = build_commit(root, git(root, "rev-parse", "HEAD"), version)
    result = review(root, build, consumers, examples=examples)
    if not result.problems:
        _publish(
            root,
            version,
            build,
            result.snapshot,
            bundle and (root / "native/CMakeLists.txt").exists(),
        )
    return result


def _publish(root: Path, version: str, build: Build, snapshot: Snapshot, bundle: bool) -> None:
    records = [snapshot_path(root, version), manifest_path(root, version)]
    # First, since it takes long and may fail.
    bundles = [make_bundle(root, root / "dist")] if bundle else []
    write_json(records[0], snapshot)
    (root / "dist").mkdir(exist_ok=True)
    built = [*build.binding.glob("*.whl"), build.library]
    artifacts = [Path(shutil.copy(path, root / "dist")) for path in built]
    artifacts += [*bundles, root / HEADER, records[0], *generated_files(root)]
    offered = offer(build)
    manifest = {
        "version": version,
        "abi": snapshot["abi"],
        "llama_cpp_commit": offered["llama_cpp_commit"],
        "llama_cpp_python": offered["llama_cpp_python"],
        "sha256": {path.relative_to(root).as_posix(): sha256(path) for path in artifacts},
    }
    write_json(records[1], manifest)
    paths = [str(path) for path in records]
    why = f"Freezes ABI {snapshot['abi']}. The commit that adds a snapshot is its release."
    git(root, "add", "--", *paths)
    git(root, "commit", "-m", f"Release {version}", "-m", why, "--", *paths)
    git(root, "tag", "--annotate", "-m", f"Release {version}", f"v{version}")
