"""Who takes part in the benchmark."""

from dataclasses import dataclass
from typing import Literal

Engine = Literal["llama", "prompt-lookup", "server", "speculative"]
PLAIN = "plain"
KERNEL_ALONE = "kernel-alone"


@dataclass(frozen=True)
class Contender:
    name: str
    engine: Engine
    server_flags: str = ""
    uses_draft_model: bool = False
    speculates: bool = True
    uses_kernel: bool = True

    @property
    def ours(self) -> bool:
        return self.engine == "speculative"


CONTENDERS = {
    contender.name: contender
    for contender in (
        Contender(PLAIN, "llama"),
        Contender("prompt-lookup", "prompt-lookup"),
        Contender("server", "server", "--spec-type none"),
        Contender("server-ngram-simple", "server", "--spec-type ngram-simple"),
        Contender(
            "server-ngram-simple-3-7",
            "server",
            "--spec-type ngram-simple --spec-ngram-simple-size-n 3 --spec-ngram-simple-size-m 7",
        ),
        Contender("server-ngram-mod", "server", "--spec-type ngram-mod"),
        Contender("server-ngram-cache", "server", "--spec-type ngram-cache"),
        Contender("server-draft", "server", "--spec-type draft-simple", uses_draft_model=True),
        Contender(KERNEL_ALONE, "speculative", speculates=False),
        Contender("speculation-alone", "speculative", uses_kernel=False),
        Contender("speculative", "speculative"),
        Contender("speculative-draft", "speculative", uses_draft_model=True),
    )
}


def select_contenders(names: str | None, has_draft_model: bool) -> list[Contender]:
    """Plain, which every ratio needs, and those in a comma-separated list, or all that can run."""
    if names is None:
        return [
            each for each in CONTENDERS.values() if has_draft_model or not each.uses_draft_model
        ]
    wanted = {PLAIN, *(name.strip() for name in names.split(","))}
    if unknown := wanted - CONTENDERS.keys():
        raise ValueError(f"no contender {min(unknown)!r}; choose from {', '.join(CONTENDERS)}")
    chosen = [each for each in CONTENDERS.values() if each.name in wanted]
    drafting = [each.name for each in chosen if each.uses_draft_model]
    if drafting and not has_draft_model:
        raise ValueError(f"{drafting[0]} needs --draft-model")
    if has_draft_model and not drafting:
        raise ValueError("no chosen contender uses --draft-model; add one that ends in -draft")
    return chosen
