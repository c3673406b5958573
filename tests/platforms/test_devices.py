"""Layers on a device that is not the CPU backend. ggml's RPC backend is one on any machine."""

import ctypes
import multiprocessing
import socket

import llama_cpp
import pytest

from tests.engine.setups import EXACT, SHORT_MATCHES
from tests.kernel.test_builds import (  # noqa: F401
    GPUS,
    built_backend,
    cuda,
    in_child,
    register,
    vulkan,
)
from tests.server.running import wait_until
from tests.support import PROMPT, assert_speculated, plain, speculative

pytestmark = pytest.mark.slow

POINTER = ctypes.c_void_p
ON_DEVICE = {"n_gpu_layers": -1, **EXACT}


def function(library, name, result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def serve(backend, endpoint):
    register(backend)
    cpu = function(llama_cpp.llama_cpp._lib, "ggml_backend_dev_by_name", POINTER, ctypes.c_char_p)
    types = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_size_t, POINTER)
    start = function(ctypes.CDLL(backend), "ggml_backend_rpc_start_server", None, *types)
    start(endpoint.encode(), None, 1, 1, (POINTER * 1)(cpu(b"CPU")))


def connected(backend, endpoint, observe, *args, **kwargs):
    add = function(ctypes.CDLL(backend), "ggml_backend_rpc_add_server", POINTER, ctypes.c_char_p)
    function(llama_cpp.llama_cpp._lib, "ggml_backend_register", None, POINTER)(
        add(endpoint.encode())
    )
    return observe(*args, **kwargs)


@pytest.fixture(scope="module")
def rpc():
    backend = built_backend("rpc")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    endpoint = "{}:{}".format(*address)
    server = multiprocessing.get_context("spawn").Process(target=serve, args=(backend, endpoint))
    server.start()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    try:
        wait_until(is_listening)
        yield backend, endpoint
    finally:
        server.kill()


@pytest.fixture(params=["rpc", *GPUS])
def with_device(request):
    """Calls a function in a process that has the device."""
    if request.param != "rpc":
        backend = request.getfixturevalue(request.param)
        return lambda *args, **kwargs: in_child(*args, backend=backend, **kwargs)
    backend, endpoint = request.getfixturevalue("rpc")
    return lambda *args, **kwargs: in_child(
        connected, backend, endpoint, *args, backend=backend, **kwargs
    )


def tokens_of(llm, n_tokens=160, prompt=PROMPT):
    llm.set_seed(7)
    return [token for _, token in zip(range(n_tokens), llm.generate(prompt), strict=False)]


def beside_plain(model, kinds, draft):
    llm = speculative(model, kinds, draft, SHORT_MATCHES.get(kinds), **ON_DEVICE)
    return tokens_of(llm), tokens_of(plain(model, **ON_DEVICE)), llm.speculative_totals


@pytest.mark.parametrize(
    ("model", "kinds", "draft"),
    [
        *(("dense", kind, None) for kind in ["auto", "suffix", "ngram-cache", *SHORT_MATCHES]),
        ("dense", "draft-simple", "dense-draft"),
        ("dense", "draft-eagle3", "eagle3"),
        ("hybrid", "auto", None),
        ("hybrid-mtp", "draft-mtp", None),
    ],
)
def test_each_kind_gives_plains_tokens(with_device, model, kinds, draft):
    tokens, expected, stats = with_device(beside_plain, model, kinds, draft)
    assert tokens == expected
    assert_speculated(stats)


def most_branches(n_gpu_layers):
    return speculative("dense", n_gpu_layers=n_gpu_layers).speculative_info.max_branches


def test_trees_go_by_where_the_layers_are(with_device):
    assert [with_device(most_branches, n) > 1 for n in (-1, 2, 0)] == [True, False, False]


def measured_profile():
    """A busy moment gives no profile to keep."""
    models = (speculative("dense", cost_profile=None, **ON_DEVICE) for _ in range(100))
    llm = next(llm for llm in models if llm.speculative_info.profile)
    return llm.speculative_info.profile, tokens_of(llm), tokens_of(plain("dense", **ON_DEVICE))


def test_costs_are_measured_on_it(with_device, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    profile, tokens, expected = with_device(measured_profile)
    assert {"1", "2", "8"} <= {entry.partition("=")[0] for entry in profile.split()}
    assert tokens == expected


def resumed():
    first, second = (speculative("hybrid-mtp", "draft-mtp", **ON_DEVICE) for _ in range(2))
    text = PROMPT + tokens_of(first, 40)
    second.load_state(state := first.save_state())
    is_whole = second.save_state().speculative_state == state.speculative_state
    tokens = [tokens_of(llm, 100, text) for llm in (second, plain("hybrid-mtp", **ON_DEVICE))]
    return is_whole, *tokens, second.speculative_totals


def test_a_saved_state_resumes_on_it(with_device):
    is_whole, tokens, expected, stats = with_device(resumed)
    assert is_whole and tokens == expected
    assert_speculated(stats)
