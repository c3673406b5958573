"""The per-kind families that the generic one replaces."""

import re

_RETIRED = re.compile(r"(mtp|ngram)_\w*|speculative_need_embd")
_BY_SUFFIX = {
    "need_embd": "nothing: speculative_init sets the contexts up",
    "init_with_draft_model": 'speculative_init with kinds "{kind}" and the draft model\'s context',
    "init": 'speculative_init with kinds "{kind}"',
    "begin": "speculative_begin",
    "process": "speculative_process_batch",
    "process_batch": "speculative_process_batch",
    "draft": "speculative_draft",
    "accept": "speculative_accept",
    "free": "speculative_free",
}


def is_retired(symbol: str) -> bool:
    return _RETIRED.fullmatch(symbol) is not None


def replacement(symbol: str) -> str:
    """What a caller of a retired symbol uses instead."""
    for suffix, advice in _BY_SUFFIX.items():
        if symbol.endswith(f"_{suffix}"):
            family = symbol.removesuffix(f"_{suffix}")
            kind = {"mtp": "draft-mtp", "ngram": "ngram-simple"}.get(family, family)
            return advice.format(kind=kind.replace("_", "-"))
    return "the speculative_* family (see docs/c-abi.md)"
