import json

import llama_cpp.server.settings
import pytest
import yaml

from speculative_llama.server.settings import load_settings
from tests.server.running import REQUEST, model_settings, running, text_of
from tests.support import plain

CONFIG = {"port": 1234, "models": [{"model": "é.gguf", "n_ctx": 64, "speculative": "suffix"}]}


def test_the_defaults_are_the_hosts_but_for_those_that_would_be_slow_or_unsafe():
    settings = load_settings({"model": "m.gguf"})
    ours = settings.model_dump() | settings.models[0].model_dump()
    hosts = llama_cpp.server.settings.Settings(model="m.gguf").model_dump()
    changed = {name for name in hosts if ours[name] != hosts[name]}
    slow = {"n_ctx", "n_threads_batch", "flash_attn", "verbose", "logits_all"}
    assert changed - {"n_threads"} == slow | {"interrupt_requests"}
    assert settings.host == "localhost"


@pytest.mark.parametrize(("name", "dump"), [("a.json", json.dumps), ("a.YML", yaml.safe_dump)])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_is_read_however_it_was_saved(tmp_path, name, dump, encoding):
    (tmp_path / name).write_text(dump(CONFIG), encoding, newline="\r\n")
    settings = load_settings({"config_file": tmp_path / name, "api_key": "flag"})
    assert (settings.port, settings.api_key) == (1234, "flag")
    assert settings.models[0].model_dump(include=set(CONFIG["models"][0])) == CONFIG["models"][0]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"model": None}, "--config_file"),
        ({"cache": True}, "share_history"),
        ({"speculative_options": {"lookup_cache_dynamic": "cache.bin"}}, "share_history"),
        ({"draft_model": "small.gguf"}, "draft_model_path"),
        ({"share_histroy": True}, "share_histroy"),
        ({"config_file": "a.json"}, "list of models"),
    ],
)
def test_settings_that_would_surprise_are_refused(values, cause):
    with pytest.raises(ValueError, match=cause):
        load_settings({"model": "m.gguf"} | values)


def test_a_config_file_serves_several_models(tmp_path):
    draft = {"draft_model_path": model_settings("dense-draft")["model"]}
    models = [
        model_settings(model_alias="drafted", speculative="draft-simple", **draft),
        model_settings("swa", model_alias="scored", logits_all=True),
        model_settings(model_alias="embedder", embedding=True),
    ]
    (tmp_path / "config.json").write_text(json.dumps({"models": models}))
    with running(config_file=tmp_path / "config.json") as server:
        drafted = server.complete(model="drafted")
        assert text_of(drafted) == text_of(plain("dense")(**REQUEST))
        assert 0 < drafted["timings"]["draft_n_accepted"] < drafted["timings"]["draft_n"]

        [scored] = server.complete(model="scored", logprobs=2)["choices"]
        [expected] = plain("swa", logits_all=True)(**REQUEST, logprobs=2)["choices"]
        assert scored["logprobs"]["token_logprobs"] == pytest.approx(
            expected["logprobs"]["token_logprobs"], abs=0.02
        )

        reply = server.post("/v1/embeddings", json={"model": "embedder", "input": "Hi"})
        assert reply.json()["data"][0]["embedding"]
        assert server.complete(model="embedder")["usage"]["completion_tokens"] == 96
