"""What the program prints for terminals, scripts, spreadsheets and shells."""

import csv
import fcntl
import io
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import lakevec
from oracle import clustered, every_type, read_screen

PROGRAM = Path(sys.executable).with_name("lakevec")
AWKWARD = [
    "007",
    "7",
    "1e3",
    "",
    None,
    "NA",
    " a ",
    "true",
    "2026-01-31",
    "[1, 2]",
    '="1"',
    "Total",
]


@pytest.fixture
def run(tmp_path):
    def run(*arguments, input=None):
        done = subprocess.run([PROGRAM, *arguments], cwd=tmp_path, input=input, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
        return done.stdout.decode()

    return run


def on_terminal(folder, width, *arguments):
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
    with subprocess.Popen([PROGRAM, *arguments], cwd=folder, stdout=terminal) as child:
        os.close(terminal)
        shown = b"".join(iter(lambda: read_screen(screen), b""))
    os.close(screen)
    assert child.returncode == 0
    return shown.decode().splitlines()


@pytest.mark.parametrize("width", [50, 80, 120])
def test_a_table_fits_the_terminal(tmp_path, width):
    texts = {name: ["漢字 and words " * 9] for name in "abcd"}
    lakevec.create(tmp_path / "t", {"id": [2**62], **texts, "embedding": [[1.0]]})
    lines = on_terminal(tmp_path, width, "search", "t", "--query", "1")
    cells = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line) for line in lines]
    assert width - 8 < max(cells) <= width
    assert lines[2].startswith(str(2**62))
    assert lines[0].endswith("_distance")
    assert lines[-1].startswith("No room for") == (width < 120)


@pytest.mark.parametrize("form", ["table", "csv", "json", "jsonl"])
def test_no_format_lets_text_drive_a_terminal(tmp_path, form):
    lakevec.create(tmp_path / "t", {"id": ["\x1b[2J\x9b2J\a"], "\x1b": [1]})
    shown = "".join(on_terminal(tmp_path, 80, "scan", "t", "--format", form))
    assert "2J" in shown
    assert shown.isprintable()


@pytest.mark.parametrize("form", ["csv", "tsv", "json", "jsonl"])
def test_every_type_loads_back_unchanged(run, tmp_path, form):
    table = lakevec.create(tmp_path / "t", every_type())
    before = table.to_arrow()
    run("scan", "t", "--output", f"x.{form}")
    table.delete(where="true")
    run("upsert", "t", f"x.{form}")
    assert table.to_arrow() == before


@pytest.mark.parametrize("form", ["csv", "tsv"])
@pytest.mark.parametrize("together", [True, False])
def test_text_that_looks_like_something_else_comes_back_as_text(run, tmp_path, form, together):
    texts = {"a, b": AWKWARD} if together else {f"c{i}": [t] for i, t in enumerate(AWKWARD)}
    count = len(AWKWARD) if together else 1
    vectors = np.random.default_rng(0).normal(size=(count, 3))
    data = {"id": [str(i) for i in range(count)], **texts, "embedding": vectors}
    table = lakevec.create(tmp_path / "t", data, types=dict.fromkeys(texts, "STRING"))
    run("create", "copy", "-", input=run("scan", "t", "--format", form).encode())
    assert lakevec.open(tmp_path / "copy").to_arrow() == table.to_arrow()


def test_no_text_becomes_a_formula_in_a_spreadsheet(run, tmp_path):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "a;=1", 'a;"=1', "a\n=1", "a-b"]
    lakevec.create(tmp_path / "t", {"id": range(-10, 0), "=name": texts})
    sheet = run("scan", "t", "--format", "spreadsheet")
    assert sheet.startswith("\ufeffid,'=name\r\n-10,'=1+1\r\n")
    assert sheet.endswith("-1,a-b\r\n")
    for delimiter in ",;\t":
        rows = csv.reader(io.StringIO(sheet, newline=""), delimiter=delimiter)
        cells = [cell.strip() for row in rows for cell in row]
        assert [c for c in cells if re.match(r"[=+@]|-(?!\d+(,|$))", c)] == []


def test_json_is_one_document(run, tmp_path):
    lakevec.create(tmp_path / "t", {"id": [1, 2]})
    assert json.loads(run("scan", "t", "--format", "json")) == [{"id": 1}, {"id": 2}]
    assert json.loads(run("scan", "t", "--format", "json", "--limit", "0")) == []
    assert json.loads(run("info", "t", "--format", "json"))["deleted_share"] == 0


