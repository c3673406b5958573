import sys

import pytest

from tests.cli.command import COMMAND, refusal, run, succeeds, with_model


def test_help_loads_neither_llama_cpp_nor_the_bench_extra():
    _, imports = succeeds([sys.executable, "-X", "importtime", *COMMAND[1:], "bench", "--help"])
    modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "speculative_llama.cli.generate" in modules
    assert not modules & {"llama_cpp", "httpx2", "psutil", "tabulate"}


def test_a_missing_model_is_named(tmp_path):
    assert "absent.gguf" in refusal([*COMMAND, "generate", "-m", tmp_path / "absent.gguf", "Hi"])


def test_a_model_in_another_format_is_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(bytes(64))
    assert "not a GGUF file" in refusal([*COMMAND, "bench", "-m", path])


@pytest.mark.parametrize(
    ("flag", "value"),
    [("-o", "draft_n_max"), ("-t", "0"), ("-c", str(2**32)), ("--temperature", "nan")],
)
def test_a_bad_value_is_a_usage_error(flag, value):
    status, _, errors = run(with_model("generate", flag, value, "Hi"))
    assert status == 2
    assert value in errors.splitlines()[-1]
