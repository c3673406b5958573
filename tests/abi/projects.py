"""Copies of this project to edit, and runtimes that answer otherwise than the real one."""

import shutil

from speculative_llama._native.runtime import library_path
from tests.abi.binaries import CURRENT, HEADER_TEXT, native_library
from tools import HEADER, ROOT
from tools.abi.generate import generate


def project_with(root, header=HEADER_TEXT):
    """The binding and the other derived files, as they would be for this header."""
    shutil.copytree(ROOT / "bindings", root / "bindings", ignore=shutil.ignore_patterns("lib"))
    shutil.copytree(ROOT / "docs", root / "docs")
    (root / HEADER).parent.mkdir(parents=True)
    (root / HEADER).write_text(header, encoding="utf-8")
    generate(root)
    return root


def runtime_with(folder, source):
    """Symbols that `source` does not define are found in the real library, on which it depends."""
    real = library_path()
    # Outside a wheel, the library's soname carries its major version.
    versioned = folder / f"{real.name}.{CURRENT.version.major}"
    if not versioned.exists():
        versioned.symlink_to(real)
    flags = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{real.parent}:{folder}"]
    return native_library(folder / "altered.so", f'#include "speculative.h"\n{source}', *flags)


def runtime_of_version(folder, version, source=""):
    number = version.major * 65536 + version.minor
    return runtime_with(
        folder, f"uint32_t speculative_abi_version(void) {{ return {number}; }}\n{source}"
    )
