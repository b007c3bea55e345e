"""Python's values reach the table unchanged, or are refused."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakevec

DAY = dt.date(2026, 1, 31)
MIDNIGHT, NOON = dt.datetime(2026, 1, 31), dt.datetime(2026, 1, 31, 12)
FINE = pd.Timestamp("2026-01-31 12:00:00.000000001")
BERLIN = dt.timezone(dt.timedelta(hours=1))

# Each puts a column's values at another depth: how to wrap a value, and how to wrap its type.
PLACES = {
    "plain": (lambda value: value, lambda kind: kind),
    "list": (lambda value: [value], pa.list_),
    "struct": (lambda value: {"a": value}, lambda kind: pa.struct({"a": kind})),
    "map": (lambda value: [("k", value)], lambda kind: pa.map_(pa.string(), kind)),
    "deep": (
        lambda value: [{"m": [(1, {"a": value})]}],
        lambda kind: pa.list_(pa.struct({"m": pa.map_(pa.int8(), pa.struct({"a": kind}))})),
    ),
}


def column_forms(values):
    ids = range(len(values))
    yield {"id": ids, "x": values}
    yield [{"id": i, "x": value} for i, value in enumerate(values)]
    yield pd.DataFrame({"id": ids, "x": pd.Series(values, dtype=object)})


def table_of(path, kind):
    """The column is added afterwards, so that a list of floats is not taken for the vector."""
    table = lakevec.create(path, pa.schema({"id": pa.int64()}))
    table.add_column("x", kind)
    return table


def stored(table):
    return table.to_arrow().sort_by("id")["x"].to_pylist()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        (pa.timestamp("us"), [DAY, NOON, None], [MIDNIGHT, NOON, None]),
        (pa.timestamp("us"), [NOON, DAY, pd.NaT], [NOON, MIDNIGHT, None]),
        (pa.timestamp("ns"), [NOON, FINE, FINE.to_datetime64()], [NOON, FINE, FINE]),
        (pa.timestamp("ns", "UTC"), [FINE.tz_localize(BERLIN)], [FINE.tz_localize(BERLIN)]),
        (pa.timestamp("us"), [np.datetime64(DAY), np.datetime64(NOON, "h")], [MIDNIGHT, NOON]),
        (pa.date32(), [DAY, pd.NaT, np.datetime64(DAY)], [DAY, None, DAY]),
        (pa.float64(), [np.float16(0.5), 4097, pd.NA], [0.5, 4097, None]),
        (pa.float64(), [Decimal("0.3"), 2], [0.3, 2]),
        (pa.int64(), [3.0, np.uint8(200), np.int8(-1)], [3, 200, -1]),
    ],
    ids=range(9),
)
def test_mixed_and_fine_values_are_kept(path, place, kind, values, expected):
    wrap, wrap_type = PLACES[place]
    table = table_of(path, wrap_type(kind))
    for data in column_forms([*map(wrap, values), None]):
        table.upsert(data)
        assert stored(table) == [*map(wrap, expected), None]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        (pa.int64(), [1, 2.7]),
        (pa.int64(), [np.float16(0.5), 4097]),
        (pa.int64(), [1, np.True_]),
        (pa.int64(), [Decimal("2.5")]),
        (pa.int64(), [np.timedelta64(5, "ns")]),
        (pa.int64(), [pd.Period("2026-01")]),
        (pa.float64(), [Decimal("0.12345678901234567890123")]),
        (pa.decimal128(5, 2), [1.255]),
        (pa.binary(), [b"a", "b"]),
        (pa.string(), [b"a"]),
        (pa.date32(), [DAY, NOON]),
        (pa.date32(), [DAY, 5]),
        (pa.timestamp("us"), [NOON, 5]),
        (pa.timestamp("us"), [FINE]),
        (pa.timestamp("ms"), [NOON.replace(microsecond=1)]),
        (pa.timestamp("us"), [NOON, NOON.replace(tzinfo=BERLIN)]),
        (pa.timestamp("us", "UTC"), [NOON.replace(tzinfo=BERLIN), NOON]),
        (pa.timestamp("us", "UTC"), [NOON]),
        (pa.time32("ms"), [dt.time(12, tzinfo=BERLIN)]),
        (pa.time32("ms"), [dt.time(12, microsecond=1)]),
        (pa.struct({"a": pa.float32()}), [{"a": 0.123456789012}]),
        (pa.struct({"a": pa.int8()}), [{"a": 1, "extra": 2}]),
        (pa.map_(pa.int64(), pa.int64()), [{1.5: 1}]),
    ],
    ids=range(23),
)
def test_a_value_that_would_change_is_refused(path, place, kind, values):
    wrap, wrap_type = PLACES[place]
    table = table_of(path, wrap_type(kind))
    for data in column_forms(list(map(wrap, values))):
        with pytest.raises(lakevec.InvalidArgumentError, match="column 'x'"):
            table.upsert(data)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([DAY, NOON], [MIDNIGHT, NOON]),
        ([FINE], [FINE]),
        (pd.Categorical([DAY, NOON]), [MIDNIGHT, NOON]),
        (np.array([6], "M8[10s]"), [dt.datetime(1970, 1, 1, 0, 1)]),
        ([np.array([FINE.to_datetime64()]), [NOON]], [[FINE], [NOON]]),
        (np.array(["a\0b"]), ["a\0b"]),
        (np.array([b"a\0b"]), [b"a\0b"]),
        ([np.ma.array([1, 2], mask=[False, True])], [[1, None]]),
    ],
    ids=range(8),
)
def test_a_new_column_has_a_type_that_holds_all_of_its_values(path, values, expected):
    assert stored(lakevec.create(path, {"id": range(len(values)), "x": values})) == expected


def test_a_map_takes_dicts_and_pairs(path):
    schema = pa.schema({"id": pa.int64(), "x": pa.map_(pa.string(), pa.float32())})
    table = lakevec.create(path, schema)
    table.upsert({"id": range(4), "x": [{"a": 0.5}, None, [("b", 1), ("c", None)], {}]})
    table.upsert({"id": [4], "x": [{}]})
    assert stored(table) == [[("a", 0.5)], None, [("b", 1), ("c", None)], [], []]


def test_periods_are_not_taken_for_integers(tmp_path, path):
    table = lakevec.create(tmp_path / "t", {"id": [1], "x": [1]})
    frame = pd.DataFrame({"id": [1], "x": pd.period_range("2026-01", periods=1, freq="M")})
    frame.to_parquet(tmp_path / "a.parquet")
    for data in (
        frame,
        frame.astype({"x": "category"}),
        frame.set_index("x"),
        tmp_path / "a.parquet",
    ):
        for write in (table.upsert, lambda data: lakevec.create(path, data)):
            with pytest.raises(lakevec.Error, match="periods"):
                write(data)


def test_keys_and_params_keep_their_nanoseconds(path):
    table = lakevec.create(path, {"id": [NOON, FINE], "x": [0, 1]})
    for key in (FINE, FINE.to_datetime64(), np.array(FINE.to_datetime64()), pa.scalar(FINE.asm8)):
        assert table.get(key)["x"].to_pylist() == [1]
        assert table.to_arrow(where="id = ?", params=[key])["x"].to_pylist() == [1]
    series = pl.Series(np.array([FINE.to_datetime64()]))
    assert table.to_arrow(where="id IN ?", params=[series])["x"].to_pylist() == [1]
    assert table.get([DAY, NOON])["x"].to_pylist() == [0]
    assert len(table.to_arrow(where="id < '9999-12-31 23:59:59.999999999'")) == 2


def test_params_are_not_changed_on_their_way(path):
    table = lakevec.create(path, {"id": [5, 2**60], "x": [b"\5", b"ab"]})
    assert table.to_arrow(where="id = ?", params=[2.0**60])["id"].to_pylist() == [2**60]
    assert table.to_arrow(where="x = ?", params=[bytearray(b"ab")])["id"].to_pylist() == [2**60]
    with pytest.raises(lakevec.InvalidArgumentError, match=r"params\[0\]"):
        table.to_arrow(where="id = ?", params=[np.timedelta64(5, "ns")])


def test_only_the_rows_with_an_odd_kind_of_time_are_skipped(path):
    table = lakevec.create(path, {"id": [0], "x": [NOON]})
    with pytest.warns(lakevec.LakevecWarning, match="row 0"):
        table.upsert(
            {"id": [1, 2], "x": [NOON.replace(tzinfo=BERLIN), MIDNIGHT]}, on_bad_rows="skip"
        )
    assert stored(table) == [NOON, MIDNIGHT]
