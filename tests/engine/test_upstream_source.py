"""Facts that llama.cpp cannot be asked for, worked out again from its source."""

import re

from speculative_llama.upstream import llama_cpp_source
from tests.native.programs import NATIVE
from tests.support import IS_OLDER_HOST


def architectures_that_record_layer_inputs():
    source = llama_cpp_source() / "src"

    def find(pattern, path):
        return re.findall(pattern, path.read_text(encoding="utf-8"), re.DOTALL)

    names = dict(find(r'\{ *(LLM_ARCH_\w+), *"([^"]+)"', source / "llama-arch.cpp"))
    cases = find(
        r"((?:case LLM_ARCH_\w+:\s*)+)return new (llama_model_\w+)", source / "llama-model.cpp"
    )
    structs = find(
        r"\nstruct (llama_model_\w+) : public (\w+) \{(.*?)\n\};", source / "models/models.h"
    )
    # A model runs a graph of its own, one that it names with `using`, or else its parent's.
    borrowed = {}
    for model, parent, body in structs:
        if alias := re.search(r"using graph = (\w+)::graph", body):
            borrowed[model] = alias[1]
        elif not re.search(r"struct graph\b", body):
            borrowed[model] = parent
    recording = {
        model
        for path in source.glob("models/*.cpp")
        for model in find(
            r"\n(?:\w[\w *]* )?(llama_model_\w+)::graph\b(?:(?!\n\}).)*t_layer_inp\[", path
        )
    }

    def records(model):
        return model in recording or (model in borrowed and records(borrowed[model]))

    return {
        names[label]
        for labels, model in cases
        if records(model)
        for label in re.findall(r"LLM_ARCH_\w+", labels)
    }


def test_heads_are_paired_only_with_architectures_that_record_layer_inputs():
    ours = (NATIVE / "src/llama/private/differences.cpp").read_text(encoding="utf-8")
    table = re.search(r"kRecordLayerInputs =([^;]*);", ours)[1]
    if IS_OLDER_HOST:
        table = table.partition("#if")[0]
    assert (
        set(" ".join(re.findall('"(.*)"', table)).split())
        == architectures_that_record_layer_inputs()
    )
