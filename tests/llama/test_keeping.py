"""What is kept of a user's text is whole, bounded and theirs alone."""

import pickle
import shutil

import pytest
from llama_cpp import LlamaRAMCache

from speculative_llama import FileError
from tests.support import isolated, speculative

GREEDY = {"max_tokens": 60, "temperature": 0}


@pytest.fixture
def taught():
    llm = speculative("dense")
    llm("Hello", **GREEDY)
    return llm


def test_a_history_replaces_only_an_index(taught, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    with pytest.raises(FileError, match="not an index"):
        taught.save_history(notes)
    assert notes.read_text() == "mine"


def test_a_history_is_its_owners_alone(taught, tmp_path):
    for _ in range(2):
        taught.save_history(tmp_path / "history")
    assert (tmp_path / "history").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("contents", [b"", b"other" * 100])
@isolated
def test_copying_over_a_loaded_index_spoils_only_drafts(taught, tmp_path, contents):
    taught.save_history(index := tmp_path / "index")
    llm = speculative("dense", type_k=0, type_v=0)
    llm.history_scope = None
    llm.corpora.add("history", path=index)
    expected, accepted = llm("Hello", **GREEDY)["choices"], llm.speculative_stats.accepted
    (tmp_path / "new").write_bytes(contents)
    shutil.copyfile(tmp_path / "new", index)
    assert llm("Hello", **GREEDY)["choices"] == expected
    assert llm.speculative_stats.accepted < accepted


@pytest.mark.parametrize("logits_all", [False, True])
def test_a_cache_of_states_stays_within_its_capacity(logits_all):
    llm, cache = speculative("big-vocabulary", logits_all=logits_all), LlamaRAMCache(32 * 2**20)
    llm.set_cache(cache)
    for number in range(8):
        llm(f"{number} bottles", max_tokens=10)
    assert cache.cache_state and len(pickle.dumps(cache.cache_state)) <= cache.capacity_bytes


def test_a_state_holds_nothing_of_an_earlier_text(taught):
    taught("Hi", max_tokens=1)
    state = taught.save_state()
    assert not state.input_ids[state.n_tokens :].any()


@pytest.mark.slow
def test_a_dynamic_cache_is_saved_before_much_text_waits(tmp_path):
    path = tmp_path / "cache.bin"
    llm = speculative(
        "dense-draft", "ngram-cache", options={"lookup_cache_dynamic": path}, n_ctx=128
    )
    for number in range(9000):
        llm([1, 3 + number % 256, *range(40, 160)], max_tokens=1)
        if path.exists():
            break
    assert path.stat().st_size > 0 and number > 100
