"""Prometheus metrics, under llama-server's names so that its dashboards work."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge

from speculative_llama.server.measurement import Measurement
from speculative_llama.server.worker import Worker

_COUNTERS: dict[str, tuple[str, Callable[[Measurement], float]]] = {
    "requests": ("Generations begun", lambda _: 1),
    "prompt_tokens": ("Prompt tokens decoded", lambda a: a.usage.prompt_tokens),
    "prompt_tokens_cached": ("Prompt tokens reused", lambda a: a.usage.cached_tokens),
    "prompt_seconds": ("Time spent on prompts", lambda a: a.usage.prompt_seconds),
    "tokens_predicted": ("Tokens generated", lambda a: a.usage.generated_tokens),
    "tokens_predicted_seconds": ("Time spent generating", lambda a: a.decode_seconds),
    "n_decode": ("Batches that tokens were sampled from", lambda a: a.stats.steps),
    "spec_decode_num_draft_tokens": ("Drafted tokens verified", lambda a: a.stats.drafted),
    "spec_decode_num_accepted_tokens": ("Drafted tokens accepted", lambda a: a.stats.accepted),
}


class Metrics:
    def __init__(self, worker: Worker) -> None:
        self.registry = CollectorRegistry()
        self._counters = [
            (Counter(f"llamacpp:{name}", meaning, registry=self.registry), amount)
            for name, (meaning, amount) in _COUNTERS.items()
        ]
        for name, meaning, read in (
            ("requests_processing", "Requests that hold the model", lambda: worker.busy),
            ("requests_deferred", "Requests that wait for it", lambda: worker.waiting),
        ):
            Gauge(f"llamacpp:{name}", meaning, registry=self.registry).set_function(read)

    def record(self, measured: Measurement) -> None:
        for counter, amount in self._counters:
            counter.inc(amount(measured))
