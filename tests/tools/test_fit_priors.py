"""The fit learns from a trace, and the library's priors are found by name."""

import re
import subprocess

import numpy as np

from tests.native.programs import NATIVE
from tools.fit_priors.fit import chances, examples_of, fit, names_in, read_traces
from tools.fit_priors.priors_file import priors_file


def test_the_fit_finds_how_often_each_kind_of_evidence_is_right(tmp_path):
    outcomes = np.random.default_rng(0).choice([1, 2, 3], 2000, p=[0.7, 0.2, 0.1])
    one = "1 0 0 0 0 0 0 0"
    lines = [f"1 new zebra {one}\n2 corpus corpus {one}\n{token} - - {one}\n" for token in outcomes]
    (tmp_path / "trace").write_text("".join(lines))
    records = read_traces([tmp_path / "trace"])
    names = names_in(records)
    examples = examples_of(records, names)
    model = fit(examples)
    hidden = np.maximum(examples.features @ model.hidden, 0)
    found = chances(examples, examples.features @ model.linear + hidden @ model.output)
    assert np.allclose(found[:2], [0.7, 0.2], atol=0.04)
    assert len(examples_of(records, names, without_source="new").came) == len(outcomes)

    checks = 'using speculative::kPriors; static_assert(kPriors[2].name == "zebra" && '
    checks += "kPriors[2].with_recycling.linear[0] > kPriors[0].with_recycling.linear[0]);"
    (tmp_path / "priors.cpp").write_text(priors_file(names, model, model) + checks)
    compiler = ["c++", "-std=c++20", "-fsyntax-only", "-w", f"-I{NATIVE / 'src'}"]
    subprocess.run([*compiler, tmp_path / "priors.cpp"], check=True)


def test_every_prior_is_named_by_a_source():
    """A misspelt name would quietly get the weights of unfitted evidence."""
    fitted = set(re.findall(r'^    {"(\w+)",', (NATIVE / "src/plan/priors.h").read_text(), re.M))
    sources = "".join(path.read_text() for path in NATIVE.glob("src/drafters/planned/*"))
    assert fitted - set(re.findall(r'{"(\w+)", "\w+"}', sources)) == {"unfitted"}
