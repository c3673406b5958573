"""The bytes of a corpus index, as docs/corpora.md describes them."""

import dataclasses
import mmap
import os
import stat
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

from speculative_llama._formats.readers import explained
from speculative_llama._native.output import replacement
from speculative_llama.errors import FileError

MAGIC = b"\x89SPCIDX\n"
VERSION = 1
_FIELDS = struct.Struct("<8sIIQIIIIIII")
HEADER_BYTES = _FIELDS.size + 4
_SAMPLE_BLOCKS = 64
_SAMPLE_BLOCK_BYTES = 8192


@dataclass(frozen=True)
class Header:
    """The fields between the version and the checksums, in the order of the file."""

    token_bytes: int
    fingerprint: int
    n_vocab: int
    bucket_shift: int
    n_tokens: int
    n_documents: int
    n_rows: int

    @property
    def n_buckets(self) -> int:
        return ((self.n_vocab - 1) >> self.bucket_shift) + 1

    @property
    def offsets(self) -> tuple[int, int, int]:
        """Where the rows start, where the text starts, and where the file ends."""
        rows = HEADER_BYTES + 4 * (self.n_buckets + 1)
        text = rows + 4 * self.n_rows
        return rows, text, text + self.token_bytes * (self.n_tokens + self.n_documents + 1)


def seal(index: memoryview, header: Header) -> None:
    """Writes the header, with its checksums, before a finished body."""
    fields = _FIELDS.pack(MAGIC, VERSION, *dataclasses.astuple(header), *_checksums(index))
    index[:HEADER_BYTES] = fields + zlib.crc32(fields).to_bytes(4, "little")


def _checksums(index: memoryview) -> tuple[int, int]:
    """Of the whole body, and of the sample that opening checks."""
    body = index[HEADER_BYTES:]
    sampled = whole = zlib.crc32(body)
    if len(body) > _SAMPLE_BLOCKS * _SAMPLE_BLOCK_BYTES:
        sampled = 0
        for block in range(_SAMPLE_BLOCKS):
            start = block * (len(body) - _SAMPLE_BLOCK_BYTES) // (_SAMPLE_BLOCKS - 1)
            sampled = zlib.crc32(body[start : start + _SAMPLE_BLOCK_BYTES], sampled)
    return whole, sampled


def is_index(path: Path) -> bool:
    with explained(path):
        if not stat.S_ISREG(path.stat().st_mode):
            return False
        with path.open("rb") as file:
            return file.read(len(MAGIC)) == MAGIC


def map_index(path: Path) -> memoryview:
    """Maps a file read-only, so that processes share its pages."""
    if not is_index(path):
        raise FileError(f"{path} is not a corpus index; make one with `speculative corpus build`")
    with explained(path), path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def verify_index(path: Path) -> Header:
    """Reads every byte of an index, and returns its header if none is damaged."""
    index = map_index(path)

    def require(condition: bool, cause: str) -> None:
        if not condition:
            raise FileError(f"{path} is damaged: {cause}; copy or build it again")

    require(len(index) >= HEADER_BYTES, "it ends inside its header")
    _, version, *fields, whole, sampled = _FIELDS.unpack_from(index)
    if version != VERSION:
        raise FileError(
            f"{path} has format version {version}, and this release reads {VERSION}; "
            "upgrade speculative-llama, or build the index again"
        )
    stored = int.from_bytes(index[_FIELDS.size : HEADER_BYTES], "little")
    require(zlib.crc32(index[: _FIELDS.size]) == stored, "its header fails its checksum")
    header = Header(*fields)
    size = header.offsets[-1]
    require(len(index) == size, f"it has {len(index)} bytes instead of {size}")
    require(_checksums(index) == (whole, sampled), "its contents fail their checksum")
    return header


def require_replaceable(path: str | os.PathLike[str]) -> None:
    """Refuses a file that holds anything but an index."""
    file = Path(path)
    if file.exists() and file.stat().st_size > 0 and not is_index(file):
        raise FileError(f"{file} exists and is not an index; remove it, or choose another name")


def write_index(
    path: str | os.PathLike[str], index: bytes | memoryview, *, private: bool = False
) -> None:
    """Replaces `path` in one step: it is never half written, and its old mappings stay valid."""
    with replacement(path, private=private) as output:
        output.write(index)
