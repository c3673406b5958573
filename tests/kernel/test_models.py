"""The kernel in whole models: whom it applies to, and what it leaves unchanged."""

import contextlib
import itertools
import pickle
import re
from pathlib import Path
from types import SimpleNamespace

import gguf
import llama_cpp
import numpy as np
import psutil
import pytest

from speculative_llama import SpeculativeLlama
from speculative_llama._native.ffi import ffi
from speculative_llama._native.marshal import string
from speculative_llama._native.runtime import runtime
from speculative_llama.errors import ArgumentError, FileError, IncompatibleError
from speculative_llama.speculator import attach_kernel, inspect_models
from tests.kernel.support import (
    AVAILABLE,
    HAS_AMX,
    KERNELS,
    RUNNABLE,
    all_logits,
    can_lock,
    load,
    needs_kernel,
    sampled_logits,
)
from tests.models import attention, model_path
from tests.models.language import CYCLE_TOKENS
from tests.support import (
    PROFILE,
    PROMPT,
    SETTINGS,
    assert_speculated,
    context,
    draft_context,
    isolated,
    logits,
)
from tools.models import quantise
from tools.smollm import smollm

pytestmark = needs_kernel


Q8_0, Q4_0, Q4_1 = llama_cpp.GGML_TYPE_Q8_0, llama_cpp.GGML_TYPE_Q4_0, llama_cpp.GGML_TYPE_Q4_1
ATTENTIONS = {
    "stepwise": {"flash_attn_type": 0},
    "flash": {"flash_attn_type": 1},
    "stepwise-quantised": {"flash_attn_type": 0, "type_k": Q4_0},
    "flash-quantised": {"flash_attn_type": 1, "type_k": Q8_0, "type_v": Q4_0},
}


