"""Confines a client's `file_path` to the folder that the operator named."""

import os
from pathlib import Path

from speculative_llama._formats.folders import entries
from speculative_llama.server.settings import ServerSettings


def permitted_source(file_path: str, settings: ServerSettings) -> Path:
    """The file or folder, if all that it leads to is inside and within the limit of bytes."""
    if settings.corpus_source_folder is None:
        raise ValueError(
            "file_path needs a server that was started with --corpus_source_folder; "
            "or send documents"
        )
    root = Path(os.path.realpath(settings.corpus_source_folder))
    source, size = Path(os.path.realpath(root / file_path)), 0
    # One message for both, so that it tells nothing of what exists outside.
    if not (source.is_relative_to(root) and source.exists()):
        raise ValueError("file_path names nothing inside the server's corpus_source_folder")
    for file in entries(source) if source.is_dir() else [source]:
        if file.is_dir():  # a link, which is not followed
            continue
        if not (Path(os.path.realpath(file)).is_relative_to(root) and file.is_file()):
            raise ValueError(
                f"{file.relative_to(root)} is not a plain file inside the server's "
                "corpus_source_folder; remove it"
            )
        if (size := size + file.stat().st_size) > settings.max_corpus_bytes:
            raise ValueError(
                f"file_path holds over {settings.max_corpus_bytes} bytes; split it, or raise "
                "max_corpus_bytes"
            )
    return source
