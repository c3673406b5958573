"""`ngram-cache` drafts by llama.cpp's rules, and `auto` reads the same files."""

import subprocess
from collections import Counter
from pathlib import Path

import pytest

from speculative_llama.predictor import Predictor
from tests.native.programs import compile_program
from tests.ngram_cache.counts import (
    MAX_COUNT,
    STATIC,
    allowed_guesses,
    babble,
    by_ngram,
    counts_of,
    see,
    write,
)
from tests.support import (
    PROMPT,
    assert_speculated,
    decode,
    driven_tokens,
    host_loop_tokens,
    load,
    plain_tokens,
    run_of,
    speculative,
    speculator,
)


@pytest.fixture(scope="module")
def upstream_drafts(tmp_path_factory):
    main = Path(__file__).with_name("upstream_drafts.cpp")
    return compile_program(main, [], tmp_path_factory.mktemp("cc"), ["-O0"])


def files(folder, static, dynamic):
    return {
        "lookup_cache_static": write(folder / "static.bin", static),
        "lookup_cache_dynamic": write(folder / "dynamic.bin", dynamic),
    }


def drafts_along(predictor, text, **request):
    predictor.begin(**request)
    return [predictor.step([token])[0] for token in text]


def meets_a_tie(draft, text, dynamic, static):
    """Checks that the rules allow each guess of a draft, and its end."""
    own, tied = by_ngram(counts_of(text)), False
    for index, guess in enumerate([*draft, None][:8]):
        allowed = allowed_guesses(text + draft[:index], own, dynamic, static)
        assert guess in allowed, (text, draft, index)
        tied |= len(allowed) > 1
    return tied


@pytest.mark.parametrize("n_dynamic", [0, 3000])
@pytest.mark.parametrize("n_static", [0, 6000])
def test_drafts_equal_upstreams_except_where_counts_tie(
    upstream_drafts, tmp_path, n_static, n_dynamic
):
    static, dynamic = counts_of(babble(1, n_static), STATIC), counts_of(babble(2, n_dynamic))
    options, text = files(tmp_path, static, dynamic), babble(3, 300)
    numbers = " ".join(map(str, text))
    lines = subprocess.check_output([upstream_drafts, *options.values()], input=numbers, text=True)
    theirs = [[int(word) for word in line.split()] for line in lines.splitlines()]
    ours = drafts_along(Predictor(load("dense"), "ngram-cache", options), text)[3:]

    tables, n_untied = (by_ngram(dynamic), by_ngram(static)), 0
    for end, (our_draft, their_draft) in enumerate(zip(ours, theirs, strict=True), 4):
        if not meets_a_tie(our_draft, text[:end], *tables):
            assert our_draft == their_draft
            n_untied += bool(our_draft)
    assert n_untied > 50


@pytest.mark.parametrize("n_dynamic", [0, 400])
def test_earlier_requests_count_as_the_dynamic_cache(tmp_path, n_dynamic):
    static, dynamic = counts_of(babble(1, 6000), STATIC), counts_of(babble(2, n_dynamic))
    predictor = Predictor(load("dense"), "ngram-cache", files(tmp_path, static, dynamic))
    for seed in range(3, 12):
        text, tables = babble(seed, 90), (by_ngram(dynamic), by_ngram(static))
        for end, draft in enumerate(drafts_along(predictor, text)[1:], 2):
            meets_a_tie(draft, text[:end], *tables)
        dynamic += counts_of(text)


def test_a_private_request_neither_learns_nor_teaches():
    predictor, text = Predictor(load("dense"), "ngram-cache"), list(range(10, 20))
    for scope in (None, None, None, "", ""):
        assert not any(drafts_along(predictor, text, scope=scope))
    assert any(drafts_along(predictor, text))
    assert not any(drafts_along(predictor, text, scope=None))


def test_counts_whose_products_would_overflow_still_pick_the_favourite(tmp_path):
    huge = Counter({((5, 6), 7): MAX_COUNT, ((5, 6), 8): MAX_COUNT // 3, ((5, 6), 9): 1})
    for kinds in ("ngram-cache", "auto"):
        for static, dynamic in ((huge, {}), ({}, huge), (huge, huge)):
            predictor = Predictor(load("dense"), kinds, files(tmp_path, static, dynamic))
            assert drafts_along(predictor, [5, 6])[-1][:1] == [7]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("model", ["dense", "hybrid"])
@pytest.mark.parametrize("kinds", ["ngram-cache", "ngram-simple,ngram-cache", "auto"])
def test_tokens_equal_plains(tmp_path, kinds, model, seed):
    sample = plain_tokens(model, 100, seed=2)
    _, spec = speculator(model, kinds, options=files(tmp_path, counts_of(sample, STATIC), {}))
    assert driven_tokens(spec, 120, seed) == plain_tokens(model, 120, seed)
    assert_speculated(spec.stats())


def test_sequences_draft_as_they_do_alone(tmp_path):
    options = files(tmp_path, counts_of(plain_tokens("dense", 100, seed=2), STATIC), {})
    del options["lookup_cache_dynamic"]
    prompts = {0: PROMPT, 1: PROMPT[:5], 2: PROMPT[::-1]}

    def run(chosen):
        target, spec = speculator("dense", "ngram-cache", options=options, n_seq_max=3, n_ctx=768)
        texts = host_loop_tokens(target, spec, 80, chosen)
        return {s: (texts[s], spec.stats(s).drafted, spec.stats(s).accepted) for s in chosen}

    together = run(prompts)
    for seq_id, prompt in prompts.items():
        assert run({seq_id: prompt})[seq_id] == together[seq_id]
        assert 0 < together[seq_id][2] < together[seq_id][1]


def test_a_root_that_was_never_decoded_is_not_counted():
    target, spec = speculator("dense", "ngram-cache", options={"draft_n_max": 2})
    see(target, spec, [10, 11, 12, 13, 14, 20, 10, 11])
    assert spec.draft(12) == [13, 14]
    assert spec.draft(99) == []
    assert spec.draft(12) == [13, 14]
    spec.process_batch(*decode(target, run_of([30, 31, 32, 20, 10], 8)))
    assert spec.draft(11) == [30, 31]


@pytest.mark.parametrize("option", ["lookup_cache_static", "lookup_cache_dynamic"])
def test_auto_drafts_from_a_given_cache(tmp_path, option):
    expected = plain_tokens("dense", 24)
    cache = write(tmp_path / "cache.bin", counts_of((PROMPT + expected) * 5, STATIC))
    sources, accepted = [], []
    for options in (None, {option: cache}):
        llm = speculative("dense", options=options)
        stream = zip(expected, llm.generate(PROMPT, temp=0), strict=False)
        sources.append({llm.last_token_source for want, token in stream if want == token})
        accepted.append(llm.speculative_stats.accepted)
        llm.close()
    assert "cache" in sources[1] - sources[0]
    assert accepted[1] > accepted[0]
