"""Everything that is shipped tells the version in CMakeLists.txt. Run by `make test-package`."""

import importlib.metadata
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import lakevec

ROOT = Path(__file__).parents[2]
VERSION = re.search(r"project\(lakevec VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]

PRINT_VERSIONS = r"""
#include <lakevec/lakevec.h>
#include <lakevec/version.h>
#include <stdio.h>

int main(void) {
  printf("%s %s %d.%d.%d\n", lakevec_version(), LAKEVEC_VERSION, LAKEVEC_VERSION_MAJOR,
         LAKEVEC_VERSION_MINOR, LAKEVEC_VERSION_PATCH);
}
"""


def words(*command, **arguments):
    return subprocess.check_output(command, text=True, **arguments).split()


def test_the_python_package():
    assert lakevec.__version__ == importlib.metadata.version("lakevec") == VERSION
    assert words(Path(sys.executable).with_name("lakevec"), "--version") == ["lakevec", VERSION]


def test_the_native_package(tmp_path):
    words("cmake", "--install", ROOT / "build/dev", "--prefix", tmp_path)
    assert words(tmp_path / "bin/lakevec", "--version") == ["lakevec", VERSION]

    libraries = next(tmp_path.rglob("liblakevec.so")).parent
    env = os.environ | {"PKG_CONFIG_PATH": libraries / "pkgconfig", "LD_LIBRARY_PATH": libraries}
    assert words("pkg-config", "--modversion", "lakevec", env=env) == [VERSION]
    for_cmake = libraries / "cmake/lakevec/lakevecConfigVersion.cmake"
    assert f'set(PACKAGE_VERSION "{VERSION}")' in for_cmake.read_text()

    flags = words("pkg-config", "--cflags", "--libs", "lakevec", env=env)
    words("cc", "-xc", "-", *flags, "-o", tmp_path / "versions", input=PRINT_VERSIONS)
    assert words(tmp_path / "versions", env=env) == [VERSION] * 3


@pytest.mark.parametrize("flavor", ["jni", "spark-3.5", "spark-4.0", "spark-4.1"])
def test_the_jars(flavor):
    with zipfile.ZipFile(ROOT / f"build/jvm/lakevec-{flavor}.jar") as jar:
        manifest = jar.read("META-INF/MANIFEST.MF").decode()
        for_maven = jar.read("META-INF/maven/lakevec/lakevec/pom.properties").decode()
    assert f"Implementation-Version: {VERSION}" in manifest.splitlines()
    assert f"version={VERSION}" in for_maven.splitlines()
