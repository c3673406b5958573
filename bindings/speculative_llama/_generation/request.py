"""What one call asks for, fixed when it is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from speculative_llama._generation.grammars import Masks
from speculative_llama._generation.snapshots import Checkpoint

if TYPE_CHECKING:
    from speculative_llama._generation.decoder import Decoder


class PromptCache(Protocol):
    def prepare(self, decoder: Decoder, request: Request, prompt: Sequence[int]) -> list[int]:
        """Leaves in the context only what may be reused. Returns where it wants checkpoints."""

    def add_checkpoint(self, checkpoint: Checkpoint) -> None: ...


@dataclass
class RequestUsage:
    """What a request took. A chat format may generate several times for it."""

    cached_tokens: int = 0
    prompt_tokens: int = 0
    """Those that were decoded."""
    generated_tokens: int = 0
    completion_tokens: int = 0
    """Without any that ended a generation."""
    prediction_counts: dict[str, int] = field(default_factory=dict)
    """As OpenAI reports them, if there was a prediction."""
    prompt_seconds: float = 0
    was_cut_short: bool = False
    """Whether its last generation ran into a limit of tokens."""

    @property
    def details(self) -> dict[str, dict[str, int]]:
        """What a reply's `usage` has besides its three counts."""
        counts = self.prediction_counts
        return {"completion_tokens_details": counts} if counts else {}


@dataclass(frozen=True)
class Request:
    scope: str | None
    """It learns from this scope alone, and teaches no other. None is private."""
    corpus_ids: tuple[str, ...] | None = None
    """None for all."""
    saved: bool = True
    """Whether its text may reach a cache file, or the cache of `set_cache`."""
    max_tokens: int = 0
    """Nothing is drafted past this many; 0 for no limit."""
    prediction: tuple[int, ...] = ()
    """The answer that the caller expects."""
    before_batch: Callable[[], None] | None = None
    """What it raises ends the generation."""
    start_grammar: Callable[[str], Masks] | None = None
    """Runs its grammars, in place of this process."""
    prompt_cache: PromptCache | None = None
    """Decides what it reuses, in place of its scope."""
    usage: RequestUsage = field(default_factory=RequestUsage)
    _identity: object = field(default_factory=object)

    @property
    def audience(self) -> object:
        """Equal for requests that may reuse each other's prompts."""
        return self._identity if self.scope is None else self.scope
