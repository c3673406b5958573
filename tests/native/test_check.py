"""Another llama.cpp gets our message, where the loader would not even open libspeculative."""

import json

import pytest

from speculative_llama import runtime_info
from tests.abi.binaries import native_library
from tests.native.installation import LLAMA_LIBRARIES, installed_prefix, run_program
from tests.native.programs import SANITIZERS

PROGRAM = """
#include <speculative_check.h>
#include <stdio.h>
int main(int argc, char **argv) {
    const char *objection = speculative_check_llama(argc > 1 ? argv[1] : NULL);
    printf("%s\\n%s", speculative_needs(), objection ? objection : "fits");
}
"""


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    program, prefix = tmp_path_factory.mktemp("check") / "ask", installed_prefix()
    program.with_suffix(".c").write_text(PROGRAM)
    flags = [*SANITIZERS, f"-I{prefix}/include", f"-L{prefix}/lib", "-lspeculative-check"]
    run_program("cc", program.with_suffix(".c"), "-o", program, *flags)
    return lambda *path: run_program(program, *path).split("\n", 1)


def test_it_says_what_the_runtime_needs(ask):
    needs, verdict = ask()
    info = runtime_info()
    assert json.loads(needs) == {
        "abi": str(info.abi_version),
        "llama_cpp_commit": info.llama_cpp_commit,
        "libraries": ["libllama.so.1", "libggml-base.so.1"],
    }
    assert verdict == ask(LLAMA_LIBRARIES / "libllama.so")[1] == "fits"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('const char *ggml_commit(void) { return "1234567"; }', "is llama.cpp 1234567"),
        ('const char *ggml_commit(void) { return "unknown"; }', "calls libllama.so.1"),
        ("int nothing;", "is no llama.cpp"),
        (None, "does not load"),
    ],
)
def test_it_objects_to_any_other(ask, tmp_path, source, cause):
    other = tmp_path / "libllama.so.0"
    if source:
        native_library(other, source, "-Wl,-soname,libllama.so.0")
    objection = ask(other)[1]
    assert cause in objection and runtime_info().llama_cpp_commit in objection
