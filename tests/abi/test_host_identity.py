"""The runtime under a llama.cpp other than the one it was built for."""

import shutil
from pathlib import Path

import llama_cpp
import pytest

from speculative_llama._native.runtime import library_path, runtime_info
from speculative_llama.upstream import HOSTS, llama_cpp_source
from tests.abi.binaries import native_library
from tests.abi.pairings import BINDING, DOCTOR, assert_generates, refusal
from tools.abi.builds import probe, run_python

HOST_LIBRARY = Path(llama_cpp.llama_cpp._lib._name)


@pytest.fixture
def preload(tmp_path, monkeypatch):
    """Puts a library in front of llama.cpp that reports this commit."""

    def run(commit, source="", *flags):
        source += f'\nconst char *ggml_commit(void) {{ return "{commit}"; }}'
        library = native_library(tmp_path / "front.so", source, *flags)
        monkeypatch.setenv("LD_PRELOAD", str(library))
        return library

    return run


@pytest.fixture
def other_llama(tmp_path):
    return shutil.copytree(HOST_LIBRARY.parent, tmp_path / "other")


def test_another_commit_is_refused_with_both_commits(preload):
    library = preload("0123abc")
    built = runtime_info().llama_cpp_commit
    message = refusal()
    assert f"built for llama.cpp {built}, but {library} is llama.cpp 0123abc" in message
    assert "unset LD_PRELOAD" in message


def test_an_unknown_commit_with_our_layout_works(preload):
    preload("unknown")
    assert_generates()


@pytest.mark.parametrize(("struct", "field"), [("context", "n_seq_max"), ("model", "main_gpu")])
def test_the_canary_refuses_an_unknown_commit_whose_struct_grew(preload, struct, field):
    """The front library returns llama.cpp's real defaults with a gap before `field`."""
    name = f"llama_{struct}_default_params"
    source = f"""
        #include <dlfcn.h>
        #include <string.h>
        #define {name} hidden_declaration
        #include <llama.h>
        #undef {name}
        typedef struct llama_{struct}_params ours;
        typedef struct {{ char bytes[sizeof(ours) + 512]; }} theirs;
        theirs {name}(void) {{
            ours (*real)(void) = dlsym(dlopen("{HOST_LIBRARY}", RTLD_LAZY), "{name}");
            const ours defaults = real();
            const size_t at = offsetof(ours, {field});
            theirs grown = {{0}};
            memcpy(grown.bytes, &defaults, at);
            memcpy(grown.bytes + at + 512, (const char *)&defaults + at, sizeof(ours) - at);
            return grown;
        }}"""
    folders = [f"-I{llama_cpp_source() / folder}" for folder in ("include", "ggml/include")]
    preload("unknown", source, *folders)
    assert f"(commit unknown) lays out llama_{struct}_params differently" in refusal()


def test_another_libllama_on_the_search_path_is_not_used(other_llama, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(other_llama))
    assert_generates()


def test_the_libllama_that_llama_cpp_was_pointed_at_is_used(other_llama, monkeypatch):
    monkeypatch.setenv("LLAMA_CPP_LIB_PATH", str(other_llama))
    assert_generates()


def test_another_libllama_that_takes_precedence_is_refused(other_llama, monkeypatch):
    other = other_llama / HOST_LIBRARY.name
    monkeypatch.setenv("LD_PRELOAD", str(other))
    # No exit status is checked: two copies of libllama free their globals twice at exit.
    report = run_python(BINDING, library_path(), *DOCTOR).stdout
    assert f"Gaps:\n  the runtime is bound to {other}, " in report
    assert f"llama-cpp-python uses {HOST_LIBRARY.resolve()}" in report


def test_another_release_of_llama_cpp_python_is_refused(tmp_path):
    shutil.copytree(BINDING, tmp_path, dirs_exist_ok=True)
    table, version = tmp_path / "speculative_llama/hosts.json", llama_cpp.__version__
    table.write_text(table.read_text().replace(version, "9.9.9"))
    supported = [each.replace(version, "9.9.9") for each in HOSTS]
    message = probe(tmp_path, library_path())["refused"]
    assert f"is {version}, and this release supports {' and '.join(supported)}" in message
    assert f"pip install --force-reinstall --no-deps llama-cpp-python=={supported[0]}" in message
