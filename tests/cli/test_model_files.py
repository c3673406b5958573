"""Models named on Hugging Face, against a hub of our own on loopback."""

import http.server
import json
import os
import threading
from pathlib import Path

import pytest

from tests.cli.command import COMMAND, refusal, succeeds
from tests.models import model_path

FILES = ["README.md", "tiny-Q4_K_M.gguf", "tiny-Q4_K.gguf", "mmproj-Q8_0.gguf", "tiny-Q8_0.gguf"]


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        body = Path(model_path("dense")).read_bytes()
        if "/tree/" in self.path:
            entries = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in FILES]
            body = json.dumps(entries).encode()
        self.send_response(200 if "owner/tiny" in self.path else 404)
        for key, value in {"ETag": "1", "X-Repo-Commit": "a" * 40}.items():
            self.send_header(key, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def requests(tmp_path, monkeypatch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.requests = []
        for name in [name for name in os.environ if name.startswith("HF_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub.requests
        hub.shutdown()


def generate(name):
    return [*COMMAND, "generate", "-m", name, "--raw", "-n", "4", "-t", "1", "Hello"]


def test_a_model_is_fetched_by_the_end_of_its_name(requests):
    _, report = succeeds(generate("hf:owner/tiny:q4_k"))
    assert "4 tokens" in report
    assert {path.split("/")[-1] for path in requests if ".gguf" in path} == {"tiny-Q4_K.gguf"}


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf:owner/tiny", "tiny-Q4_K_M.gguf, tiny-Q4_K.gguf, tiny-Q8_0.gguf"),
        ("hf:owner/absent", "cannot get owner/absent"),
    ],
)
def test_a_name_that_picks_no_one_model_is_refused(requests, name, cause):
    assert cause in refusal(generate(name))
