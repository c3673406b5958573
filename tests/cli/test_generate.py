import contextlib
import os
import re
import signal
import subprocess

import pytest
from llama_cpp import Llama

from speculative_llama.model_settings import ModelSettings
from tests.cli.command import COMMAND, refusal, succeeds, with_model
from tests.models import model_path
from tools.smollm import smollm

CYCLE = "red green blue yellow " * 8
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")


def generate(*arguments):
    return with_model("generate", "--temperature", "0", *arguments)


def accepted(errors):
    return int(re.search(r"(\d+) of \d+ drafted tokens accepted", errors)[1])


@contextlib.contextmanager
def streaming():
    """A long generation that has begun to write."""
    command = generate("--raw", "-c", "8192", CYCLE)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.read(1)
            yield process
        finally:
            process.kill()


def test_a_seeded_chat_answer_from_stdin_equals_plain_llamas():
    question = "Describe a café."
    settings = ModelSettings(str(smollm("135M", "Q8_0")), context=512, threads=1)
    with contextlib.closing(Llama(**settings.llama_arguments())) as llm:
        messages = [{"role": "user", "content": question}]
        plain = llm.create_chat_completion(messages, temperature=0.9, seed=7, max_tokens=16)
    command = with_model("generate", "--temperature", "0.9", "--seed", "7", "-n", "16")
    output, errors = succeeds(
        [*command, "--no-verify-kernel", "-fa", "on"], stdin=question.encode()
    )
    assert output == plain["choices"][0]["message"]["content"] + "\n"
    assert errors.startswith("16 tokens at ")


def test_a_raw_prompt_is_continued_with_the_chosen_kind_and_options():
    prompt = ["--raw", "-n", "16", CYCLE.strip()]
    plain, without = succeeds(generate("--speculative", "none", *prompt))
    options = ["-o", "ngram_simple_size_n=3", "-o", "ngram_simple_size_m=4"]
    output, report = succeeds(generate("--speculative", "ngram-simple", *options, *prompt))
    assert output == plain
    assert output.startswith(" red green blue yellow")
    assert accepted(without) == 0 < accepted(report)


def test_a_prompt_follows_piped_text():
    text = "The ferry to Brest leaves at seven."
    joined, _ = succeeds(generate("-n", "12", f"{text}\n\nWhen?"))
    assert succeeds(generate("-n", "12", "When?"), f"\ufeff{text}\r\n".encode())[0] == joined
    assert succeeds(generate("-n", "12", "When?"))[0] != joined


def test_the_context_grows_with_the_prompt():
    command = [*COMMAND, "generate", "-m", model_path("dense"), "-t", "1", "-n", "5", "Go on."]
    assert "5 tokens at" in succeeds(command, b"word " * 1000)[1]


def test_a_draft_model_drafts():
    draft = ["--speculative", "draft-simple", "--draft-model", smollm("135M", "Q8_0")]
    _, errors = succeeds(generate(*draft, "-n", "12", "What is a glacier?"))
    assert accepted(errors) > 0


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ([], b"", "empty"),
        ([], b"caf\xe9", "UTF-8"),
        ([], b"word " * 600, "context"),
        (["--speculative", "ngram-simpel", "Hi"], b"", "ngram-simple"),
        (["-o", "draft_nmax=2", "Hi"], b"", "draft_nmax"),
    ],
    ids=["empty", "encoding", "too-long", "kind", "option"],
)
def test_bad_input_gives_one_line_with_the_cause(arguments, stdin, cause):
    assert cause in refusal(generate(*arguments), stdin)


@posix
def test_control_sequences_reach_a_pipe_but_not_a_terminal():
    command = generate("--raw", "-n", "16", "\x1b[31mred" * 12)
    assert "\x1b[31m" in succeeds(command)[0]
    screen, terminal = os.openpty()
    with os.fdopen(screen, "rb", buffering=0) as shown, os.fdopen(terminal, "wb") as stdout:
        subprocess.run(command, stdout=stdout, check=True)
        text = shown.read(4096)
    assert b"\\x1b[31m" in text
    assert b"\x1b" not in text


@posix
def test_a_closed_pipe_ends_it_quietly():
    with streaming() as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
def test_ctrl_c_ends_it_quietly():
    with streaming() as process:
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
        assert (errors.strip(), process.returncode) == (b"", 130)


def test_colour_marks_the_drafted_tokens_and_leaves_the_text():
    text = "one two three four five six seven eight nine ten, " * 6
    command = with_model("generate", "--raw", "--temperature", "0", "-n", "30", text)
    plain, _ = succeeds(command)
    coloured, report = succeeds([*command, "--color"])
    assert "\x1b[32m three\x1b[0m" in coloured
    assert re.sub(r"\x1b\[\d+m", "", coloured) == plain
    assert "Drafted by: \x1b[32mtext" in report
