"""The wheel and the jars of `make release` run on glibc 2.28. Run by `make test-release`.

An old system is imitated by starting each program through the loader of the compiler's sysroot,
with that glibc and GCC 7's libstdc++ on the library path.
"""

import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from test_licenses import assert_has_the_wheels_licenses
from test_wheel import COMMANDS, EXAMPLE, ROOT, User, allowed_by_manylinux, loaded

RELEASE = ROOT / "build/release"
TOOLS = ROOT / "build/manylinux-tools"
GLIBC = TOOLS / "x86_64-conda-linux-gnu/sysroot/lib64"
RUNTIME = ROOT / "build/manylinux-runtime/lib"
OLD_LOADER = [str(GLIBC / "ld-linux-x86-64.so.2"), "--library-path", f"{GLIBC}:{RUNTIME}"]
LAST_ALLOWED = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}

# The error is raised by Parquet, and crosses lakevec's code as a C++ exception.
DAMAGED_FILE = """
import lakevec, pathlib

pathlib.Path("bad.parquet").write_bytes(b"PAR1" + b"\\xff" * 64 + b"\\x40\\0\\0\\0PAR1")
try:
    lakevec.create("bad", "bad.parquet")
except lakevec.Error as error:
    print(error)
"""

# Without glibc 2.30, libstdc++ waits by the system clock, and a far deadline can overflow into a
# loop that never sleeps. This script ends once only its own thread is running.
IDLE_THREADS = """
import lakevec, numpy, pathlib, time

lakevec.configure(threads=2)
table = lakevec.open("items")
table.search(numpy.ones((256, 64)))
tasks = pathlib.Path("/proc/self/task")
while [(task / "stat").read_text().split()[2] for task in tasks.iterdir()].count("R") > 1:
    time.sleep(0.05)
"""

COUNT_IN_JAVA = """
import lakevec.*;

class Count {
  public static void main(String[] arguments) {
    try (Engine engine = new Engine(2, 64 << 20);
        Table table = Table.open(arguments[0], engine, null, Table.PointInTime.LATEST)) {
      System.out.println(table.count(null, new Filter("id < ?", 10)));
    }
  }
}
"""


def wheel() -> Path:
    (file,) = RELEASE.glob("*.whl")
    return file


def on_old_system(user: User, program: str, *arguments: str) -> list[str]:
    return [*OLD_LOADER, str(user.prefix / "bin" / program), *arguments]


@pytest.fixture(scope="module", params=["manylinux-tools", "new-python"])
def user(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> User:
    """Has run the README's example on the old system, with the building Python or a later one."""
    python = ROOT / "build" / request.param / "bin/python"
    user = User(tmp_path_factory.mktemp(request.param), wheel(), python=python)
    user.run(*on_old_system(user, "python", "-c", EXAMPLE))
    return user


def test_the_tag() -> None:
    assert wheel().name.endswith("-cp312-abi3-manylinux_2_28_x86_64.whl")
    audit = subprocess.check_output(
        [sys.executable, "-m", "auditwheel", "show", wheel()], text=True
    )
    assert 'the following platform tag: "manylinux_2_28_x86_64"' in " ".join(audit.split())
    with zipfile.ZipFile(wheel()) as archive:
        assert not [name for name in archive.namelist() if name.startswith("lakevec.libs")]


def test_the_old_system_has_only_old_libraries(user: User) -> None:
    for command in ["lakevec", "info", "items"], ["python", "-c", EXAMPLE.splitlines()[0]]:
        libraries = loaded(user, *on_old_system(user, *command))
        folders = {library.name: library.parent for library in libraries}
        assert folders["libc.so.6"] == GLIBC
        assert folders["libstdc++.so.6"] == folders["libgcc_s.so.1"] == RUNTIME


def test_the_program_answers_alike_on_the_old_system_and_on_this_one(user: User) -> None:
    for command in COMMANDS:
        assert user.run(*on_old_system(user, *command))
    search = ["lakevec", "search", "items", "--like", "42", "-k", "5", "--format", "csv"]
    hits = user.run(*search)
    assert len(hits.splitlines()) == 6
    assert hits == user.run(*on_old_system(user, *search))


def test_an_exception_crosses_from_arrow(user: User) -> None:
    for command in on_old_system(user, "python"), ["python"]:
        assert "thrift" in user.run(*command, "-c", DAMAGED_FILE)


def test_idle_threads_sleep(user: User) -> None:
    user.run(*on_old_system(user, "python", "-c", IDLE_THREADS))


def unpack_libraries(jar: Path, folder: Path) -> list[Path]:
    """Unpacks those that the jar's loader would."""
    with zipfile.ZipFile(jar) as archive:
        names = archive.read("lakevec/linux-x86_64/libraries").decode().split()
        return [Path(archive.extract(f"lakevec/linux-x86_64/{name}", folder)) for name in names]


def test_the_jars_have_licenses_and_need_only_what_manylinux_allows(tmp_path: Path) -> None:
    jars = list(RELEASE.glob("*.jar"))
    assert jars
    for jar in jars:
        assert_has_the_wheels_licenses(jar, wheel())
        libraries = unpack_libraries(jar, tmp_path / jar.stem)
        listing = subprocess.check_output(["readelf", "--dynamic", "-V", *libraries], text=True)
        needed = set(re.findall(r"Shared library: \[(?!ld-)(.*)\]", listing))
        assert needed - {library.name for library in libraries} <= allowed_by_manylinux()
        assert str(ROOT) not in " ".join(re.findall(r"Library r(?:un)?path: .*", listing))
        for family, last in LAST_ALLOWED.items():
            versions = re.findall(rf"Name: {family}_([\d.]+)", listing)
            assert max(tuple(map(int, version.split("."))) for version in versions) <= last


@pytest.mark.parametrize("user", ["manylinux-tools"], indirect=True)
def test_the_jar_loads_on_the_old_system_and_runs_on_this_one(user: User, tmp_path: Path) -> None:
    jar = RELEASE / "lakevec-jni.jar"
    library = unpack_libraries(jar, tmp_path)[0].with_name("liblakevec_jni.so")
    # ctypes binds every symbol at once.
    user.run(*on_old_system(user, "python", "-c", f"import ctypes; ctypes.CDLL({str(library)!r})"))

    (tmp_path / "Count.java").write_text(COUNT_IN_JAVA)
    java = ["java", "-cp", str(jar), str(tmp_path / "Count.java"), str(user.home / "items")]
    assert subprocess.check_output(java, text=True) == "9\n"  # The example deleted id 7.
