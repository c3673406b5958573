"""Finds the GGUF file that a command's argument or a server's setting names."""

import re
from pathlib import Path

from speculative_llama._generation.heads import HEAD_PREFIX

NAMES = "a path, or hf:OWNER/REPO[:TAG] for a GGUF on Hugging Face, with a TAG such as Q4_K_M"

_HUB_NAME = re.compile(r"hf:(?P<repository>[^:]+)(?::(?P<part>.*))?")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)
# Files that come with a model, as llama.cpp tells them.
_COMPANION = re.compile(f"imatrix|mmproj|{HEAD_PREFIX.pattern}")


def find_model(name: str) -> str:
    """Its path, downloaded first if need be."""
    hub = _HUB_NAME.fullmatch(name)
    path = _download(hub["repository"], hub["part"] or "") if hub else Path(name)
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ValueError(f"{path} is not a GGUF file; convert the model to GGUF first")
    return str(path)


def _download(repository: str, part: str) -> Path:
    try:
        import huggingface_hub
    except ModuleNotFoundError as error:
        raise ImportError("a model by name needs: pip install 'speculative-llama[hub]'") from error
    try:
        try:
            files, offline = huggingface_hub.list_repo_files(repository), False
        except Exception:
            if not (files := _cached_files(repository)):
                raise
            offline = True
        shards = _choose(files, part, repository)
        fetch = huggingface_hub.hf_hub_download
        return Path(min(fetch(repository, shard, local_files_only=offline) for shard in shards))
    except ValueError:
        raise
    except Exception as error:  # its HTTP library's errors differ from release to release
        raise OSError(f"cannot get {repository} from Hugging Face: {error}") from error


def _cached_files(repository: str) -> list[str]:
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE, "--".join(["models", *repository.split("/")]))
    if not (main := folder / "refs/main").is_file():
        return []
    snapshot = folder / "snapshots" / main.read_text().strip()
    return sorted(path.relative_to(snapshot).as_posix() for path in snapshot.rglob("*.gguf"))


def _choose(files: list[str], tag: str, repository: str) -> list[str]:
    """The files of the model that llama.cpp would take, or else of the only one that has `tag`."""
    everything: dict[str, list[str]] = {}
    for file in files:
        if file.lower().endswith(".gguf"):
            everything.setdefault(_SHARD.sub("", file), []).append(file)
    if not everything:
        raise ValueError(f"{repository} holds no GGUF model; name a repository that does")
    models = [name for name in everything if not _COMPANION.search(Path(name).name.lower())]
    for wanted in [tag] if tag else ["Q4_K_M", "Q8_0"]:
        for name in models:
            if re.search(rf"(^|[-./]){re.escape(wanted)}[.-]", name, re.IGNORECASE):
                return everything[name]
    # A head is taken only by a part of its own name, and F16 is no part of BF16.
    pool = everything if _COMPANION.search(tag.lower()) else models or everything
    part = re.compile(rf"(?<![a-z]){re.escape(tag)}", re.IGNORECASE)
    chosen = [name for name in pool if part.search(name)] if tag else [*pool][:1]
    if len(chosen) != 1:
        choices = ", ".join(chosen or pool)
        raise ValueError(f"name one model of {repository}, as hf:{repository}:TAG: {choices}")
    return everything[chosen[0]]
