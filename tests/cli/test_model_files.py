"""Models named on Hugging Face, against a hub of our own on loopback."""

import http.server
import json
import os
import threading
from pathlib import Path

import pytest

from tests.cli.command import COMMAND, refusal, succeeds
from tests.models import model_path

FILES = ["README.md", "MTP/mtp-tiny-Q8_0.gguf", "mmproj-Q8_0.gguf", "tiny-BF16.gguf"]
FILES += ["tiny-F16.gguf", "tiny-Q4_K.gguf", "tiny-Q4_K_M.gguf", "tiny-Q8_0.gguf"]


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        body = Path(model_path("dense")).read_bytes()
        if "/tree/" in self.path:
            names = ["tiny-BF16.gguf"] if "tiny-brain" in self.path else FILES
            entries = [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names]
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


@pytest.mark.parametrize(
    ("tag", "file"),
    [(":q4_k", "Q4_K"), (":Q8_0", "Q8_0"), (":F16", "F16"), ("", "Q4_K_M"), (":BF", "BF16")],
)
def test_a_model_is_chosen_as_llama_cpp_chooses(requests, tag, file):
    _, report = succeeds(generate(f"hf:owner/tiny{tag}"))
    assert "4 tokens" in report
    assert {path.split("/")[-1] for path in requests if ".gguf" in path} == {f"tiny-{file}.gguf"}


def test_a_model_that_was_fetched_loads_offline(requests, monkeypatch):
    online, _ = succeeds(generate("hf:owner/tiny:Q8_0"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert succeeds(generate("hf:owner/tiny:Q8_0"))[0] == online


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("hf:owner/tiny:Q4", "tiny-Q4_K.gguf, tiny-Q4_K_M.gguf"),
        ("hf:owner/tiny-brain:F16", "tiny-BF16.gguf"),
        ("hf:owner/absent", "cannot get owner/absent"),
    ],
)
def test_a_name_that_picks_no_one_model_is_refused(requests, name, cause):
    assert cause in refusal(generate(name))
