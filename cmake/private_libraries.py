"""Copies shared libraries so that they cannot be confused with the originals.

Usage: private_libraries.py FOLDER LIBRARY..., each under its soname. Prints a CMake list of copies.
"""

import mmap
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SHT_DYNSYM = 11
STB_WEAK = 2
STB_GNU_UNIQUE = 10


def demote_unique_symbols(library: Path) -> None:
    """Makes GNU "unique" symbols weak: the loader shares unique ones even under RTLD_LOCAL."""
    with library.open("r+b") as file, mmap.mmap(file.fileno(), 0) as elf:
        (sections,) = struct.unpack_from("<Q", elf, 0x28)
        section_size, section_count = struct.unpack_from("<HH", elf, 0x3A)
        for header in range(sections, sections + section_count * section_size, section_size):
            kind, start, size, symbol_size = struct.unpack_from("<4xI16xQQ16xQ", elf, header)
            if kind != SHT_DYNSYM:
                continue
            for info in range(start + 4, start + size, symbol_size):
                if elf[info] >> 4 == STB_GNU_UNIQUE:
                    elf[info] = STB_WEAK << 4 | elf[info] & 0xF


def rename_symbols(library: Path, patchelf: str, rename: Callable[[str], str]) -> None:
    """Renames the functions and variables that the library defines."""
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    entries = [line.split()[-2:] for line in listing.splitlines()]
    symbols = [name.partition("@")[0] for kind, name in entries if kind != "A"]
    with tempfile.NamedTemporaryFile("w") as renames:
        for symbol in symbols:
            if rename(symbol) != symbol:
                print(symbol, rename(symbol), file=renames)
        renames.flush()
        subprocess.run([patchelf, "--rename-dynamic-symbols", renames.name, library], check=True)


def in_own_simdjson(symbol: str) -> str:
    """In the namespace lakevec_simdjson: Dependencies.cmake says why."""
    return symbol.replace("8simdjson", "16lakevec_simdjson")


def with_c_names_hidden(symbol: str) -> str:
    """pyarrow's Parquet exports a whole OpenSSL. In a program that links Parquet, that would
    capture the calls of the system's libssl, and crash it if the versions differ."""
    return symbol if symbol.startswith("_") else f"lakevec_parquet_{symbol}"


def private_name(library: Path) -> str:
    return library.name.replace("lib", "liblakevec_", 1)


def copy_privately(library: Path, siblings: list[Path], folder: Path) -> Path:
    copy = folder / private_name(library)
    changed = max(source.stat().st_mtime for source in (library, Path(__file__)))
    if copy.exists() and copy.stat().st_mtime > changed:
        return copy
    patchelf = shutil.which("patchelf", path=Path(sys.executable).parent) or "patchelf"
    draft = copy.with_name(copy.name + ".tmp")
    shutil.copy(library, draft)
    demote_unique_symbols(draft)
    if library.name.startswith("libsimdjson"):
        rename_symbols(draft, patchelf, in_own_simdjson)
    if library.name.startswith("libparquet"):
        rename_symbols(draft, patchelf, with_c_names_hidden)
    subprocess.run([patchelf, "--set-soname", copy.name, draft], check=True)
    for sibling in siblings:
        rename = ["--replace-needed", sibling.name, private_name(sibling)]
        subprocess.run([patchelf, *rename, draft], check=True)
    return draft.replace(copy)


def main() -> None:
    folder, *originals = map(Path, sys.argv[1:])
    folder.mkdir(parents=True, exist_ok=True)
    print(";".join(str(copy_privately(library, originals, folder)) for library in originals))


if __name__ == "__main__":
    main()
