"""A first request drafts from text that is nobody's."""

import pytest

from speculative_llama import FileError, IncompatibleError, SpeculativeLlama
from speculative_llama._formats.index_builder import build_index
from speculative_llama._formats.index_file import write_index
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama._generation import prior
from tests.cli.command import COMMAND, succeeds
from tests.drafters.test_scopes import traces
from tests.llama.setups import EXACT_CACHE, greedy, text_of
from tests.models import model_path
from tests.support import PROFILE, SETTINGS, assert_speculated, isolated, speculative
from tools.models import model_file

ASK = [{"role": "user", "content": "Why should a town plant more trees?"}]


def trained(**settings):
    path = model_file("SmolLM2-135M", "Q8_0")
    return SpeculativeLlama(path, cost_profile=PROFILE, **SETTINGS | settings)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr("speculative_llama.speculator.cache_folder", lambda: tmp_path)
    return lambda: sorted(tmp_path.glob("priors/*"))


def test_it_saves_steps_and_changes_no_token():
    replies, stats = [], []
    for settings in ({"speculative": "none"}, {"prior": False}, {}):
        llm = trained(flash_attn=True, **settings)
        replies.append(llm.create_chat_completion(ASK, max_tokens=100, temperature=0)["choices"])
        stats.append(llm.speculative_stats)
    assert replies[0] == replies[1] == replies[2]
    assert_speculated(stats[2])
    assert stats[2].steps < stats[1].steps


def test_it_learns_nothing_from_requests():
    llm, without = trained(), trained(prior=False)
    prompt = llm.tokenize(b"One of the most")
    for model in (llm, without):
        traces(model, "warm-up", [1, 9, 9])
    first, second = (traces(llm, scope, prompt) for scope in ("ann", "bob"))
    assert first == second != traces(without, "ann", prompt)


def first_drafts(**settings):
    llm = trained(**settings)
    llm("One of the most", max_tokens=12, temperature=0)
    return llm.speculative_stats.drafted, llm.speculative_stats.accepted


def test_it_is_tokenised_once_and_again_if_damaged(stored):
    expected = first_drafts()
    [path] = stored()
    tokens, written = path.read_bytes(), path.stat().st_mtime_ns
    assert first_drafts() == expected and path.stat().st_mtime_ns == written
    path.write_bytes(tokens[:-9] + b"\xff" * 9)
    assert first_drafts() == expected and path.read_bytes() == tokens


def test_it_needs_no_cache_folder(stored, tmp_path):
    (tmp_path / "priors").write_text("in the way")
    assert first_drafts() != first_drafts(prior=False)


def own_index(path, tokens):
    vocabulary = Vocabulary.load(model_path("dense"))
    write_index(path, build_index([tokens], vocabulary.size, vocabulary.fingerprint))
    return path


def test_any_index_can_be_the_prior(tmp_path):
    without = speculative("dense", **EXACT_CACHE)
    expected = text_of(greedy(without, "Hello"))
    path = own_index(tmp_path / "own.index", without.input_ids[: without.n_tokens].tolist()[:40])
    llm = speculative("dense", prior=path, **EXACT_CACHE)
    assert text_of(greedy(llm, "Hello")) == expected
    assert_speculated(llm.speculative_stats)
    assert llm.speculative_stats.steps < without.speculative_stats.steps


@isolated
def test_a_prior_that_is_cut_short_in_use_ends_nothing(tmp_path):
    path = own_index(tmp_path / "own.index", [5 + i * i % 97 for i in range(50_000)])
    llm = speculative("dense", prior=path, **EXACT_CACHE)
    path.write_bytes(b"")
    assert text_of(greedy(llm)) == text_of(greedy(speculative("dense", "none", **EXACT_CACHE)))


def test_another_file_is_refused(tmp_path):
    (tmp_path / "text").write_text("words")
    with pytest.raises(FileError, match="not a corpus index"):
        speculative("dense", prior=tmp_path / "text")
    with pytest.raises(IncompatibleError, match="vocabulary"):
        trained(prior=own_index(tmp_path / "own.index", [5, 6, 7]))


@pytest.mark.slow
def test_a_model_writes_a_prior_in_its_own_words(tmp_path, monkeypatch):
    path = model_file("SmolLM2-135M", "Q8_0")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def answer():
        llm = SpeculativeLlama(path, cost_profile=PROFILE, flash_attn=True, **SETTINGS)
        asked = [{"role": "user", "content": each} for each in prior.questions()[:1]]
        reply = llm.create_chat_completion(asked, max_tokens=40, temperature=0)
        return reply["choices"], llm.speculative_stats

    expected, before = answer()
    output, _ = succeeds([*COMMAND, "prior", "-m", str(path), "-t", "2", "-n", "3000"])
    [own] = tmp_path.rglob("*-own.index")
    assert str(own) in output
    reply, after = answer()
    assert reply == expected and after.steps < before.steps / 2
    own.unlink()
    assert answer()[1].steps == before.steps
