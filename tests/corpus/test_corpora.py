import json
import shutil
import threading
import tracemalloc

import numpy as np
import psutil
import pytest

from speculative_llama import (
    ArgumentError,
    CallOrderError,
    Corpora,
    FileError,
    IncompatibleError,
    Predictor,
    Speculator,
    Vocabulary,
)
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import write_index
from speculative_llama._native import cdef
from speculative_llama._native.ffi import ffi
from speculative_llama._native.marshal import StringArray, struct
from speculative_llama._native.runtime import runtime
from tests import support
from tests.models import model_path
from tests.support import PROMPT, isolated

N_TOKENS = 30


@pytest.fixture(scope="module")
def answer():
    return support.plain_tokens("dense", N_TOKENS)


@pytest.fixture
def corpora():
    with Corpora(Vocabulary.load(model_path("dense"))) as made:
        yield made


def index_of(corpora, documents):
    vocabulary = corpora.vocabulary
    return bytes(build_index(documents, vocabulary.size, vocabulary.fingerprint))


def speculator(corpora):
    return Speculator(support.context("dense"), "suffix", profile=support.PROFILE, corpora=corpora)


def steps_for(corpora, answer, spec=None):
    """How many batches a speculator that knows only the corpora takes to give plain's answer."""
    with spec or speculator(corpora) as spec:
        spec.set_request()
        assert support.driven_tokens(spec, N_TOKENS) == answer
        return spec.stats().steps


def test_corpora_are_added_listed_and_removed(corpora, tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"body": "four"}))
    write_index(tmp_path / "index", index_of(corpora, [[5, 6, 7]]))
    assert corpora.add("memory", ["ab", [3, 4, 5], np.array([6]), "", "c"]) == 7
    assert corpora.add("file", path=tmp_path / "a.jsonl", text_field="body") == 4
    assert corpora.add("\xedndex", path=str(tmp_path / "index")) == 3
    assert corpora.add("empty", documents=[]) == 0
    corpora.remove("file")
    assert corpora.list() == {"memory": 7, "\xedndex": 3, "empty": 0}


def test_a_corpus_drafts_until_it_is_removed_or_passed_over(corpora, answer):
    without = steps_for(corpora, answer)
    corpora.add("answers", [PROMPT + answer])
    corpora.add("other", ["QQQQ"])
    assert 3 * steps_for(corpora, answer) <= without
    corpora.selected = ["other"]
    assert steps_for(corpora, answer) == without
    corpora.remove("other")
    assert (corpora.selected, steps_for(corpora, answer)) == ((), without)
    corpora.selected = "answers"
    assert 3 * steps_for(corpora, answer) <= without
    corpora.remove("answers")
    corpora.selected = None
    assert steps_for(corpora, answer) == without


def test_unrelated_corpora_do_not_drown_the_right_one(corpora, answer):
    corpora.add("answers", [PROMPT + answer])
    steps = steps_for(corpora, answer)
    for seed in range(4):
        corpora.add(f"noise {seed}", [np.random.default_rng(seed).choice(answer, 20_000)])
    assert steps_for(corpora, answer) <= 1.05 * steps


def test_a_corpus_that_goes_wrong_changes_no_token(answer):
    llm = support.speculative("dense")
    llm.corpora.add("half right", [PROMPT + answer[:15] + answer[:2:-1]])
    tokens = llm.generate(PROMPT, temp=0)
    assert [next(tokens) for _ in answer] == answer
    support.assert_speculated(llm.speculative_stats)
    assert llm.speculative_stats.accepted >= 12


def test_failed_loads_leave_the_others_drafting(corpora, answer, tmp_path):
    corpora.add("answers", [PROMPT + answer])
    steps = steps_for(corpora, answer)
    index = index_of(corpora, [answer])
    with Corpora(Vocabulary.load(model_path("other-tokens"))) as other:
        foreign = index_of(other, [answer])
    for contents, error, message in [
        (foreign, IncompatibleError, "another vocabulary"),
        (index[:30], FileError, "ends inside its header"),
        (index[:-1], FileError, f"{len(index) - 1} bytes instead of {len(index)}"),
        (index[:8] + b"\2" + index[9:], FileError, "format version 2"),
        (index[:33] + b"\2" + index[34:], FileError, "header fails its checksum"),
        (index[:-9] + b"\2" + index[-8:], FileError, "contents fail their checksum"),
        (b"\0" + index[1:], FileError, "UTF-8"),
        (b"", FileError, "no text"),
    ]:
        (tmp_path / "bad").write_bytes(contents)
        with pytest.raises(error, match=message):
            corpora.add("bad", path=tmp_path / "bad")
    with pytest.raises(FileError, match="No such file"):
        corpora.add("bad", path=tmp_path / "absent")
    assert (list(corpora.list()), steps_for(corpora, answer)) == (["answers"], steps)


def test_opening_samples_a_large_index_to_its_end(corpora, tmp_path):
    index = index_of(corpora, [np.random.default_rng(0).integers(259, size=100_000)])
    write_index(tmp_path / "large", index)
    assert corpora.add("large", path=tmp_path / "large") == 100_000
    write_index(tmp_path / "large", index[:-4] + bytes(4))
    with pytest.raises(FileError, match=r"large: .* checksum"):
        corpora.add("damaged", path=tmp_path / "large")


