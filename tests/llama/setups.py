"""Every kind on every type of memory, and the comparison of each with its reference."""

from dataclasses import dataclass, field

import llama_cpp
import numpy as np
import pytest

from tests.engine.test_kinds import HEADS, SHORT_MATCHES
from tests.kernel.support import AVAILABLE
from tests.models.attention import WINDOW
from tests.models.language import CYCLE
from tests.support import assert_speculated, plain, speculative

# Lookups have something to copy from the first step on.
PROMPT = CYCLE * 2 + CYCLE[:5]
# A 16-bit cache rounds the last bit of a sum up to 1e-3, which is as near as these models' ties.
EXACT_CACHE = {"type_k": llama_cpp.GGML_TYPE_F32, "type_v": llama_cpp.GGML_TYPE_F32}
ROUNDING = 1e-3
# Quantised, so that our kernel runs them where it can. It rounds otherwise than plain `Llama`.
UNDER_KERNEL = ("dense.Q8_0", "dense.Q4_0") if AVAILABLE else ()


def reference(model, **settings):
    """The object whose answers are the right ones. Every comparison gets it from here."""
    if model in UNDER_KERNEL:
        return speculative(model, "none", **settings)
    llm = plain(model, **EXACT_CACHE | settings)
    if model == "swa":
        mend_removal(llm._ctx)
    return llm


def mend_removal(context):
    """`Llama` reuses a prefix whose window is gone, unless the removal of the rest fails."""
    remove = context.kv_cache_seq_rm

    def remove_if_window_stays(seq_id, start, end):
        removed = remove(seq_id, start, end)
        oldest = llama_cpp.llama_memory_seq_pos_min(context.memory, 0)
        return removed and 0 <= oldest <= max(0, start - WINDOW + 1)

    context.kv_cache_seq_rm = remove_if_window_stays


@dataclass(frozen=True)
class Setup:
    model: str
    kinds: str = "auto"
    draft: str | None = None
    options: dict = field(default_factory=dict)
    # Kinds to load with before switching. With "none", a hybrid model gets no snapshots.
    loaded_as: str | None = None

    def __str__(self):
        shown = [key for key in self.options if not key.startswith("ngram")]
        return "-".join(filter(None, [self.model, self.kinds, self.draft, self.loaded_as, *shown]))

    def load(self, **settings):
        options = SHORT_MATCHES.get(self.kinds.split(",")[0], {}) | self.options
        cache = {} if self.model in UNDER_KERNEL else EXACT_CACHE
        kinds = self.loaded_as or self.kinds
        llm = speculative(self.model, kinds, self.draft, options, **cache | settings)
        if self.loaded_as:
            llm.speculative = self.kinds
        return llm


TREES = {"tree_branches": 8}
# One for each way of rolling back and each family of drafters.
QUICK = [
    Setup("dense", options=TREES),
    Setup("swa", "ngram-simple"),
    Setup("recurrent", "draft-simple", "dense-draft"),
    Setup("hybrid-mtp", "draft-mtp"),
    *[Setup(model) for model in UNDER_KERNEL[:1]],
]
SETUPS = [
    *QUICK,
    Setup("dense"),
    *[Setup(model, "auto", "dense-draft") for model in UNDER_KERNEL[1:]],
    *[Setup(model, "ngram-simple") for model in UNDER_KERNEL[:1]],
    *[Setup(model, "auto", "dense.Q4_0", {"draft_vocab": 96}) for model in UNDER_KERNEL[:1]],
    Setup("dense", "auto", "dense-draft", TREES),
    Setup("dense", "auto", options=TREES | {"tree_expansion": "recency"}),
    Setup("dense", options={"history_tokens": 64, "history_scopes": 1}),
    *[Setup("dense", kind) for kind in ["suffix", "ngram-cache", *SHORT_MATCHES]],
    *[Setup("dense", f"draft-{head}", head) for head in HEADS],
    *[Setup("dense", "auto", draft) for draft in ["dense-draft", "eagle3", "dflash"]],
    *[Setup(model) for model in ["swa", "recurrent", "hybrid", "hybrid-mtp"]],
    *[Setup(model, "draft-simple", "dense-draft") for model in ["dense", "swa", "hybrid"]],
    Setup("dense", "draft-simple", "recurrent-draft"),
    Setup("recurrent", "ngram-map-k"),
    Setup("hybrid", "ngram-mod"),
    Setup("hybrid", loaded_as="none"),
    Setup("hybrid", "draft-mtp", "mtp-head"),
    Setup("hybrid-mtp", "ngram-simple,draft-mtp"),
]