def write_mixed(path, formats, **writer_options):
    """A wide model whose layers' matrices take the formats in turn."""
    model, kinds = attention.dense(width=256), itertools.cycle(formats)
    writer = gguf.GGUFWriter(path, model.architecture, **writer_options)
    model.add_metadata_to(writer)
    for name, tensor in model.tensors.items():
        values = np.ascontiguousarray(tensor, np.float32)
        kind = gguf.GGMLQuantizationType[next(kinds) if values.ndim > 1 else "F32"]
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return str(path)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Constructed models by format. The K mix has other formats where its rows are short."""
    folder = tmp_path_factory.mktemp("quantised")
    attention.dense(width=256).write(folder / "wide.gguf")
    quantise(folder / "wide.gguf", folder / "k.gguf", "Q4_K_M")
    mixed = ["Q4_0", "Q5_1", "F16", "MXFP4", "Q8_0", "Q5_0", "F32", "Q4_1"]
    return {quant: model_path(f"dense.{quant}") for quant in ("Q4_0", "Q8_0", "Q5_0", "IQ4_NL")} | {
        "Q4_K_M": str(folder / "k.gguf"),
        "mixed": write_mixed(folder / "mixed.gguf", mixed),
        "partly ours": write_mixed(folder / "partly.gguf", ["Q4_0", "BF16", "BF16"]),
        "mixture": model_path("mixture.Q4_0"),
        "hybrid": model_path("hybrid.Q8_0"),
    }


def speculative(path, **settings):
    return SpeculativeLlama(path, **SETTINGS | {"cost_profile": PROFILE} | settings)


def last_logits(llm):
    llm.reset()
    llm.eval(PROMPT)
    return logits(llm._ctx)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        *itertools.product(["Q4_0", "Q8_0"], ["stepwise", "flash"]),
        *itertools.product(["Q4_K_M", "mixture"], ["stepwise-quantised", "flash-quantised"]),
        ("mixed", "flash"),
        ("hybrid", "stepwise"),
    ],
)
@pytest.mark.parametrize("kernel", KERNELS)
def test_logits_are_the_same_in_any_batch(files, kernel, name, form):
    model, tokens = load(files[name], kernel), (list(CYCLE_TOKENS) * 600)[:600]
    fields = {"n_ctx": 1024} | ATTENTIONS[form]
    alone, *batched = (
        all_logits(context(model, **fields), tokens, size) for size in (1, 7, 40, 512)
    )
    assert all(np.array_equal(alone, other) for other in batched)
    stock = all_logits(context(load(files[name]), **fields), tokens, 512)
    assert 0 < np.abs(alone - stock).mean() < 0.02 * stock.std()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Q8_0", {}),
        ("Q8_0", {"flash_attn": True}),
        ("Q8_0", {"flash_attn": True, "type_k": Q8_0, "type_v": Q8_0}),
        ("mixture", {"flash_attn": True, "type_k": Q4_0, "type_v": Q4_0}),
        ("Q4_0", {"lora_path": model_path("dense-lora")}),
    ],
)
def test_trees_leave_the_logits_of_plain_decoding(files, name, settings):
    seen = {}
    for kinds, options in (("none", {}), ("auto", {"tree_branches": 4})):
        chosen = {"speculative": kinds, "speculative_options": options}
        llm = speculative(files[name], verify_kernel="avx2", **chosen, **settings)
        seen[kinds] = sampled_logits(llm, PROMPT, 400)
    assert llm.speculative_info.max_branches == 4
    assert_speculated(llm.speculative_stats)
    assert len(seen["auto"]) == 400 and np.array_equal(seen["auto"], seen["none"])


@pytest.mark.parametrize(
    ("name", "settings", "has_trees"),
    [
        ("mixed", {}, True),
        ("mixture", {"flash_attn": True, "type_k": Q8_0, "type_v": Q8_0}, True),
        ("partly ours", {}, False),
        ("Q8_0", {"flash_attn": True, "type_k": Q4_1, "type_v": Q4_1}, False),
        ("Q8_0", {"type_k": Q4_1}, False),
    ],
)
def test_trees_are_on_only_where_the_kernel_leaves_no_gap(files, name, settings, has_trees):
    llm = speculative(files[name], verify_kernel="avx2", **settings)
    assert llm.speculative_info.kernel == "avx2"
    assert (llm.speculative_info.max_branches > 1) == has_trees
    llm.create_completion(PROMPT, max_tokens=200, seed=1)
    assert_speculated(llm.speculative_stats)


@pytest.mark.parametrize("quant", ["Q4_0", "Q4_K_M", "Q8_0", "mixture"])
def test_a_plain_llama_beside_it_is_untouched(files, quant):
    plain = llama_cpp.Llama(files[quant], **SETTINGS)
    before = last_logits(plain)
    ours = last_logits(speculative(files[quant], verify_kernel="avx2"))
    assert 0 < np.abs(ours - before).max() < 0.1 * before.std()
    later = llama_cpp.Llama(files[quant], **SETTINGS)
    for llm in (plain, later, speculative(files[quant], verify_kernel=False)):
        assert np.array_equal(last_logits(llm), before)


@pytest.mark.parametrize("quant", ["Q4_0", "Q8_0"])
def test_weights_that_are_not_mapped_give_the_same_logits(quant):
    path = smollm("135M", quant)  # large enough for several threads to pack
    mapped, read = (
        last_logits(speculative(path, verify_kernel="avx2", use_mmap=use_mmap))
        for use_mmap in (True, False)
    )
    assert np.array_equal(mapped, read)


def test_an_adapter_applies(files):
    adapter = {"lora_path": model_path("dense-lora")}
    stock = last_logits(llama_cpp.Llama(files["Q4_0"], **SETTINGS, **adapter))
    ours, bare = (
        last_logits(speculative(files["Q4_0"], verify_kernel="avx2", **more))
        for more in (adapter, {})
    )
    assert np.abs(ours - stock).max() < 0.2 * np.abs(bare - stock).max()


@pytest.mark.skipif(HAS_AMX, reason="llama.cpp's own kernels are faster with AMX")
def test_the_best_kernel_is_on_for_any_model_with_a_quantised_format_of_ours(files):
    for path in files.values():
        assert speculative(path).speculative_info.kernel == RUNNABLE[-1]
    assert inspect_models(model_path("dense")).kernel == ""


@pytest.mark.skipif(HAS_AMX, reason="llama.cpp's own kernels are faster with AMX")
def test_a_split_model_whose_first_part_has_no_tensors_gets_it(tmp_path):
    whole = speculative(write_mixed(tmp_path / "whole.gguf", ["Q4_0"]))
    write_mixed(tmp_path / "part.gguf", ["Q4_0"], split_max_tensors=16, small_first_shard=True)
    first, *_, last = sorted(tmp_path.glob("part-*.gguf"))
    split = speculative(first)
    assert split.speculative_info.kernel == RUNNABLE[-1]
    assert np.array_equal(last_logits(split), last_logits(whole))
    last.unlink()
    with pytest.raises(FileError, match=last.name):
        speculative(first)


@pytest.mark.parametrize(("choice", "kernel"), [("avx2", "avx2"), (False, "")])
def test_the_choice_reaches_the_draft_model_and_survives_pickling(files, choice, kernel):
    llm = speculative(files["Q8_0"], draft_model_path=files["Q4_0"], verify_kernel=choice)
    llm = pickle.loads(pickle.dumps(llm))
    assert llm.speculative_info.kernel == kernel
    draft = SimpleNamespace(model=llama_cpp.llama_get_model(draft_context(llm._speculator)))
    draft.n_vocab, draft._exit_stack = llm.n_vocab, contextlib.ExitStack()
    expected = all_logits(context(load(files["Q4_0"], kernel)), PROMPT, 5)
    assert np.array_equal(all_logits(context(draft), PROMPT, 5), expected)


@isolated
def test_misuse_is_refused(files):
    with pytest.raises(ArgumentError, match=r"no kernel 'neon'; choose from auto, none.*avx2"):
        speculative(files["Q8_0"], verify_kernel="neon")
    with pytest.raises(ArgumentError, match="verify_kernel is True, False or a name"):
        speculative(files["Q8_0"], verify_kernel=None)
    with pytest.raises(ArgumentError, match="model is null"):
        runtime().check(runtime().lib.speculative_attach_kernel(ffi.NULL, string("auto")))
    repacked = load(files["Q4_0"])
    before = all_logits(context(repacked), PROMPT, 5)
    with pytest.raises(IncompatibleError, match="use_extra_bufts"):
        attach_kernel(repacked)
    assert np.array_equal(all_logits(context(repacked), PROMPT, 5), before)


@isolated
def test_one_copy_of_the_weights_is_resident_until_the_model_is_freed():
    path, process = smollm("135M", "Q4_0"), psutil.Process()
    load(path, "avx2").close()
    before, size = process.memory_info().rss, path.stat().st_size
    model = load(path, "avx2")
    attach_kernel(model, "auto")
    assert 0.8 * size < process.memory_info().rss - before < 1.3 * size
    model.close()
    assert process.memory_info().rss - before < 0.3 * size


@isolated
def test_other_formats_are_packed_at_first_use_and_stay_resident_once():
    path, process = smollm("135M", "Q8_0"), psutil.Process()
    size, before = path.stat().st_size, process.memory_info().shared
    llm = speculative(path, verify_kernel="avx2")
    assert process.memory_info().shared - before > 0.9 * size
    llm.eval(range(0, llm.n_vocab(), 200))  # its embeddings, a fifth of it, are its output matrix
    assert process.memory_info().shared - before < 0.1 * size


@pytest.mark.skipif(
    AVAILABLE and not can_lock(1 << 27), reason="the limit on locked memory is too low"
)
@isolated
def test_locked_weights_are_resident_and_locked_once():
    def locked():
        [line] = re.findall(r"VmLck:\s*(\d+)", Path("/proc/self/status").read_text())
        return 1024 * int(line)

    path, process = smollm("135M", "Q4_0"), psutil.Process()
    size, mode = path.stat().st_size, llama_cpp.LLAMA_LOAD_MODE_MMAP_MLOCK
    expected = all_logits(context(load(path, "avx2")), PROMPT, 5)
    before = process.memory_info().rss
    model = load(path, load_mode=mode, use_extra_bufts=False)
    attach_kernel(model, "avx2")
    assert 0.8 * size < locked() < 1.1 * size
    assert process.memory_info().rss - before < 1.3 * size
    assert np.array_equal(all_logits(context(model), PROMPT, 5), expected)
