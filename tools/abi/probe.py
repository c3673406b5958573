"""Loads one binding on one runtime and prints what it finds as JSON; given a model, generates.

It runs against every release, so it uses only the public names of the first.
"""

import json
import sys
from typing import Any

import llama_cpp
import psutil

import speculative_llama

N_TOKENS = 48
LIBRARY_NAMES = ("libspeculative.so", "speculative.dll")


def describe() -> dict[str, Any]:
    info = speculative_llama.runtime_info()
    options = {
        key: {
            "type": option.type.__name__,
            "minimum": option.minimum,
            "maximum": option.maximum,
            "kinds": sorted(option.kinds),
            "choices": sorted(option.choices),
        }
        for key, option in info.options.items()
    }
    found = {"abi": str(info.abi_version), "llama_cpp_commit": info.llama_cpp_commit}
    found["llama_cpp_python"] = llama_cpp.__version__
    found |= {"binding": speculative_llama.__path__[0], "library": str(info.path)}
    return {**found, "kinds": info.kinds, "options": options}


def generate(llm: llama_cpp.Llama) -> list[int]:
    prompt = llm.tokenize(b"Bindings ship apart from the native library.")
    return [token for _, token in zip(range(N_TOKENS), llm.generate(prompt, temp=0), strict=False)]


def main(model: str | None = None) -> dict[str, Any]:
    try:
        found = describe()
    except speculative_llama.VersionSkewError as error:
        return {"refused": str(error)}
    if model:
        settings: dict[str, Any] = {"n_ctx": 256, "n_threads": 1, "n_threads_batch": 1}
        settings["flash_attn"] = True  # or llama.cpp's own logits depend on the size of the batch
        # The model drafts for itself, so that drafts are accepted whatever the model is.
        llm = speculative_llama.SpeculativeLlama(
            model, speculative="draft-simple", draft_model_path=model, **settings
        )
        found["tokens"] = generate(llm)
        found["accepted"] = llm.speculative_stats.accepted
        # Our kernel rounds otherwise than llama.cpp's, so under it plain decoding is ours too.
        if getattr(llm.speculative_info, "kernel", ""):
            plain: llama_cpp.Llama = speculative_llama.SpeculativeLlama(
                model, speculative="none", **settings
            )
        else:
            plain = llama_cpp.Llama(model, **settings)
        found["plain"] = generate(plain)
    if sys.platform != "darwin":  # macOS does not list a process's mappings.
        paths = {each.path for each in psutil.Process().memory_maps()}
        found["mapped"] = sorted(path for path in paths if path.endswith(LIBRARY_NAMES))
    return found


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
