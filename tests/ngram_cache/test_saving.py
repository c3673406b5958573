"""What goes into the dynamic file, and when."""

import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest

from speculative_llama.errors import ArgumentError, CallOrderError
from tests.ngram_cache.counts import MAX_COUNT, STATIC, babble, counts_of, read, see, write
from tests.support import (
    PROMPT,
    assert_speculated,
    decode,
    host_loop_tokens,
    isolated,
    run_of,
    speculative,
    speculator,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "dynamic.bin"


def saving_to(path, model="dense", kinds="ngram-cache"):
    return speculative(model, kinds, options={"lookup_cache_dynamic": path})


def complete(llm, prompt=PROMPT, n_tokens=60):
    """The text that the model has decoded: the prompt, and all but the last token after it."""
    llm.create_completion(prompt, max_tokens=n_tokens, temperature=0)
    return llm.input_ids[: llm.n_tokens].tolist()


@pytest.mark.parametrize("kinds", ["ngram-cache", "auto", "ngram-simple,ngram-cache"])
@pytest.mark.parametrize("model", ["dense", "hybrid"])
def test_each_token_of_a_conversation_is_counted_once(path, model, kinds):
    llm = saving_to(path, model, kinds)
    text = complete(llm, n_tokens=120)
    assert_speculated(llm.speculative_stats)
    llm.save_lookup_cache()
    llm.save_lookup_cache()
    assert read(path) == counts_of(text)
    text = complete(llm, [*text, 50, 51])
    llm.reset()
    text = complete(llm, [*text, 52])
    llm.close()
    assert read(path) == counts_of(text)


def test_a_repeated_prompt_counts_once_and_each_answer_counts(path):
    llm = saving_to(path)
    text = complete(llm)
    assert complete(llm) == text
    llm.close()
    assert read(path) == counts_of(text) + counts_of(text, start=len(PROMPT))


def test_a_save_in_the_middle_of_a_stream_changes_nothing_else(path):
    expected, llm, tokens = complete(speculative("dense", "none")), saving_to(path), list(PROMPT)
    for token in llm.generate(PROMPT, temp=0):
        llm.save_lookup_cache()
        if len(tokens) == len(expected):
            break
        tokens.append(token)
    assert tokens == expected
    assert read(path) == counts_of(expected)


def test_every_sequence_is_added_to_what_the_file_held(path):
    before = counts_of(babble(0, 2000))
    options = {"lookup_cache_dynamic": write(path, before)}
    target, spec = speculator("dense", "ngram-cache", options=options, n_seq_max=3, n_ctx=768)
    texts = [babble(seed, 100) for seed in (1, 2, 3)]
    for seq_id, text in enumerate(texts):
        see(target, spec, text, seq_id=seq_id)
    edited = [*texts[1][:40], 200, 201, 202]
    see(target, spec, edited, n_kept=40, seq_id=1)
    spec.close()
    assert read(path) == sum(map(counts_of, texts), before + counts_of(edited, start=40))


def test_rejected_guesses_are_not_counted(path):
    target, spec = speculator("dense", "ngram-cache", options={"lookup_cache_dynamic": path})
    text = PROMPT + host_loop_tokens(target, spec, 400, {0: PROMPT}, seed=1)[0]
    assert_speculated(spec.stats())
    spec.close()
    n_tokens = 1 + sum(n for (ngram, _), n in read(path).items() if len(ngram) == 1)
    assert len(text) - 1 <= n_tokens <= len(text) + 8
    assert (read(path) - counts_of(text)).total() <= 4 * max(n_tokens - len(text), 0)


def test_no_ngram_spans_an_image(path):
    target, spec = speculator("dense", "ngram-cache", options={"lookup_cache_dynamic": path})
    before, after = [10, 11, 12, 13, 14], [15, 11, 12]
    see(target, spec, before)
    decode(target, run_of([9, 9], 5))
    spec.process_batch(*decode(target, run_of(after, 7)))
    assert spec.draft(13)[:1] == [14]
    spec.close()
    assert read(path) == counts_of(before) + counts_of(after)


def test_a_missing_file_is_made_even_with_nothing_to_say_and_is_private(path):
    saving_to(path).close()
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"", 0o600)


def test_dropping_the_object_saves(path):
    text = complete(saving_to(path))
    gc.collect()
    assert read(path) == counts_of(text)


