"""Bad files and failed saves give a clear error, and the old file survives."""

import contextlib
import mmap
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import filelock
import numpy as np
import pytest

from speculative_llama._native.output import replacement
from speculative_llama.errors import ArgumentError, CallOrderError, FileError
from tests.ngram_cache.counts import DAMAGED, GOOD, babble, counts_of, read, record, see, write
from tests.support import PROMPT, driven_tokens, isolated, plain_tokens, speculative, speculator

STATIC, DYNAMIC = OPTIONS = "lookup_cache_static", "lookup_cache_dynamic"
REFUSED = {
    **{name: (data, "is damaged") for name, data in DAMAGED.items()},
    "another vocabulary": (record((5, 6), [(259, 1)]), "token 259 .* this vocabulary"),
    "joined files": (GOOD + GOOD, "repeats an n-gram"),
    "repeated follower": (record((5, 6), [(7, 1), (7, 1)]), "lists a token twice"),
}
NOBODY = 65534


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.bin"


def saving_to(path):
    return speculator("dense", "ngram-cache", options={DYNAMIC: path})


def forked(work):
    """Starts a child that does the work and nothing else, and returns its id."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    return child


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@isolated
@pytest.mark.parametrize("option", OPTIONS)
def test_a_damaged_file_is_refused_and_kept(path, option):
    _, spec = speculator("dense", "ngram-cache")
    for data, cause in REFUSED.values():
        path.write_bytes(data)
        with pytest.raises(FileError, match=f"{path.name} .*{cause}"):
            spec.configure("auto", {option: path})
        with pytest.raises(FileError, match=cause):
            speculative("dense", "ngram-cache", options={option: path})
        assert path.read_bytes() == data
    assert driven_tokens(spec, 20) == plain_tokens("dense", 20)
    spec.close()
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == data


@isolated
def test_a_path_that_is_no_usable_file_is_refused_at_once(path, tmp_path):
    _, spec = speculator("dense", "ngram-cache")
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    with (tmp_path / "vast").open("wb") as file:
        file.truncate(2**34)
    causes = {"pipe": "not a regular", ".": "not a regular", "loop": "links", "vast": "16 GiB"}
    for option in OPTIONS:
        for name, cause in {**causes, "no/such.bin": "No such file"}.items():
            with pytest.raises(FileError, match=cause):
                spec.configure("ngram-cache", {option: tmp_path / name})
        with pytest.raises(ArgumentError, match="is empty"):
            spec.configure("ngram-cache", {option: ""})
        with pytest.raises(ArgumentError, match="is for auto,ngram-cache"):
            spec.configure("ngram-simple", {option: path})
    with pytest.raises(FileError, match="No such file"):
        spec.configure("ngram-cache", {STATIC: path})


@pytest.mark.parametrize("option", OPTIONS)
def test_an_empty_file_is_an_empty_cache(path, option):
    path.touch()
    _, spec = speculator("dense", "ngram-cache", options={option: path})
    assert driven_tokens(spec, 20) == plain_tokens("dense", 20)


@contextlib.contextmanager
def unprivileged():
    """Permissions do not bind root."""
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@isolated
@pytest.mark.parametrize("mode", [0o200, 0o400])
def test_a_file_that_may_not_be_read_or_written_is_never_replaced(mode):
    target, spec = speculator("dense", "ngram-cache")
    with unprivileged(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cache.bin")
        path.write_bytes(GOOD)
        path.chmod(mode)
        with pytest.raises(FileError, match="Permission denied"):
            spec.configure("ngram-cache", {DYNAMIC: path})
        path.chmod(0o600)
        spec.configure("ngram-cache", {DYNAMIC: path})
        see(target, spec, PROMPT)
        path.chmod(mode)
        with pytest.raises(FileError, match="Permission denied"):
            spec.close()
        path.chmod(0o600)
        assert path.read_bytes() == GOOD


def test_a_file_that_is_damaged_later_is_kept_and_the_text_waits(path):
    target, spec = saving_to(path)
    see(target, spec, PROMPT)
    path.write_bytes(GOOD[:-1])
    with pytest.raises(FileError, match="is cut short"):
        spec.flush()
    assert path.read_bytes() == GOOD[:-1]
    path.unlink()
    spec.flush()
    assert read(path) == counts_of(PROMPT)


def test_close_frees_everything_before_it_reports_a_failed_save(path):
    llm = speculative("dense", options={DYNAMIC: path})
    llm.eval(PROMPT)
    context = llm._internals.context().given
    path.write_bytes(b"damaged")
    with pytest.raises(FileError, match="is damaged"):
        llm.close()
    assert context.ctx is None and path.read_bytes() == b"damaged"
    with pytest.raises(CallOrderError, match="closed"):
        llm.eval(PROMPT)
    llm.close()


def save_without_room(path, squeeze, relax, cause):
    before = counts_of(babble(0, 3000))
    target, spec = saving_to(write(path, before))
    see(target, spec, PROMPT)
    squeeze()
    with pytest.raises(FileError, match=cause):
        spec.flush()
    assert read(path) == before and not Path(f"{path}.saving").exists()
    relax()
    spec.flush()
    assert read(path) == before + counts_of(PROMPT)


@isolated
def test_a_save_that_cannot_write_it_all_loses_nothing(path):
    def limit(n_bytes):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, resource.RLIM_INFINITY))

    save_without_room(path, limit(20_000), limit(resource.RLIM_INFINITY), "File too large")


def save_on_a_small_disk(folder):
    def fill():
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(2**21))

    filler = folder / "filler"
    save_without_room(folder / "cache.bin", fill, filler.unlink, "No space left on device")


def test_a_save_to_a_full_disk_loses_nothing(tmp_path):
    mount = 'mount -t tmpfs -o size=1m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    if subprocess.run(["env", *on_small_disk, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    program = f"from {__name__} import *; save_on_a_small_disk(Path({str(tmp_path)!r}))"
    command = [*on_small_disk, sys.executable, "-c", program]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[2])


@isolated
def test_a_process_killed_at_100_points_of_a_save_leaves_the_old_file_or_the_new(path):
    old = write(path, counts_of(babble(0, 20_000))).read_bytes()
    target, spec = saving_to(path)
    # The child's progress: 1 as it saves, and 2 afterwards.
    stage = mmap.mmap(-1, 1)

    def save(seconds_to_live):
        see(target, spec, PROMPT)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        stage[0] = 1
        signal.setitimer(signal.ITIMER_REAL, seconds_to_live)
        spec.flush()
        stage[0] = 2

    assert exit_code(forked(lambda: save(0))) == 0
    new, rng, longest = path.read_bytes(), random.Random(0), 0.002
    n_killed = n_caught_writing = 0
    while n_killed < 100 or not n_caught_writing:
        path.write_bytes(old)
        Path(f"{path}.saving").unlink(missing_ok=True)
        code = exit_code(forked(lambda limit=rng.uniform(1e-6, longest): save(limit)))  # noqa: B008
        assert code in (0, -signal.SIGALRM)
        assert path.read_bytes() in ((old, new) if stage[0] == 1 else (new,))
        n_killed += stage[0] == 1
        n_caught_writing += Path(f"{path}.saving").exists()
        # One save in five or so gets to its end, so the points cover all of it on any machine.
        longest *= 1.05 if stage[0] == 1 else 0.8

    path.write_bytes(old)
    Path(f"{path}.saving").write_bytes(new[:1000])
    assert exit_code(forked(lambda: save(0))) == 0
    assert path.read_bytes() == new != old and not Path(f"{path}.saving").exists()


@isolated
def test_processes_that_save_at_once_lose_no_count(path):
    before = counts_of(babble(0, 5000))
    write(path, before)
    texts = [[[100 + 10 * writer + i, *babble(i, 30)] for i in range(10)] for writer in range(4)]

    def serve(requests):
        target, spec = saving_to(path)
        for text in requests:
            see(target, spec, text)
            spec.flush()

    children = [forked(lambda requests=requests: serve(requests)) for requests in texts]
    assert [exit_code(child) for child in children] == [0] * 4
    assert read(path) == sum((counts_of(text) for group in texts for text in group), before)


def test_a_save_waits_for_the_lock_that_merge_takes(path):
    target, spec = saving_to(path)
    see(target, spec, PROMPT)
    with ThreadPoolExecutor(1) as thread:
        with replacement(path) as merged:
            saving = thread.submit(spec.flush)
            assert not wait([saving], timeout=0.2).done
            merged.write_counts(np.array([[5, -1, -1, -1, 6, 1]], np.int32))
            merged.write_counts(np.array([[6, -1, -1, -1, 7, 1], [5, 6, -1, -1, 7, 1]], np.int32))
        saving.result()
    assert read(path) == counts_of(PROMPT) + counts_of([5, 6, 7])


@pytest.mark.slow
def test_a_lock_that_is_never_released_gives_an_error(path):
    target, spec = saving_to(path)
    see(target, spec, PROMPT)
    with filelock.FileLock(f"{path}.lock"), pytest.raises(FileError, match="has held"):
        spec.flush()
    spec.close()
    assert read(path) == counts_of(PROMPT)
