"""Named kinds behave as llama.cpp's own."""

import random
import re
import subprocess

import pytest

from speculative_llama.bench.upstream_tools import upstream_tool
from speculative_llama.upstream import llama_cpp_source
from tests.models import model_path
from tests.native.programs import compile_program
from tests.support import decode, driven_tokens, run_of, speculator


@pytest.fixture(scope="module")
def upstream_ngram_simple(tmp_path_factory):
    source = llama_cpp_source() / "common" / "ngram-map.cpp"
    flags = ["-ffunction-sections", "-Wl,--gc-sections"]
    return compile_program("upstream_ngram_simple", [source], tmp_path_factory.mktemp("cc"), flags)


@pytest.mark.parametrize("sizes", [None, (3, 7), (1, 1)])
def test_ngram_simple_drafts_equal_upstreams(upstream_ngram_simple, sizes):
    rng = random.Random(0)
    phrases = [[rng.randrange(3, 259) for _ in range(rng.randrange(2, 30))] for _ in range(6)]
    history = [token for _ in range(40) for token in rng.choice(phrases)][:440]
    numbers = " ".join(map(str, [*(sizes or (12, 48)), *history]))
    lines = subprocess.check_output([upstream_ngram_simple], input=numbers, text=True).splitlines()

    options = sizes and {"ngram_simple_size_n": sizes[0], "ngram_simple_size_m": sizes[1]}
    target, spec = speculator("dense", "ngram-simple", options=options)
    spec.begin()
    drafts = []
    for position, token in enumerate(history):
        drafts.append(spec.draft(token))
        spec.process_batch(*decode(target, run_of([token], position)))
    assert drafts == [[int(word) for word in line.split()] for line in lines]
    assert any(drafts) and not all(drafts)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "kind", "draft"),
    [
        ("hybrid-mtp", "draft-mtp", None),
        ("hybrid", "draft-mtp", "mtp-head"),
        ("dense", "draft-simple", "dense-draft"),
        ("dense", "draft-eagle3", "eagle3"),
        ("dense", "draft-dflash", "dflash"),
    ],
)
def test_acceptance_is_within_five_points_of_upstreams(model, kind, draft):
    command = [upstream_tool("llama-speculative-simple"), "-m", model_path(model)]
    command += ["--spec-type", kind, "-p", "Hello world", "-n", "300", "--temp", "0", "-t", "1"]
    command += ["-md", model_path(draft)] if draft else []
    # Its logger is a thread that it does not wait for, so a busy machine can lose the summary.
    logs = (subprocess.run(command, capture_output=True, check=True).stderr for _ in range(10))
    theirs = float(next(rate for log in logs for rate in re.findall(rb"accept += +([\d.]+)%", log)))

    _, spec = speculator(model, kind, draft, n_rs_seq=3)
    driven_tokens(spec, 300)
    print(f"{kind}: {100 * spec.stats().acceptance_rate:.1f}%, and upstream {theirs:.1f}%")
    assert 20 < theirs < 90
    assert 100 * spec.stats().acceptance_rate == pytest.approx(theirs, abs=5)
