"""llama-cpp-python's server settings, with ours added."""

import ipaddress
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from llama_cpp.server import settings as stock
from pydantic import Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails

from speculative_llama.model_settings import THREADS

_MIB = 2**20
KEYLESS_REMEDY = "set api_key, or allow_keyless to serve anyone who can reach the server"


class ModelSettings(stock.ModelSettings):
    speculative: str = Field("auto", description="auto, none, or kinds separated by commas.")
    speculative_options: dict[str, Any] | None = Field(
        None, description='Options of those kinds, as in {"draft_n_max": 4}.'
    )
    draft_model_path: str | None = Field(None, description="A GGUF file that drafts.")
    cost_profile: str | None = Field(None, description="Batch costs, in place of measured ones.")
    verify_kernel: bool = Field(True, description="Use our CPU kernel where it is faster.")
    prior: bool | str = Field(
        True,
        union_mode="left_to_right",
        description="Draft from the package's own texts: true, false, or a corpus index instead.",
    )
    n_ctx: int | Literal["auto"] = Field(  # type: ignore[assignment]
        "auto", description="Tokens of context; auto fits the model and the machine."
    )
    n_threads: int = Field(THREADS, ge=1, description="Threads, or -1 for every processor.")
    n_threads_batch: int = Field(0, ge=0, description="Threads for batches; 0 for n_threads.")
    flash_attn: bool | Literal["auto"] = Field(  # type: ignore[assignment]
        "auto", description="Flash attention (default: auto, which is on where it is faster)."
    )
    verbose: bool = Field(False, description="Print llama.cpp's own log (default: off).")
    logits_all: bool = Field(
        False, description="Allow logprobs, which keeps context x vocabulary floats (default: off)."
    )

    @field_validator("draft_model")
    @classmethod
    def _leave_lookup_to_auto(cls, method: str | None) -> None:
        if method not in (None, "prompt-lookup-decoding"):
            raise ValueError("this is not a method; name a GGUF file with draft_model_path")


class ServerSettings(stock.ServerSettings):
    port: int = Field(8000, ge=0, le=65535, description="Listen port.")
    interrupt_requests: bool = Field(
        False, description="Cut a stream short when another request arrives (default: off)."
    )
    share_history: bool = Field(
        False, description="Let requests with no cache_salt learn from each other (default: off)."
    )
    allow_keyless: bool = Field(
        False, description="With no api_key, serve other machines too (default: off)."
    )
    allow_origins: list[str] = Field([], description="Web origins that may call the server, or *.")
    allow_image_urls: bool = Field(
        False, description="Fetch any URL that a request gives for an image (default: off)."
    )
    corpus: list[str] = Field([], description="Corpora to load at start, each PATH or ID=PATH.")
    corpus_folder: str | None = Field(None, description="Keeps added corpora across restarts.")
    corpus_source_folder: str | None = Field(
        None, description="The folder inside which a request's file_path may lie."
    )
    max_body_bytes: int = Field(8 * _MIB, ge=1, description="The largest request body.")
    max_waiting_requests: int = Field(256, ge=0, description="How many may wait for the model.")
    max_stall_seconds: float = Field(
        600, gt=0, description="How long one batch may take before /health reports a failure."
    )
    max_corpus_bytes: int = Field(
        64 * _MIB, ge=1, description="The largest body or file_path of a corpus to add."
    )
    max_conversation_bytes: int | None = Field(
        None, ge=0, description="Memory for conversations that may go on (default: up to 2 GiB)."
    )
    max_corpora: int = Field(64, ge=0, le=256, description="How many corpora there may be.")
    max_corpus_tokens: int = Field(100_000_000, ge=0, description="Tokens in all corpora together.")

    @field_validator("api_key")
    @classmethod
    def _refuse_a_blank_key(cls, key: str | None) -> str | None:
        if key is not None and not key.strip():
            raise ValueError("it is blank; give a key, or leave the setting out")
        return key and key.strip()


class Settings(ServerSettings):
    """Everything, in the form of llama-cpp-python's config file."""

    models: list[ModelSettings] = Field(min_length=1)

    @model_validator(mode="after")
    def _require_consent_to_sharing(self) -> Self:
        for model in self.models:
            dynamic = (model.speculative_options or {}).get("lookup_cache_dynamic")
            if (model.cache or dynamic) and not self.share_history:
                raise ValueError(
                    f"{'lookup_cache_dynamic' if dynamic else 'cache'} lets one client's text "
                    "speed up another's replies; to allow that, set share_history to true"
                )
        return self


def load_settings(values: Mapping[str, Any]) -> Settings:
    """From flags, as a mapping. With `config_file`, server flags override what the file says."""
    given = {name: value for name, value in values.items() if value is not None}
    model = {name: given.pop(name) for name in ModelSettings.model_fields if name in given}
    if path := given.pop("config_file", None):
        if model:
            raise ValueError(f"with a config file, set {', '.join(model)} in its list of models")
        given = _read_config(Path(path)) | given
    elif "model" not in model and "MODEL" not in os.environ:
        raise ValueError("name a model with -m or --model, or give --config_file")
    try:
        return Settings(**given) if path else Settings(models=[ModelSettings(**model)], **given)
    except ValidationError as error:
        raise ValueError(describe(error.errors())) from error


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return f".{host.lower().rstrip('.')}".endswith(".localhost")


def describe(problems: list[ErrorDetails]) -> str:
    """The first few of pydantic's findings on one line, without the values, which may be huge."""
    findings = [
        (".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, "))
        for problem in problems[:3]
    ]
    return "; ".join(": ".join(filter(None, finding)) for finding in findings)


def _read_config(path: Path) -> dict[str, Any]:
    parse = yaml.safe_load if path.suffix.lower() in (".yaml", ".yml") else json.loads
    try:
        config = parse(path.read_bytes())
    except (ValueError, yaml.YAMLError) as error:
        raise ValueError(f"cannot read {path}: {error}") from error
    if not isinstance(config, dict):
        raise ValueError(f"{path} must hold a mapping of settings, with a list named models")
    if config.get("api_key", "") is None and path.suffix.lower() != ".json":
        config["api_key"] = ""  # YAML's way to leave it blank
    return {str(name): value for name, value in config.items()}
