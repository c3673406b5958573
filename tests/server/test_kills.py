"""A server that is killed loses little, leaves nothing behind, and starts again."""

import contextlib
import os
import random
import sys
import threading
import time

import httpx2
import pytest

from tests.server.running import running, wait_until

# The real interval is 20 seconds.
HURRIED = [
    sys.executable,
    "-c",
    "from speculative_llama.server import saving; saving._SECONDS_BETWEEN_SAVES = 0.2\n"
    "from speculative_llama.cli import main; main()",
]


def caching(path, **settings):
    options = {"lookup_cache_dynamic": str(path)}
    return running(speculative_options=options, share_history=True, n_ctx=32_768, **settings)


def n_counted(path):
    """The tokens in a cache: each follows one n-gram of one token."""
    from speculative_llama._formats.ngram_records import read_rows

    blocks = read_rows(path) if path.exists() else ()
    return sum(int(rows[rows[:, 1] == -1, -1].sum()) for rows in blocks)


@pytest.mark.timeout(120)
def test_an_idle_server_saves_within_a_minute(tmp_path):
    with caching(path := tmp_path / "cache.bin") as server:
        server.complete()
        wait_until(path.exists, 60)
        server.process.kill()
    assert n_counted(path) >= 96


def test_a_long_request_is_saved_as_it_goes(tmp_path):
    path = tmp_path / "cache.bin"
    with (
        caching(path, command=HURRIED) as server,
        contextlib.closing(server.chunks(max_tokens=32_000, temperature=0)) as chunks,
    ):
        next(chunks)
        wait_until(path.exists)
        assert server.metric("requests_processing") == 1
    assert n_counted(path) > 0


@pytest.mark.slow
def test_a_hundred_kills(tmp_path):
    """With a hundredth of the interval, no more than a hundredth of a minute is lost."""
    path, rng, n_checked = tmp_path / "cache.bin", random.Random(0), 0
    for _ in range(100):
        before, finished = n_counted(path), []
        with caching(path, command=HURRIED) as server:

            def keep_busy(server=server, finished=finished):
                with contextlib.suppress(httpx2.TransportError):
                    while True:
                        usage = server.complete(seed=len(finished))["usage"]
                        finished.append((time.monotonic(), usage["completion_tokens"] - 1))

            (client := threading.Thread(target=keep_busy)).start()
            time.sleep(rng.uniform(0.1, 1.6))
            deadline = time.monotonic() - 0.6
            server.process.kill()
            client.join()
        n_due = sum(count for moment, count in finished if moment < deadline)
        assert n_counted(path) >= before + n_due
        n_checked += n_due > 0
    assert n_checked > 30


def test_a_damaged_index_is_named_and_kept(tmp_path):
    with running(corpus_folder=tmp_path) as server:
        server.add("hurt", ["some text"])
        [index] = tmp_path.glob("*.index")
        server.add("whole", ["other text"])
    contents = index.read_bytes()
    index.write_bytes(contents[:-3])
    with running(corpus_folder=tmp_path) as server:
        assert [*server.corpora()] == ["whole"] and "'hurt'" in server.log.read_text()
        server.remove("whole")
    index.write_bytes(contents)
    with running(corpus_folder=tmp_path) as server:
        assert [*server.corpora()] == ["hurt"]


def test_what_a_killed_build_left_is_cleared(tmp_path):
    folder, temporary = tmp_path / "corpora", tmp_path / "tmp"
    temporary.mkdir()
    settings = {"corpus_folder": folder, "env": os.environ | {"TMPDIR": str(temporary)}}
    with running(**settings) as server:
        server.process.kill()
    for name in ("0" * 32 + ".index", "1" * 32 + ".index.saving", "mine.index"):
        (folder / name).write_text("half")
    assert any(temporary.iterdir())
    with running(**settings):
        assert [path.name for path in folder.glob("*.index*")] == ["mine.index"]
    assert not any(temporary.iterdir())
