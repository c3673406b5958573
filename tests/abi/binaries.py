"""Real libraries and programs for the tests, built by zig for any target with no SDK."""

import struct
import subprocess
import sys

from tools import HEADER, ROOT
from tools.header import parse_header

HEADER_TEXT = (ROOT / HEADER).read_text(encoding="utf-8")
CURRENT = parse_header(HEADER_TEXT)
FUNCTIONS = [function.name for function in CURRENT.of_kind("function")]
PER_KIND = [
    "mtp_init",
    "mtp_init_with_draft_model",
    "ngram_simple_init",
    *(
        f"{family}_{verb}"
        for family in ("mtp", "ngram")
        for verb in ("begin", "process_batch", "draft", "accept", "free")
    ),
    "speculative_need_embd",
]
TARGETS = {
    "elf": "x86_64-linux-none",
    "elf-32-big-endian": "powerpc-linux-none",
    "mach-o": "aarch64-macos-none",
    "mach-o-intel": "x86_64-macos-none",
    "pe": "x86_64-windows-gnu",
}


def stub_source(exports, imports=()):
    """Each export calls every import. `internal` must never be seen."""
    calls = "".join(f"{name}();" for name in imports)
    return "\n".join(
        [
            "#ifdef _WIN32\n#define API __declspec(dllexport)",
            "int DllMainCRTStartup(void) { return 1; }",
            '#else\n#define API __attribute__((visibility("default")))\n#endif',
            '__attribute__((visibility("hidden"))) void internal(void) {}',
            *(f"void {name}(void);" for name in imports),
            *(f"API void {name}(void) {{ internal(); {calls} }}" for name in exports),
        ]
    )


def cross_library(path, target, exports, imports=()):
    flags = [
        "-target",
        TARGETS[target],
        "-dynamic",
        "-fno-compiler-rt",
        "-OReleaseSmall",
        f"-femit-bin={path}",
    ]
    if imports:
        provider = cross_library(path.with_name(f"provider-{path.name}"), target, imports)
        flags.append(f"{provider}.lib" if target == "pe" else "-fallow-shlib-undefined")
    if target == "pe":
        flags.append(f"-femit-implib={path}.lib")
    source = path.with_name(f"{path.name}.c")
    source.write_text(stub_source(exports, imports))
    subprocess.run([sys.executable, "-m", "ziglang", "build-lib", *flags, source], check=True)
    return path


def universal_library(path, *slices):
    """Joins thin Mach-O files as lipo does."""
    alignment = 14
    table, body = struct.pack(">II", 0xCAFEBABE, len(slices)), b""
    for thin in (each.read_bytes() for each in slices):
        body += bytes(-len(body) % (1 << alignment))
        offset = (1 << alignment) + len(body)
        table += struct.pack(
            ">5I", *struct.unpack_from("<II", thin, 4), offset, len(thin), alignment
        )
        body += thin
    path.write_bytes(table.ljust(1 << alignment, b"\0") + body)
    return path


def compile_c(path, source, *flags):
    """Builds for this machine, with its own compiler."""
    command = ["cc", "-x", "c", "-", "-x", "none", "-o", path, f"-I{(ROOT / HEADER).parent}"]
    subprocess.run([*command, *flags], input=source, text=True, check=True)
    return path


def native_library(path, source, *flags):
    return compile_c(path, source, "-shared", "-fPIC", *flags)