def test_the_fingerprint_of_stored_indexes_stays(corpora):
    expected = 0xCBF29CE484222325
    for token in range(corpora.vocabulary.size):
        for byte in corpora.vocabulary.model.token_get_text(token).encode() + b"\0":
            expected = (expected ^ byte) * 0x100000001B3 % 2**64
    assert corpora.vocabulary.fingerprint == expected


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda c: c.add("a", ["x"]), "'a' is taken"),
        (lambda c: c.add("b"), "either documents or path"),
        (lambda c: c.add("b", ["x"], path="x"), "either documents or path"),
        (lambda c: c.add("b", "one string"), "list of texts"),
        (lambda c: c.add("b", ["x", None]), "document 1"),
        (lambda c: c.add("b", [[259]]), "0 to 258"),
        (lambda c: c.add("", ["x"]), "1 to 255"),
        (lambda c: c.add("b" * 256, ["x"]), "1 to 255"),
        (lambda c: c.add(1, ["x"]), "printable"),
        (lambda c: c.remove("b"), "no corpus 'b'; choose from 'a'"),
        (lambda c: setattr(c, "selected", ["b"]), r"no corpus 'b'; loaded are \['a'\]"),
    ],
)
def test_misuse_is_refused_and_changes_nothing(corpora, misuse, message):
    corpora.add("a", ["text"])
    with pytest.raises(ArgumentError, match=message):
        misuse(corpora)
    assert (corpora.list(), corpora.selected) == ({"a": 4}, None)


def test_the_number_of_corpora_is_limited(corpora, tmp_path):
    write_index(tmp_path / "index", index_of(corpora, [[5, 6]]))
    for number in range(256):
        corpora.add(str(number), path=tmp_path / "index")
    with pytest.raises(ArgumentError, match="at most 256"):
        corpora.add("more", path=tmp_path / "index")


@isolated
def test_the_abi_refuses_unknown_ids_and_nulls(corpora, answer):
    corpora.add("answers", [PROMPT + answer])
    spec, ids = speculator(corpora), StringArray(["answers", "absent"])
    for array, message in [(ids.pointer, "choose from 'answers'"), (ffi.NULL, "ids is null")]:
        request = struct("speculative_request", corpus_ids=array, n_corpus_ids=2)
        with pytest.raises(ArgumentError, match=message):
            spec._handle.call("speculative_set_request", 0, request)
    lib, null, made = runtime().lib, ffi.NULL, corpora.handle.pointer
    statuses = {
        lib.speculative_vocab_fingerprint(null, ffi.new("uint64_t *")),
        lib.speculative_corpora_init(null, ffi.new("speculative_corpora **")),
        lib.speculative_corpora_add(null, b"a", b"", 0),
        lib.speculative_corpora_add(made, null, b"", 0),
        lib.speculative_corpora_add(made, b"a", null, 100),
        lib.speculative_corpora_remove(made, null),
        lib.speculative_corpora_describe(made, 0, null),
    }
    lib.speculative_corpora_free(null)
    assert statuses == {cdef.SPECULATIVE_ERROR_ARGUMENT}
    assert steps_for(corpora, answer, spec) <= N_TOKENS / 3


def test_another_vocabularys_corpora_are_refused():
    with pytest.raises(IncompatibleError, match="another vocabulary"):
        speculator(Corpora(Vocabulary.load(model_path("other-tokens"))))


@isolated
def test_corpora_may_be_closed_before_their_speculator(corpora, answer):
    without = steps_for(corpora, answer)
    corpora.add("answers", [PROMPT + answer])
    spec = speculator(corpora)
    corpora.close()
    assert steps_for(corpora, answer, spec) == without
    with pytest.raises(CallOrderError, match="closed"):
        corpora.list()


@isolated
def test_corpora_come_and_go_while_a_step_is_running(answer, tmp_path):
    llm, seen = support.speculative("dense"), []
    write_index(tmp_path / "index", index_of(llm.corpora, [PROMPT + answer]))

    def toggle():
        if llm.corpora.list():
            llm.corpora.remove("answers")
        else:
            llm.corpora.add("answers", path=tmp_path / "index")
        seen.append(len(llm.corpora.list()))

    def inside_the_sampler(tokens, logits):
        if len(tokens) % 7 == 0:
            thread = threading.Thread(target=toggle)
            thread.start()
            thread.join()
        return logits

    tokens = llm.generate(PROMPT, temp=0, logits_processor=[inside_the_sampler])
    assert [next(tokens) for _ in answer] == answer
    assert seen == [1, 0, 1, 0] and llm.speculative_stats.accepted > 0


@isolated
def test_memory_levels_off_as_corpora_replace_each_other(corpora, answer, tmp_path):
    corpora.add("answers", [PROMPT + answer])
    tokens = np.random.default_rng(0).integers(200, 259, size=300_000)
    write_index(tmp_path / "index", index := index_of(corpora, [tokens]))
    spec = speculator(corpora)
    tracemalloc.start()
    for number in range(10):
        corpora.add("memory", [tokens])
        corpora.add("mapped", path=shutil.copy(tmp_path / "index", tmp_path / str(number)))
        support.driven_tokens(spec, 2)
        corpora.remove("memory")
        corpora.remove("mapped")
    assert tracemalloc.get_traced_memory()[0] < len(index) / 2
    assert not any(str(tmp_path) in mapped.path for mapped in psutil.Process().memory_maps())
    assert steps_for(corpora, answer) <= N_TOKENS / 3


def test_a_predictor_drafts_from_the_selected_corpora_but_not_across_documents():
    model = support.load("dense")
    with Corpora(Vocabulary(model)) as corpora:
        predictor = Predictor(model, profile="1=100 32=101", corpora=corpora)
        corpora.add("up", [range(10, 24), range(24, 40)])
        corpora.add("down", [[*range(10, 21), 9, 8]])
        for id, expected in [("up", [21, 22, 23]), ("down", [9, 8])]:
            corpora.selected = [id]
            predictor.begin(range(10, 20), scope=None)
            assert predictor.step([20])[0] == expected
