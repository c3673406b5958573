"""The native reader under AddressSanitizer and UBSan."""

import subprocess
from pathlib import Path

import pytest

from tests.native.programs import SANITIZERS, compile_program
from tests.ngram_cache.counts import babble, counts_of, write


@pytest.fixture(scope="module")
def fuzzer(tmp_path_factory):
    sources = ["store/ngram/count_table.cpp", "base/files.cpp"]
    main = Path(__file__).with_name("reader_fuzz.cpp")
    return compile_program(main, sources, tmp_path_factory.mktemp("cc"), [*SANITIZERS, "-O0"])


@pytest.mark.parametrize("rounds", [1500, pytest.param(50_000, marks=pytest.mark.slow)])
def test_a_damaged_file_is_refused_or_read_consistently(fuzzer, tmp_path, rounds):
    counts = counts_of(babble(0, 14))
    counts.update({((3, 4), token * 37 % 259): 1 + token % 5 for token in range(40)})
    valid = write(tmp_path / "valid.bin", counts)
    subprocess.run([fuzzer, valid, tmp_path / "damaged.bin", str(rounds)], check=True)
