"""Writing a GGUF file without holding its tensors in memory."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import gguf


@contextlib.contextmanager
def gguf_writer(path: Path, architecture: str) -> Iterator[gguf.GGUFWriter]:
    """Tensors wait in a temporary file, and `path` is written when the block ends."""
    with contextlib.closing(gguf.GGUFWriter(path, architecture, use_temp_file=True)) as writer:
        yield writer
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
