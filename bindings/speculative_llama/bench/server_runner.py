"""Runs llama-server on the loopback interface."""

import os
import secrets
import socket
import time
from pathlib import Path

import httpx

from speculative_llama.bench.contenders import Contender
from speculative_llama.bench.generation import SAMPLING, SEED, Generation, Task
from speculative_llama.bench.runner import Runner
from speculative_llama.model_settings import ModelSettings

_HOST = "127.0.0.1"
_CHAIN = [*SAMPLING, "temperature"]
_GREEDY = {"temperature": 0, "samplers": ["top_k"], "top_k": 1}


class ServerRunner(Runner):
    def __init__(self, contender: Contender, settings: ModelSettings, program: Path) -> None:
        with socket.create_server((_HOST, 0)) as probe:
            port = probe.getsockname()[1]
        # These variables would change the server's settings; the key keeps other clients out.
        env = {key: value for key, value in os.environ.items() if not key.startswith("LLAMA_ARG_")}
        env["LLAMA_API_KEY"] = secrets.token_hex()
        flags = [*_flags(settings, port), *contender.server_flags.split()]
        super().__init__(contender.name, [str(program.absolute()), *flags], env)
        client = httpx.Client(
            base_url=f"http://{_HOST}:{port}",
            headers={"Authorization": f"Bearer {env['LLAMA_API_KEY']}", "Connection": "close"},
            timeout=None,
            trust_env=False,
        )
        self._client = self._resources.enter_context(client)

    def generate(self, task: Task) -> Generation:
        self._wait_until_ready()
        request = {"prompt": task.prompt, "n_predict": task.max_tokens, "return_tokens": True}
        sampled = {"temperature": task.temperature, "seed": SEED, "samplers": _CHAIN, **SAMPLING}
        sampling = sampled if task.temperature else _GREEDY
        try:
            response = self._client.post(
                "/completion", json=request | sampling | {"cache_prompt": False}
            )
        except httpx.TransportError:
            raise self._failure() from None
        if response.is_error:
            raise RuntimeError(f"{self.name} refused a prompt: {response.text}")
        reply = response.json()
        # The server's own clock, so that HTTP costs it nothing.
        tokens, timings = reply["tokens"], reply["timings"]
        return Generation(
            tokens=tokens,
            first_token_seconds=timings["prompt_ms"] / 1000,
            decode_seconds=timings["predicted_ms"] / 1000,
            steps=max(1, len(tokens) - 1 - timings.get("draft_n_accepted", 0)),
        )

    def _wait_until_ready(self) -> None:
        while self._process.poll() is None:
            try:
                if self._client.get("/health").is_success:
                    return
            except httpx.TransportError:
                pass
            time.sleep(0.1)
        raise self._failure()


def _flags(settings: ModelSettings, port: int) -> list[str]:
    gpu_layers = "all" if settings.gpu_layers < 0 else settings.gpu_layers
    values = {
        "--host": _HOST,
        "--port": port,
        "--model": settings.model,
        "--ctx-size": settings.context,
        "--batch-size": settings.batch,
        "--ubatch-size": settings.batch,
        "--threads": settings.threads,
        "--threads-batch": settings.threads,
        "--gpu-layers": gpu_layers,
        "--flash-attn": "on" if settings.flash_attention else "off",
        "--parallel": 1,
        "--cache-ram": 0,
        "--fit": "off",
    }
    if settings.draft_model:
        values |= {"--spec-draft-model": settings.draft_model, "--spec-draft-ngl": gpu_layers}
    return ["--offline", "--no-ui", *(str(word) for pair in values.items() for word in pair)]
