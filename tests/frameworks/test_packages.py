"""The real frameworks, in an environment that sees ours and adds them."""

import site
import subprocess
import venv

import filelock
import pytest

from speculative_llama.upstream import cache_folder
from tests.docs.test_docs import FRAMEWORKS, examples, run_examples
from tools import ROOT
from tools.hosts.environments import pip

pytestmark = pytest.mark.slow

PACKAGES = [
    "langchain-community",
    "llama-index-llms-llama-cpp",
    "instructor",
    "outlines>=1",
]
IMPORTS = """
from langchain_community.chat_models import ChatLlamaCpp
from langchain_community.llms import LlamaCpp
from llama_index.llms.llama_cpp import LlamaCPP
"""
INSTALL = "import speculative_llama; speculative_llama.install()"
CHECKS = """
import asyncio
from tests.support import PROFILE, assert_speculated

prompts = [f"Count from {n} to {n + 20}, and then say goodbye." for n in range(4)]
settings = {"model_path": "model.gguf", "temperature": 0, "verbose": False}
# The kernel computes F16 attention alike in any batch, so the texts can be compared.
settings["model_kwargs"] = {"cost_profile": PROFILE, "flash_attn": True}


def texts(replies):
    return [getattr(reply, "content", reply) for reply in replies]


for model in (LlamaCpp(max_tokens=48, **settings), ChatLlamaCpp(max_tokens=48, **settings)):
    expected = texts(map(model.invoke, prompts))
    assert len(set(expected)) > 1
    assert texts(model.batch(prompts)) == expected
    assert texts(asyncio.run(model.abatch(prompts))) == expected
    assert_speculated(model.client.speculative_totals)

model = LlamaCPP(max_new_tokens=48, **settings)
assert list(model.stream_complete(prompts[0]))[-1].text == model.complete(prompts[0]).text
assert_speculated(model._model.speculative_totals)
"""


@pytest.fixture(scope="module")
def python():
    [packages] = site.getsitepackages()
    folder = cache_folder() / "frameworks"
    with filelock.FileLock(f"{folder}.lock"):
        venv.create(folder, with_pip=True, symlinks=True)
        where = "import site; print(site.getsitepackages()[0])"
        own = subprocess.check_output([folder / "bin/python", "-c", where], text=True).strip()
        (folder / own / "project.pth").write_text(f"import site; site.addsitedir({packages!r})")
        # outlines declares an upper bound for Python, and runs past it.
        pip(folder / "bin/python", "install", "--ignore-requires-python", *PACKAGES)
    return folder / "bin/python"


@pytest.mark.parametrize(
    "start", [f"{INSTALL}\n{IMPORTS}", f"{IMPORTS}\n{INSTALL}"], ids=["ours first", "theirs first"]
)
def test_langchain_and_llama_index_speculate(python, start, tmp_path):
    run_examples([f"import sys; sys.path.append({str(ROOT)!r})", start, CHECKS], tmp_path, python)


def test_the_manuals_examples_run(python, tmp_path):
    run_examples(examples(FRAMEWORKS.read_text()), tmp_path, python)
