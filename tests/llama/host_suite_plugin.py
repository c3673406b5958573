"""A pytest plugin that gives llama-cpp-python's own tests `SpeculativeLlama` and our models."""

import huggingface_hub
import llama_cpp

from speculative_llama import SpeculativeLlama
from tests.models import model_path
from tests.support import PROFILE
from tools.smollm import smollm

STAND_INS = {
    "lmstudio-community/Qwen3.5-0.8B-GGUF": lambda: smollm("1.7B", "Q8_0"),
    "ggml-org/models": lambda: model_path("dense"),
    "CompendiumLabs/bge-small-en-v1.5-gguf": lambda: model_path("dense"),
    "QuantFactory/mamba-130m-hf-GGUF": lambda: model_path("recurrent"),
    "tiiuae/Falcon-H1-Tiny-90M-Instruct-GGUF": lambda: model_path("hybrid-mtp"),
}
objects = []


class Counted(SpeculativeLlama):
    def __init__(self, *args, **kwargs):
        if kwargs.get("embedding"):  # their file asks for pooling itself
            kwargs["pooling_type"] = llama_cpp.LLAMA_POOLING_TYPE_MEAN
        super().__init__(*args, cost_profile=PROFILE, **kwargs)
        objects.append(self)


def pytest_addoption(parser):
    parser.addoption("--plain", action="store_true", help="keep Llama, and only swap the models")


def pytest_configure(config):
    if not config.getoption("plain"):
        llama_cpp.Llama = Counted
    huggingface_hub.hf_hub_download = lambda repository, _file: str(STAND_INS[repository]())


def pytest_terminal_summary(terminalreporter):
    accepted = sum(llm._speculator.stats().accepted for llm in objects if llm.speculative_info)
    terminalreporter.write_line(f"guesses accepted: {accepted}")
