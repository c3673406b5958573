import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speculative_llama import ArgumentError, FileError
from speculative_llama._formats import index_builder as builder
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import verify_index, write_index


def version_1(documents, n_vocab, fingerprint, shift):
    """An index as docs/corpora.md specifies it. Stored indexes depend on this never changing."""
    width, code = (2, "H") if n_vocab < 65536 else (4, "I")
    separator = 256**width - 1
    text = [separator] + [token for tokens in documents for token in [*tokens, separator]]
    rows = [at for at in range(1, len(text)) if separator not in text[at - 1 : at + 1]]
    rows.sort(key=lambda at: text[:at][::-1])
    keys = np.array([text[at - 1] >> shift for at in rows])
    buckets = np.searchsorted(keys, np.arange(((n_vocab - 1) >> shift) + 2))
    body = struct.pack(f"<{len(buckets) + len(rows)}I{len(text)}{code}", *buckets, *rows, *text)
    counts = (sum(map(len, documents)), len(documents), len(rows))
    fields = (1, width, fingerprint, n_vocab, shift, *counts, *[zlib.crc32(body)] * 2)
    header = b"\x89SPCIDX\n" + struct.pack("<IIQ7I", *fields)
    return header + struct.pack("<I", zlib.crc32(header)) + body


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([2, 255, 256, 65535, 65536, 150_000]), st.data())
def test_the_builder_writes_the_documented_format(n_vocab, data):
    tokens = st.sampled_from([0, 1, n_vocab // 2, n_vocab - 1])
    documents = data.draw(st.lists(st.lists(tokens, max_size=40), max_size=6))
    index = bytes(build_index(documents, n_vocab, 2**63 + 5))
    assert index == version_1(list(filter(None, documents)), n_vocab, 2**63 + 5, index[28])


@pytest.mark.parametrize("n_vocab", [49_152, 150_000])
def test_an_index_takes_under_ten_bytes_a_token(n_vocab):
    assert len(build_index([range(50)] * 20, n_vocab, 0)) < 10 * 1000


@pytest.mark.parametrize("document", [[-1], [300], [1.5], [[1]], "text", [2**70], 7])
def test_what_is_not_token_ids_is_refused(document):
    with pytest.raises(ArgumentError, match=r"document 1 .* 0 to 299"):
        build_index([[1], document], 300, 0)


def test_too_many_tokens_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(builder, "MAX_TOKENS", 100)
    with pytest.raises(ArgumentError, match="at most 100 tokens"):
        build_index(iter(lambda: [1, 2, 3], None), 300, 0)


def test_verifying_finds_any_changed_or_missing_byte(tmp_path):
    index, path = bytes(build_index([[1, 2, 3], [2, 3]], 300, 0)), tmp_path / "index"
    write_index(path, index)
    assert verify_index(path).n_tokens == 5
    for at in range(len(index)):
        for damaged in (index[:at], index[:at] + bytes([index[at] ^ 4]) + index[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(FileError, match=r"damaged|not a corpus index|format version"):
                verify_index(path)


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(FileError, match="not a regular file"):
        write_index(tmp_path / "folder", b"index")
    assert [path.name for path in tmp_path.rglob("*")] == ["folder"]
