"""llama.cpp's server gives the same tokens with our drafts as with `--spec-type none`."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.llama.setups import PROMPT
from tests.llama_server.running import assert_drafted, running
from tests.models import model_path

pytestmark = pytest.mark.slow

NONE = ["--spec-type", "none"]
REQUESTS = [
    {"prompt": PROMPT[start:], "n_predict": 90 + 11 * start} | sampling
    for start in range(4)
    for sampling in ({}, {"temperature": 0.8, "seed": start})
]
SETUPS = {
    "chains": ("dense", None, []),
    "trees": ("dense", None, ["--spec-option", "tree_branches=8"]),
    "separate caches": ("dense", None, ["-np", "3"]),
    "a small batch": ("dense", None, ["-b", "32", "-ub", "16"]),
    "a window": ("swa", None, []),
    "checkpoints": ("recurrent", None, []),
    "snapshots": ("hybrid", None, []),
    "its own MTP layers": ("hybrid-mtp", None, []),
    "a draft model": ("dense", "dense-draft", []),
    "ngram-simple": (
        "dense",
        None,
        ["--spec-type", "ngram-simple", "--spec-ngram-simple-size-n", "3"],
    ),
    "draft-simple": (
        "hybrid",
        "dense-draft",
        ["--spec-type", "draft-simple", "--spec-draft-n-max", "5"],
    ),
    "draft-mtp": ("hybrid", "mtp-head", ["--spec-type", "draft-mtp"]),
    "draft-eagle3": ("dense", "eagle3", ["--spec-type", "draft-eagle3"]),
    "dflash": ("dense", "dflash", []),
}


def tokens_of(replies):
    return [reply["tokens"] for reply in replies]


@pytest.mark.parametrize(("model", "draft", "flags"), SETUPS.values(), ids=SETUPS)
def test_one_client_and_several(model, draft, flags):
    with running(model, *NONE) as server:
        plain = [server.complete(**request) for request in REQUESTS]
    assert not any(reply["timings"].get("draft_n") for reply in plain)
    with running(model, *flags, *(["-md", model_path(draft)] if draft else [])) as server:
        for n_clients in (1, 2, 4):
            with ThreadPoolExecutor(n_clients) as pool:
                replies = [*pool.map(lambda request: server.complete(**request), REQUESTS)]
            assert tokens_of(replies) == tokens_of(plain), n_clients
            if n_clients < 4 or "hybrid" not in model:
                assert_drafted(*replies)


def conversation(server):
    """Each prompt holds the last, and the last ones outgrow the context."""
    prompt, replies = PROMPT, []
    for turn in range(5):
        replies.append(
            server.complete(prompt, cache_prompt=True, n_predict=40 if turn < 3 else 300)
        )
        prompt = (prompt + replies[-1]["content"][:30] + "Why?")[-200:]
    return replies


@pytest.mark.parametrize("model", ["dense", "hybrid", "recurrent"])
def test_reused_prompts_and_shifted_contexts(model):
    flags = ["-c", "256", "-np", "1", "--context-shift"]
    with running(model, *flags, *NONE) as server:
        plain = conversation(server)
    with running(model, *flags, "--spec-option", "tree_branches=8") as server:
        replies = conversation(server)
    assert tokens_of(replies) == tokens_of(plain)
    assert_drafted(*replies)
    if model == "dense":
        assert replies[1]["timings"]["cache_n"] > 0 and replies[-1]["truncated"]


@pytest.mark.parametrize("after_sampling", [False, True])
def test_every_token_has_its_probabilities(after_sampling):
    def ask(*flags):
        with running("dense", *flags) as server:
            return server.complete(PROMPT, n_probs=2, post_sampling_probs=after_sampling)

    def top(reply):
        key = "top_probs" if after_sampling else "top_logprobs"
        return [[each["id"] for each in token[key]] for token in reply["completion_probabilities"]]

    reply = ask("--spec-option", "tree_branches=8")
    assert top(reply) == top(ask(*NONE))
    assert bool(reply["timings"].get("draft_n")) != after_sampling


def test_a_client_that_leaves_harms_no_other():
    with running("recurrent", "-np", "1") as server:
        expected = server.complete(PROMPT)
        for _ in range(5):
            body = {"prompt": PROMPT, "stream": True, "n_predict": 1500, "temperature": 1}
            with server.stream("POST", "/completion", json=body) as stream:
                next(stream.iter_lines())
            reply = server.complete(PROMPT)
            assert reply["tokens"] == expected["tokens"]
            assert_drafted(reply)


def test_it_drafts_again_after_a_sleep():
    with running("dense", "-md", model_path("dense-draft"), "--sleep-idle-seconds", "1") as server:
        first = server.complete(PROMPT)
        while not server.get("/props").json()["is_sleeping"]:
            time.sleep(0.1)
        second = server.complete(PROMPT)
        assert second["tokens"] == first["tokens"]
        assert_drafted(second)
