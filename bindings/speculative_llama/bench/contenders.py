"""Who takes part in the benchmark."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from speculative_llama.bench.server_command import ADDRESS, DRAFT_MODEL, has_option

Engine = Literal["llama", "prompt-lookup", "server", "peer", "speculative"]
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
    # Of a peer that the user has named.
    command: tuple[str, ...] = ()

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


def select_contenders(
    names: str | None, has_draft_model: bool, peers: Sequence[str] = ()
) -> list[Contender]:
    """Plain, which every ratio needs, and those in a comma-separated list, or all that can run.

    Each of `peers` is NAME=COMMAND, and always runs.
    """
    known = dict(CONTENDERS)
    for peer in map(_parse_peer, peers):
        if known.setdefault(peer.name, peer) is not peer:
            raise ValueError(f"--peer: the name {peer.name} is taken; choose another")
    if names is None:
        wanted = {name for name in known if has_draft_model or not known[name].uses_draft_model}
    else:
        wanted = {PLAIN, *(name.strip() for name in names.split(","))}
    if unknown := wanted - known.keys():
        raise ValueError(f"no contender {min(unknown)!r}; choose from {', '.join(known)}")
    chosen = [each for each in known.values() if each.name in wanted or each.command]
    drafting = [each.name for each in chosen if each.uses_draft_model and not each.command]
    if drafting and not has_draft_model:
        raise ValueError(f"{drafting[0]} needs --draft-model")
    if has_draft_model and not drafting:
        raise ValueError("no chosen contender uses --draft-model; add one that ends in -draft")
    return sorted(chosen, key=lambda each: each.ours)


def _parse_peer(text: str) -> Contender:
    name, _, line = text.partition("=")
    if not re.fullmatch(r"[^\W_][\w.+-]*", name) or not line.strip():
        raise ValueError(
            f"--peer {text!r} is not NAME=COMMAND with a name of one word, "
            "as in 'fork=bin/llama-server --mlock'"
        )
    try:
        words = shlex.split(line)
    except ValueError as error:
        raise ValueError(f"--peer {name}: {error}; quote the command as for a shell") from error
    command = tuple(str(Path(w).expanduser()) if w.startswith("~/") else w for w in words)
    if not shutil.which(command[0]):
        raise ValueError(f"--peer {name}: no program {command[0]!r}; give an executable's path")
    if has_option(command, ADDRESS):
        raise ValueError(f"--peer {name}: drop --host and --port, which the benchmark chooses")
    drafts = has_option(command, DRAFT_MODEL)
    return Contender(name, "peer", uses_draft_model=drafts, command=command)
