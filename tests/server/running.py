"""Runs the real server on the loopback interface."""

import contextlib
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import httpx2

from tests.cli.command import COMMAND
from tests.models import model_path
from tests.support import PROFILE, SETTINGS

KEY = "the key"
# Sampled, so that the text is new to a drafter that has not seen this very request.
REQUEST = {"prompt": "Hello", "max_tokens": 96, "temperature": 2, "seed": 1, "repeat_penalty": 1}


def model_settings(model="dense", **settings):
    path = str(model) if isinstance(model, Path) else model_path(model)
    return {"model": path, "cost_profile": PROFILE, "use_mlock": False} | SETTINGS | settings


def flags(settings):
    for name, value in settings.items():
        if value is None:
            continue
        yield f"--{name}"
        for item in value if isinstance(value, list) else [value]:
            yield json.dumps(item) if isinstance(item, dict) else str(item)


class Client(httpx2.Client):
    def __init__(self, url):
        headers = {"Authorization": f"Bearer {KEY}"}
        # Well before the server closes an idle connection, which would race with its reuse.
        limits = httpx2.Limits(keepalive_expiry=1)
        super().__init__(base_url=url, headers=headers, limits=limits, timeout=300, trust_env=False)

    def complete(self, **fields):
        response = self.post("/v1/completions", json=REQUEST | fields)
        assert response.status_code == 200, response.text
        return response.json()

    def accepted(self, **fields):
        return self.complete(**fields)["timings"]["draft_n_accepted"]

    def chunks(self, **fields):
        body = REQUEST | fields | {"stream": True}
        with self.stream("POST", "/v1/completions", json=body) as response:
            assert response.status_code == 200
            for line in response.iter_lines():
                if line == "data: [DONE]":
                    return
                if line.startswith("data: "):
                    yield json.loads(line.removeprefix("data: "))
        raise AssertionError("the stream ended without [DONE]")

    def add(self, corpus_id, documents=None, **fields):
        body = {"corpus_id": corpus_id, "documents": documents} | fields
        return self._corpus_reply(self.post("/add_external_corpus", json=body))

    def remove(self, corpus_id):
        body = {"corpus_id": corpus_id}
        return self._corpus_reply(self.post("/remove_external_corpus", json=body))

    def corpora(self):
        return self._corpus_reply(self.get("/list_external_corpora"))["corpus_token_counts"]

    def metric(self, name):
        return float(re.search(rf"^llamacpp:{name} (.+)", self.get("/metrics").text, re.M)[1])

    @staticmethod
    def _corpus_reply(response):
        reply = response.json()
        assert response.status_code == (200 if reply["success"] else 400), reply
        return reply


def text_of(reply):
    return reply["choices"][0]["text"]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


@contextlib.contextmanager
def running(command=COMMAND, env=None, **settings):
    """Yields a `Client`, with the server's `process` and `log`."""
    if "config_file" not in settings:
        settings = model_settings(**settings)
    arguments = flags({"host": "127.0.0.1", "port": 0, "api_key": KEY} | settings)
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as output:
        log = Path(output.name)
        process = subprocess.Popen(
            [*command, "serve", *arguments], env=env, stdout=output, stderr=output
        )

        def address():
            assert process.poll() is None, log.read_text()
            return re.search(r"running on (\S+)", log.read_text())

        try:
            with Client(wait_until(address)[1]) as client:
                client.process, client.log = process, log
                yield client
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
        assert "Traceback" not in log.read_text(), log.read_text()[-6000:]
