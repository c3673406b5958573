"""Starts `speculative llama-server` as a user does."""

import contextlib
import socket
import subprocess
import tempfile
import time

import httpx2

from tests.cli.command import COMMAND
from tests.models import model_path
from tests.support import PROFILE

OURS = [*COMMAND, "llama-server", "--cost-profile", PROFILE]
# A 16-bit cache rounds as near as the constructed models' ties.
EXACT = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]


class Client(httpx2.Client):
    def complete(self, prompt, **fields):
        body = {"prompt": prompt, "n_predict": 120, "temperature": 0, "return_tokens": True}
        reply = self.post("/completion", json=body | {"cache_prompt": False} | fields)
        assert reply.status_code == 200, reply.text
        return reply.json()


@contextlib.contextmanager
def running(model, *arguments, command=OURS, env=None):
    """`model` is a path, or the name of a constructed one. Leaving checks that it has lived."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = (
        ["-m", model_path(model), "-t", "1", *EXACT] if isinstance(model, str) else ["-m", model]
    )
    flags += ["--host", "127.0.0.1", "--port", str(port), "-c", "2048", *arguments]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as log,
        subprocess.Popen([*command, *flags], stdout=log, stderr=log, env=env) as process,
        Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False) as client,
    ):
        client.log = lambda: log.seek(0) or log.read()
        try:
            while not _is_ready(client):
                assert process.poll() is None, client.log()[-3000:]
                time.sleep(0.02)
            yield client
            assert process.poll() is None, client.log()[-3000:]
        finally:
            process.terminate()
    assert process.returncode == 0


def _is_ready(client):
    with contextlib.suppress(httpx2.TransportError):
        return client.get("/health").status_code == 200
    return False


def assert_drafted(*replies):
    """A dead drafter gives the right text too."""
    accepted, drafted = (
        sum(reply["timings"].get(count, 0) for reply in replies)
        for count in ("draft_n_accepted", "draft_n")
    )
    assert 0 < accepted < drafted
