"""Values pass through the program unchanged: its arguments, and a join's left columns."""

import datetime as dt
import json
import subprocess
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec

KEYS = ["[a,b]", "[[aa]]", "[]", "{}", "%%", "a", "b"]


@pytest.fixture
def run(tmp_path):
    def run(*arguments, status=0):
        done = subprocess.run(["lakevec", *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    rows = {"id": KEYS, "embedding": [[float(i), 1.0] for i in range(len(KEYS))]}
    lakevec.create(tmp_path / "t", rows, metric="l2")
    return run


def ids(text):
    return [row["id"] for row in json.loads(text)]


@pytest.mark.parametrize("key", KEYS[:5])
def test_a_value_in_brackets_is_no_list(run, key):
    for command in (
        ["get", "t", "--key", key],
        ["get", "t", f"--key={key}"],
        ["scan", "t", "--where", "id = ?", "--param", key],
        ["search", "t", "-k1", "--like", key],
    ):
        assert ids(run(*command, "--format=json")) == [key]
    others = ids(run("search", "t", "--query", "[0,1]", "--exclude", key, "--format=json"))
    assert others == [other for other in KEYS if other != key]


def test_words_names_and_files_may_be_in_brackets(run, tmp_path):
    (tmp_path / "[1,2]").write_text('{"id": "c", "embedding": [9, 9]}')
    assert run("upsert", "t", "[1,2]", "--commit-id", "[[11]]").startswith("upserted 1 row")
    assert lakevec.open(tmp_path / "t").history()["commit_id"][-1].as_py() == "[[11]]"
    run("text-index", "t", "id", "--language", "none")
    hits = json.loads(run("search", "t", "--text", "[a,b]", "--format=json"))
    assert hits[0]["id"] == "[a,b]"
    assert list(hits[0]) == ["id", "_score"]  # Several queries would be numbered.


UUID = uuid.UUID(int=7)
NOON = dt.datetime(2026, 1, 31, 12)
# Each is a value in an unusual Arrow type, and the type that a table would give it.
UNUSUAL = {
    "category": (pa.array(["x"]).dictionary_encode(), pa.string()),
    "view": (pa.array(["longer than twelve bytes"], pa.string_view()), pa.string()),
    "bytes_view": (pa.array([b"\x01"], pa.binary_view()), pa.binary()),
    "fixed_bytes": (pa.array([b"ab"], pa.binary(2)), pa.binary()),
    "half": (pa.array(np.array([1.5], "f2")), pa.float32()),
    "halves": (pa.array([np.array([1.5], "f2")]), pa.list_(pa.float32())),
    "runs": (pa.RunEndEncodedArray.from_arrays([1], [5]), pa.int64()),
    "large_list": (pa.array([[1, 2]], pa.large_list(pa.uint8())), pa.list_(pa.int16())),
    "list_view": (pa.array([["x"]], pa.list_view(pa.string())), pa.list_(pa.string())),
    "struct": (
        pa.StructArray.from_arrays([pa.array(["x"]).dictionary_encode()], ["a"]),
        pa.struct([("a", pa.string())]),
    ),
    "date64": (pa.array([NOON.date()], pa.date64()), pa.date32()),
    "seconds": (pa.array([NOON], pa.timestamp("s")), pa.timestamp("ms")),
    "time": (pa.array([NOON.time()], pa.time64("us")), pa.time32("ms")),
    "time_s": (pa.array([NOON.time()], pa.time32("s")), pa.time32("ms")),
    "decimal": (pa.array([Decimal("1.5")], pa.decimal256(5, 1)), pa.decimal128(5, 1)),
    "hash": (pa.array([2**64 - 1], pa.uint64()), pa.decimal128(20, 0)),
}


def save(file, columns):
    rows = pa.table(columns | {"embedding": [[0.0, 1.0]]})
    with pa.ipc.new_stream(str(file), rows.schema) as out:
        out.write(rows)


@pytest.mark.parametrize("form", ["json", "csv", "table"])
def test_a_join_prints_left_columns_of_any_arrow_type(run, tmp_path, form):
    unusual = {name: column for name, (column, _) in UNUSUAL.items()}
    usual = {name: pa.array(column.to_pylist(), to) for name, (column, to) in UNUSUAL.items()}
    save(tmp_path / "unusual", unusual | {"uuid": pa.array([UUID.bytes], pa.uuid())})
    save(tmp_path / "usual", usual | {"uuid": [str(UUID)]})
    printed = run("join", "t", "usual", "-k2", "--format", form)
    assert "longer than twelve bytes" in printed
    assert run("join", "t", "unusual", "-k2", "--format", form) == printed


@pytest.mark.parametrize("form", ["arrow", "parquet"])
def test_a_join_saves_left_columns_of_any_arrow_type(run, tmp_path, form):
    columns = {name: column for name, (column, _) in UNUSUAL.items()}
    save(tmp_path / "a", columns)
    save(tmp_path / "b", columns | {"category": pa.array(["y"]).dictionary_encode()})
    run("join", "t", "a", "b", "-k1", "--output", f"out.{form}")
    file = tmp_path / f"out.{form}"
    saved = pq.read_table(file) if form == "parquet" else pa.ipc.open_file(file).read_all()
    assert saved["category"].to_pylist() == ["x", "y"]
    assert saved.select(list(columns)).to_pylist()[0] == pa.table(columns).to_pylist()[0]


def test_a_left_value_that_cannot_be_printed_whole_is_refused(run, tmp_path):
    save(tmp_path / "left", {"at": pa.array([dt.time(1, 2, 3, 4)])})
    assert "column 'at'" in run("join", "t", "left", status=1)
    run("join", "t", "left", "--output", "out.parquet")
