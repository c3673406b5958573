"""Builds the library for other platforms with zig, and validates each one's exports."""

import argparse
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from speculative_llama._exports import findings
from speculative_llama.builds import cmake_build
from speculative_llama.upstream import cache_folder, installed_host, llama_cpp_source
from tools import ROOT
from tools.header import read_header

# These builds are for checking, so they are made quickly.
_UNOPTIMISED = "-O0 -g0 -DNDEBUG -fno-sanitize=undefined"


# For MinGW, llama.cpp exports every symbol. zig's own start-up code must not be among them.
_NO_STARTUP_EXPORTS = r"""
__asm__(".section .drectve\n"
        ".ascii \" -exclude-symbols:atexit,_CRT_INIT,__mingw_module_is_dll\"\n.text");
"""


@dataclass(frozen=True)
class Platform:
    zig_target: str
    system: str
    processor: str
    library: str

    def tool(self, name: str) -> Path:
        """One of zig's programs, as the single file that CMake wants."""
        path = cache_folder() / "cross" / self.zig_target / name
        target = [] if name in ("ar", "ranlib") else ["-target", self.zig_target]
        command = shlex.join([sys.executable, "-m", "ziglang", name, *target])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o755)
        return path

    def build_library(self) -> Path:
        build = ROOT / "build/cross" / f"{self.zig_target}-{installed_host().version}"
        source = f"-DSPECULATIVE_LLAMA_CPP_SOURCE={llama_cpp_source()}"
        self._build(ROOT / "native", build, "speculative", source, "-DSPECULATIVE_WERROR=ON")
        return build / self.library

    def build_llama_cpp(self) -> Path:
        """The folder of its libraries."""
        build = cache_folder() / "cross" / f"{self.zig_target}-{installed_host().version}"
        parts = ("COMMON", "TOOLS", "TESTS", "EXAMPLES", "APP")
        off = ["GGML_NATIVE", "GGML_OPENMP", *(f"LLAMA_BUILD_{part}" for part in parts)]
        options = ["-DBUILD_SHARED_LIBS=ON", *(f"-D{name}=OFF" for name in off)]
        if self.system == "Windows":
            (source := self.tool("cc").with_name("exports.c")).write_text(_NO_STARTUP_EXPORTS)
            subprocess.run([self.tool("cc"), "-c", source, "-o", f"{source}.obj"], check=True)
            options.append(f"-DCMAKE_SHARED_LINKER_FLAGS={source}.obj")
        self._build(llama_cpp_source(), build, "llama", *options)
        return build / "bin"

    def _build(self, source: Path, build: Path, target: str, *options: str) -> None:
        tools = {"C_COMPILER": "cc", "CXX_COMPILER": "c++", "AR": "ar", "RANLIB": "ranlib"}
        settings = {name: str(self.tool(tool)) for name, tool in tools.items()} | {
            "SYSTEM_NAME": self.system,
            "SYSTEM_PROCESSOR": self.processor,
            "BUILD_TYPE": "Release",
            "C_FLAGS_RELEASE": _UNOPTIMISED,
            "CXX_FLAGS_RELEASE": _UNOPTIMISED,
            "LINK_DEPENDS_USE_LINKER": "OFF",
            "INSTALL_NAME_TOOL": "true",
        }
        defines = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
        build.parent.mkdir(parents=True, exist_ok=True)
        cmake_build(source, build, target, [*defines, *options])


PLATFORMS = {
    "windows-x86_64": Platform("x86_64-windows-gnu", "Windows", "AMD64", "speculative.dll"),
    "macos-arm64": Platform("aarch64-macos.13.3", "Darwin", "arm64", "libspeculative.dylib"),
    "linux-aarch64": Platform("aarch64-linux-gnu.2.28", "Linux", "aarch64", "libspeculative.so"),
}


def wrong_exports(library: Path) -> list[str]:
    contract = findings.own_contract(each.name for each in read_header(ROOT).of_kind("function"))
    found = map(str, findings.check(findings.read_library(library), contract))
    # For macOS zig ignores a list of exports, and links in a C++ library with `new` and `delete`.
    return [each for each in found if not re.match(r"leaked: _Z(n[aw]|d[al]).*Mach-O", each)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.cross_build", description=__doc__)
    parser.add_argument("platforms", nargs="*", choices=PLATFORMS, help="default: all")
    status = 0
    for name in parser.parse_args().platforms or PLATFORMS:
        try:
            library = PLATFORMS[name].build_library()
        except (RuntimeError, subprocess.CalledProcessError) as error:
            parser.exit(2, f"{name}: {error}\n")
        found = wrong_exports(library)
        print(library, *(found or ["its exports are right"]), sep="\n  ")
        status |= bool(found)
    return status


if __name__ == "__main__":
    sys.exit(main())
