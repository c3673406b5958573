import contextlib
import signal

import pytest

from tests.server.running import running

# Long enough for its n-grams to be counted as often as the cache asks.
TAUGHT = {"temperature": 0, "max_tokens": 400}
PROBE = {"temperature": 0, "max_tokens": 24}


def sharing(tmp_path, kinds):
    options = {"lookup_cache_dynamic": str(tmp_path / "cache.bin")}
    return running(speculative=kinds, speculative_options=options, share_history=True, n_ctx=32_768)


def test_sigterm_in_mid_stream_saves_it(tmp_path):
    with sharing(tmp_path, "ngram-cache") as server:
        untaught = server.accepted(**PROBE)
        server.complete(**TAUGHT)
        with contextlib.closing(server.chunks(max_tokens=30_000)) as chunks:
            next(chunks)
            server.process.terminate()
            assert server.process.wait(60) == 128 + signal.SIGTERM
    with sharing(tmp_path, "ngram-cache") as server:
        assert server.accepted(**PROBE) > untaught + 5


def test_a_request_with_a_salt_is_not_saved(tmp_path):
    with sharing(tmp_path, "auto") as server:
        server.complete(**TAUGHT, cache_salt="mine")
    assert (tmp_path / "cache.bin").stat().st_size == 0


@pytest.mark.parametrize("salt", [None, "mine"])
def test_a_client_that_asks_for_the_kind_does_not_share_by_it(server, salt):
    untaught = server.accepted(**PROBE, speculative="ngram-cache")
    server.complete(**TAUGHT, speculative="ngram-cache", cache_salt=salt)
    assert server.accepted(**PROBE, speculative="ngram-cache", cache_salt=f"not {salt}") == untaught
