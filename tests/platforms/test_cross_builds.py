"""The real library on other platforms: linked for all, and run where there is an emulator."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from speculative_llama.upstream import cache_folder
from tests.engine.setups import SHORT_MATCHES
from tests.models import model_path
from tests.native.installation import llama_includes
from tests.native.programs import NATIVE
from tests.ngram_cache.counts import read
from tests.support import load, plain_tokens
from tools.cross_build import PLATFORMS, wrong_exports

pytestmark = pytest.mark.slow

ARM_LIBC = "/usr/aarch64-linux-gnu"
EMULATORS = {
    "windows-x86_64": (["wine"], "wine", Path("/usr")),
    "linux-aarch64": (
        ["qemu-aarch64", "-L", ARM_LIBC],
        "qemu-user and libc6-arm64-cross",
        ARM_LIBC,
    ),
}
SOURCES = [*NATIVE.glob("examples/*.c"), Path(__file__).with_name("generate.c")]


@pytest.mark.parametrize("name", PLATFORMS)
def test_it_links_and_exports_the_abi_alone(name):
    assert wrong_exports(PLATFORMS[name].build_library()) == []


@pytest.fixture(scope="module", params=EMULATORS)
def run(request, tmp_path_factory):
    """Runs a program of SOURCES, in a folder with the libraries. Gives its lines."""
    emulator, packages, libc = EMULATORS[request.param]
    if not (shutil.which(emulator[0]) and Path(libc).exists()):
        pytest.skip(f"install {packages} (Debian's names)")
    platform, folder = PLATFORMS[request.param], tmp_path_factory.mktemp(request.param)
    ours, llama = platform.build_library(), platform.build_llama_cpp()
    for library in [*ours.parent.glob(f"{ours.name}*"), *llama.iterdir()]:
        shutil.copy(library, folder)
    if platform.system == "Windows":
        linked = [ours.with_name("libspeculative.dll.a"), llama.parent / "src/libllama.dll.a"]
    else:
        linked = [folder / "libllama.so", folder / ours.name]
    includes = [f"-I{each}" for each in [NATIVE / "include", *llama_includes()]]
    for source in SOURCES:
        program = folder / f"{source.stem}.exe"
        subprocess.run([platform.tool("cc"), *includes, source, *linked, "-o", program], check=True)
    settings = {"LD_LIBRARY_PATH": str(folder), "XDG_CACHE_HOME": str(folder), "WINEDEBUG": "-all"}
    settings["WINEPREFIX"] = str(cache_folder() / "cross/wine")

    def run(program, *arguments):
        command = [*emulator, folder / f"{program}.exe", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | settings, capture_output=True, errors="replace"
        )
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout.splitlines()

    return run


@functools.cache
def plain(run, model):
    return run("generate", model_path(model), "plain")[0]


def generate(run, model, kinds, options):
    pairs = [part for pair in options.items() for part in pair]
    tokens, counts = run("generate", model_path(model), kinds, *pairs)
    assert tokens == plain(run, model) and len(tokens.split()) == 160
    accepted, drafted = map(int, counts.split())
    assert 0 < accepted < drafted
    return accepted


@pytest.mark.parametrize(
    ("model", "kinds"),
    [
        *(("dense", kind) for kind in ["auto", "suffix", "ngram-cache", *SHORT_MATCHES]),
        ("hybrid", "auto"),
        ("hybrid-mtp", "draft-mtp"),
    ],
)
def test_each_kind_gives_plains_tokens(run, model, kinds):
    generate(run, model, kinds, SHORT_MATCHES.get(kinds, {}))


def test_trees_give_plains_tokens(run):
    generate(run, "dense", "auto", {"tree_branches": 4})


@pytest.mark.parametrize("example", ["driver", "host_loop"])
def test_an_example_prints_plains_text(run, example):
    text, summary = run(example, model_path("hybrid-mtp"), "Hello world", "draft-mtp")
    assert text == load("hybrid-mtp").detokenize(plain_tokens("hybrid-mtp", 128)).decode()
    accepted, drafted = map(int, re.findall(r"\d+", summary))
    assert 0 < accepted < drafted


def test_the_dynamic_cache_is_saved_and_added_to(run, tmp_path):
    options = {"lookup_cache_dynamic": (path := tmp_path / "cache")}
    first, once = generate(run, "dense", "ngram-cache", options), read(path)
    assert generate(run, "dense", "ngram-cache", options) > first
    assert once and read(path) == once + once