@pytest.mark.parametrize("form", ["table", "parquet"])
def test_a_closed_pipe_ends_it_quietly(tmp_path, form):
    lakevec.create(tmp_path / "t", clustered(20_000, dim=8), index="none")
    command = [PROGRAM, "scan", tmp_path / "t", "--format", form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 141)


def test_skipped_rows_go_to_standard_error(tmp_path):
    done = subprocess.run(
        [PROGRAM, "create", tmp_path / "t", "-", "--on-bad-rows", "skip", "--type", "id=INT"],
        input="id,embedding\n1,[1]\n\x1b,[2]\n",
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("loaded 1 row")
    assert r"skipped standard input: line 3, column 'id': '\x1b'" in done.stderr
    assert done.stderr.endswith("skipped 1 bad row in all\n")


def test_info_and_the_recall_plot(run, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(8000, 24))
    table = lakevec.create(tmp_path / "t", vectors)
    table.delete(range(1000))
    assert re.search(r"7000 rows \(100%\)\ndeleted +12.5% ", run("info", "t"))
    queries = np.random.default_rng(1).normal(size=(500, 24))
    np.save(tmp_path / "queries.npy", queries)
    plot = run("recall", "t", "--queries", "queries.npy", "--plot")
    points = [line.split() for line in plot.splitlines()[1:]]
    expected = table.recall(queries, recall=0.9)
    assert [point[1] for point in points if point[0] == "0.9"] == [f"{expected:.4f}"]
    assert float(points[0][1]) < 0.9
    assert points[-1][:2] == ["exact", "1.0000"]
    assert max(len(point[3]) for point in points) == 52


def test_every_command_has_help_with_an_example_and_no_words_of_the_parser(run):
    residue = (
        r"\b(TEXT|ENUM|U?INT|FLOAT|REQUIRED|NONNEGATIVE|Excludes|Needs|SUBCOMMAND)\b|[{}]|\w:\["
    )
    pages = [run("--help")]
    assert run("help") == run("-h") == pages[0]
    commands = re.findall(r"^  ([a-z-]+)  ", pages[0].partition("Options of")[0], re.M)
    assert len(commands) > 30
    for command in commands:
        pages.append(run("help", command))
        assert f"Example:\n  lakevec {command} " in pages[-1]
        assert run(command, "--help") == pages[-1]
    for page in pages:
        assert re.search(residue, page) is None, page
        assert max(map(len, page.splitlines())) <= 100, page
    for spelling in ["-k N", "--keys FILE...", "--how inner|left", "Keys (give one)"]:
        assert spelling in "".join(pages)
    done = subprocess.run([PROGRAM, "help", "serch"], capture_output=True, text=True)
    assert (done.returncode, "did you mean 'search'" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("se", "search"),
        ("--threads 2 up", "upsert update"),
        ("search t --ex", "--exact --exclude --explain"),
        ("scan t --format js", "json jsonl"),
        ("upsert t --on", "--on-bad-rows"),
        ("upsert t ite", ""),
    ],
)
def test_bash_completes(run, line, offered):
    script = run("completion", "bash") + (
        f"COMP_WORDS=(lakevec {line}); COMP_CWORD={len(line.split())}; _lakevec; "
        'echo "${COMPREPLY[@]}"'
    )
    found = subprocess.check_output(["bash", "-c", script], text=True)
    assert set(found.split()) == set(offered.split())


def test_fish_completes(run):
    script = run("completion", "fish") + "complete -C 'lakevec join t --how '"
    found = subprocess.check_output(["fish", "--no-config", "-c", script], text=True)
    assert [line.split()[0] for line in found.splitlines()] == ["inner", "left"]


def test_zsh_loads_its_script(run):
    script = (
        f"autoload -U compinit; compinit -u -D\n{run('completion', 'zsh')}echo $_comps[lakevec]"
    )
    assert "_lakevec" in subprocess.check_output(["zsh", "-f", "-c", script], text=True)


def test_the_option_reference_is_current(run):
    """To renew it: lakevec options > docs/options.md"""
    assert (Path(__file__).parents[2] / "docs/options.md").read_text() == run("options")
