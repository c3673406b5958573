"""Runs llama-server, or a program like it, on the loopback interface."""

import contextlib
import os
import secrets
import socket
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import httpx2

from speculative_llama.bench.generation import SAMPLING, SEED, Generation, Task
from speculative_llama.bench.runner import Runner
from speculative_llama.bench.server_command import with_settings
from speculative_llama.model_settings import ModelSettings

_HOST = "127.0.0.1"
_CHAIN = [*SAMPLING, "temperature"]
_GREEDY = {"temperature": 0, "samplers": ["top_k"], "top_k": 1}
# Forks refuse these as flags, and ignore them as variables.
_VARIABLES = {"LLAMA_ARG_OFFLINE": "1", "LLAMA_ARG_UI": "0", "LLAMA_ARG_FIT": "off"}
_LOADING_SECONDS = 900


class ServerRunner(Runner):
    def __init__(self, name: str, command: Sequence[str], settings: ModelSettings) -> None:
        with socket.create_server((_HOST, 0)) as probe:
            port = probe.getsockname()[1]
        # The key keeps other clients out, and they could read it on a command line.
        key, folder = secrets.token_hex(), tempfile.TemporaryDirectory()
        key_file = Path(folder.name, "key")
        key_file.write_text(key)
        access = ["--host", _HOST, "--port", str(port), "--api-key-file", str(key_file)]
        # The user's variables would change the server's settings unseen.
        env = {each: os.environ[each] for each in os.environ if not each.startswith("LLAMA_ARG_")}
        super().__init__(name, with_settings(command, settings) + access, env | _VARIABLES)
        self._resources.enter_context(folder)
        client = httpx2.Client(
            base_url=f"http://{_HOST}:{port}",
            headers={"Authorization": f"Bearer {key}", "Connection": "close"},
            timeout=None,
            trust_env=False,
        )
        self._client = self._resources.enter_context(client)

    def generate(self, task: Task) -> Generation:
        self._wait_until_ready()
        request = {"prompt": task.prompt, "n_predict": task.max_tokens, "return_tokens": True}
        sampled = {"temperature": task.temperature, "seed": SEED, "samplers": _CHAIN, **SAMPLING}
        sampling = sampled if task.temperature else _GREEDY
        start = time.perf_counter()
        try:
            response = self._client.post(
                "/completion", json=request | sampling | {"cache_prompt": False}
            )
        except httpx2.TransportError:
            raise self._failure() from None
        request_seconds = time.perf_counter() - start
        if response.is_error:
            raise RuntimeError(f"{self.name} refused a prompt: {response.text}")
        try:
            return _generation(response, request_seconds)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"{error!r} in {response.text[:200]}"
            raise RuntimeError(
                f"{self.name} does not reply as llama-server does: {cause}"
            ) from None

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _LOADING_SECONDS
        while self._process.poll() is None:
            with contextlib.suppress(httpx2.TransportError):
                if self._client.get("/health", timeout=5).is_success:
                    return
            if time.monotonic() > deadline:
                cause = f"{self.name} did not answer /health within {_LOADING_SECONDS} s"
                raise TimeoutError(f"{cause}; is it a llama-server? It wrote: {self._last_words()}")
            time.sleep(0.1)
        raise self._failure()


def _generation(response: httpx2.Response, request_seconds: float) -> Generation:
    reply = response.json()
    tokens, timings = reply.get("tokens", []), reply["timings"]
    decoded = (len(tokens) or timings["predicted_n"]) - 1
    # The server's own clock, so that HTTP costs its decoding nothing.
    return Generation(
        tokens=tokens,
        text=reply["content"],
        decoded=decoded,
        steps=max(1, decoded - timings.get("draft_n_accepted", 0)),
        first_token_seconds=timings["prompt_ms"] / 1000,
        decode_seconds=timings["predicted_ms"] / 1000,
        request_seconds=request_seconds,
    )
