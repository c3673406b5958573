"""Reads the dynamic symbols of ELF, Mach-O and PE files, on any host.

Each format's library is imported on use: the imports take longer than the check does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speculative_llama.errors import FileError

_DF_1_PIE = 0x08000000


@dataclass(frozen=True)
class Image:
    """A binary, or one slice of a universal file. Names are as C spells them."""

    target: str
    is_library: bool
    exports: frozenset[str]
    imports: frozenset[str]


def is_binary(path: Path) -> bool:
    return _reader(path) is not None


def read_images(path: Path) -> list[Image]:
    reader = _reader(path)
    if reader is None:
        problem = "is not an ELF, Mach-O or PE file" if path.stat().st_size else "is empty"
        raise FileError(f"{path} {problem}: name a shared library")
    try:
        return reader(path)
    except FileError, ImportError:
        raise
    except Exception as error:  # The parsers raise whatever a damaged field leads to.
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise FileError(f"{path} is truncated or damaged ({reason})") from error


def _reader(path: Path) -> Callable[[Path], list[Image]] | None:
    with path.open("rb") as file:
        magic = file.read(4).hex()
    if magic == "7f454c46":
        return _read_elf
    if magic in {"feedface", "feedfacf", "cefaedfe", "cffaedfe", "cafebabe", "cafebabf"}:
        return _read_mach_o
    return _read_pe if magic.startswith("4d5a") else None


def _require_bytes(path: Path, ends: Iterable[int]) -> None:
    """A cut file can keep its symbol table whole, so its own extents are checked."""
    size, needed = path.stat().st_size, max(ends, default=0)
    if size < needed:
        raise FileError(f"{path} is truncated: it has {size} of at least {needed} bytes")


def _read_elf(path: Path) -> list[Image]:
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        elf: Any = ELFFile(file)
        _require_bytes(path, [elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"]])
        _require_bytes(path, (each["p_offset"] + each["p_filesz"] for each in elf.iter_segments()))
        dynamic = next(elf.iter_segments("PT_DYNAMIC"), None)
        if dynamic is None:
            raise FileError(f"{path} has no dynamic symbols: it is an object or static file")
        is_program = any(tag["d_val"] & _DF_1_PIE for tag in dynamic.iter_tags("DT_FLAGS_1"))
        # Section headers are optional; the segment is slower to read.
        table = next(elf.iter_sections("SHT_DYNSYM"), dynamic)
        exports, imports = set(), set()
        for symbol in table.iter_symbols():
            if symbol["st_info"]["bind"] == "STB_LOCAL":
                continue
            if symbol["st_shndx"] == "SHN_UNDEF":
                imports.add(symbol.name)
            elif (symbol["st_shndx"], symbol["st_value"]) != ("SHN_ABS", 0):  # A version's name.
                exports.add(symbol.name)
        is_library = elf["e_type"] == "ET_DYN" and not is_program
        target = f"ELF {elf.get_machine_arch()}"
        return [Image(target, is_library, frozenset(exports), frozenset(imports))]


def _read_mach_o(path: Path) -> list[Image]:
    from macholib import mach_o
    from macholib.MachO import MachO
    from macholib.SymbolTable import SymbolTable

    file = MachO(str(path), allow_unknown_load_commands=True)
    if not file.headers:
        raise FileError(f"{path} is a universal file with no slices")
    images = []
    for part in file.headers:
        segments = [command for _, command, _ in part.commands if hasattr(command, "fileoff")]
        _require_bytes(path, (part.offset + each.fileoff + each.filesize for each in segments))
        exports: set[str] = set()
        imports: set[str] = set()
        for entry, name in SymbolTable(file, part).nlists:
            if entry.n_type & (mach_o.N_STAB | mach_o.N_PEXT | mach_o.N_EXT) == mach_o.N_EXT:
                is_defined = entry.n_type & mach_o.N_TYPE != mach_o.N_UNDF
                (exports if is_defined else imports).add(name.decode().removeprefix("_"))
        target = f"Mach-O {mach_o.CPU_TYPE_NAMES.get(part.header.cputype, part.header.cputype)}"
        is_library = part.header.filetype in (mach_o.MH_DYLIB, mach_o.MH_BUNDLE)
        images.append(Image(target, is_library, frozenset(exports), frozenset(imports)))
    return images


def _read_pe(path: Path) -> list[Image]:
    import pefile

    with pefile.PE(str(path), fast_load=True, max_symbol_exports=1 << 16) as pe:
        if len(pe.sections) < pe.FILE_HEADER.NumberOfSections:
            raise FileError(f"{path} is truncated or damaged (its sections are incomplete)")
        _require_bytes(path, (each.PointerToRawData + each.SizeOfRawData for each in pe.sections))
        tables = [f"DIRECTORY_ENTRY_{name}" for name in ("EXPORT", "IMPORT", "DELAY_IMPORT")]
        pe.parse_data_directories([pefile.DIRECTORY_ENTRY[f"IMAGE_{name}"] for name in tables])
        exported, imported, delayed = (getattr(pe, name, []) for name in tables)
        exports = _pe_names(getattr(exported, "symbols", []))
        imports = _pe_names(symbol for dll in imported + delayed for symbol in dll.imports)
        machine = str(pefile.MACHINE_TYPE.get(pe.FILE_HEADER.Machine, pe.FILE_HEADER.Machine))
        target = f"PE {machine.removeprefix('IMAGE_FILE_MACHINE_')}"
        return [Image(target, pe.is_dll(), exports, imports)]


def _pe_names(symbols: Iterable[Any]) -> frozenset[str]:
    return frozenset(each.name.decode() if each.name else f"#{each.ordinal}" for each in symbols)
