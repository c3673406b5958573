"""Makes the runtime bundle for authors of bindings.

It holds all that a program needs to generate without Python, and works wherever it is unpacked.
"""

import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from speculative_llama._exports import findings
from speculative_llama.builds import cmake, cmake_build
from speculative_llama.llama_server import server_program
from speculative_llama.upstream import cache_folder, installed_host, llama_cpp_source
from tools import UnusableInput
from tools.abi.builds import offer, working_build
from tools.abi.history import package_version, sha256, write_json
from tools.abi.snapshot import take_snapshot
from tools.header import read_header

_RELOCATABLE = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_LIBDIR=lib"]
# llama.cpp picks, as it starts, the best of its CPU backends that the processor runs.
_ANY_PROCESSOR = [
    *("-DGGML_NATIVE=OFF", "-DGGML_BACKEND_DL=ON", "-DGGML_CPU_ALL_VARIANTS=ON"),
    *("-DCMAKE_INSTALL_BINDIR=lib", "-DCMAKE_INSTALL_RPATH=$ORIGIN", "-DLLAMA_BUILD_MTMD=ON"),
    *(f"-DLLAMA_BUILD_{part}=OFF" for part in ("COMMON", "TOOLS", "TESTS", "EXAMPLES", "APP")),
]


def make_bundle(root: Path, output: Path) -> Path:
    """Of the working tree, which must be the one that is installed. Returns the archive."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise UnusableInput("the bundle is made on, and for, Linux on x86-64")
    version = package_version(root)
    name = f"speculative-runtime-{version}-linux-x86_64"
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, name)
        _install_libraries(root, bundle)
        # The server seeks backends and libraries beside its own file.
        shutil.copy(server_program(), bundle / "lib")
        (bundle / "bin").mkdir()
        (bundle / "bin/llama-server").symlink_to("../lib/llama-server")
        _add_sources(root, bundle)
        offered = offer(working_build(root))
        header = read_header(root)
        write_json(bundle / f"abi/{version}.json", take_snapshot(header, offered))
        contract = findings.own_contract(each.name for each in header.of_kind("function"))
        library = findings.read_library(bundle / "lib/libspeculative.so")
        if found := findings.check(library, contract, [bundle / "lib/llama-server"]):
            raise UnusableInput(f"the bundle's exports are wrong: {'; '.join(map(str, found))}")
        write_json(bundle / "manifest.json", _manifest(bundle, version, offered))
        output.mkdir(parents=True, exist_ok=True)
        return Path(
            shutil.make_archive(
                str(output / name), "gztar", scratch, name, owner="root", group="root"
            )
        )


def _install_libraries(root: Path, bundle: Path) -> None:
    ours = [f"-DSPECULATIVE_LLAMA_CPP_SOURCE={llama_cpp_source()}"]
    for source, build, options in [
        (
            llama_cpp_source(),
            cache_folder() / f"any-processor-{installed_host().version}",
            _ANY_PROCESSOR,
        ),
        (root / "native", root / "build/bundle", ours),
    ]:
        cmake_build(source, build, "all", [*_RELOCATABLE, *options])
        cmake("the bundle", "--install", build, "--prefix", bundle, "--strip")
    # llama.cpp's own names the folder that it was configured for.
    described = bundle / "lib/pkgconfig/llama.pc"
    text = described.read_text()
    prefix = text.partition("\n")[0].removeprefix("prefix=")
    described.write_text(text.replace(prefix, "${pcfiledir}/../.."))


def _add_sources(root: Path, bundle: Path) -> None:
    shutil.rmtree(bundle / "share")
    unbuilt = shutil.ignore_patterns("target")
    shutil.copytree(root / "native/examples", bundle / "examples", ignore=unbuilt)
    notices = shutil.copytree(root / "native/licenses", bundle / "licenses")
    shutil.copy(root / "LICENSE", notices / "speculative-llama.txt")
    vendor = llama_cpp_source() / "vendor"
    for notice in sorted(vendor.rglob("LICENSE*")):
        shutil.copy(notice, notices / f"{notice.parent.name}.txt")


def _manifest(bundle: Path, version: str, offered: dict[str, Any]) -> dict[str, Any]:
    describe = ["git", "-C", str(llama_cpp_source()), "tag", "--points-at", "HEAD"]
    tags = subprocess.run(describe, capture_output=True, text=True).stdout.split()
    described = (bundle / "lib/pkgconfig/llama.pc").read_text()
    files = [path for path in sorted(bundle.rglob("*")) if path.is_file() and not path.is_symlink()]
    return {
        "version": version,
        "abi": offered["abi"],
        "llama_cpp_commit": offered["llama_cpp_commit"],
        "llama_cpp_tag": tags[0] if tags else None,
        "llama_cpp_version": re.findall("^Version: (.*)", described, re.MULTILINE)[0],
        "llama_cpp_python": offered["llama_cpp_python"],
        "libc": " ".join(platform.libc_ver()),
        "sha256": {path.relative_to(bundle).as_posix(): sha256(path) for path in files},
    }
