"""The files that `tools.models` makes."""

import ctypes

import gguf
import llama_cpp
import numpy as np
import pytest
from llama_cpp import Llama

from tools.models import QUANTS, model_file, quantise
from tools.models.tiled import TiledBlueprint

from . import attention

MIXED_TEXT = "I'LL pay 1234567 €,  café\n\n\tif x: 你好 🙂<think><|tool_call|><|im_end|>"
# What the `tokenizers` package makes of it with each model's tokenizer.json.
PUBLISHED_TOKENS = {
    "SmolLM3-3B": "40 6 4178 2343 220 4513 10961 22 13281 11 220 53050 271 748 865 25 118195 53901 "
    "28584 128002 27 91 14506 13735 91 29 128012",
    "granite-1b-a400m": "59 25 3199 10388 225 35 36 37 38 39 40 41 3392 7156 30 225 281 1549 1309 "
    "478 202 325 816 44 225 7387 10620 41460 229 46 16462 48 49154 46 110 449 81 416 28318",
}


def load(name, **options):
    return Llama(str(model_file(name, "Q4_K_M")), verbose=False, **options)


def matrices(path):
    return {each.name: each for each in gguf.GGUFReader(path).tensors if len(each.shape) > 1}


def formats(path, prefix=""):
    chosen = (each for name, each in matrices(path).items() if name.startswith(prefix))
    return {each.tensor_type.name for each in chosen}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A model whose rows are whole blocks in every format."""
    model = attention.dense(depth=1, width=256)
    for name in ("attn_output", "ffn_down"):
        model.add_matrix(f"blk.0.{name}", 256, 256)
    path = tmp_path_factory.mktemp("source") / "source.gguf"
    model.write(path)
    return path


@pytest.mark.parametrize(
    ("name", "quant", "message"),
    [("SmolLM2-9B", "Q8_0", "no model.*SmolLM2-135M"), ("SmolLM2-135M", "Q9", "no format.*Q8_0")],
)
def test_an_unknown_name_is_refused_with_the_known_ones(name, quant, message):
    with pytest.raises(ValueError, match=message):
        model_file(name, quant)


@pytest.mark.parametrize("quant", QUANTS)
def test_pure_puts_every_matrix_in_one_format(source, tmp_path, quant):
    quantise(source, tmp_path / "pure.gguf", quant, pure=True)
    assert formats(tmp_path / "pure.gguf") == {quant.removesuffix("_M")}


@pytest.mark.parametrize(
    ("quant", "in_layers", "in_output"),
    [("Q4_K_M", {"Q4_K", "Q6_K"}, {"Q6_K"}), ("MXFP4", {"MXFP4"}, {"Q8_0"})],
)
def test_a_mix_spends_more_bits_on_some_matrices(source, tmp_path, quant, in_layers, in_output):
    quantise(source, tmp_path / "mix.gguf", quant)
    assert formats(tmp_path / "mix.gguf", "blk.") == in_layers
    assert formats(tmp_path / "mix.gguf", "output") == in_output


@pytest.mark.parametrize("quant", ["F16", "Q4_K_M", "MXFP4"])
def test_tiled_experts_have_their_shape_and_gain_and_differ(tmp_path, quant):
    model = TiledBlueprint("llama", width=2048, vocabulary=300, seed=0)
    model.metadata |= attention.dense(depth=1).metadata
    model.add_tiled("blk.0.ffn_up_exps", 3, 40, model.width, gain=2.0)
    model.write_full_size(tmp_path / "tiled.gguf", quant)
    (tensor,) = matrices(tmp_path / "tiled.gguf").values()
    weights = gguf.dequantize(tensor.data, tensor.tensor_type)
    assert weights.shape == (3, 40, model.width)
    assert weights.std() * np.sqrt(model.width) == pytest.approx(2.0, rel=0.1)
    assert len(np.unique(weights.reshape(-1, model.width), axis=0)) == 3 * 40


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED_TOKENS)
def test_text_is_split_as_the_published_tokenizer_splits_it(name):
    llm = load(name, vocab_only=True)
    tokens = llm.tokenize(MIXED_TEXT.encode(), special=True)
    assert tokens == [int(token) for token in PUBLISHED_TOKENS[name].split()]
    assert llm.detokenize(tokens, special=True).decode() == MIXED_TEXT


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED_TOKENS)
def test_a_trained_model_answers_through_its_own_template(name):
    llm = load(name)
    assert llm.chat_format == "chat_template.default"
    messages = [
        {"role": "system", "content": "Answer in one sentence. /no_think"},
        {"role": "user", "content": "What is the capital of France, and which river crosses it?"},
    ]
    reply = llm.create_chat_completion(messages, max_tokens=60, temperature=0)["choices"][0]
    assert reply["finish_reason"] == "stop"
    assert "Paris" in reply["message"]["content"]
    assert "Seine" in reply["message"]["content"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random-hybrid-4B", "random-mixture-30B-A3B"])
def test_random_weights_give_finite_logits_that_depend_on_the_context(name):
    llm = load(name, logits_all=True, n_ctx=256)
    tokens = llm.tokenize(b"abca", add_bos=False)
    llm.eval(tokens)
    logits = llm.scores[:4]
    assert np.isfinite(logits).all()
    assert not np.allclose(logits[0], logits[3], atol=0.01)
    assert (logits.argmax(axis=1) != tokens).all()


@pytest.mark.slow
def test_the_random_mixture_routes_each_token_differently(monkeypatch):
    def ggml(function, result):
        return ctypes.CFUNCTYPE(result, ctypes.c_void_p)((function, llama_cpp.llama_cpp._lib))

    name_of = ggml("ggml_get_name", ctypes.c_char_p)
    floats_of = ggml("ggml_get_data", ctypes.POINTER(ctypes.c_float))
    tokens, experts, active = range(100, 116), 128, 8
    routes = []

    @llama_cpp.ggml_backend_sched_eval_callback
    def watch(tensor, asking, _data):
        is_router = name_of(tensor).startswith(b"ffn_moe_logits-")
        if is_router and not asking:
            scores = np.ctypeslib.as_array(floats_of(tensor), (len(tokens), experts))
            routes.append(scores.argsort()[:, -active:])
        return is_router or not asking

    params = llama_cpp.llama_context_default_params()
    params.cb_eval = watch
    monkeypatch.setattr(llama_cpp.llama_cpp, "llama_context_default_params", lambda: params)
    load("random-mixture-30B-A3B", logits_all=True, n_ctx=256).eval(list(tokens))

    by_chance = experts * (1 - (1 - active / experts) ** len(tokens))
    assert len(routes) == 4
    assert all(len(np.unique(layer)) > 0.8 * by_chance for layer in routes)
