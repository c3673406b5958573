"""The examples of each release, as programs that were built against that release's ABI."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from speculative_llama._compat import objects
from speculative_llama._exports.binary import read_images
from speculative_llama.upstream import llama_cpp_source
from tools import UnusableInput
from tools.abi.builds import Build, offer
from tools.abi.history import git, has_history, release_commit, write_json
from tools.abi.snapshot import released_versions, take_snapshot
from tools.header import Version, read_header

_LLAMA = Path(objects.library._name)
_SOURCES = ("native/examples", "native/include")


@dataclass(frozen=True)
class Consumer:
    name: str
    abi: Version
    program: Path
    opens_libraries: bool = False

    def run(self, runtime: Path, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        libraries = [runtime, _LLAMA] if self.opens_libraries else []
        search = {"LD_LIBRARY_PATH": f"{runtime.parent}:{_LLAMA.parent}"}
        command = [self.program, *libraries, *arguments]
        return subprocess.run(
            command, env=os.environ | search, capture_output=True, errors="replace"
        )


def sources_of(root: Path, version: str | None, scratch: Path) -> Path:
    """A root with the examples and the header of a release, or with None of the working tree."""
    if version is None:
        return root
    commit, folder = release_commit(root, version), scratch / version
    if not folder.exists():
        present = git(root, "ls-tree", "--name-only", commit, "--", *_SOURCES).split()
        git(root, "archive", "--output", f"{folder}.zip", commit, "--", *present)
        shutil.unpack_archive(f"{folder}.zip", folder)
    return folder


def build_consumers(
    sources: Path, build: Build, scratch: Path, cargo_folder: Path
) -> list[Consumer]:
    """`build` has the runtime that goes with the `sources`."""
    header, consumers = read_header(sources), []
    for source in _c_examples(sources):
        program = scratch / f"{source.stem} {build.name}"
        _compile(source, program, build.library, _LLAMA, f"-Wl,-rpath-link,{_LLAMA.parent}")
        consumers.append(Consumer(f"{source.name} {build.name}", header.version, program))
    if (crate := sources / "native/examples/rust").exists():
        write_json(snapshot := scratch / f"{build.name}.json", take_snapshot(header, offer(build)))
        settings = {"SPECULATIVE_SNAPSHOT": str(snapshot), "CARGO_TARGET_DIR": str(cargo_folder)}
        _run(["cargo", "build", "--quiet", "--manifest-path", crate / "Cargo.toml"], settings)
        program = scratch / f"rust {build.name}"
        shutil.copy(cargo_folder / "debug/speculative-example", program)
        consumers.append(Consumer(f"Rust {build.name}", header.version, program, True))
    return consumers


def imports_of_examples(root: Path, scratch: Path) -> dict[str, frozenset[str]]:
    """What the examples of every release need, by example."""
    needs = {}
    for version in released_versions(root) if has_history(root) else []:
        sources = sources_of(root, version, scratch)
        for source in _c_examples(sources):
            _compile(source, unlinked := scratch / "example.so", "-shared", "-fPIC")
            needs[f"{source.name} of {version}"] = read_images(unlinked)[0].imports
        for source in sources.glob("native/examples/rust/src/*.rs"):
            names = re.findall(r"abi::(\w+)\(", source.read_text(encoding="utf-8"))
            needs[f"the Rust example of {version}"] = frozenset(names)
    return needs


def _c_examples(sources: Path) -> list[Path]:
    return sorted(sources.glob("native/examples/*.c"))


def _compile(source: Path, output: Path, *more: str | Path) -> None:
    folders = [source.parents[1], llama_cpp_source(), llama_cpp_source() / "ggml"]
    includes = [f"-I{folder / 'include'}" for folder in folders]
    _run([os.environ.get("CC", "cc"), *includes, source, "-o", output, *more])


def _run(command: list[str | Path], settings: dict[str, str] | None = None) -> None:
    if subprocess.run(command, env=os.environ | (settings or {}), stdout=sys.__stderr__).returncode:
        raise UnusableInput(f"an example does not build: see the output of {command[0]} above")
