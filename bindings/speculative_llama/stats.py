"""What speculation did."""

from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class SpeculativeStats:
    """Counts and times of one or more generations."""

    generated: int = 0
    """Tokens sampled."""
    steps: int = 0
    """Batches of the target model that they were sampled from."""
    drafted: int = 0
    """Guesses that the target model scored."""
    accepted: int = 0
    """Guesses that were kept."""
    prompt_seconds: float = 0
    verify_seconds: float = 0
    draft_seconds: float = 0
    sample_seconds: float = 0

    @property
    def acceptance_rate(self) -> float:
        return self.accepted / self.drafted if self.drafted else 0

    @property
    def tokens_per_step(self) -> float:
        return self.generated / self.steps if self.steps else 0

    @property
    def tokens_per_second(self) -> float:
        """Without the prompt, and so without the first token, which comes with it."""
        seconds = self.verify_seconds + self.draft_seconds + self.sample_seconds
        return max(self.generated - 1, 0) / seconds if seconds else 0

    def __sub__(self, earlier: SpeculativeStats) -> SpeculativeStats:
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return SpeculativeStats(*(now - then for now, then in pairs))
