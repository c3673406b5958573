"""Every command that loads a model takes the same flags."""

import importlib.metadata
import os
import re

import pytest

from speculative_llama import cli, model_files
from speculative_llama.cli.arguments import model_settings
from speculative_llama.model_settings import ModelSettings
from speculative_llama.server import standalone
from tests.cli.command import COMMAND, succeeds
from tests.models import model_path
from tests.server import running

SPELLINGS = [
    "-m hf:o/dense -md hf:o/eagle3 -c 99 -b 7 -t 3 -ngl all -fa off --spec-type suffix",
    "-hf o/dense -hfd o/eagle3 --ctx-size 99 --batch-size 7 --threads 3 --n-gpu-layers -1 "
    "--flash-attn off --spec-type suffix",
    "--model hf:o/dense --draft-model hf:o/eagle3 --context 99 --batch 7 --threads 3 "
    "--gpu-layers -1 --no-flash-attention --speculative suffix",
]
OTHERS = ["-o", "draft_n_max=2", "--no-verify-kernel"]


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    monkeypatch.setattr(
        model_files, "_download", lambda name, _: model_files.Path(model_path(name[2:]))
    )
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)


@pytest.mark.parametrize("flags", SPELLINGS)
@pytest.mark.parametrize("command", ["generate", "chat", "bench", "doctor", "prior"])
def test_each_spelling_gives_the_same_settings(command, flags, monkeypatch):
    seen = []
    monkeypatch.setattr(
        getattr(cli, command), "run", lambda args: seen.append(model_settings(args))
    )
    cli.main([command, *flags.split(), *OTHERS])
    paths = model_path("dense"), model_path("eagle3")
    assert seen == [
        ModelSettings(*paths, "suffix", {"draft_n_max": "2"}, 99, 7, 3, -1, False, False)
    ]


@pytest.mark.parametrize("flags", SPELLINGS)
def test_the_server_takes_them_too(flags, monkeypatch):
    seen = []
    monkeypatch.setattr(standalone, "serve", lambda settings, _: seen.append(settings))
    assert cli.main(["serve", *flags.split(), *OTHERS, "--api-key", "secret"]) == 0
    assert seen[0].api_key == "secret"
    assert seen[0].models[0].model_dump(exclude_unset=True) == {
        "model": "hf:o/dense",
        "draft_model_path": "hf:o/eagle3",
        "n_ctx": 99,
        "n_batch": 7,
        "n_threads": 3,
        "n_gpu_layers": -1,
        "flash_attn": False,
        "speculative": "suffix",
        "speculative_options": {"draft_n_max": "2"},
        "verify_kernel": False,
    }


@pytest.mark.skipif(os.name != "posix", reason="the cache of Hugging Face has other paths")
def test_with_no_flags_the_server_starts_in_a_few_lines_and_finds_a_name(tmp_path):
    repository = tmp_path / "models--o--r"
    (repository / "snapshots" / ("0" * 40)).mkdir(parents=True)
    (repository / "snapshots" / ("0" * 40) / "m-Q8_0.gguf").symlink_to(model_path("dense.Q8_0"))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("0" * 40)
    (config := tmp_path / "config.json").write_text('{"models": [{"model": "hf:o/r"}]}')
    offline = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    with running.running(env=offline, config_file=config) as server:
        log = server.log.read_text()
        assert server.complete()["usage"]["completion_tokens"] == 96
    assert re.search(r"^model: +m-Q8_0.gguf.*\nkernel: .*\nkinds: +auto", log, re.MULTILINE)
    assert len(log.splitlines()) <= 9


def test_the_version_is_the_packages():
    version = importlib.metadata.version("speculative-llama")
    assert succeeds([*COMMAND, "--version"])[0] == f"speculative-llama {version}\n"
