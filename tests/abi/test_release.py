"""Releases of a small repository whose wheel carries the already built library."""

import json
import random
import shutil

import pytest

from speculative_llama._native.runtime import library_path, runtime_info
from tests.abi.binaries import CURRENT, FUNCTIONS
from tests.abi.mutations import NEXT_MAJOR, drop_function
from tests.abi.projects import project_with
from tools import HEADER, ROOT
from tools.abi.__main__ import main
from tools.abi.builds import Build, working_build
from tools.abi.history import git, immutability_gate, manifest_path, release_commit, sha256
from tools.abi.release import review
from tools.abi.snapshot import load_snapshot, released_versions, snapshot_path

FIRST, SECOND = f"{CURRENT.version}.0", f"{CURRENT.version}.1"
PYPROJECT = """
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"
[project]
name = "speculative-llama"
version = "{}"
[tool.scikit-build]
wheel.cmake = false
wheel.packages = ["bindings/speculative_llama"]
"""


def commit(root, version=None):
    if version:
        (root / "pyproject.toml").write_text(PYPROJECT.format(version))
    git(root, "add", "--all")
    git(root, "commit", "-m", "Change")


def release(root):
    return main(["--root", str(root), "release"])


@pytest.fixture(scope="module")
def first_release(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path_factory.mktemp("git") / "config"))
        root = project_with(tmp_path_factory.mktemp("project"))
        shutil.copytree(library_path().parent, root / "bindings/speculative_llama/lib")
        (root / "CHANGELOG.md").write_text(f"## {FIRST}\n\n- The first.\n")
        (root / ".gitignore").write_text("/dist/\n__pycache__/\n")
        git(root, "init")
        git(root, "config", "user.name", "Tester")
        git(root, "config", "user.email", "tester@example.com")
        commit(root, FIRST)
        assert release(root) == 0
        yield root


@pytest.fixture
def root(first_release, tmp_path):
    return shutil.copytree(first_release, tmp_path / "project")


def test_this_tree_passes_every_gate():
    assert review(ROOT, working_build(ROOT)).problems == []


def test_a_release_has_a_tag_a_snapshot_and_a_manifest_of_its_artifacts(root):
    assert git(root, "tag", "--points-at", "HEAD") == f"v{FIRST}"
    assert git(root, "status", "--porcelain") == ""
    snapshot, info = load_snapshot(root, FIRST), runtime_info()
    assert set(FUNCTIONS) < set(snapshot["declarations"])
    assert (set(snapshot["kinds"]), set(snapshot["options"])) == ({*info.kinds}, {*info.options})
    manifest = json.loads(manifest_path(root, FIRST).read_text())
    assert (manifest["version"], manifest["llama_cpp_commit"]) == (FIRST, info.llama_cpp_commit)
    assert manifest["sha256"][f"dist/{library_path().name}"] == sha256(library_path())
    assert any(name.endswith(".whl") for name in manifest["sha256"])
    assert all(sha256(root / name) == digest for name, digest in manifest["sha256"].items())


def test_a_release_is_found_without_tags_after_its_hashes_were_rewritten(root):
    git(root, "tag", "--delete", f"v{FIRST}")
    git(root, "commit", "--amend", "-m", "Reworded")
    rewritten = git(root, "rev-parse", "HEAD")
    commit(root, SECOND)
    assert release_commit(root, FIRST) == rewritten


def test_a_second_release_needs_a_new_version_a_clean_tree_and_its_changelog(root, capsys):
    assert release(root) == 2
    assert "already released" in capsys.readouterr().err
    commit(root, SECOND)
    assert release(root) == 1
    assert f"needs a section `## {SECOND}`" in capsys.readouterr().err
    assert (released_versions(root), git(root, "tag")) == ([FIRST], f"v{FIRST}")
    (root / "CHANGELOG.md").write_text(f"## {SECOND}\n\n- A fix.\n")
    assert release(root) == 2
    assert "commit these first" in capsys.readouterr().err
    commit(root)
    assert release(root) == 0
    assert released_versions(root) == [FIRST, SECOND]


def test_a_removal_meets_every_gate(root, tmp_path):
    header, name = drop_function(random.Random(0))
    (root / HEADER).write_text(header)
    (tmp_path / "needs.txt").write_text(name)
    build = Build("real", ROOT / "bindings", library_path())
    problems = "\n".join(review(root, build, [tmp_path / "needs.txt"]).problems)
    for expected in [
        "cdef.py is stale",
        f"leaked: {name}",
        f"needs ABI {NEXT_MAJOR}",
        f"{name} cannot go before",
        f"{name} cannot go while {tmp_path / 'needs.txt'} needs it",
        f"must name {name}",
    ]:
        assert expected in problems


def test_a_published_snapshot_cannot_change_or_go(root):
    snapshot, manifest = snapshot_path(root, FIRST), manifest_path(root, FIRST)
    assert not list(immutability_gate(root))
    digest = sha256(snapshot)
    snapshot.write_text(snapshot.read_text().replace("uint64_t", "uint32_t"))
    assert "is published and has changed" in "".join(immutability_gate(root))
    manifest.write_text(manifest.read_text().replace(digest, sha256(snapshot)))
    commit(root)
    assert "differs from what was first committed" in "".join(immutability_gate(root))
    snapshot.unlink()
    manifest.unlink()
    commit(root)
    assert "differs from what was first committed" in "".join(immutability_gate(root))
