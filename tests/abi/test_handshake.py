"""The binding on runtimes of other versions. Each pairing has a process of its own."""

import json
import random
import subprocess

import pytest

from speculative_llama._native import cdef
from speculative_llama._native.ffi import text
from speculative_llama._native.runtime import library_path, runtime
from tests.abi import mutations
from tests.abi.binaries import (
    CURRENT,
    HEADER_TEXT,
    PER_KIND,
    compile_c,
    native_library,
    stub_source,
)
from tests.abi.mutations import NEXT_MAJOR, NEXT_MINOR, with_field, with_function, with_version
from tests.abi.pairings import DOCTOR, assert_generates, refusal
from tests.abi.projects import project_with, runtime_of_version, runtime_with
from tools.abi.builds import run_python

STATS = cdef.DECLARATIONS["speculative_stats"][2]


def binding_for(folder, header):
    return project_with(folder, header) / "bindings"


def declaring(name, declaration):
    """C for a runtime that was built with another declaration of `name`."""
    table = {key: entry[2] for key, entry in cdef.DECLARATIONS.items()} | {name: declaration}
    cases = "".join(f'if (!strcmp(name, "{k}")) return {json.dumps(v)};' for k, v in table.items())
    signature = "const char *speculative_declaration(const char *name)"
    return f"#include <string.h>\n{signature} {{ {cases} return 0; }}"


def test_a_per_kind_runtime_is_refused(tmp_path):
    message = refusal(library=native_library(tmp_path / "old.so", stub_source(PER_KIND)))
    assert "no speculative_abi_version" in message
    assert "unset SPECULATIVE_LIBRARY" in message


def test_a_newer_major_is_refused_before_any_other_call(tmp_path):
    trap = "const char *speculative_declaration(const char *name) { __builtin_trap(); }"
    message = refusal(library=runtime_of_version(tmp_path, NEXT_MAJOR, trap))
    assert f"runtime has ABI {NEXT_MAJOR}, and a binding for {CURRENT.version}" in message


def test_a_newer_minor_with_a_longer_struct_works(tmp_path):
    longer = declaring("speculative_stats", STATS.replace("}", "uint64_t new; }"))
    assert_generates(library=runtime_of_version(tmp_path, NEXT_MINOR, longer))
    assert "speculative_stats is" in refusal(library=runtime_with(tmp_path, longer))


def test_an_older_minor_works_without_its_missing_feature(tmp_path):
    note = f"Since {NEXT_MINOR}."
    header = with_function(with_version(HEADER_TEXT, NEXT_MINOR), "speculative_new", note)
    for struct in CURRENT.of_kind("struct"):
        header = with_field(header, struct.name, f"uint64_t appended; /* {note} */")
    binding = binding_for(tmp_path, header)
    assert_generates(binding)
    use = (
        "from speculative_llama._native import runtime as r; r.runtime().require('speculative_new')"
    )
    error = run_python(binding, library_path(), "-c", use).stderr
    assert f"VersionSkewError: speculative_new came with ABI {NEXT_MINOR}" in error
    assert f"{library_path()} (ABI {CURRENT.version})" in error
    doctor = run_python(binding, library_path(), *DOCTOR)
    assert doctor.returncode == 0
    assert f"Features that are off:\n  speculative_new (ABI {NEXT_MINOR})" in doctor.stdout


def test_every_missing_required_symbol_is_named_and_doctor_says_the_same(tmp_path):
    header, names = HEADER_TEXT, ["speculative_one", "speculative_two"]
    for name in names:
        header = with_function(header, name, f"Since {CURRENT.version.major}.0.")
    binding = binding_for(tmp_path, header)
    message = refusal(binding)
    assert all(f"lacks the required symbol {name}" in message for name in names)
    doctor = run_python(binding, library_path(), *DOCTOR)
    assert doctor.returncode == 1
    assert set(message.splitlines()[1:]) <= set(doctor.stdout.splitlines())


@pytest.mark.parametrize("mutate", mutations.IN_PLACE)
def test_a_declaration_that_differs_is_refused_even_across_minors(tmp_path, mutate):
    header, name = mutate(random.Random(1))
    assert f"\n  {name} is `" in refusal(binding_for(tmp_path, with_version(header, NEXT_MINOR)))


def test_the_handshake_calls_no_query_whose_signature_differs(tmp_path):
    header, name = mutations.change_signature(None, "speculative_struct_size")
    assert f"{name} is `" in refusal(binding_for(tmp_path, header))


def test_an_edited_cdef_is_refused(tmp_path):
    cdef = binding_for(tmp_path, HEADER_TEXT) / "speculative_llama/_native/cdef.py"
    cdef.write_text(cdef.read_text().replace("uint64_t drafted;", "uint32_t drafted;"))
    assert "uint32_t drafted;" in refusal(tmp_path / "bindings")


def test_a_runtime_that_packs_its_structs_otherwise_is_refused(tmp_path):
    source = "uint32_t speculative_struct_size(const char *name) { return 7; }"
    assert "bytes in the binding and 7 in" in refusal(library=runtime_with(tmp_path, source))


def test_a_runtime_that_does_not_load_is_refused(tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    assert "cannot load" in refusal(library=tmp_path / "text.so")
    assert "No such file" in refusal(library=tmp_path / "absent.so")


def test_a_c_caller_is_served_only_by_its_major_and_a_minor_that_is_new_enough():
    lib = runtime().lib
    assert lib.speculative_handshake(*CURRENT.version) == cdef.SPECULATIVE_OK
    for version in (NEXT_MINOR, NEXT_MAJOR):
        assert lib.speculative_handshake(*version) == cdef.SPECULATIVE_ERROR_VERSION
        both = f"needs ABI {version}, but this libspeculative has ABI {CURRENT.version}"
        assert both in text(lib.speculative_last_error())


def test_a_per_kind_client_fails_at_symbol_lookup(tmp_path):
    """It was linked to a per-kind library, which ours then replaced."""
    import llama_cpp

    library = tmp_path / library_path().name
    native_library(library, stub_source(PER_KIND), f"-Wl,-soname,{library.name}")
    source = "void mtp_init(void); int main(void) { mtp_init(); return 0; }"
    client = compile_c(tmp_path / "client", source, library)
    environment = {"LD_LIBRARY_PATH": f"{tmp_path}:{llama_cpp.llama_cpp._base_path}"}
    subprocess.run([client], env=environment, check=True)
    library.write_bytes(library_path().read_bytes())
    result = subprocess.run([client], env=environment, capture_output=True, text=True)
    assert result.returncode == 127
    assert "undefined symbol: mtp_init" in result.stderr
