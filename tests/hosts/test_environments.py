"""One wheel of this checkout, in an environment for each host."""

import functools
import itertools
import json
import os
import subprocess

import pytest

from speculative_llama.upstream import HOSTS
from tests.models import model_path
from tools import ROOT
from tools.hosts.environments import host_environment, install_checkout

pytestmark = pytest.mark.slow

UNSUPPORTED = "0.3.35"
CLEAN = {name: value for name, value in os.environ.items() if name != "SPECULATIVE_LIBRARY"}
HEAD = """
import json, pickle, sys
from pathlib import Path
import llama_cpp, speculative_llama
from tests.support import speculative
REQUEST = {"max_tokens": 80, "temperature": 3, "top_k": 0, "min_p": 0, "seed": 1}
def steps(llm):
    llm("Hello", **REQUEST)
    return llm.speculative_stats.steps
"""
WRITER = """
llm = speculative("dense", options={"lookup_cache_dynamic": Path(sys.argv[1], "cache")})
steps(llm)
llm.save_history(Path(sys.argv[1], "index"))
llm.close()
steps(llm := speculative("hybrid-mtp", "draft-mtp"))
Path(sys.argv[1], "state").write_bytes(pickle.dumps(llm.save_state()))
llm = speculative("dense")
llm.set_cache(llama_cpp.LlamaDiskCache(str(Path(sys.argv[1], "disk"))))
print(json.dumps(llm("Hello", **REQUEST)["choices"][0]["text"]))
"""
READER = """
found = {"alone": steps(speculative("dense"))}
(llm := speculative("dense")).corpora.add("theirs", path=Path(sys.argv[1], "index"))
found["index"] = steps(llm)
options = {"lookup_cache_dynamic": Path(sys.argv[1], "cache")}
found["cache"] = steps(speculative("dense", "ngram-cache", options=options))
found["no cache"] = steps(speculative("dense", "ngram-cache"))
state = pickle.loads(Path(sys.argv[1], "state").read_bytes())
llm = speculative("hybrid-mtp", "draft-mtp")
llm.eval(state.input_ids[: state.n_tokens])
llm.save_state()
for name, load in [("state", lambda: llm.load_state(state)),
                   ("drafter", lambda: llm._speculator.load_state(state.speculative_state))]:
    try:
        found[name] = load()
    except speculative_llama.VersionSkewError as error:
        found[name] = str(error)
llm = speculative("dense")
llm.set_cache(llama_cpp.LlamaDiskCache(str(Path(sys.argv[1], "disk"))))
print(json.dumps(found | {"text": llm("Hello", **REQUEST)["choices"][0]["text"]}))
"""


@functools.cache
def installed(version):
    install_checkout(python := host_environment(version))
    return python


def run(python, *arguments, **settings):
    path = {"PATH": f"{python.parent}:{os.environ['PATH']}", "GOMP_SPINCOUNT": "3000"}
    return subprocess.run(
        [python, *arguments], cwd=ROOT, env=CLEAN | path | settings, capture_output=True, text=True
    )


def result_of(version, program, *arguments):
    done = run(installed(version), "-c", HEAD + program, *arguments)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout)


@pytest.mark.parametrize("version", HOSTS)
def test_an_install_keeps_the_host_and_picks_its_runtime(version):
    program = """
info = speculative_llama.runtime_info()
print(json.dumps([llama_cpp.__version__, info.llama_cpp_commit, str(info.path)]))"""
    kept, commit, path = result_of(version, program)
    assert (kept, commit) == (version, HOSTS[version].llama_cpp_commit)
    assert path.startswith(str(installed(version).parents[1]))


@pytest.mark.parametrize("version", HOSTS)
def test_the_engine_the_class_and_the_kernel_pass_their_tests(version):
    folders = [f"tests/{name}" for name in ("compat", "engine", "hosts", "kernel", "llama")]
    done = run(
        installed(version),
        "-m",
        "pytest",
        "-q",
        "--disable-warnings",
        "-n2",
        "--dist=loadfile",
        *folders,
    )
    assert done.returncode == 0, done.stdout[-6000:]


@pytest.mark.parametrize(("writer", "reader"), [*itertools.permutations(HOSTS, 2)])
def test_what_one_host_stored_passes_to_the_other_or_is_refused(writer, reader, tmp_path):
    text, found = result_of(writer, WRITER, tmp_path), result_of(reader, READER, tmp_path)
    assert found["index"] < found["alone"] / 3 and found["cache"] < found["no cache"]
    assert found["text"] == text
    assert f"in llama.cpp's format {HOSTS[writer].session_format}, and" in found["state"]
    assert "the state is in llama.cpp's format" in found["drafter"]


def test_an_unsupported_host_is_refused_with_the_supported_ones():
    program = f"import speculative_llama as s; s.SpeculativeLlama({model_path('dense')!r})"
    done = run(host_environment(UNSUPPORTED), "-c", program, PYTHONPATH=str(ROOT / "bindings"))
    assert done.returncode == 1 and "VersionSkewError" in done.stderr
    assert f"is {UNSUPPORTED}, and this release supports {' and '.join(HOSTS)}" in done.stderr
