"""Runs each release's binding and examples on each release's runtime, under the installed host."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tools.abi.builds import Build, build_commit, offer, probe, working_build
from tools.abi.consumers import Consumer, build_consumers, sources_of
from tools.abi.history import release_commit
from tools.abi.snapshot import released_versions
from tools.header import Version

_PROMPT = (
    "Bindings ship apart from the native library, and each of them may be older or newer. " * 3
)
_KIND = "ngram-simple"  # what a planner drafts would depend on how busy the machine is


@dataclass(frozen=True)
class Outcome:
    is_right: bool
    summary: str
    detail: str


def release_build(root: Path, version: str) -> Build:
    """Unoptimized, which compiles faster and has the same ABI."""
    return build_commit(root, release_commit(root, version), version, optimized=False)


def run_matrix(root: Path, model: Path) -> tuple[list[str], dict[str, list[Outcome]]]:
    """The runtimes' names, and a row for each binding and example."""
    builds: dict[str | None, Build] = {v: release_build(root, v) for v in released_versions(root)}
    builds[None] = working_build(root)
    runtimes = {
        build: Version.parse(version or offer(build)["abi"]) for version, build in builds.items()
    }
    rows = {
        f"Python {binding.name}": [
            run_pairing(
                binding,
                runtime,
                model,
                abi.major == own.major and binding.serves_host and runtime.serves_host,
            )
            for runtime, abi in runtimes.items()
        ]
        for binding, own in runtimes.items()
    }
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for version, build in builds.items():
            sources = sources_of(root, version, scratch)
            linked = replace(build if build.serves_host else builds[None], name=build.name)
            for consumer in build_consumers(sources, linked, scratch, root / "build/cargo"):
                rows[consumer.name] = run_consumer(consumer, runtimes, model)
    return [build.name for build in runtimes], rows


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


def run_consumer(consumer: Consumer, runtimes: dict[Build, Version], model: Path) -> list[Outcome]:
    """On a runtime that is new enough it gives plain's text with accepted drafts, and any other
    refuses it by name."""
    outcomes, plain = [], None
    for runtime, abi in runtimes.items():
        if not runtime.serves_host:  # the loader refuses it, unless libspeculative-check is asked
            outcomes.append(Outcome(True, "-", f"{runtime.name} has no runtime for this host"))
            continue
        fits = abi.major == consumer.abi.major and abi >= consumer.abi
        done = consumer.run(runtime.library, model, _PROMPT, _KIND)
        detail = f"{consumer.name} on runtime {runtime.name}: {done.stdout} {done.stderr[-500:]}"
        if done.returncode:
            is_refusal = (
                done.returncode == 1 and f"the caller needs ABI {consumer.abi}" in done.stderr
            )
            is_right = is_refusal and not fits
            summary = "refused" if is_right else "WRONGLY REFUSED" if is_refusal else "CRASHED"
        else:
            plain = plain or consumer.run(runtime.library, model, _PROMPT, "none").stdout
            text, _, counts = done.stdout.rstrip().rpartition("\n")
            n_accepted = int(counts.split()[0])
            is_right = fits and n_accepted > 0 and text == plain.rstrip().rpartition("\n")[0]
            summary = f"{'ok' if is_right else 'WRONG'}, {n_accepted} accepted"
        outcomes.append(Outcome(is_right, summary, detail))
    return outcomes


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
