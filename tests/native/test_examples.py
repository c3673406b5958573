"""The C examples, built against an installed library in both ways that it offers."""

import os
import re
import subprocess

import pkgconf
import pytest

from tests.models import model_path
from tests.native.installation import (
    LLAMA_LIBRARIES,
    build_consumer,
    installed_prefix,
    llama_includes,
    run_program,
)
from tests.native.programs import NATIVE, SANITIZERS
from tests.support import load, plain_tokens

EXAMPLES = NATIVE / "examples"
NAMES = ["driver", "host_loop"]
FLAGS = [*SANITIZERS, "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(scope="module")
def through_cmake():
    return build_consumer(EXAMPLES, CMAKE_C_FLAGS=" ".join(FLAGS))


@pytest.fixture(scope="module")
def through_pkg_config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    query = [pkgconf.get_executable(), "--cflags", "--libs", "speculative"]
    search = {"PKG_CONFIG_PATH": str(installed_prefix() / "lib" / "pkgconfig")}
    ours = subprocess.check_output(query, env=search, text=True).split()
    llama = [f"-isystem{each}" for each in llama_includes()]
    llama += [f"-L{LLAMA_LIBRARIES}", f"-Wl,-rpath-link,{LLAMA_LIBRARIES}", "-lllama"]
    for name in NAMES:
        command = [os.environ.get("CC", "cc"), *FLAGS, EXAMPLES / f"{name}.c", "-o", folder / name]
        subprocess.run([*command, *ours, *llama], check=True)
    return folder


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    ("route", "model", "kinds", "draft"),
    [
        ("through_cmake", "dense", "draft-simple", "dense-draft"),
        ("through_pkg_config", "hybrid-mtp", "draft-mtp", None),
    ],
)
def test_an_example_prints_plains_text(request, name, route, model, kinds, draft):
    command = [request.getfixturevalue(route) / name, model_path(model), "Hello world", kinds]
    output = run_program(*command, *([model_path(draft)] if draft else []))
    text, summary = output.splitlines()
    assert text == load(model).detokenize(plain_tokens(model, 128)).decode()
    accepted, drafted = map(int, re.findall(r"\d+", summary))
    assert 0 < accepted < drafted


def test_an_example_reports_a_refusal(through_cmake):
    with pytest.raises(AssertionError, match="draft-mtp needs MTP layers"):
        run_program(through_cmake / "driver", model_path("dense"), "Hello", "draft-mtp")
