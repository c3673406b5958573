"""Finds the GGUF file that a command's argument names."""

import re
from pathlib import Path

NAMES = "a path, or hf:OWNER/REPO[:PART] for the Hugging Face GGUF whose name has PART"

_HUB_NAME = re.compile(r"hf:(?P<repository>[^:]+)(?::(?P<part>.*))?")
_SHARD = re.compile(r"-\d{5}-of-\d{5}(?=\.gguf$)", re.IGNORECASE)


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
        shards = _choose(huggingface_hub.list_repo_files(repository), part, repository)
        return Path(min(huggingface_hub.hf_hub_download(repository, shard) for shard in shards))
    except ValueError:
        raise
    except Exception as error:  # its HTTP library's errors differ from release to release
        raise OSError(f"cannot get {repository} from Hugging Face: {error}") from error


def _choose(files: list[str], part: str, repository: str) -> list[str]:
    """The files of the one model whose name has `part`, or else ends with it."""
    models: dict[str, list[str]] = {}
    for file in files:
        if file.lower().endswith(".gguf") and "mmproj" not in file.lower():
            models.setdefault(_SHARD.sub("", file), []).append(file)
    if not models:
        raise ValueError(f"{repository} holds no GGUF model; name a repository that does")
    having = [name for name in models if part.lower() in name.lower()]
    ending = [name for name in having if re.search(rf"\b{re.escape(part)}\.gguf$", name, re.I)]
    chosen = ending if part and len(ending) == 1 else having
    if len(chosen) != 1:
        choices = ", ".join(chosen or models)
        raise ValueError(f"name one model of {repository}, as hf:{repository}:PART: {choices}")
    return models[chosen[0]]
