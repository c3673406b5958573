"""The kernel on other builds of llama.cpp: with the old string ABI, with BLAS, and with a GPU.

A process keeps the libraries and backends that it has loaded, so each observation has its own.
"""

import ctypes
import multiprocessing
import os
import shutil
import subprocess
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import llama_cpp
import numpy as np
import pytest

from speculative_llama import SpeculativeLlama
from tests.kernel.support import HAS_AMX, RUNNABLE, all_logits, needs_kernel
from tests.models import attention, layers, mixture, model_path
from tests.models.language import CYCLE_TOKENS
from tests.support import (
    PROMPT,
    SETTINGS,
    assert_speculated,
    plain,
    speculative,
)
from tools.llama_builds import libraries_with
from tools.models import quantise
from tools.models.blueprint import Blueprint

pytestmark = [pytest.mark.slow, needs_kernel]

KERNEL = RUNNABLE[-1] if RUNNABLE else ""
CHOICE = KERNEL if HAS_AMX else True  # the default leaves AMX to llama.cpp
# Q4_0 is packed where that is allowed, and Q8_0 is read in place.
DENSE = ["dense.Q4_0", "dense.Q8_0"]
ARCHITECTURES = [*DENSE, "swa.Q8_0", "hybrid.Q8_0", "mixture.Q8_0"]
TOKENS = (list(CYCLE_TOKENS) * 200)[:200]
GPUS = ["vulkan", "cuda"]
UNOPTIMISED = "-DCMAKE_BUILD_TYPE=None"
EITHER_ATTENTION = pytest.mark.parametrize("flash", [False, True], ids=["no-flash", "flash"])


def skip_without(packages, *patterns):
    if not all(any(Path("/usr").glob(pattern)) for pattern in patterns):
        pytest.skip(f"install {packages} (Debian's names)")


def built_backend(name, *options):
    options = [UNOPTIMISED, "-DGGML_BACKEND_DL=ON", f"-DGGML_{name.upper()}=ON", *options]
    return libraries_with(f"ggml-{name}", name, options) / f"libggml-{name}.so"


@pytest.fixture
def old_abi(monkeypatch):
    """Only libllama is replaced: ggml's interface is C, and its arithmetic stays the host's."""
    options = [UNOPTIMISED, "-DCMAKE_CXX_FLAGS=-D_GLIBCXX_USE_CXX11_ABI=0"]
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(libraries_with("llama", "old-abi", options)))


@pytest.fixture
def blas(monkeypatch):
    skip_without("libopenblas-dev and pkg-config", "lib*/**/openblas.pc", "bin/pkg-config")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    return built_backend("blas", "-DGGML_BLAS_VENDOR=OpenBLAS")


@pytest.fixture
def vulkan(monkeypatch):
    """On Mesa's software driver, which ggml takes for a GPU once it is told to use it."""
    driver = "share/vulkan/icd.d/lvp_icd*.json"
    packages = "glslc, libvulkan-dev, mesa-vulkan-drivers and spirv-headers"
    skip_without(packages, "bin/glslc", "lib*/**/libvulkan.so", driver, "include/spirv")
    header = Path(os.environ.get("VULKAN_SDK", "/usr"), "include/vulkan/vulkan_core.h")
    if not header.exists() or "VK_EXT_layer_settings" not in header.read_text():
        pytest.skip("set VULKAN_SDK to newer headers, such as conda-forge's libvulkan-headers")
    monkeypatch.setenv("VK_ICD_FILENAMES", os.pathsep.join(map(str, Path("/usr").glob(driver))))
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "0")
    return built_backend("vulkan")


