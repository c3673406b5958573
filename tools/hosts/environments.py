"""A virtual environment for each host, kept in the cache folder."""

import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

import filelock

from speculative_llama.upstream import cache_folder
from tools import ROOT, UnusableInput


def pip(python: str | Path, *arguments: str | Path) -> None:
    if subprocess.run([python, "-m", "pip", *arguments], stdout=sys.__stderr__).returncode:
        raise UnusableInput(f"pip {arguments[0]} failed: see its output above")


def host_environment(version: str) -> Path:
    """The Python of one that has the host and all else that we and our tests need, but not us."""
    folder = cache_folder() / f"environment-{version}-{sys.implementation.cache_tag}"
    python = folder / "bin/python"
    with filelock.FileLock(f"{folder}.lock"):
        if not python.exists():
            venv.create(folder, with_pip=True, symlinks=True)
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
        extras = project["optional-dependencies"]
        needs = [*project["dependencies"], *extras["bench"], *extras["server"]]
        others = [need for need in needs if not need.startswith("llama-cpp-python")]
        groups = [f"--group={ROOT / 'pyproject.toml'}:{name}" for name in ("build", "test")]
        pip(python, "install", "--quiet", f"llama-cpp-python[server]=={version}", *others, *groups)
    return python


def install_checkout(python: Path, root: Path = ROOT) -> None:
    """As a user would: one wheel for all hosts, with pip free to replace what it must."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--no-deps", "--no-build-isolation", f"-Cbuild-dir={root / 'build/wheel'}"]
        pip(sys.executable, "wheel", "--quiet", *options, "--wheel-dir", folder, root)
        pip(python, "uninstall", "--quiet", "--yes", "speculative-llama")
        pip(python, "install", "--quiet", *Path(folder).glob("*.whl"))
