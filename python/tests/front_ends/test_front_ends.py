"""Every front end runs script.txt, and must give the outcomes that it lists.

It needs the library in build/dev and the jars, so `make test-package` runs it.
"""

import json
import os
import subprocess
from pathlib import Path

import pytest
from script_drivers import drive_command_line, drive_python

import lakevec

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
SCRIPT = HERE / "script.txt"


def run(*command):
    return subprocess.check_output(command, text=True).splitlines()


def drive_compiled(compiler, standard, source):
    def drive(script, inputs, location):
        program, library = location.with_name("driver"), ROOT / "build/dev/lib"
        flags = [f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
        linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-llakevec"]
        run(compiler, *flags, f"-I{ROOT}/include", HERE / source, *linking, "-o", program)
        return run(program, script, inputs, location)

    return drive


def drive_java(*paths):
    jars = f"{ROOT}/build/jvm/lakevec-jni.jar:{ROOT}/build/jvm/jni/lakevec-jni-tests.jar"
    return run("java", "-Xcheck:jni", "-cp", jars, "lakevec.ScriptDriver", *paths)


DRIVERS = {
    "command-line": drive_command_line,
    "python": drive_python,
    "c": drive_compiled("cc", "c99", "driver.c"),
    "c++": drive_compiled(os.environ.get("CXX") or "c++", "c++17", "driver.cc"),
    "java": drive_java,
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """inputs.csv as a table. Scanning it gives a driver Arrow streams without an Arrow library."""
    path = tmp_path_factory.mktemp("inputs") / "table"
    types = {"id": "BIGINT", "stock": "BIGINT"}
    lakevec.create(path, HERE / "inputs.csv", ["input", "id"], index="none", types=types)
    return path


def expectations():
    """Each line that a driver must print, with its number in the script and its step."""
    step = None
    for number, line in enumerate(SCRIPT.read_text().splitlines(), 1):
        if line[:1].islower():
            step = line
        elif line.startswith(" "):
            yield number, step, line.strip()


def to_five_places(value):
    return pytest.approx(value, abs=1e-5) if isinstance(value, float) else value


def result_matches(step, found, wanted):
    if isinstance(wanted, dict):
        return {key: found[key] for key in wanted} == wanted
    if isinstance(wanted, list):
        header, *rows = (list(map(to_five_places, row)) for row in wanted)
        if step.startswith("pages"):  # Python's, being of one query, do not number it.
            found = [{key: row[key] for key in row if key != "_query"} for row in found]
        found = [{key: row[key] for key in row if key != "user"} for row in found]  # It is random.
        values = [list(row.values()) for row in found]
        ordered = sorted(values) if step.startswith(("scan", "changes")) else values  # No order.
        return all(list(row) == header for row in found) and ordered == rows
    return found == wanted


def line_matches(step, found, wanted, has_codes):
    (found_kind, found), (kind, wanted) = found.split(" ", 1), wanted.split(" ", 1)
    if found_kind != kind:
        return False
    if kind == "result":
        return result_matches(step, json.loads(found), json.loads(wanted))
    if kind == "error":
        (found_code, found), (code, wanted) = found.split(" ", 1), wanted.split(" ", 1)
        return found_code == (code if has_codes else "?") and wanted in found
    return wanted in found


@pytest.mark.parametrize("front_end", DRIVERS)
def test_the_script_has_the_expected_outcomes(front_end, inputs, tmp_path):
    printed = list(DRIVERS[front_end](SCRIPT, inputs, tmp_path / "table"))
    expected = list(expectations())
    differences = [
        f"script.txt:{number}: {step}\n  expected {wanted}\n  found    {found}"
        for found, (number, step, wanted) in zip(printed, expected, strict=False)
        if not line_matches(step, found, wanted, has_codes=front_end != "command-line")
    ]
    assert not differences, "\n".join(differences)
    assert len(printed) == len(expected)