def test_the_interpreters_exit_saves(path):
    # The extra reference keeps any finalizer from running.
    program = f"""
import ctypes
from tests.ngram_cache.test_saving import complete, saving_to
llm = saving_to({str(path)!r})
ctypes.pythonapi.Py_IncRef(ctypes.py_object(llm))
print(*complete(llm))
"""
    text = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[2])
    assert read(path) == counts_of([int(word) for word in text.split()])


def test_freeing_the_handle_saves(path):
    target, spec = speculator("dense", "ngram-cache", options={"lookup_cache_dynamic": path})
    see(target, spec, PROMPT)
    spec._handle.saves = False
    spec.close()
    assert read(path) == counts_of(PROMPT)


def test_switching_kinds_keeps_what_was_seen_and_reads_no_file_again(path, tmp_path):
    static = write(
        tmp_path / "static.bin", counts_of(complete(speculative("dense", "none")) * 2, STATIC)
    )
    options = {"lookup_cache_static": static, "lookup_cache_dynamic": path}
    llm = speculative("dense", "ngram-cache", options=options)
    first = complete(llm, n_tokens=20)
    static.unlink()
    llm.speculative = "none"
    complete(llm, [70, 71, 72])
    llm.speculative = "ngram-cache"
    second = complete(llm, [80, 81], n_tokens=20)
    assert llm.speculative_stats.accepted > 0
    llm.speculative = "none"
    llm.close()
    assert read(path) == counts_of(first) + counts_of(second)


def test_each_file_gets_the_text_of_its_own_time(path, tmp_path):
    llm, other = saving_to(path), tmp_path / "other.bin"
    first = complete(llm)
    llm.speculative_options = {"lookup_cache_dynamic": other}
    second = complete(llm, [80, 81])
    llm.close()
    assert (read(path), read(other)) == (counts_of(first), counts_of(second))


def test_private_and_forgotten_requests_are_not_saved(path):
    llm = saving_to(path)
    complete(llm, [70, 71])
    llm.forget()
    kept = complete(llm)
    llm.history_scope = None
    complete(llm, [80, 81])
    llm.history_scope = ""
    last = complete(llm, [90, 91])
    llm.close()
    assert read(path) == counts_of(kept) + counts_of(last)


def test_counts_stop_at_the_most_that_the_format_holds(path):
    write(path, {((5,), 6): MAX_COUNT - 1, ((6,), 5): MAX_COUNT})
    target, spec = speculator("dense", "ngram-cache", options={"lookup_cache_dynamic": path})
    see(target, spec, [5, 6] * 4)
    spec.close()
    assert read(path) == {**counts_of([5, 6] * 4), ((5,), 6): MAX_COUNT, ((6,), 5): MAX_COUNT}


def test_a_link_a_mode_and_a_relative_path_survive(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("link").symlink_to(path.name)
    llm = saving_to("link")
    monkeypatch.chdir("/")
    llm.save_lookup_cache()
    path.chmod(0o664)
    llm.speculative = "auto"
    text = complete(llm)
    llm.close()
    assert (tmp_path / "link").is_symlink() and path.stat().st_mode & 0o777 == 0o664
    assert read(path) == counts_of(text)


def test_the_static_file_is_never_written(path, tmp_path):
    static = write(tmp_path / "static.bin", counts_of(babble(0, 100), STATIC))
    before = static.stat()
    llm = speculative("dense", "ngram-cache", options={"lookup_cache_static": static})
    complete(llm)
    with pytest.raises(CallOrderError, match="give the option lookup_cache_dynamic"):
        llm.save_lookup_cache()
    path.symlink_to(static)
    with pytest.raises(ArgumentError, match="give two files"):
        llm.speculative_options = {"lookup_cache_static": static, "lookup_cache_dynamic": path}
    llm.close()
    assert (static.stat().st_ino, static.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert set(tmp_path.iterdir()) == {static, path}


@isolated
def test_a_forked_child_saves_only_its_own_text(path):
    target, spec = speculator("dense", "ngram-cache", options={"lookup_cache_dynamic": path})
    see(target, spec, [10, 11, 12])
    see(target, spec, [20, 21, 22])
    if (child := os.fork()) == 0:
        try:
            see(target, spec, [30, 31, 32])
            spec.close()
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    spec.close()
    assert read(path) == counts_of([10, 11, 12]) + counts_of([20, 21, 22]) + counts_of([30, 31, 32])
