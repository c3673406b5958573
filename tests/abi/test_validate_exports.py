import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from speculative_llama._exports.command import main
from tests.abi.binaries import (
    FUNCTIONS,
    PER_KIND,
    TARGETS,
    compile_c,
    cross_library,
    native_library,
    stub_source,
    universal_library,
)
from tests.cli.command import COMMAND, run
from tools import ROOT


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    folder = tmp_path_factory.mktemp("right")
    files = {target: cross_library(folder / target, target, FUNCTIONS) for target in TARGETS}
    slices = files["mach-o"], files["mach-o-intel"]
    return files | {"universal": universal_library(folder / "universal", *slices)}


@pytest.fixture
def validate(capsys):
    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        findings = json.loads(capsys.readouterr().out)["findings"]
        assert status == bool(findings)
        return {(finding["kind"], finding["symbol"]) for finding in findings}

    return run


@pytest.fixture
def refusal(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 2
        output = capsys.readouterr()
        [line] = output.err.splitlines()
        assert not output.out
        return line

    return run


@pytest.mark.parametrize("target", [*TARGETS, "universal"])
def test_a_right_library_passes(right, validate, target):
    assert validate(right[target]) == set()


def test_the_script_needs_only_the_library_and_no_binutils(right, tmp_path):
    command = [sys.executable, ROOT / "tools/validate_exports.py", right["pe"]]
    result = subprocess.run(command, cwd=tmp_path, env={"PATH": ""}, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith(": ok\n")


@pytest.mark.parametrize("target", ["elf", "mach-o", "pe"])
def test_every_kind_of_finding_is_named(tmp_path, validate, target):
    exports = [*FUNCTIONS[1:], "helper", "mtp_init", "ngram_free", "speculative_need_embd"]
    imports = ["llama_decode", "PyErr_Clear", "_Z11common_initv"]
    assert validate(cross_library(tmp_path / "wrong", target, exports, imports)) == {
        ("missing", FUNCTIONS[0]),
        ("leaked", "helper"),
        ("retired", "mtp_init"),
        ("retired", "ngram_free"),
        ("retired", "speculative_need_embd"),
        ("forbidden", "PyErr_Clear"),
        ("forbidden", "_Z11common_initv"),
    }


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("target", ["elf", "mach-o", "pe"])
def test_dropped_added_and_renamed_exports_are_caught(tmp_path, validate, target, seed):
    dropped, renamed, copied = random.Random(f"{target}{seed}").sample(FUNCTIONS, 3)
    new_names = [renamed.capitalize(), f"{copied}2"]
    exports = [name for name in FUNCTIONS if name not in (dropped, renamed)] + new_names
    assert validate(cross_library(tmp_path / "mutant", target, exports)) == {
        ("missing", dropped),
        ("missing", renamed),
        *(("leaked", name) for name in new_names),
    }


def test_one_wrong_slice_of_a_universal_file_is_named(right, tmp_path, capsys):
    wrong = cross_library(tmp_path / "wrong", "mach-o-intel", FUNCTIONS[1:])
    assert main([str(universal_library(tmp_path / "both", right["mach-o"], wrong))]) == 1
    finding, _summary = capsys.readouterr().out.splitlines()
    assert finding.startswith(f"missing: {FUNCTIONS[0]} (Mach-O x86_64)")


def test_an_elf_file_without_section_headers_is_read(right, tmp_path, validate):
    data = bytearray(right["elf"].read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    (tmp_path / "stripped").write_bytes(data)
    assert validate(tmp_path / "stripped") == set()


@pytest.mark.parametrize("target", ["elf", "mach-o", "pe", "universal"])
def test_a_truncated_library_is_unusable(right, tmp_path, refusal, target):
    data = right[target].read_bytes()
    for size in [4, 20, 64, *range(100, len(data), len(data) // 40), len(data) - 1]:
        (tmp_path / "cut").write_bytes(data[:size])
        assert "truncated" in refusal(tmp_path / "cut")


def test_what_is_not_a_library_is_unusable(tmp_path, refusal):
    (tmp_path / "empty").touch()
    program = "int main(void) { return 0; }"
    assert "is empty" in refusal(tmp_path / "empty")
    assert "not an ELF, Mach-O or PE" in refusal(__file__)
    assert "absent" in refusal(tmp_path / "absent")
    assert str(tmp_path) in refusal(tmp_path)
    assert "not a shared library" in refusal(compile_c(tmp_path / "program", program))
    assert "object" in refusal(compile_c(tmp_path / "program.o", program, "-c"))


def test_another_header_checks_another_library(tmp_path, validate):
    (tmp_path / "base.h").write_text("#define API extern\nint from_another_library(void);\n")
    (tmp_path / "zoo.h").write_text("""
        #include <stdio.h>
        #include "base.h"
        #ifdef __cplusplus
        extern "C" {
        #endif
        #define OLD(declaration) declaration __attribute__((deprecated("no(t; this)")))
        typedef void (*zoo_callback)(int);
        struct zoo { int (*method)(void); };
        static inline int zoo_inline(void) { if (1) { return zoo_open(); } }
        API FILE *zoo_open(void (*on_error)(int), size_t size); /* int zoo_comment(void); */
        OLD(API int zoo_old(void));
        API int (zoo_guarded)(int);
        API const char zoo_version[];
        #ifdef ZOO_EXTRAS
        API void zoo_extra(void);
        #endif
    """)
    exports = ["zoo_open", "zoo_old", "zoo_guarded", "zoo_version", "zoo_private"]
    library = cross_library(tmp_path / "zoo", "elf", exports, ["abort"])
    arguments = [library, "--header", tmp_path / "zoo.h"]
    assert validate(*arguments) == {("leaked", "zoo_private")}
    assert validate(*arguments, "--allow", "zoo_p*", "-DZOO_EXTRAS", "--forbid", "abort") == {
        ("missing", "zoo_extra"),
        ("forbidden", "abort"),
    }


def test_headers_add_up_and_may_include_each_other(tmp_path, validate):
    (tmp_path / "zoo.h").write_text(
        '#ifndef ZOO\n#define ZOO\nint zoo_open(void);\n#include "more.h"\n#endif'
    )
    (tmp_path / "more.h").write_text('#pragma once\n#include "zoo.h"\nint zoo_more(void);\n')
    library = cross_library(tmp_path / "zoo", "elf", ["zoo_open", "zoo_more"])
    first = [library, "--header", tmp_path / "zoo.h"]
    assert validate(*first) == {("leaked", "zoo_more")}
    assert validate(*first, "--header", tmp_path / "more.h") == set()


def test_a_header_from_windows_is_read(tmp_path, validate):
    text = "#if 0\r\nint gone(void);\r\n#endif\r\nint \\\r\nzoo(void); /* \xe9 */\r\n"
    (header := tmp_path / "a zoo.h").write_bytes(text.encode("utf-8-sig"))
    assert validate(cross_library(tmp_path / "zoo", "elf", ["zoo"]), "--header", header) == set()


def test_a_macro_may_name_itself_in_an_argument(tmp_path, validate):
    text = "#define JOIN(a) a##_8\n#define WIDE(a) JOIN(a)\n#define zoo WIDE(zoo)\nint zoo(void);"
    (tmp_path / "zoo.h").write_text(text)
    library = cross_library(tmp_path / "zoo", "elf", ["zoo_8"])
    assert validate(library, "--header", tmp_path / "zoo.h") == set()


def test_a_missing_dependency_is_not_the_librarys_fault(right, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "pefile", None)
    assert "pefile" in (line := refusal(right["pe"])) and "damaged" not in line


def test_the_command_has_it(right):
    assert run([*COMMAND, "validate-exports", right["elf"]])[0] == 0
    assert run([*COMMAND, "validate-exports", __file__])[0] == 2


def test_a_symbol_list_from_windows_is_read(right, tmp_path, validate):
    lines = ["# ours", "", *(f" {name}  # needed" for name in FUNCTIONS), "absent"]
    (tmp_path / "list").write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert validate(right["elf"], "--symbols", tmp_path / "list") == {("missing", "absent")}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a\nb, c\n", "list:2: 'b, c'"),
        (b"# none\n", "no symbols"),
        ("a".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_symbol_list_is_unusable(right, tmp_path, refusal, content, cause):
    (tmp_path / "list").write_bytes(content)
    assert cause in refusal(right["elf"], "--symbols", tmp_path / "list")


@pytest.mark.parametrize("target", ["elf", "mach-o", "pe"])
def test_a_consumer_is_checked_only_for_our_family(right, tmp_path, validate, target):
    imports = ["llama_decode", FUNCTIONS[0], "speculative_future", "mtp_draft"]
    consumer = cross_library(tmp_path / "consumer", target, ["run"], imports)
    assert validate(right[target], "--consumer", consumer) == {
        ("needed", "speculative_future"),
        ("retired", "mtp_draft"),
    }


def test_each_need_of_a_per_kind_client_gets_its_replacement(right, tmp_path, capsys):
    client = native_library(tmp_path / "client.so", stub_source(["run"], PER_KIND))
    assert main([str(right["elf"]), "--consumer", str(client), "--json"]) == 1
    advice = {f["symbol"]: f["advice"] for f in json.loads(capsys.readouterr().out)["findings"]}
    assert sorted(advice) == sorted(PER_KIND)
    assert advice["mtp_init"] == 'use speculative_init with kinds "draft-mtp"'
    assert advice["ngram_simple_init"] == 'use speculative_init with kinds "ngram-simple"'
    assert advice["ngram_accept"] == "use speculative_accept"
    assert all(any(name in text for name in FUNCTIONS) for text in advice.values())


@pytest.mark.slow
def test_symbols_agree_with_nm_on_system_libraries():
    from speculative_llama._exports.binary import is_binary, read_images

    found = {path.resolve() for path in Path("/usr/lib").glob("*/lib*.so.*") if path.is_file()}
    libraries = random.Random(0).sample(sorted(filter(is_binary, found)), 100)
    for library in libraries:
        listing = subprocess.check_output(["nm", "-D", "-g", "-P", library], text=True)
        rows = [line.split() for line in listing.splitlines()]
        symbols = [(row[0].partition("@")[0], row[1]) for row in rows if row[1:3] != ["A", "0"]]
        [image] = read_images(library)
        assert image.imports == {name for name, kind in symbols if kind in "Uwv"}, library
        assert image.exports == {name for name, kind in symbols if kind not in "Uwv"}, library
