"""A bad request gets a 4xx that names the cause, and the server goes on."""

import json
import random
import socket

import pytest

from tests.server.running import KEY, REQUEST

HELLO = {"messages": [{"role": "user", "content": "Hi"}], "max_tokens": 4}
JSON = {"Content-Type": "application/json"}


def post(server, path, body):
    """Unlike httpx2's encoder, this one writes NaN and lone surrogates."""
    return server.post(path, content=json.dumps(body), headers=JSON)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"speculative": "ngram-simpel"}, "ngram-simple"),
        ({"speculative": "draft-mtp"}, "draft-mtp"),
        ({"corpus_ids": ["absent"]}, "absent"),
        ({"cache_salt": ""}, "cache_salt"),
        ({"logprobs": 2}, "--logits_all"),
        ({"prompt": "x" * 600}, "exceed context window"),
        ({"prompt": "x" * 90_000}, "cannot fit"),
        ({"prompt": ["one", "two"]}, "one prompt"),
        ({"prompt": "\ud800"}, "surrogate"),
        ({"temperature": float("nan")}, "temperature"),
        ({"logit_bias": {"99999": 1}}, "logit_bias"),
        ({"grammar": "root ::= ("}, "grammar"),
        ({"grammar": "root ::= <[99999]>"}, "grammar"),
    ],
)
def test_a_bad_completion(server, fields, cause, stream):
    response = post(server, "/v1/completions", REQUEST | fields | {"stream": stream})
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]
    assert server.accepted(max_tokens=48) > 0


def test_bad_chats(server, tmp_path):
    image = {"type": "image_url", "image_url": {"url": (tmp_path / "photo.png").as_uri()}}
    schema = {"type": "json_schema", "json_schema": {"schema": {"type": "colour"}}}
    for fields, cause in [
        ({"messages": []}, "empty"),
        ({"messages": [{"role": "user", "content": [image]}]}, "--allow_image_urls"),
        ({"response_format": schema}, "colour"),
        ({"logprobs": True}, "--logits_all"),
    ]:
        response = server.post("/v1/chat/completions", json=HELLO | fields)
        assert (response.status_code, cause in response.text) == (400, True), response.text


def test_bad_bodies_on_the_hosts_routes(server):
    assert server.post("/extras/detokenize", json={"tokens": [10**6]}).status_code == 400
    assert server.post("/extras/tokenize", content="{", headers=JSON).status_code == 400
    assert server.post("/v1/embeddings", json={"input": "Hi"}).status_code == 400


def test_no_value_of_any_field_is_a_server_error(server):
    schemas = server.get("/openapi.json").json()["components"]["schemas"]
    values = [None, True, -1, 0, 2, 2**70, 1e-45, 1e39, "", "\0", "a", [], [""], [{}], {}, {"1": 9}]
    for path, name, base in [
        ("/v1/completions", "CompletionBody", {"prompt": "Hi", "max_tokens": 2, "stop": "."}),
        ("/v1/chat/completions", "ChatBody", HELLO | {"stop": "."}),
    ]:
        pairs = [(field, value) for field in schemas[name]["properties"] for value in values]
        for field, value in random.Random(0).sample(pairs, 100):
            response = post(server, path, base | {field: value})
            assert response.status_code in (200, 400), (field, value, response.text)


@pytest.mark.parametrize(
    "route",
    [
        "POST /v1/completions",
        "POST /v1/chat/completions",
        "GET /v1/models",
        "GET /metrics",
        "POST /add_external_corpus",
        "POST /remove_external_corpus",
        "GET /list_external_corpora",
    ],
)
def test_a_route_needs_the_key(server, route):
    response = server.request(*route.split(), json={}, headers={"Authorization": "Bearer guess"})
    assert response.status_code == 401


@pytest.mark.parametrize("path", ["/v1/completions", "/extras/tokenize", "/add_external_corpus"])
@pytest.mark.parametrize(
    "start",
    [
        "Content-Length: 10000000000\r\n\r\n",
        f"Transfer-Encoding: chunked\r\n\r\nfffffff\r\n{'x' * 200_001}",
    ],
    ids=["declared", "chunked"],
)
def test_an_oversized_body_is_refused_before_it_has_been_sent(server, path, start):
    with socket.create_connection((server.base_url.host, server.base_url.port), 60) as connection:
        head = f"Host: test\r\nAuthorization: Bearer {KEY}"
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n{start}".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_client_that_leaves_while_sending_is_no_error(server):
    head = f"Host: test\r\nAuthorization: Bearer {KEY}\r\nContent-Length: 100"
    with socket.create_connection((server.base_url.host, server.base_url.port)) as connection:
        connection.sendall(f"POST /v1/completions HTTP/1.1\r\n{head}\r\n\r\n{{".encode())
    server.complete(max_tokens=1)
    assert "Traceback" not in server.log.read_text()
