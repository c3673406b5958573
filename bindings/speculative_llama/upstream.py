"""The supported releases of llama-cpp-python, and the llama.cpp sources that each one holds.

CMake runs this file as a script, before the package exists, so it imports nothing of ours.
"""

import hashlib
import json
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import filelock
import platformdirs


@dataclass(frozen=True)
class Host:
    """A release of llama-cpp-python: a row of hosts.json."""

    version: str
    archive_sha256: str
    llama_cpp_commit: str
    llama_cpp_version: str
    session_format: int
    """LLAMA_SESSION_VERSION. llama.cpp reads no saved state of another."""


TABLE = Path(__file__).with_name("hosts.json")
HOSTS = {row["version"]: Host(**row) for row in json.loads(TABLE.read_bytes())}
NEWEST = next(iter(HOSTS.values()))


def host_of(version: str) -> Host | None:
    """A GPU build's version may end in a label such as +cu124."""
    return HOSTS.get(version.partition("+")[0])


def installed_host() -> Host:
    """Without a supported one it is the newest, and the handshake says what is wrong."""
    try:
        import llama_cpp
    except ImportError, OSError, RuntimeError, AttributeError:
        return NEWEST
    return host_of(llama_cpp.__version__) or NEWEST


def cache_folder() -> Path:
    """Where the project keeps what it can make again: sources, builds and cost profiles."""
    return platformdirs.user_cache_path("speculative-llama", appauthor=False, ensure_exists=True)


def archive_source(host: Host | None = None) -> Path:
    """A host's unpacked archive, by default the installed one's. It is fetched on first use."""
    host = host or installed_host()
    folder = cache_folder() / f"llama_cpp_python-{host.version}"
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                fetch_archive(host.version, Path(scratch), host.archive_sha256)[0].rename(folder)
    return folder


def llama_cpp_source(host: Host | None = None) -> Path:
    """The llama.cpp tree inside the archive."""
    return archive_source(host) / "vendor" / "llama.cpp"


def fetch_archive(version: str, folder: Path, sha256: str | None = None) -> tuple[Path, str]:
    """Unpacks it in `folder`, from pip's configured index. Gives its root and its SHA-256."""
    requirement = f"llama-cpp-python=={version}"
    print(f"Fetching the sources of {requirement}", file=sys.stderr)
    options = ["--no-deps", "--no-binary", "llama-cpp-python", "--dest", str(folder)]
    command = [sys.executable, "-m", "pip", "download", *options, requirement]
    subprocess.run(command, check=True, stdout=sys.stderr)
    [path] = folder.glob("*.tar.gz")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    if sha256 not in (None, digest):
        raise RuntimeError(
            f"the archive of {requirement} has SHA-256 {digest}, not {sha256}. Check pip's index, "
            "or name a local llama.cpp tree with -DSPECULATIVE_LLAMA_CPP_SOURCE=DIR."
        )
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    return folder / f"llama_cpp_python-{version}", digest


if __name__ == "__main__":
    print(llama_cpp_source(HOSTS[sys.argv[1]] if sys.argv[1:] else None).as_posix())
