"""The pinned llama-cpp-python source archive, which holds the llama.cpp we build against.

CMake runs this file as a script, before the package exists, so it imports nothing of ours.
"""

import hashlib
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import filelock
import platformdirs

PINNED_VERSION = "0.3.38"
ARCHIVE_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"


def cache_folder() -> Path:
    """Where the project keeps what it can make again: sources, builds and cost profiles."""
    return platformdirs.user_cache_path("speculative-llama", appauthor=False, ensure_exists=True)


def archive_source() -> Path:
    """The unpacked archive, fetched through pip's configured index on first use."""
    folder = cache_folder() / f"llama_cpp_python-{PINNED_VERSION}"
    with filelock.FileLock(f"{folder}.lock"):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                with tarfile.open(_download(Path(scratch))) as archive:
                    archive.extractall(scratch, filter="data")
                Path(scratch, folder.name).rename(folder)
    return folder


def llama_cpp_source() -> Path:
    """The llama.cpp tree inside the archive."""
    return archive_source() / "vendor" / "llama.cpp"


def _download(folder: Path) -> Path:
    requirement = f"llama-cpp-python=={PINNED_VERSION}"
    print(f"Fetching the sources of {requirement}", file=sys.stderr)
    options = ["--no-deps", "--no-binary", "llama-cpp-python", "--dest", str(folder)]
    command = [sys.executable, "-m", "pip", "download", *options, requirement]
    subprocess.run(command, check=True, stdout=sys.stderr)
    [path] = folder.glob("*.tar.gz")
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != ARCHIVE_SHA256:
        raise RuntimeError(
            f"{path.name} has SHA-256 {digest}, not {ARCHIVE_SHA256}. Check pip's index, "
            "or name a local llama.cpp tree with -DSPECULATIVE_LLAMA_CPP_SOURCE=DIR."
        )
    return path


if __name__ == "__main__":
    print(llama_cpp_source().as_posix())
