import json

import pytest

from speculative_llama.bench.contenders import CONTENDERS
from tests.cli.command import refusal, run, succeeds, with_model
from tools.smollm import smollm


@pytest.fixture
def bench(tmp_path):
    """Runs the benchmark on a prompt whose answer copies it."""
    text = 'Change the port to 8443 and print the JSON.\n\n{"service": "invoices", "port": 8080}'
    prompts, report = tmp_path / "prompts.jsonl", tmp_path / "report.json"
    prompts.write_text(json.dumps({"category": "copying", "turns": [text]}))

    def bench(*arguments):
        files = ["--prompts", prompts, "--json", report]
        table, _ = succeeds(with_model("bench", "-n", "32", *files, *arguments))
        return table, json.loads(report.read_text())["contenders"]

    return bench


def test_the_table_and_the_json_report_each_chosen_contender(bench):
    table, figures = bench("--contenders", "speculative,prompt-lookup", "--no-verify-kernel")
    assert list(figures) == ["plain", "prompt-lookup", "speculative"]
    assert figures["plain"]["tokens_per_step"]["all"] == 1
    assert figures["prompt-lookup"]["tokens_per_step"]["all"] > 1
    assert figures["speculative"]["over_best_peer"]["best_over_all"] == "prompt-lookup"
    for name, each in figures.items():
        assert each["prompts_equal_to_plain"] == 1
        assert each["peak_memory_bytes"] > smollm("135M", "Q8_0").stat().st_size
        [row, *_] = (line for line in table.splitlines() if line.startswith(f"| {name} "))
        assert f" {each['tokens_per_second']['all']:.1f} " in row


def test_without_speculation_our_steps_are_counted_as_plains_are(bench):
    _, figures = bench("--contenders", "speculative", "--speculative", "none")
    assert figures["speculative"]["tokens_per_step"]["all"] == 1


@pytest.mark.slow
def test_every_contender_gives_plains_tokens(bench):
    _, figures = bench("--draft-model", smollm("135M", "Q8_0"), "--no-verify-kernel")
    assert list(figures) == list(CONTENDERS)
    assert all(each["prompts_equal_to_plain"] == 1 for each in figures.values())
    assert figures["server"]["tokens_per_step"]["all"] == 1
    assert figures["server-ngram-simple-3-7"]["tokens_per_step"]["all"] > 1
    assert figures["server-draft"]["tokens_per_step"]["all"] > 1


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["--contenders", "serve"], "server-ngram-mod"),
        (["--contenders", "server-draft"], "needs --draft-model"),
        (["--contenders", "plain", "-c", "128"], "pass --context"),
        (["--contenders", "plain", "--json", "no/such/folder.json"], "folder.json"),
        (["--contenders", "server", "-n", "2", "--gpu-layers", "-1"], "--llama-server"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_starts(arguments, remedy):
    assert remedy in refusal(with_model("bench", *arguments))


def test_a_contender_that_fails_is_named_with_its_cause():
    arguments = ["-n", "2", "--contenders", "speculative", "--speculative", "sufix"]
    status, _, errors = run(with_model("bench", *arguments))
    assert status == 1
    assert "Traceback" not in errors
    assert "speculative failed" in errors
    assert "sufix" in errors


def test_history_is_kept_only_after_earlier_requests(tmp_path):
    def tokens_per_step(first_category):
        prompts, report = tmp_path / "prompts.jsonl", tmp_path / "report.json"
        rows = [{"category": each, "turns": ["Describe a cat."]} for each in (first_category, "b")]
        prompts.write_text("\n".join(map(json.dumps, rows)))
        files = ["--prompts", prompts, "--json", report, "--chart", tmp_path / "chart.svg"]
        sampling = ["-n", "32", "--temperature", "0.7"]
        succeeds(with_model("bench", "--contenders", "speculative", *sampling, *files))
        figures = json.loads(report.read_text())["contenders"]
        return figures["speculative"]["tokens_per_step"]["categories"]

    forgetting, keeping = tokens_per_step("a"), tokens_per_step("earlier")
    assert forgetting["a"] == forgetting["b"] < keeping["b"] / 2
    assert list(keeping) == ["b"]
    assert "decode speed over plain" in (tmp_path / "chart.svg").read_text()


def test_a_replay_drafts_more_with_a_corpus_that_has_the_text(tmp_path):
    def accepted(*arguments):
        report = tmp_path / "report.json"
        table, _ = succeeds(with_model("bench", "--replay", __file__, "--json", report, *arguments))
        assert "speculative, trees" in table
        score = json.loads(report.read_text())["speculative, chains"]
        assert 0 < score["accepted"] < score["drafted"]
        return score["accepted"]

    assert accepted("--replay-corpus", __file__) > 1.5 * accepted()
