"""What one request took."""

from dataclasses import dataclass

from speculative_llama._generation.request import RequestUsage
from speculative_llama.stats import SpeculativeStats


@dataclass(frozen=True)
class Measurement:
    usage: RequestUsage
    stats: SpeculativeStats
    seconds: float

    @property
    def decode_seconds(self) -> float:
        return self.seconds - self.usage.prompt_seconds

    def token_counts(self) -> dict[str, object]:
        """As OpenAI reports them."""
        prompt = self.usage.cached_tokens + self.usage.prompt_tokens
        counts = {"prompt_tokens": prompt, "completion_tokens": self.usage.completion_tokens}
        return {
            **counts,
            "total_tokens": sum(counts.values()),
            "prompt_tokens_details": {"cached_tokens": self.usage.cached_tokens},
            **self.usage.details,
        }

    def timings(self) -> dict[str, float]:
        """As llama-server reports them."""
        usage = self.usage
        return {
            "cache_n": usage.cached_tokens,
            **_speed("prompt", usage.prompt_tokens, usage.prompt_seconds),
            # The first token comes with the prompt.
            **_speed("predicted", max(usage.generated_tokens - 1, 0), self.decode_seconds),
            "predicted_n": usage.generated_tokens,
            "draft_n": self.stats.drafted,
            "draft_n_accepted": self.stats.accepted,
        }


def _speed(name: str, tokens: int, seconds: float) -> dict[str, float]:
    return {
        f"{name}_n": tokens,
        f"{name}_ms": 1000 * seconds,
        f"{name}_per_token_ms": 1000 * seconds / tokens if tokens else 0,
        f"{name}_per_second": tokens / seconds if seconds else 0,
    }
