"""Clients that leave, or do not read, and a server that is told to stop."""

import contextlib
import json
import socket

import pytest

from tests.server.running import KEY, REQUEST, running, wait_until

# Far more than a test waits for.
ENDLESS = {"max_tokens": 30_000, "speculative": "none"}


@pytest.fixture(scope="module")
def roomy():
    with running(n_ctx=32_768) as server:
        yield server


@contextlib.contextmanager
def unread(server, **fields):
    """Sends a request, and closes the connection without having read the reply."""
    body = json.dumps(REQUEST | fields)
    head = f"Host: test\r\nAuthorization: Bearer {KEY}\r\nContent-Type: application/json"
    request = f"POST /v1/completions HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n"
    with socket.create_connection((server.base_url.host, server.base_url.port)) as connection:
        connection.sendall(f"{request}{body}".encode())
        yield


@pytest.mark.parametrize("stream", [False, True])
def test_clients_that_leave_free_the_model_and_the_queue(roomy, stream):
    before = roomy.metric("tokens_predicted_total")
    with unread(roomy, **ENDLESS, stream=stream):
        wait_until(lambda: roomy.metric("requests_processing"))
        with unread(roomy, **ENDLESS, stream=stream):
            wait_until(lambda: roomy.metric("requests_deferred"))
    assert roomy.accepted() > 0
    assert roomy.metric("tokens_predicted_total") - before < ENDLESS["max_tokens"]


def test_a_stream_arrives_as_it_is_generated(roomy):
    with contextlib.closing(roomy.chunks(**ENDLESS)) as chunks:
        for _ in range(100):
            next(chunks)
        assert roomy.metric("requests_processing") == 1


def test_the_operator_can_let_a_new_request_cut_a_stream_short():
    with running(n_ctx=32_768, interrupt_requests=True) as server:
        chunks = server.chunks(**ENDLESS)
        next(chunks)
        assert server.accepted() > 0
        assert not any(chunk["choices"][0]["finish_reason"] for chunk in chunks)
