"""Loading ends in a working object or an exception, and leaves the process as it was."""

import contextlib
import random
import re
import sys
import warnings

import llama_cpp
import numpy as np
import pytest
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding

from speculative_llama import SpeculativeLlama
from tests.cli.command import succeeds
from tests.models import model_path
from tests.support import PROFILE, SETTINGS, assert_speculated, isolated, plain, speculative

ODD = [-(2**40), -2, -1, 0, 1, 2, 3, 7, 33, 300, 2**31, 2**40, 0.5, np.nan, np.inf, "x", None, True]
SIZES = ["n_ctx", "n_batch", "n_ubatch", "n_gpu_layers", "main_gpu", "last_n_tokens_size", "seed"]
REALS = ["rope_freq_base", "rope_freq_scale", "yarn_ext_factor", "yarn_attn_factor", "lora_scale"]
REALS += ["yarn_beta_fast", "yarn_beta_slow", "yarn_orig_ctx"]
CHOICES = ["split_mode", "rope_scaling_type", "pooling_type", "attention_type", "numa"]
FLAGS = ["vocab_only", "use_mmap", "use_mlock", "logits_all", "embedding", "offload_kqv"]
FLAGS += ["flash_attn", "op_offload", "swa_full", "no_perf", "verify_kernel"]
KEYS = ["block_count", "context_length", "embedding_length", "attention.head_count"]
KEYS += ["attention.head_count_kv", "rope.dimension_count", "expert_count", "rope.freq_base"]


def random_arguments(rng):
    files = [model_path(name) for name in ("dense-lora", "dense-draft", "eagle3", "missing-key")]
    files += ["typo.gguf", __file__, ".", ""]
    values = {
        **dict.fromkeys([*SIZES, *REALS], ODD),
        **dict.fromkeys(CHOICES, (*range(-2, 7), "x")),
        **dict.fromkeys(FLAGS, (True, False)),
        **dict.fromkeys(["n_threads", "n_threads_batch"], (-7, -1, 0, 1, 2, 10**6, "x")),
        **dict.fromkeys(["type_k", "type_v"], (0, 1, 2, 8, 20, 30, 43, rng.randint(-1, 50), 999)),
        **dict.fromkeys(["lora_path", "draft_model_path"], files),
        "kv_overrides": [{f"llama.{rng.choice(KEYS)}": rng.choice(ODD)}, {"k" * 200: 1}, {"": 1}],
        "tensor_split": [[], [0.0], [np.nan, -1], [1] * 99],
        "speculative": ["none", "suffix", "ngram-cache", "draft-mtp", "draft-simple", "x"],
        "speculative_options": [{"draft_n_max": rng.choice(ODD)}, {"tree_branches": 64}],
        "cost_profile": [None, "", "1=0", "x"],
    }
    return {name: rng.choice(values[name]) for name in rng.sample([*values], rng.randint(1, 4))}


def check_constructors(seeds):
    @isolated
    def load(model, arguments):
        try:
            llm = SpeculativeLlama(model, **SETTINGS | {"cost_profile": PROFILE} | arguments)
        except Exception:
            return
        with contextlib.suppress(ValueError, RuntimeError):  # a context may be too small for this
            if arguments.get("embedding"):
                llm.embed("Hello there")
            llm("Hello there", max_tokens=5, repeat_penalty=1.1)
        llm.close()

    failures = []
    for seed in seeds:
        rng = random.Random(seed)
        model = rng.choice(["dense", "dense", "dense.Q8_0", "hybrid-mtp", "swa", "mixture"])
        try:
            load(model_path(model), arguments := random_arguments(rng))
        except AssertionError as error:
            failures.append(f"{model} {arguments}: {str(error)[-200:]}")
    assert not failures, "\n".join(failures)


def test_random_constructor_calls():
    check_constructors(range(60))


@pytest.mark.slow
def test_a_thousand_random_constructor_calls():
    check_constructors(range(60, 1060))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lora_path", "typo.gguf"),
        ("lora_path", __file__),
        ("type_k", 999),
        ("n_batch", 0),
        ("n_threads", 10**6),
        ("pooling_type", 9),
        ("kv_overrides", {"llama.block_count": 0}),
        ("kv_overrides", {"llama.expert_count": 3}),
    ],
)
@isolated
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        speculative("dense", **{name: value})


