"""Uses the wheel as a newcomer does: in clean environments, outside the checkout.

Run by `make test-wheel` and `make test-git-install`.
"""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tomllib
import zipfile
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()
EXAMPLE = re.findall(r"```python\n(.*?)```", README, re.S)[0]
COMMANDS = [
    shlex.split(line, comments=True)
    for line in re.findall(r"^lakevec \w+ items\b.*$", README, re.M)
]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OLDEST = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]

# With --strict, an ignore that silences nothing is an error.
TYPED_SCRIPT = """
from typing import assert_type

import lakevec

table = lakevec.open("items")
assert_type(table, lakevec.Table)
assert_type(table.info(), lakevec.Info)
table.search([1.0, 2.0], k=3)
table.search([1.0, 2.0], k="3")  # type: ignore[arg-type]
"""


def wheel() -> Path:
    (file,) = ROOT.glob("build/dist/*.whl")
    return file


class User:
    """Has a new virtual environment, a home folder, and none of this process's variables."""

    def __init__(
        self, folder: Path, *requirements: str | Path, python: str | Path = sys.executable
    ) -> None:
        self.home = folder
        self.prefix = folder / "environment"
        self.python = self.prefix / "bin/python"
        subprocess.run([python, "-m", "venv", "--without-pip", self.prefix], check=True)
        pip = [sys.executable, "-m", "pip", "--python", str(self.python), "--quiet"]
        subprocess.run([*pip, "install", "--no-compile", *requirements], cwd=folder, check=True)

    def attempt(self, *command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        variables |= {"HOME": str(self.home), "PATH": str(self.python.parent)}
        # Old releases of NumPy need these on new processors.
        variables |= {name: value for name, value in os.environ.items() if "OPENBLAS" in name}
        return subprocess.run(
            command, cwd=self.home, env=variables, capture_output=True, text=True, timeout=300
        )

    def run(self, *command: str | Path, **variables: str) -> str:
        result = self.attempt(*command, **variables)
        assert result.returncode == 0, result.stderr
        return result.stdout


@pytest.fixture(
    scope="module", params=["oldest", "newest", pytest.param("git", marks=pytest.mark.git)]
)
def user(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> User:
    """Has run the README's example."""
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "git":
        user = User(folder, f"git+{ROOT.as_uri()}")
    else:
        user = User(folder, wheel(), *(OLDEST if request.param == "oldest" else []))
    (folder / "example.py").write_text(EXAMPLE)
    user.run("python", "example.py")
    return user


def test_the_readme_works(user: User) -> None:
    nearest = "import lakevec; print(lakevec.open('items').search(like=42, k=1).num_rows)"
    assert user.run("python", "-c", nearest) == "1\n"
    assert COMMANDS
    for command in COMMANDS:
        assert user.run(*command)


@pytest.mark.parametrize("user", ["newest"], indirect=True)
def test_no_library_exports_an_openssl(user: User) -> None:
    libraries = list(user.prefix.glob("lib/*/site-packages/lakevec/lib/*.so*"))
    assert libraries
    listing = subprocess.check_output(["nm", "-D", "--defined-only", *libraries], text=True)
    assert re.findall(r" (?:BIO|CRYPTO|EVP|SSL)_\w+", listing) == []


def test_the_program_is_native(user: User) -> None:
    assert (user.prefix / "bin/lakevec").read_bytes()[:4] == b"\x7fELF"


def allowed_by_manylinux() -> set[str]:
    policies = json.loads((files("auditwheel") / "policy/manylinux-policy.json").read_text())
    return set(max(policies, key=lambda policy: policy["priority"])["lib_whitelist"])


def loaded(user: User, *command: str | Path) -> set[Path]:
    result = user.attempt(*command, LD_DEBUG="libs")
    assert result.returncode == 0, result.stderr
    return set(map(Path, re.findall(r"calling init: (\S+)", result.stderr)))


def test_only_what_manylinux_allows_comes_from_the_system(user: User) -> None:
    by_program = loaded(user, "lakevec", "search", "items", "--like", "42")
    by_package = loaded(user, "python", "-c", "import lakevec; lakevec.open('items').verify()")
    # The interpreter's own modules use what they like, such as OpenSSL.
    modules = "import sys, lakevec; print(*sys.stdlib_module_names & sys.modules.keys(), sep=',')"
    by_package -= loaded(user, "python", "-c", "import " + user.run("python", "-c", modules))
    for libraries in by_program, by_package:
        assert any(library.name.startswith("liblakevec_arrow") for library in libraries)
        outside = {file.name for file in libraries if not file.is_relative_to(user.prefix)}
        assert {name for name in outside if not name.startswith("ld-")} <= allowed_by_manylinux()


@pytest.fixture
def endpoint() -> Iterator[str]:
    """An address that is ours, and refuses connections."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        holder.shutdown(socket.SHUT_RDWR)
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


def test_only_s3_needs_libcurl(user: User, tmp_path: Path, endpoint: str) -> None:
    (tmp_path / "libcurl.so.4").touch()  # Hides the system's.
    variables = {
        "LD_LIBRARY_PATH": str(tmp_path),
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "key",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "AWS_REGION": "us-east-1",
    }
    script = "import lakevec, sys; print(lakevec.open(sys.argv[1]).info())"
    for command in ["lakevec", "info"], ["python", "-c", script]:
        assert user.run(*command, "items", **variables)
        result = user.attempt(*command, "s3://lake/items", **variables)
        assert result.returncode > 0
        assert "S3 needs libcurl 7.61 or later (on Debian, libcurl4)" in result.stderr


@pytest.mark.parametrize("user", ["newest"], indirect=True)
def test_a_script_is_type_checked(user: User) -> None:
    (user.home / "typed.py").write_text(TYPED_SCRIPT)
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", str(user.python)]
    assert user.attempt(*mypy, "typed.py").stdout.startswith("Success")


def test_the_tag_and_the_contents() -> None:
    tag = wheel().stem.split("-")[-1].split(".")[0]
    assert tag.startswith("manylinux_2_")
    assert int(tag.split("_")[2]) <= 34, "RHEL 9 and Amazon Linux 2023 could not install it"
    if sys.version_info >= (3, 12):
        assert "-cp312-abi3-" in wheel().name
    audit = subprocess.check_output(["auditwheel", "show", wheel()], text=True)
    assert f'the following platform tag: "{tag}"' in " ".join(audit.split())
    with zipfile.ZipFile(wheel()) as archive:
        names = archive.namelist()
    assert {"lakevec/py.typed", "lakevec/_core.pyi"} <= set(names)
    assert not [name for name in names if name.startswith("lakevec.libs")], "not carried by CMake"
    licensed = {Path(name).parent.name for name in names if re.search("/licenses/.+/.", name)}
    debian = {
        "libcli11",
        "libfmt",
        "libhwy",
        "libmd",
        "libpugixml",
        "libroaring",
        "libsimdjson",
        "libsodium",
        "libstemmer",
        "libutf8proc",
        "nlohmann-json3",
    }
    assert licensed == {"nanobind", "pyarrow", *debian}
