"""Runs each release's binding on each release's runtime."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.abi.builds import Build, build_commit, offer, probe
from tools.abi.history import release_commit
from tools.header import Version


@dataclass(frozen=True)
class Outcome:
    is_right: bool
    summary: str
    detail: str


def release_build(root: Path, version: str) -> Build:
    """Unoptimized, which compiles faster and has the same ABI."""
    return build_commit(root, release_commit(root, version), version, optimized=False)


def run_matrix(builds: list[Build], model: Path) -> list[list[Outcome]]:
    """One row for each binding, one column for each runtime."""
    majors = {build: Version.parse(offer(build)["abi"]).major for build in builds}
    return [
        [run_pairing(row, column, model, majors[row] == majors[column]) for column in builds]
        for row in builds
    ]


def run_pairing(binding: Build, runtime: Build, model: Path, is_compatible: bool) -> Outcome:
    """A compatible pairing gives plain's tokens with accepted drafts; any other is refused."""
    found = probe(binding.binding, runtime.library, str(model))
    detail = f"binding {binding.name} on runtime {runtime.name}: {found}"
    if "refused" in found:
        return Outcome(not is_compatible, "WRONGLY REFUSED" if is_compatible else "refused", detail)
    if fault := _fault(found, binding, runtime):
        return Outcome(False, fault, detail)
    summary = f"ok, {found['accepted']} accepted" if is_compatible else "WRONGLY LOADED"
    return Outcome(is_compatible, summary, detail)


def _fault(found: dict[str, Any], binding: Build, runtime: Build) -> str | None:
    if "crash" in found:
        return "CRASHED"
    if Path(found["binding"]).parent != binding.binding:
        return "ANOTHER BINDING LOADED"
    if found.get("mapped", [found["library"]]) != [str(runtime.library.resolve())]:
        return "ANOTHER RUNTIME LOADED"
    if found["tokens"] != found["plain"]:
        return "NOT PLAIN'S TOKENS"
    return None if found["accepted"] else "NO DRAFT ACCEPTED"
