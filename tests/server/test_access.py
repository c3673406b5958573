"""Without a key, only this machine's own programs are served."""

import socket

import pytest

from tests.cli.command import COMMAND, refusal
from tests.server.running import flags, model_settings, running


@pytest.fixture(scope="module")
def keyless():
    with running(api_key=None, allow_origins=["https://friend.example"]) as server:
        yield server


def status(server, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.post("/v1/completions", json={"prompt": "a"}, headers=named).status_code


@pytest.mark.parametrize(
    "host", ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80", "a.localhost"]
)
def test_this_machines_names_are_served(keyless, host):
    assert status(keyless, host=host) == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "evil.example"},
        {"host": "localhost.evil.example"},
        {"host": "127.0.0.1.evil.example:80"},
        {"origin": "https://evil.example"},
        {"origin": "null"},
        {"x_forwarded_for": "192.0.2.1"},
    ],
    ids=str,
)
def test_others_are_refused(keyless, headers):
    assert status(keyless, **headers) == 403


def test_a_named_origin_is_served(keyless):
    assert status(keyless, origin="https://friend.example") == 200


def test_a_key_or_an_explicit_choice_serves_any_name(server):
    assert status(server, host="models.example") == 200
    with running(api_key=None, allow_keyless=True) as open_server:
        assert status(open_server, host="models.example", x_forwarded_for="192.0.2.1") == 200


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    "settings", [{"host": "0.0.0.0"}, {"api_key": ""}, {"api_key": " "}], ids=str
)
def test_it_does_not_start_open_by_mistake(settings):
    assert "api_key" in refusal([*COMMAND, "serve", *flags(model_settings(port=0, **settings))])


@pytest.mark.timeout(60)
def test_a_key_left_blank_in_a_file_is_refused(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(f"port: 0\napi_key:\nmodels:\n- model: {model_settings()['model']}\n")
    assert "blank" in refusal([*COMMAND, "serve", "--config_file", config])


@pytest.mark.parametrize("path", ["/v1/completions", "/add_external_corpus"])
def test_the_key_is_checked_before_the_body_is_read(server, path):
    with socket.create_connection((server.base_url.host, server.base_url.port), 10) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 401"
