"""Random calls of the C ABI under AddressSanitizer and UBSan: see fuzzer/main.cpp."""

from pathlib import Path

import pytest

from speculative_llama import runtime_info
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._native import cdef
from speculative_llama.speculator import Rollback
from tests.models import model_path
from tests.native.installation import build_consumer, run_program
from tests.native.programs import SANITIZERS
from tests.support import plain_tokens

TARGETS = ["dense", "swa", "hybrid", "hybrid-mtp", "recurrent"]
DRAFTS = ["dense-draft", "recurrent-draft", "mtp-head", "eagle3"]
DRAFTS += ["dflash", "dflash2", "dspark", "lilicorr"]
FALLIBLE = [
    name
    for name, (kind, _, text) in cdef.DECLARATIONS.items()
    if kind == "function" and text.startswith("speculative_status")
]


def fuzz(folder, first_seed, n_calls):
    """The fuzzer's counts, by name."""
    flags = " ".join(flag for flag in SANITIZERS if flag != "-g")
    built = build_consumer(Path(__file__).with_name("fuzzer"), CMAKE_CXX_FLAGS=flags)
    [models] = {Path(model_path(name)).parent for name in TARGETS + DRAFTS}
    vocabulary = Vocabulary.load(model_path("dense"))
    documents = [plain_tokens(name, 200) for name in ("dense", "hybrid")]
    index = build_index(documents, vocabulary.size, vocabulary.fingerprint)
    (folder / "corpus.index").write_bytes(index)
    output = run_program(built / "fuzzer", models, str(first_seed), str(n_calls), folder=folder)
    print(output)
    lines = (line.rpartition(": ") for line in output.splitlines())
    counts = {name: int(count) for name, _, count in lines if int(count) > 0}
    assert counts["calls"] >= n_calls
    assert [name for name in FALLIBLE if name not in counts] == [], "add an ACTION for these"
    assert counts["logits equal to plain's"] > n_calls / 50
    assert counts["tokens equal to plain's"] > n_calls / 50
    assert counts["sequences with accepted and rejected drafts"]
    return counts


def test_a_few_thousand_random_calls_do_no_harm(tmp_path):
    fuzz(tmp_path, 0, 4000)


@pytest.mark.slow
def test_100_000_random_calls_do_no_harm_and_reach_everything(tmp_path):
    counts = fuzz(tmp_path, 1000, 100_000)
    for name in FALLIBLE:
        assert 0 < counts[f"refused {name}"] < counts[name]
    assert counts["handles with trees"]
    assert all(counts[f"source '{each}'"] for each in ("text", "history", "corpus", "recycled"))
    assert all(counts[f"kind {kind}"] for kind in runtime_info().kinds)
    assert all(counts[f"rollback {each:d}"] for each in Rollback if each != Rollback.NONE)
