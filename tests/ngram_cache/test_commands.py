"""`speculative cache`, alone and beside llama.cpp's own programs."""

import argparse
import io
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from benchmarks.ngram_cache import start_of
from speculative_llama import cli
from speculative_llama._formats import ngram_building as building
from speculative_llama._formats import ngram_records as records
from speculative_llama._formats.ngram_tally import Tally
from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.bench.upstream_tools import upstream_tool
from tests.models import model_path
from tests.ngram_cache.counts import DAMAGED, MAX_COUNT, STATIC, babble, counts_of, read, write
from tests.support import speculative
from tools.smollm import smollm


@pytest.fixture
def cache(capsys, monkeypatch, tmp_path):
    """Runs the command in `tmp_path`. Returns its output, or with `fails` its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)

    def run(*arguments, fails=False):
        status = cli.main(["cache", *map(str, arguments)])
        output, errors = capsys.readouterr()
        assert status == fails, errors
        return errors if fails else output

    return run


def number(label, output):
    return int(re.search(rf"{label} *[:=] +([\d,]+)", output)[1].replace(",", ""))


def tokens_of(text):
    return [1, *next(Vocabulary.load(model_path("dense")).tokenize([text])).tolist()]


def test_create_counts_each_document_by_itself(cache, monkeypatch):
    monkeypatch.setattr(building, "_TOKENS_AT_ONCE", 50)
    texts = ["one two three " * 30, "", "four five\nfour six\n", "seven"]
    Path("texts").mkdir()
    Path("texts/a.txt").write_bytes(b"\xef\xbb\xbf" + texts[0].encode() + b"\r\n")
    Path("texts/b.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in texts[1:]))
    output = cache("create", "texts", "-m", model_path("dense"), "-o", "out.bin")
    expected = sum((counts_of(tokens_of(text), STATIC) for text in texts), Counter())
    assert read(Path("out.bin")) == expected
    assert number("followers", output) == len(expected)
    assert number("n-grams", output) == len({ngram for ngram, _ in expected})
    assert number("bytes", output) == Path("out.bin").stat().st_size


def test_merge_adds_counts_up_to_the_most_that_a_file_holds(cache, monkeypatch):
    monkeypatch.setattr(records, "_BLOCK_BYTES", 1001)
    parts = [counts_of(babble(1, 3000)), counts_of(babble(2, 3000), STATIC), Counter()]
    for part in parts[:2]:
        part[(0, 0), 0] = MAX_COUNT - 5
    paths = [write(Path(f"{index}.bin"), part) for index, part in enumerate(parts)]
    paths[0].chmod(0o600)
    cache("merge", *paths, "-o", paths[0])
    assert read(paths[0]) == {**sum(parts, Counter()), ((0, 0), 0): MAX_COUNT}
    assert paths[0].stat().st_mode & 0o777 == 0o600


def test_sums_are_the_same_in_any_amount_of_memory():
    rows = np.random.default_rng(0).integers(1, 6, (20_000, records.ROW_WORDS), np.int32)
    expected, results = Counter(), []
    for *key, count in rows.tolist():
        expected[tuple(key)] += count
    for rows_at_once in (500, 10**6):
        tally = Tally(io.BytesIO(), rows_at_once)
        for part in np.array_split(rows, 70):
            tally.add(part)
        results.append([block for block, _ in tally.sums()])
    assert len(results[0]) > 30 and len(results[1]) == 1
    assert np.array_equal(np.concatenate(results[0]), results[1][0])
    assert {tuple(key): count for *key, count in results[1][0].tolist()} == expected


@pytest.mark.parametrize("data", DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_is_neither_merged_nor_replaced(cache, data):
    good, bad = write(Path("good.bin"), counts_of(babble(0, 50))), Path("bad.bin")
    bad.write_bytes(data)
    assert "bad.bin is damaged" in cache("merge", good, bad, "-o", "out.bin", fails=True)
    assert "bad.bin is damaged" in cache("merge", good, "-o", bad, fails=True)
    assert bad.read_bytes() == data and not Path("out.bin").exists()


def test_mistakes_are_named(cache):
    text, model = Path("a.txt"), ("-m", model_path("dense"))
    text.write_text("some text")
    Path("empty.txt").touch()
    for cause, arguments in {
        "a.txt is damaged or is not a lookup cache": ("create", text, *model, "-o", text),
        "cannot write no/a.bin": ("create", text, *model, "-o", "no/a.bin"),
        "nothing to count": ("create", "empty.txt", *model, "-o", "a.bin"),
        "cannot read b.txt": ("create", "b.txt", *model, "-o", "a.bin"),
        "cannot read the lookup cache b.bin": ("merge", "b.bin", "-o", "a.bin"),
        "not a regular file": ("merge", ".", "-o", "a.bin"),
        "b.bin": ("stats", text, *model, "--dynamic", "b.bin"),
    }.items():
        assert cause in cache(*arguments, fails=True)
    assert text.read_text() == "some text" and not Path("a.bin").exists()


def test_stats_counts_right_guesses_and_writes_nothing(cache):
    model = ("-m", model_path("dense"))
    Path("a.txt").write_text("abcdefghijklmnopqrstuvwxyz")
    Path("b.txt").write_text("abcdefghijklmnopqrstuvwXYZ")
    cache("create", "a.txt", "a.txt", "a.txt", *model, "-o", "a.bin")
    before = Path("a.bin").read_bytes()
    labels = ("tokens", "drafted", "accepted")
    # After "a": "b" to "i", then "k" to "r", then "t" to "z" of which "t" to "w" are right.
    for files, expected in (
        ((), [27, 0, 0]),
        (("--static", "a.bin"), [27, 23, 20]),
        (("--dynamic", "a.bin"), [27, 23, 20]),
    ):
        output = cache("stats", "b.txt", *model, *files)
        assert [number(label, output) for label in labels] == expected
    assert Path("a.bin").read_bytes() == before


def upstream(tool, *arguments):
    command = [upstream_tool(f"llama-lookup-{tool}"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, errors="replace", check=True).stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dense", "SmolLM2"])
def test_upstreams_programs_and_ours_agree(cache, name):
    model = model_path(name) if name == "dense" else smollm("135M", "Q8_0")
    corpus, replayed = (Path(module.__file__) for module in (argparse, subprocess))
    settings = ("-m", model, "-c", 1024, "-t", 1, "--no-escape", "--spec-draft-n-max", 8)
    upstream("create", *settings, "-f", corpus, "-lcs", "theirs.bin")
    cache("create", corpus, "-m", model, "-o", "ours.bin")
    assert read(Path("ours.bin")) == read(Path("theirs.bin"))
    assert Path("ours.bin").stat().st_size == Path("theirs.bin").stat().st_size

    llm = speculative("dense", options={"lookup_cache_dynamic": "saved.bin"})
    llm.eval(babble(0, 500))
    llm.close()
    upstream("merge", "ours.bin", "saved.bin", "theirs.bin", "their-sum.bin")
    cache("merge", "ours.bin", "saved.bin", "theirs.bin", "-o", "our-sum.bin")
    assert read(Path("our-sum.bin")) == read(Path("their-sum.bin"))

    # Upstream leaves out a last stretch that is not whole, so make it very short.
    vocabulary = Vocabulary.load(model)
    Path("replayed.txt").write_text(start_of(replayed.read_text(), 12 * 1024 + 8, vocabulary))
    for ours, theirs in (
        ((), ()),
        (("--static", "theirs.bin"), ("-lcs", "theirs.bin")),
        (("--static", "ours.bin"), ("-lcs", "ours.bin")),
        (("--dynamic", "our-sum.bin"), ("-lcd", "our-sum.bin")),
    ):
        # It logs from a thread, and on a busy machine can exit before its last lines are out.
        logs = (upstream("stats", *settings, "-f", "replayed.txt", *theirs) for _ in range(10))
        log = next(log for log in logs if "n_accept" in log)
        output = cache("stats", "replayed.txt", "-m", model, "-c", 1024, *ours)
        assert 0 < number("tokens", output) - 12 * 1024 < 16
        their_rate = number("n_accept", log) / number("n_drafted", log)
        our_rate = number("accepted", output) / number("drafted", output)
        assert their_rate > 0.1 and our_rate == pytest.approx(their_rate, abs=0.002)
