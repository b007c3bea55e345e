"""Encoded columns, missing values, types with room for later rows, and the wording of errors."""

import datetime as dt
import enum
import json
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec

NAN = float("nan")
DAY = dt.date(2026, 1, 31)
VIEWS = pa.array(["a", "a word too long to lie inline"], pa.string_view())
Colour = enum.Enum("Colour", {"RED": "red"})


def rows_with(values, first=0):
    return {"id": range(first, first + len(values)), "x": values}


def stored(table):
    return table.to_arrow().sort_by("id")["x"].to_pylist()


ENCODED = {
    "polars categories": pl.Series(["a", None, "b"], dtype=pl.Categorical),
    "polars enums in lists": pl.Series(
        [["a"], None, ["b", None]], dtype=pl.List(pl.Enum(["a", "b"]))
    ),
    "polars categories in structs": pl.Series(
        [{"c": "a"}, None], dtype=pl.Struct({"c": pl.Categorical})
    ),
    "dictionary of views": pa.DictionaryArray.from_arrays([1, None, 0], VIEWS),
    "runs": pa.RunEndEncodedArray.from_arrays([2, 3, 6], ["a", None, "b"]),
    "list views": pa.ListViewArray.from_arrays([1, 0, 1], [1, 2, 0], VIEWS),
    "byte booleans": pa.array([1, 0, None], pa.int8()).view(pa.bool8()),
    "json": pa.array(["{}", None, "1"], pa.json_()),
}


@pytest.mark.parametrize("kind", ENCODED)
def test_an_encoded_column_is_stored_as_its_values(path, kind):
    column = ENCODED[kind]
    frame, values = (
        (pl.DataFrame, column.to_list()) if "polars" in kind else (pa.table, column.to_pylist())
    )
    table = lakevec.create(path, frame(rows_with(column)))
    table.upsert(frame(rows_with(column))[1:])
    table.upsert(rows_with(column[1:], first=1))
    assert stored(table) == values


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pd.Categorical(["a", None]), ["a", None]),
        (pd.arrays.SparseArray([1.5, NAN]), [1.5, None]),
        (pd.array([2**63, None], "UInt64"), [2**63, None]),
        (pl.Series([-(2**70), None], dtype=pl.Int128), [-(2**70), None]),
        ([Colour.RED, Path("a")], ["red", "a"]),
    ],
    ids=range(5),
)
def test_other_libraries_types_are_stored_as_plain_ones(path, column, values):
    assert stored(lakevec.create(path, rows_with(column))) == values


@pytest.mark.parametrize("gap", [None, NAN, np.float32(NAN), pd.NA, pd.NaT], ids=repr)
def test_each_spelling_of_a_missing_value_is_null(path, gap):
    full = {
        "t": "a",
        "n": 2**60 + 1,
        "b": True,
        "d": DAY,
        "l": ["a"],
        "s": {"a": 1},
        "v": [0.5, 1.0],
    }
    gaps = dict.fromkeys(full, gap)
    inner = full | {"l": ["a", gap], "s": {"a": gap}}
    records = [{"id": i} | row for i, row in enumerate([gaps, full, inner])]
    table = lakevec.create(path, records)
    expected = [dict.fromkeys(full), full, full | {"l": ["a", None], "s": {"a": None}}]
    for data in ([], records[0], records[2], pd.DataFrame(records, dtype=object)):
        table.upsert(data)
        assert table.get(range(3), list(full)).to_pylist() == expected
    assert table.schema.field("n").type == pa.int64()


def test_nan_is_null_among_integers_and_a_value_among_floats(path):
    table = lakevec.create(path, {"id": 0, "n": 1, "x": 0.5, "l": [1]})
    columns = {"id": [0, 1], "n": np.array([NAN, 3]), "x": [NAN, 0.5]}
    for data in (columns, pa.table(columns), pl.DataFrame(columns)):
        table.upsert(data, missing="null")
        assert table.get([0, 1])["n"].to_pylist() == [None, 3]
        assert np.isnan(stored(table)[0])
    table.update({"id": 0, "l": [1.0, NAN]})
    assert table.get(0)["l"].to_pylist() == [[1, None]]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (Decimal("9.5"), Decimal("-123456789012.345678")),
        ([Decimal(1)], [Decimal("10.25")]),
        (2**63, 2**64 - 1),
        (None, "text"),
        ([], ["text"]),
        ({"a": None}, {"a": "text"}),
    ],
    ids=range(6),
)
def test_a_first_value_leaves_room_for_later_ones(path, first, later):
    table = lakevec.create(path, rows_with([first]))
    table.upsert(rows_with([later], first=1))
    assert stored(table) == [first, later]