@isolated
def test_a_mixture_may_use_fewer_experts_but_not_more_than_it_has():
    key = plain("mixture").metadata["general.architecture"] + ".expert_used_count"
    assert speculative("mixture", kv_overrides={key: 1})("Hi", max_tokens=2)["choices"][0]["text"]
    with pytest.raises(ValueError, match=key):
        speculative("mixture", kv_overrides={key: 999})


def test_a_misspelt_argument_is_named():
    with pytest.warns(UserWarning, match="draft_path.*draft_model_path"):
        speculative("dense", draft_path="x.gguf")
    with warnings.catch_warnings(action="error"):
        speculative("dense", lora_base=None)


def in_new_process(program, **arguments):
    head = "import os, signal, sys, threading\nfrom speculative_llama import SpeculativeLlama\n"
    load = f"load = lambda: SpeculativeLlama({model_path('dense')!r}, **{SETTINGS | arguments})\n"
    return succeeds([sys.executable, "-c", head + load + program])[0]


@pytest.mark.parametrize("before", ["", "llm('Hi')"], ids=["loaded", "used"])
def test_the_child_of_a_fork_generates(before):
    program = f"""
llm = load(); {before}
if (child := os.fork()) == 0:
    signal.alarm(30)
else:
    assert os.waitpid(child, 0)[1] == 0
print(llm("Hello", max_tokens=8, temperature=0)["choices"][0]["text"], flush=True)
"""
    first, second = in_new_process(program, n_threads=2, n_threads_batch=2).splitlines()
    assert first == second != ""


def test_loads_on_other_threads_lose_none_of_the_programs_output():
    program = """
threads = [threading.Thread(target=lambda: [load() for _ in range(5)]) for _ in range(3)]
for thread in threads:
    thread.start()
n = 0
while any(thread.is_alive() for thread in threads):
    print(n := n + 1, flush=True)
    threads[0].join(0.001) if threads[0].is_alive() else threading.Event().wait(0.001)
print(n + 1)
"""
    numbers = [*map(int, in_new_process(program, cost_profile=PROFILE).split())]
    assert numbers == [*range(1, len(numbers) + 1)] and len(numbers) > 1


def test_it_loads_without_a_home(tmp_path):
    program = f"""
import pwd
os.chdir({str(tmp_path)!r})
for name in ("HOME", "XDG_CACHE_HOME"):
    os.environ.pop(name, None)
pwd.getpwuid = {{}}.__getitem__
# A busy moment gives no profile to keep.
print(next(filter(None, (load().speculative_info.profile for _ in range(100)))))
"""
    assert "1=" in in_new_process(program) and not any(tmp_path.iterdir())


def test_steps_run_on_the_threads_that_were_given():
    llm = SpeculativeLlama(model_path("dense"), n_threads=1, cost_profile=PROFILE, verbose=False)
    assert llama_cpp.llama_n_threads_batch(llm.ctx) == 1


@isolated
def test_mtp_layers_that_llama_cpp_cannot_run_leave_the_other_sources(caplog):
    llm = speculative("glm4-nextn")
    options = {"max_tokens": 100, "temperature": 0}
    assert llm("Hi", **options)["choices"] == plain("glm4-nextn")("Hi", **options)["choices"]
    assert_speculated(llm.speculative_stats)
    assert "without the model's MTP layers" in caplog.text


@pytest.mark.parametrize(
    "model", [("hybrid-mtp", "auto"), ("dense", "auto", "dense-draft")], ids=str
)
def test_a_draft_context_reserves_few_outputs(model, capfd):
    speculative(*model, verbose=True)
    target, draft = map(int, re.findall(r"n_outputs_max +=\s+(\d+)", capfd.readouterr().err))
    assert draft <= target / 8


@pytest.mark.parametrize(
    "draft_model", [LlamaPromptLookupDecoding(), lambda ids: ids[:0]], ids=["lookup", "own"]
)
def test_a_draft_model_left_in_place_costs_nothing(draft_model):
    def run(**settings):
        llm = speculative("dense", n_ctx=1024, **settings)
        return llm("Hello", max_tokens=700, temperature=0)["choices"], llm.speculative_stats

    (text, stats), (expected, alone) = run(draft_model=draft_model), run()
    assert (text, stats.steps) == (expected, alone.steps)
    assert_speculated(stats)
