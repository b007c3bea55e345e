"""A build that lacks system packages names them all at once. Run by `make test-package`."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "CLI11": "libcli11-dev",
    "CURL": "libcurl4-openssl-dev",
    "fmt": "libfmt-dev",
    "hwy": "libhwy-dev",
    "Md": "libmd-dev",
    "nlohmann_json": "nlohmann-json3-dev",
    "Python": "python3-dev",
    "pugixml": "libpugixml-dev",
    "roaring": "libroaring-dev",
    "simdjson": "libsimdjson-dev",
    "Sodium": "libsodium-dev",
    "Snowball": "libstemmer-dev",
    "Utf8proc": "libutf8proc-dev",
    "ZLIB": "zlib1g-dev",
}


def asked_for(folder: Path, hidden: list[str], **environment: str) -> set[str]:
    """The packages that pip's output tells the user to install."""
    command = [sys.executable, "-m", "pip", "wheel", "--no-build-isolation", "--no-deps", str(ROOT)]
    command += [
        f"--config-settings=cmake.define.CMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in hidden
    ]
    result = subprocess.run(
        command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode != 0
    (names,) = re.findall(r"apt-get install (.*)", result.stderr)
    return set(names.split())


def test_everything_is_missing(tmp_path: Path) -> None:
    names = asked_for(tmp_path, list(PACKAGES), CXX=str(tmp_path / "g++"))
    assert names == {"g++", *PACKAGES.values()}


def test_only_the_compiler_is_missing(tmp_path: Path) -> None:
    assert asked_for(tmp_path, [], CXX=str(tmp_path / "g++")) == {"g++"}


def test_only_some_libraries_are_missing(tmp_path: Path) -> None:
    assert asked_for(tmp_path, ["fmt", "Python"]) == {"libfmt-dev", "python3-dev"}
