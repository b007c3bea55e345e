"""The build's check of includes refuses what the architecture forbids."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[1] / "cmake/CheckLayers.cmake"


@pytest.mark.parametrize(
    ("file", "header", "allowed"),
    [
        ("cli/main.cc", "engine/dataset.h", True),
        ("cli/main.cc", "table/write/write.h", False),
        ("python/src/module.cc", "base/text.h", False),
        ("src/lakevec/c/tables.cc", "lakevec.h", True),
        ("src/lakevec/c/tables.cc", "search/search.h", False),
        ("jvm/src/main/cpp/natives.cc", "lakevec.hpp", True),
        ("jvm/src/main/cpp/natives.cc", "engine/dataset.h", False),
        ("src/lakevec/search/plan.h", "table/version/version.h", True),
        ("src/lakevec/table/read/scan.cc", "search/plan.h", False),
        ("src/lakevec/table/read/scan.cc", "table/write/write.h", False),
        ("src/lakevec/table/read/scan_test.cc", "table/write/write.h", True),
        ("src/lakevec/table/read/scan_test.cc", "search/plan.h", False),
        ("src/lakevec/ann/core/index.cc", "ann/ivf/ivf_index.h", False),
        ("src/lakevec/unlisted/file.cc", "base/text.h", False),
    ],
)
def test_an_include(tmp_path: Path, file: str, header: str, allowed: bool) -> None:
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f'#include <vector>\n#include "lakevec/{header}"  // Why.\n')
    command = ["cmake", f"-DROOT={tmp_path}", "-P", str(CHECK)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0) == allowed
    assert allowed or header in result.stderr
