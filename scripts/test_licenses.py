"""The jars have the wheel's licences for all that they carry. Run by `make test-package`."""

import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The Python extension and the program are not in the jars.
ONLY_IN_THE_WHEEL = ("nanobind/", "libcli11/")


def licenses_in(archive: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(archive) as files:
        names = [name for name in files.namelist() if "/licenses/" in name and name[-1] != "/"]
        return {name.partition("/licenses/")[2]: files.read(name) for name in names}


def assert_has_the_wheels_licenses(jar: Path, wheel: Path) -> None:
    found = licenses_in(jar)
    expected = licenses_in(wheel).items()
    assert found == {
        name: text for name, text in expected if not name.startswith(ONLY_IN_THE_WHEEL)
    }
    assert found["LICENSE"] == (ROOT / "LICENSE").read_bytes()
    assert b"Apache Arrow" in found["pyarrow/NOTICE.txt"]

    with zipfile.ZipFile(jar) as files:
        (listing,) = (name for name in files.namelist() if name.endswith("/libraries"))
        libraries = files.read(listing).decode().split()
    carried = {library.replace("lakevec_", "").partition(".")[0] for library in libraries}
    unlicensed = {library for library in carried if f"{library}/copyright" not in found}
    assert unlicensed == {"libjni", "libarrow", "libarrow_compute", "libparquet"}  # Checked above.


@pytest.mark.parametrize("flavor", ["jni", "spark-3.5", "spark-4.0", "spark-4.1"])
def test_the_jars(flavor: str) -> None:
    (wheel,) = ROOT.glob("build/unaudited/*.whl")
    assert_has_the_wheels_licenses(ROOT / f"build/jvm/lakevec-{flavor}.jar", wheel)
