import json
import shlex
import signal
import subprocess
import sys
import time

import psutil
import pytest

from speculative_llama.bench.contenders import CONTENDERS
from speculative_llama.bench.upstream_tools import upstream_tool
from tests.cli.command import COMMAND, refusal, run, succeeds, with_model
from tools.smollm import smollm

FLASH = "--flash-attention"


def script_peer(script):
    return f"fork={shlex.join([sys.executable, '-c', script])}"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def bench(tmp_path):
    """Runs the benchmark on a prompt whose answer copies it."""
    text = 'Change the port to 8443 and print the JSON.\n\n{"service": "invoices", "port": 8080}'
    prompts, report = tmp_path / "prompts.jsonl", tmp_path / "report.json"
    prompts.write_text(json.dumps({"category": "copying", "turns": [text]}))

    def bench(*arguments):
        files = ["--prompts", prompts, "--json", report]
        table, _ = succeeds(with_model("bench", "-n", "32", "--repeats", "1", *files, *arguments))
        return table, json.loads(report.read_text())["contenders"]

    return bench


def test_the_table_and_the_json_report_each_chosen_contender(bench):
    table, figures = bench("--contenders", "speculative,prompt-lookup", "--no-verify-kernel")
    assert list(figures) == ["plain", "prompt-lookup", "speculative"]
    assert figures["plain"]["tokens_per_step"]["all"] == 1
    assert figures["prompt-lookup"]["tokens_per_step"]["all"] > 1
    assert figures["speculative"]["over_best_peer"]["best_over_all"] == "prompt-lookup"
    choice = figures["plain"]["flash_attention"]
    assert (choice["chosen_by"], choice["enabled"]) == ("trial", choice["on_over_off"] >= 1)
    assert f" {'on' if choice['enabled'] else 'off'} (on/off {choice['on_over_off']:.2f}) " in table
    for name, each in figures.items():
        assert each["flash_attention"] == choice
        assert each["request_seconds"]["all"] > each["first_token_seconds"]["all"]
        assert each["prompts_equal_to_plain"] == 1
        assert each["peak_memory_bytes"] > smollm("135M", "Q8_0").stat().st_size
        [row, *_] = (line for line in table.splitlines() if line.startswith(f"| {name} "))
        assert f" {each['tokens_per_second']['all']:.1f} " in row


def test_without_speculation_our_steps_are_counted_as_plains_are(bench):
    _, figures = bench("--contenders", "speculative", "--speculative", "none", FLASH)
    assert figures["speculative"]["tokens_per_step"]["all"] == 1


def test_there_are_three_passes_and_a_flag_replaces_the_trial(tmp_path):
    prompts, path = tmp_path / "prompts.jsonl", tmp_path / "report.json"
    prompts.write_text(json.dumps({"category": "open", "turns": ["Count to ten."]}))
    arguments = ["--contenders", "plain", "-n", "2", "--prompts", prompts, "--json", path]
    succeeds(with_model("bench", *arguments, "--no-flash-attention"))
    report = json.loads(path.read_text())
    assert [run["repeat"] for run in report["runs"]] == [0, 1, 2]
    choice = report["contenders"]["plain"]["flash_attention"]
    assert (choice["enabled"], choice["chosen_by"]) == (False, "option")


@pytest.mark.slow
def test_our_kernel_has_a_trial_of_its_own(bench):
    _, figures = bench("--contenders", "kernel-alone,speculation-alone,speculative")
    assert {name: each["flash_attention"]["tried_with"] for name, each in figures.items()} == {
        "plain": "plain",
        "kernel-alone": "speculative",
        "speculation-alone": "plain",
        "speculative": "speculative",
    }
    assert figures["speculative"]["prompts_equal_to_kernel_alone"] == 1


@pytest.mark.slow
def test_no_pass_drafts_from_an_earlier_one(bench):
    contenders = "server-ngram-mod,server-ngram-cache,speculative"
    _, figures = bench("--contenders", contenders, "--repeats", "2", FLASH)
    for each in figures.values():
        assert each["tokens_per_step"]["lowest"] == each["tokens_per_step"]["highest"]


@pytest.mark.slow
def test_named_peers_run_with_their_own_flags(bench):
    flags = {
        "bare": "",
        "decided": "-fa off -c 256",
        "needs-flash": "-ctv q8_0",
        "broken": "--rope-freq-base 2",
    }
    server = shlex.quote(str(upstream_tool("llama-server")))
    peers = [f"--peer={name}={server} {each}" for name, each in flags.items()]
    table, figures = bench("--contenders", "speculative", *peers)
    choices = {name: figures[name]["flash_attention"] for name in flags}
    assert choices["bare"]["tried_with"] == "bare"
    assert choices["decided"]["chosen_by"] == "command"
    assert (choices["needs-flash"]["enabled"], choices["needs-flash"]["on_over_off"]) == (
        True,
        None,
    )
    assert [name for name in figures if figures[name]["unrelated_to_plain"]] == ["broken"]
    assert "broken (unrelated text)" in table
    assert figures["speculative"]["over_best_peer"]["best_over_all"] in flags.keys() - {"broken"}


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
        (["--replay", __file__, "--peer", "fork=llama-server"], "drop --peer"),
    ],
)
def test_a_run_that_cannot_work_is_refused_before_it_starts(arguments, remedy):
    assert remedy in refusal(with_model("bench", *arguments))


def test_a_bad_peer_is_refused_before_the_model_is_looked_for():
    command = [*COMMAND, "bench", "-m", "missing.gguf", "--peer", "llama-server"]
    assert "NAME=COMMAND" in refusal(command)


def test_a_peer_that_fails_to_start_is_named_with_its_error_and_the_end_of_its_output():
    peer = script_peer("print('error: no such flag', *range(99), 'the end', sep='\\n'); exit(3)")
    arguments = ["-n", "2", "--contenders", "plain", "--peer", peer, FLASH]
    status, _, errors = run(with_model("bench", *arguments))
    assert status == 1
    assert errors.endswith("fork failed (status 3): error: no such flag | 97 | 98 | the end\n")


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_no_process_outlives_the_command(ending):
    """Not even one that a peer's script has started."""
    peer = script_peer("import subprocess; subprocess.run(['sleep', '600'])")
    command = with_model("bench", "-n", "2", "--contenders", "plain", "--peer", peer, FLASH)
    with psutil.Popen(command, stderr=subprocess.DEVNULL) as bench:
        while "sleep" not in [each.name() for each in bench.children(recursive=True)]:
            assert bench.poll() is None
            time.sleep(0.1)
        # Each of the two contenders has a process and its reaper.
        while len(bench.children()) < 4:
            time.sleep(0.1)
        started = bench.children(recursive=True)
        bench.send_signal(ending)
    deadline = time.monotonic() + 60
    while alive := [each for each in started if is_alive(each)]:
        assert time.monotonic() < deadline, alive
        time.sleep(0.1)


def test_a_contender_that_fails_is_named_with_its_cause():
    arguments = ["-n", "2", "--contenders", "speculative", "--speculative", "sufix", FLASH]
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
        sampling = ["-n", "32", "--temperature", "0.7", "--repeats", "1", FLASH]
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


@pytest.mark.parametrize("flag", ["--json", "--chart"])
def test_a_report_does_not_replace_an_input(tmp_path, flag):
    prompts, contents = tmp_path / "prompts.jsonl", '{"question_id": 1, "turns": ["Hi"]}\n'
    prompts.write_text(contents)
    command = with_model("bench", "--prompts", prompts, "--contenders", "plain", flag, prompts)
    assert "prompts.jsonl" in refusal(command) and prompts.read_text() == contents
