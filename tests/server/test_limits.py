"""One request can neither end the server nor hold it."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from llama_cpp import LlamaGrammar

from tests.models import model_path
from tests.schemas import strict
from tests.server.running import REQUEST, running, text_of, wait_until
from tests.support import plain

AMBIGUOUS = 'root ::= a\na ::= [^!] a a | [^!] a "!" | [^!] a a a | [^!]'
HELLO = [{"role": "user", "content": "Hi"}]


@pytest.fixture(scope="module")
def roomy():
    with running(n_ctx=32_768) as server:
        yield server


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("grammar", "cause"),
    [(AMBIGUOUS, "ambiguous"), ("root ::= [9-0]", "no token"), ("#" * 2**21, "shorten")],
    ids=["ambiguous", "dead end", "long"],
)
def test_a_bad_grammar_is_refused_and_the_next_one_works(roomy, grammar, cause):
    response = roomy.post("/v1/completions", json=REQUEST | {"grammar": grammar, "temperature": 0})
    assert response.status_code == 400 and cause in response.text
    assert text_of(roomy.complete(grammar='root ::= "yes"')) == "yes"


def test_a_grammar_gives_the_librarys_tokens(roomy):
    grammar, options = "root ::= ([a-m] [^a-m])+", {"max_tokens": 40, "temperature": 0}
    expected = plain("dense")("Hello", grammar=LlamaGrammar.from_string(grammar), **options)
    assert text_of(roomy.complete(grammar=grammar, **options)) == text_of(expected)


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "schema",
    [{"enum": [f"value {n}" for n in range(20_000)]}, {"type": "string", "pattern": r"^\{.*}$"}],
    ids=["enum", "pattern"],
)
def test_a_hard_schema_is_answered(roomy, schema):
    body = {"messages": HELLO, "max_tokens": 8, "response_format": strict(schema)}
    reply = roomy.post("/v1/chat/completions", json=body).json()
    assert reply["choices"][0]["message"]["content"].startswith(('"value', '"{'))


def test_a_full_queue_answers_429():
    with running(n_ctx=32_768, max_waiting_requests=2) as roomy, ThreadPoolExecutor(2) as pool:
        with contextlib.closing(roomy.chunks(max_tokens=32_000, temperature=0)) as chunks:
            next(chunks)
            waiting = [pool.submit(roomy.complete) for _ in range(2)]
            wait_until(lambda: roomy.metric("requests_deferred") == 2)
            assert roomy.post("/v1/completions", json=REQUEST).status_code == 429
        assert all(text_of(each.result()) for each in waiting)


@pytest.mark.timeout(120)
def test_a_stuck_thread_shows_in_health_and_does_not_stop_the_end(tmp_path):
    cache, pipe = tmp_path / "cache.bin", tmp_path / "pipe"
    os.mkfifo(pipe)  # opening it waits for good
    image = {"type": "image_url", "image_url": {"url": pipe.as_uri()}}
    settings = {
        "speculative_options": {"lookup_cache_dynamic": str(cache)},
        "chat_format": "llava-1-5",
        "clip_model_path": model_path("dense-mmproj"),
    }
    with running(
        share_history=True, allow_image_urls=True, max_stall_seconds=1, **settings
    ) as server:
        server.complete()
        wait_until(lambda: server.get("/health").status_code == 200)
        body = {"messages": [{"role": "user", "content": [image]}]}
        with contextlib.suppress(httpx2.TimeoutException):
            server.post("/v1/chat/completions", json=body, timeout=1)
        wait_until(lambda: server.get("/health").status_code == 503, 30)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 1
    assert cache.stat().st_size > 0