@pytest.mark.parametrize(
    ("first", "later"), [(None, 5), (None, DAY), ([], [7]), ({"a": None}, {"a": 1.5})], ids=range(4)
)
def test_a_later_batch_or_file_tells_a_type_that_the_first_does_not(tmp_path, first, later):
    batches = [rows_with([value], first=i) for i, value in enumerate([first, first, later])]
    for i, batch in enumerate(batches):
        pq.write_table(pa.table(batch), tmp_path / f"{i}.parquet")
    for name, data in [("a", iter(batches)), ("b", tmp_path / "*.parquet")]:
        assert stored(lakevec.create(tmp_path / name, data)) == [first, first, later]


def test_a_later_batch_tells_the_vector_and_a_column_that_pandas_took_for_floats(path):
    batches = [
        pd.DataFrame({"id": [0], "x": [NAN], "v": [None]}),
        pd.DataFrame({"v": [[0.5, 1.0]], "x": ["a"], "id": [1]}),
    ]
    table = lakevec.create(path, batches)
    assert (stored(table), table.info().columns["v"]) == ([None, "a"], "VECTOR<FLOAT, 2>")


def test_dicts_fill_text_as_json_and_maps_as_entries(tmp_path):
    table = lakevec.create(tmp_path / "a", rows_with([{}]))
    table.upsert({"id": 1, "x": {"page": np.int8(3), "day": DAY}})
    assert list(map(json.loads, stored(table))) == [{}, {"page": 3, "day": "2026-01-31"}]
    table = lakevec.create(tmp_path / "b", rows_with([{1: 2}, {}]), types={"x": "MAP<INT, INT>"})
    assert stored(table) == [[(1, 2)], []]


def test_a_date_is_its_midnight(tmp_path):
    midnight = dt.datetime(2026, 1, 31)
    for name, own, other in [("a", DAY, midnight), ("b", midnight, DAY)]:
        table = lakevec.create(tmp_path / name, rows_with([own]))
        table.upsert(rows_with([other]))
        assert stored(table) == [own]


INTERNALS = re.compile(r"not convert|tried to|_string|_view|_list|list<|dictionary|C long|Arrow|--")


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["a"], dtype=pl.Categorical),
        pl.Series([["a"]]),
        pa.array([[[1.5]]], pa.large_list(pa.list_(pa.float64()))),
        pa.array([b"\xff"]).view(pa.string()),
        pd.Series(["a"]),
        pd.to_timedelta([1], "s"),
        np.array([1j]),
        np.zeros((1, 2, 2)),
        [np.zeros((2, 2))],
        [[1], [2.5]],
        [[1], ["a"]],
        [[2**60 + 1, 0.5]],
        [[2**200]],
        [[Decimal("Infinity")]],
        [{"a": "b"}],
        [object()],
    ],
    ids=range(16),
)
def test_an_error_names_the_column_and_none_of_arrows_internals(path, column):
    table = lakevec.create(path, rows_with([[1]]))
    with pytest.raises(lakevec.Error, match="column 'x'") as raised:
        table.upsert(rows_with(column))
    assert not INTERNALS.search(str(raised.value))


@pytest.mark.parametrize(
    ("contents", "flag", "keyword"),
    [
        ("a,b,v\nx,y,[0.5]\n", "--primary-key", "primary_key=..."),
        ("text,v\nx,[0.5]\n", "--primary-key text", 'primary_key="text"'),
        ("id,u,v\n1,[0.5],[0.5]\n", "--vector", "vector=..."),
        ('id,x\n1,"1,5"\n', "--type x=STRING", 'types={"x": "STRING"}'),
        ("id,embedding\n1,\n", "--type 'embedding=VECTOR<", 'types={"embedding": "VECTOR<'),
        ("id,x,v\n1,1/2/2026,[0.5]\n", "--date-order mdy", 'read_options={"date_order": "mdy"}'),
        ("id,x\n1,\udce9\n", "--encoding NAME", 'read_options={"encoding": ...}'),
    ],
    ids=range(7),
)
def test_advice_is_in_the_callers_own_terms(tmp_path, path, contents, flag, keyword):
    file = tmp_path / "a.csv"
    file.write_text(contents, errors="surrogateescape")
    with pytest.raises(lakevec.InvalidArgumentError, match=re.escape(keyword)) as raised:
        lakevec.create(path, file)
    assert "--" not in str(raised.value)
    command = [Path(sys.executable).with_name("lakevec"), "create", path, file]
    complaint = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    assert flag in complaint
    assert not re.search(r"Python|read_options|primary_key|=[.\"{]", complaint)
