import os
import re
import subprocess

import pytest

from tests.cli.command import COMMAND, refusal, succeeds
from tests.kernel.support import AVAILABLE, HAS_AMX
from tests.models import model_path


def doctor(model, *flags):
    return [*COMMAND, "doctor", "-m", model_path(model), "-t", "1", *flags]


@pytest.mark.skipif(not AVAILABLE or HAS_AMX, reason="needs the kernel")
@pytest.mark.parametrize(
    ("model", "lines"),
    [
        (
            "dense.Q8_0",
            [r"kernel: .*, for 100% of the weights", "trees: +up to 16", "heads: +none"],
        ),
        ("dense", ["kernel: llama.cpp's own", "trees: +off", "  kernel: .*f32; a file in Q4_K_M"]),
        ("hybrid-mtp", ["heads: +draft-mtp", "  trees: this model's recurrent layers"]),
    ],
)
def test_it_says_what_a_model_gets_and_why(model, lines):
    output, errors = succeeds(doctor(model))
    assert [line for line in lines if not re.search(f"^{line}", output, re.MULTILINE)] == []
    assert errors == ""


def test_it_measures_again_when_asked(tmp_path):
    def rows(*flags):
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
        for _ in range(20):  # a busy moment gives no costs
            output = subprocess.check_output(doctor("dense", *flags), env=environment, text=True)
            if found := re.search(r"rows: +(1 in .*)", output):
                return found[1]
        pytest.fail(output)

    rows()
    [stored] = tmp_path.rglob("profiles/*.txt")
    stored.write_text(wrong := "1=7000000000 2=8000000000")
    assert rows() == "1 in 7000.0 ms, 2 in 8000.0 ms"
    assert "7000.0" not in rows("--measure")
    assert stored.read_text() != wrong


def test_measuring_needs_a_model():
    assert "-m" in refusal([*COMMAND, "doctor", "--measure"])