@pytest.fixture
def cuda():
    if not (shutil.which("nvcc") and shutil.which("nvidia-smi")):
        pytest.skip("install NVIDIA's driver and CUDA toolkit, with nvcc on the PATH")
    if not subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU"):
        pytest.skip("no NVIDIA GPU here")
    # nvcc optimises the GPU's code in any build.
    return built_backend("cuda", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CUDA_ARCHITECTURES=native")


@pytest.fixture(params=GPUS)
def gpu(request):
    return request.getfixturevalue(request.param)


def in_child(observe, *args, backend=None, **kwargs):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        if backend:
            child.submit(register, backend).result()
        return child.submit(observe, *args, **kwargs).result()


def register(backend):
    # Through libllama: opening libggml by its path may give a second copy, with its own registry.
    load = llama_cpp.llama_cpp._lib.ggml_backend_load
    load.argtypes, load.restype = [ctypes.c_char_p], ctypes.c_void_p
    assert load(os.fsencode(backend)), f"ggml refused {backend}"


def has_old_abi():
    return hasattr(llama_cpp.llama_cpp._lib, "_Z29llama_internal_get_tensor_mapPK11llama_model")


def logits_in_batches(llm, size):
    llm._ctx.kv_cache_clear()
    return all_logits(llm._ctx, TOKENS, size)


def our_logits(path, sizes, **settings):
    """The kernel that is reported, and the logits by the size of their batches."""
    llm = SpeculativeLlama(path, speculative="none", verify_kernel=CHOICE, **SETTINGS | settings)
    return llm.speculative_info.kernel, {size: logits_in_batches(llm, size) for size in sizes}


def plain_logits_beside_ours(model, sizes):
    ours, llm = speculative(model, "none", verify_kernel=CHOICE), plain(model)
    assert ours.speculative_info.kernel == KERNEL
    return {size: logits_in_batches(llm, size) for size in sizes}


def generation(model, kinds, n_tokens=300, temp=0.8, **settings):
    llm = speculative(model, kinds, verify_kernel=CHOICE, **settings)
    llm.set_seed(1)
    tokens = [
        token for _, token in zip(range(n_tokens), llm.generate(PROMPT, temp=temp), strict=False)
    ]
    return llm.speculative_info.kernel, tokens, llm.speculative_stats


def sizes_that_differ(by_size, expected):
    return [size for size, rows in by_size.items() if not np.array_equal(rows, expected)]


def assert_speculation_is_exact(model, **settings):
    _, expected, _ = in_child(generation, model, "none", **settings)
    kernel, tokens, stats = in_child(generation, model, "auto", **settings)
    assert kernel == KERNEL and tokens == expected
    assert_speculated(stats)


@pytest.mark.parametrize("model", DENSE)
def test_the_old_string_abi_gives_the_same_logits(old_abi, model):
    assert in_child(has_old_abi)
    kernel, by_size = in_child(our_logits, model_path(model), [1, 7, 200])
    _, ordinary = our_logits(model_path(model), [1])
    assert kernel == KERNEL and sizes_that_differ(by_size, ordinary[1]) == []


def test_speculation_is_exact_with_the_old_string_abi(old_abi):
    assert_speculation_is_exact("dense.Q4_0")


@EITHER_ATTENTION
@pytest.mark.parametrize("model", ARCHITECTURES)
def test_blas_takes_none_of_our_products(blas, model, flash):
    kernel, by_size = in_child(
        our_logits, model_path(model), [1, 31, 32, 200], flash_attn=flash, backend=blas
    )
    assert kernel == KERNEL and sizes_that_differ(by_size, by_size[1]) == []


@pytest.mark.parametrize("backend", ["blas", *GPUS])
def test_a_plain_llama_beside_ours_still_hands_over_32_rows(request, backend):
    # Not Q4_0, which llama.cpp repacks and then keeps on the CPU.
    with_it, without = (
        in_child(plain_logits_beside_ours, "dense.Q8_0", [31, 32], backend=library)
        for library in (request.getfixturevalue(backend), None)
    )
    assert np.array_equal(with_it[31], without[31])
    assert 0 < np.abs(with_it[32] - without[32]).mean() < 0.02 * without[32].std()


@EITHER_ATTENTION
@pytest.mark.parametrize("model", ARCHITECTURES)
def test_a_gpu_without_layers_leaves_us_batches_of_up_to_64(gpu, model, flash):
    settings = {"n_gpu_layers": 0, "flash_attn": flash, "backend": gpu}
    kernel, by_size = in_child(our_logits, model_path(model), [1, 31, 32, 64, 200], **settings)
    prompt, alone = by_size.pop(200), by_size[1]
    assert kernel == KERNEL and sizes_that_differ(by_size, alone) == []
    assert np.abs(prompt - alone).mean() < 0.02 * alone.std()


def many_heads():
    """As in GLM-4.5: one token's norms have more rows than a batch that stays with us."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layers, "HEADS", 96)
        return attention.sliding_window()


def attention_sinks():
    """gpt-oss, whose softmax has weights."""
    model, source = Blueprint("gpt-oss", layers.WIDTH, seed=1), mixture.mixture()
    model.metadata = {k.replace("llama.", "gpt-oss."): v for k, v in source.metadata.items()}
    model.describe({"expert_feed_forward_length": layers.FEED_FORWARD_SIZE})
    model.describe({"attention.sliding_window": 128})
    for name, tensor in source.tensors.items():
        model.tensors[name.replace("ffn_norm", "post_attention_norm")] = tensor
        if any(part in name for part in ("attn_output", "ffn_gate_inp", "_exps")):
            model.tensors[name.replace(".weight", ".bias")] = np.zeros(np.shape(tensor)[:-1])
    for index in range(attention.DEPTH):
        model.add_norm(f"blk.{index}.attn_sinks", layers.HEADS)
    return model


@pytest.mark.parametrize("recipe", [many_heads, attention_sinks])
def test_a_gpu_without_layers_leaves_us_the_weights_of_heads(gpu, recipe, tmp_path):
    recipe().write(tmp_path / "floats.gguf")
    quantise(tmp_path / "floats.gguf", path := tmp_path / "quantised.gguf", "Q8_0")
    settings = {"n_gpu_layers": 0, "flash_attn": False, "backend": gpu}
    kernel, by_size = in_child(our_logits, str(path), [1, 2, 50], **settings)
    assert kernel == KERNEL and sizes_that_differ(by_size, by_size[2]) == []


def test_speculation_is_exact_beside_a_gpu_without_layers(gpu):
    assert_speculation_is_exact("dense.Q4_0", n_gpu_layers=0, backend=gpu)


@pytest.mark.parametrize(
    ("n_gpu_layers", "expected_kernel"), [(-1, ""), (2, KERNEL)], ids=["all", "some"]
)
def test_layers_on_a_gpu_generate(gpu, n_gpu_layers, expected_kernel):
    greedy = {"model": "dense.Q4_0", "n_tokens": 40, "temp": 0}
    kernel, tokens, _ = in_child(
        generation, kinds="auto", n_gpu_layers=n_gpu_layers, backend=gpu, **greedy
    )
    _, on_the_cpu, _ = generation(kinds="none", **greedy)
    assert kernel == expected_kernel and tokens == on_the_cpu
