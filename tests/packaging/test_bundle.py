"""The runtime bundle works wherever it is unpacked, without Python."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import pkgconf
import pytest

from tests.kernel.support import RUNNABLE
from tests.llama_server.running import assert_drafted, running
from tools import ROOT
from tools.abi.bundle import make_bundle
from tools.abi.history import sha256
from tools.models import model_file

pytestmark = pytest.mark.slow

PROMPT = "Here is how to make a good cup of tea. First,"
TOOLS = ["cc", "as", "ld", "sh"]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle") / "a folder with spaces"
    with tarfile.open(make_bundle(ROOT, folder.parent)) as archive:
        archive.extractall(folder, filter="data")
    [unpacked] = folder.iterdir()
    return unpacked


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Compilers and build tools, and nothing else."""
    import cmake

    folder = tmp_path_factory.mktemp("tools")
    for name in [*TOOLS, "make", "uname"]:
        (folder / name).symlink_to(shutil.which(name))
    rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    path = os.pathsep.join([str(folder), cmake.CMAKE_BIN_DIR, str(Path(rust, "bin"))])
    assert not shutil.which("python3", path=path) and not shutil.which("python", path=path)
    kept = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    return kept | {"PATH": path}


@pytest.fixture(scope="module")
def run(bundle, environment):
    def run(*command, folder=bundle.parent, **more):
        done = subprocess.run(
            command, cwd=folder, env=environment | more, capture_output=True, errors="replace"
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done

    return run


def assert_generates(run, *program):
    model = model_file("SmolLM2-135M", "Q8_0")
    done, plain = (run(*program, model, PROMPT, kinds) for kinds in ("auto", "none"))
    text, _, summary = done.stdout.rstrip().rpartition("\n")
    accepted, drafted = map(int, re.findall(r"\d+", summary))
    assert 0 < accepted < drafted and text == plain.stdout.rstrip().rpartition("\n")[0]
    return done


def test_the_manifest_has_every_file(bundle):
    manifest = json.loads((bundle / "manifest.json").read_text())
    files = {path for path in bundle.rglob("*") if path.is_file() and not path.is_symlink()}
    digests = {path.relative_to(bundle).as_posix(): sha256(path) for path in files}
    del digests["manifest.json"]
    assert manifest["sha256"] == digests
    assert {"lib/libggml-cpu-x64.so", "licenses/llama.cpp.txt", "include/llama.h"} <= {*digests}
    assert f"abi/{manifest['version']}.json" in digests


def test_the_c_examples_through_cmake(bundle, run):
    run("cmake", "-S", bundle / "examples", "-B", "built")
    run("cmake", "--build", "built")
    for name in ("driver", "host_loop"):
        assert_generates(run, bundle.parent / "built" / name)


def test_a_c_example_through_pkg_config(bundle, run):
    query = [pkgconf.get_executable(), "--cflags", "--libs", "speculative", "llama"]
    flags = shlex.split(run(*query, PKG_CONFIG_PATH=str(bundle / "lib/pkgconfig")).stdout)
    run("cc", bundle / "examples/driver.c", "-o", "driver", *flags)
    assert_generates(run, bundle.parent / "driver")


def test_the_rust_example(bundle, run):
    crate = shutil.copytree(bundle / "examples/rust", bundle / "examples/copy")
    try:
        run("cargo", "build", folder=crate)
        libraries = [bundle / "lib/libspeculative.so", bundle / "lib/libllama.so"]
        done = assert_generates(run, crate / "target/debug/speculative-example", *libraries)
    finally:
        shutil.rmtree(crate)
    assert f"kernel: {[*RUNNABLE[-1:], ''][0]}\n" in done.stderr


def test_the_server(bundle, environment):
    model = model_file("SmolLM2-135M", "Q8_0")
    with running(model, command=[bundle / "bin/llama-server"], env=environment) as server:
        assert_drafted(server.complete(PROMPT))
        assert f"computing with {[*RUNNABLE[-1:], 'llama.cpp'][0]}" in server.log()