def each(setups, quick=QUICK):
    """Runs a test for each setup; those outside `quick` are slow tests."""
    marks = {True: (), False: pytest.mark.slow}
    return pytest.mark.parametrize(
        "setup", [pytest.param(one, id=str(one), marks=marks[one in quick]) for one in setups]
    )


every_setup = each(SETUPS)
# For what needs a file that only fits the dense model.
every_dense_setup = each([setup for setup in SETUPS if setup.model == "dense"])


def totals(llm):
    """The statistics of all of an object's generations."""
    return llm._speculator.stats()


def text_of(completion):
    return completion["choices"][0]["text"]


def greedy(llm, prompt=PROMPT, max_tokens=60, **options):
    return llm(prompt, max_tokens=max_tokens, temperature=0, **options)


def difference(ours, theirs, tolerance=ROUNDING, where="result"):
    """Where two results first differ, or None. A reply's random id and its time do not count."""
    if isinstance(theirs, dict) and isinstance(ours, dict) and ours.keys() == theirs.keys():
        keys = [key for key in theirs if key not in ("id", "created")]
    elif isinstance(theirs, list | tuple) and isinstance(ours, list | tuple):
        keys = range(min(len(ours), len(theirs)))
    elif isinstance(theirs, float | np.floating | np.ndarray) and ours is not None:
        close = np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, 0, tolerance)
        return None if close else f"{where}: {ours} is not {theirs}"
    else:
        return None if ours == theirs else f"{where}: {ours!r} is not {theirs!r}"
    for key in keys:
        if found := difference(ours[key], theirs[key], tolerance, f"{where}[{key!r}]"):
            return found
    return None if len(ours) == len(theirs) else f"{where}: {len(ours)} items, not {len(theirs)}"


def assert_same(ours, theirs):
    found = difference(ours, theirs)
    assert found is None, found


def compare(setup, calls, has_schema=False, **settings):
    """Checks that `calls(llm)` gives the reference's result, with speculation, and returns it."""
    llm = setup.load(**settings)
    result = calls(llm)
    # `Llama` converts a schema otherwise.
    plain = (
        Setup(setup.model, "none").load(**settings)
        if has_schema
        else reference(setup.model, **settings)
    )
    assert_same(result, calls(plain))
    assert_speculated(totals(llm))
    return result


class Witness:
    """A logits processor and a stopping criterion that only note what they are shown."""

    def __init__(self):
        self.seen = []

    def process(self, ids, logits):
        self.seen.append((ids.tobytes(), logits.copy()))
        return logits

    def stops(self, ids, _logits):
        # `Llama` asks once more at the end, about the same text.
        if self.seen[-1:] != [ids.tobytes()]:
            self.seen.append(ids.tobytes())
        return False

    def options(self):
        return {
            "logits_processor": llama_cpp.LogitsProcessorList([self.process]),
            "stopping_criteria": llama_cpp.StoppingCriteriaList([self.stops]),
        }


def witnessed(llm, prompt=PROMPT, max_tokens=40, **options):
    """A completion with each row of logits, which show a wrong state long before tokens do."""
    witness = Witness()
    options = {"temperature": 0} | options | witness.options()
    return llm(prompt, max_tokens=max_tokens, **options), witness.seen


def forcing(token_at):
    """A logits processor that picks `token_at(length of the text)`, unless that is None."""

    def force(ids, logits):
        if (token := token_at(len(ids))) is not None:
            logits[token] = 1e4
        return logits

    return llama_cpp.LogitsProcessorList([force])
