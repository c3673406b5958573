"""What users wrote for release 1.4.0, and with it, still works."""

import pickle
import subprocess
import sys

import pytest

from tests import support
from tests.docs.test_docs import examples, run_examples
from tests.models import model_path
from tests.ngram_cache.counts import read
from tests.server.running import running
from tools import ROOT
from tools.abi.builds import run_python
from tools.abi.history import git, has_history
from tools.abi.matrix import release_build

pytestmark = pytest.mark.skipif(not has_history(ROOT), reason="needs the release in git history")

MANUAL = "7ef641c"
REQUEST = {"max_tokens": 80, "temperature": 3, "top_k": 0, "min_p": 0, "seed": 1}
WRITER = """
import asyncio, pickle, sys
from pathlib import Path
from speculative_llama import SpeculativeLlama
from speculative_llama.server.settings import load_settings
from speculative_llama.server.store import CorpusStore

folder, dense, hybrid = Path(sys.argv[1]), *sys.argv[2:]
options = {{"lookup_cache_dynamic": folder / "cache"}}
llm = SpeculativeLlama(dense, speculative_options=options, **{settings})
llm("Hello", **{request})
llm.save_history(folder / "index")
llm.close()
llm = SpeculativeLlama(hybrid, speculative="draft-mtp", **{settings})
llm("Hello", **{request})
(folder / "state").write_bytes(pickle.dumps(llm.save_state()))
where = {{"corpus_folder": str(folder / "corpora"), "corpus_source_folder": str(folder)}}
store = CorpusStore(load_settings({{"model": dense, **where}}))
asyncio.run(store.open())
asyncio.run(store.add("kept", "index"))
store.close()
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder, build = tmp_path_factory.mktemp("stored"), release_build(ROOT, "1.4.0")
    settings = support.SETTINGS | {"cost_profile": support.PROFILE}
    program = WRITER.format(settings=settings, request=REQUEST)
    models = map(model_path, ("dense", "hybrid-mtp"))
    done = run_python(build.binding, build.library, "-c", program, str(folder), *models)
    assert done.returncode == 0, done.stderr
    return folder


def steps(llm):
    llm("Hello", **REQUEST)
    return llm.speculative_stats.steps


def test_its_index_drafts(stored):
    llm = support.speculative("dense")
    llm.corpora.add("old", path=stored / "index")
    assert steps(llm) < steps(support.speculative("dense")) / 3


def test_its_cache_is_added_to_and_merged_whole(stored):
    before = read(stored / "cache")
    llm = support.speculative("dense", options={"lookup_cache_dynamic": stored / "cache"})
    steps(llm)
    llm.close()
    merge = ["cache", "merge", "-o", stored / "merged", stored / "cache"]
    subprocess.run([sys.executable, "-m", "speculative_llama.cli", *merge], check=True)
    assert before and read(stored / "merged") == before + before


def test_its_saved_state_loads_with_the_drafters_part(stored):
    state = pickle.loads((stored / "state").read_bytes())
    llm = support.speculative("hybrid-mtp", "draft-mtp")
    llm.load_state(state)
    assert len(state.speculative_state) > 1000
    assert llm.save_state().speculative_state == state.speculative_state


def test_its_corpus_folder_is_served(stored):
    with running(corpus_folder=stored / "corpora") as server:
        assert server.corpora()["kept"] >= REQUEST["max_tokens"]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README", "python", "kinds", "corpora", "caches", "kernel"])
def test_the_examples_of_its_manual_run(page, tmp_path):
    name = "README.md" if page == "README" else f"docs/{page}.md"
    run_examples(examples(git(ROOT, "show", f"{MANUAL}:{name}")), tmp_path)
