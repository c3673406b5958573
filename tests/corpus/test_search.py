"""The native search of the builder's indexes against a brute-force matcher, under sanitizers."""

import itertools
import random
import subprocess

import pytest

from speculative_llama._formats.index_builder import build_index
from tests.native.programs import SANITIZERS, compile_program


def random_documents(rng, alphabet, size):
    """Documents that repeat each other in part, as real ones do."""
    tokens = []
    while len(tokens) < size:
        start = rng.randrange(len(tokens) + 1)
        tokens += tokens[start : start + rng.choice([0, 0, 0, 3, 30])]
        tokens.append(rng.choice(alphabet))
    cuts = sorted(rng.choices(range(size + 1), k=rng.choice([0, 3, 60])))
    return [tokens[start:end] for start, end in itertools.pairwise([0, *cuts, size])]


@pytest.mark.parametrize("n_cases", [12, pytest.param(300, marks=pytest.mark.slow)])
def test_matches_agree_with_brute_force(tmp_path, n_cases):
    rng = random.Random(1)
    for case in range(n_cases):
        n_vocab = [40, 300, 65535, 150_000][case % 4]
        alphabet = [n_vocab - 1, *rng.sample(range(n_vocab), rng.choice([1, 2, 8, 30]))]
        for number, size in enumerate([rng.choice([0, 1, 100]), 400, 1500]):
            documents = random_documents(rng, alphabet, size)
            (tmp_path / f"{case}-{number}.index").write_bytes(build_index(documents, n_vocab, 7))
            listing = [n_vocab, *(n for tokens in documents for n in [len(tokens), *tokens])]
            (tmp_path / f"{case}-{number}.txt").write_text(" ".join(map(str, listing)))
    flags = [*SANITIZERS, "-g1", "-pthread"]
    program = compile_program("corpus_properties", [], tmp_path, flags)
    subprocess.run([program, tmp_path, str(n_cases)], check=True)
