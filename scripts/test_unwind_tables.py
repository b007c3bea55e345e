"""Every function of the binaries that users get can be unwound through.

The unwinder finds a function's entry by its start address, in the search table of .eh_frame_hdr. An
entry of no length that shares an address can hide the real one, and a throw through that function
then aborts the process. cmake/Toolchain.cmake says how such entries arise.
"""

import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = Path(str(files("lakevec")))
BINARIES = {
    "program": (Path(sys.executable).parent, "lakevec"),
    "python": (PACKAGE, "_core*.so"),
    "c": (ROOT / "build/dev", "**/liblakevec.so"),
    "jni": (ROOT / "build/dev/jvm/resources", "**/liblakevec_jni.so"),
}


@pytest.mark.parametrize("name", BINARIES)
def test_no_unwind_entry_is_empty(name: str) -> None:
    folder, pattern = BINARIES[name]
    binary = next(folder.glob(pattern))
    frames = subprocess.check_output(["readelf", "--debug-dump=frames,no-follow-links", binary])
    ranges = re.findall(rb"FDE cie=\w+ pc=(\w+)\.\.(\w+)", frames)
    assert len(ranges) > 1000
    assert [start for start, end in ranges if start == end] == []
