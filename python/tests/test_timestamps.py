"""Timestamps beyond the reach of Arrow's nanoseconds, 1677 to 2262, keep their values."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import edit_schema

PROGRAM = Path(sys.executable).with_name("lakevec")
MICROS, NANOS = pa.timestamp("us"), pa.timestamp("ns")
FIRST, LAST = datetime(1, 1, 1, 0, 0, 0, 1), datetime(9999, 12, 31, 23, 59, 59, 999999)
MOMENTS = [LAST, None, FIRST, datetime(1969, 12, 31, 23, 59, 59, 5), datetime(2024, 1, 31)]
FINE = [2**63 - 1, None, -(2**63) + 1, -1, 1_700_000_000_123_456_789]  # In nanoseconds.


def rows_of(moments, kind):
    """The moments in a column of their own, and at each kind of depth."""
    required = pa.field("since", kind, nullable=False)
    columns = {
        "at": (kind, lambda moment: moment),
        "array": (pa.list_(pa.list_(kind)), lambda moment: [None, [moment, None], [], [moment]]),
        "map": (pa.map_(kind, kind), lambda moment: [(moment, None)]),
        "row": (
            pa.struct([("n", pa.int32()), required, ("all", pa.list_(kind))]),
            lambda moment: {"n": 1, "since": moment, "all": [moment]},
        ),
    }
    return pa.table(
        {"id": range(len(moments))}
        | {
            name: pa.array([moment and wrap(moment) for moment in moments], nested)
            for name, (nested, wrap) in columns.items()
        }
        | {"embedding": pa.array([[1, i] for i in range(len(moments))], pa.list_(pa.float32(), 2))}
    )


def write_int96(rows, file, **options):
    options = {"store_schema": False} | options  # As Spark leaves it.
    pq.write_table(rows, file, use_deprecated_int96_timestamps=True, **options)
    return file


def assert_same(found, expected):
    found = found.select(expected.column_names).sort_by("id")
    assert found.to_pylist() == expected.to_pylist()


def assert_identical(table, rows):
    """In Arrow, since Python's datetime has no nanoseconds. The cast adds only nullability."""
    found = table.to_arrow().sort_by("id")
    assert found == rows.cast(found.schema)


def raise_precision(path):
    def change(schema):
        text = json.dumps(schema["fields"])
        schema["fields"] = json.loads(text.replace("TIMESTAMP(6)", "TIMESTAMP(9)"))

    edit_schema(path, change)
    return lakevec.open(path)


def replace_data_file(path, write):
    """With write(rows, sink), padded before its footer to the size that the manifest has."""
    (file,) = path.glob("bucket-0/*.parquet")
    sink = pa.BufferOutputStream()
    write(pq.read_table(file), sink)
    new = sink.getvalue().to_pybytes()
    footer = len(new) - 8 - int.from_bytes(new[-8:-4], "little")
    file.write_bytes(new[:footer] + bytes(file.stat().st_size - len(new)) + new[footer:])


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, {"store_schema": True}])
@pytest.mark.parametrize(("moments", "kind"), [(MOMENTS, MICROS), (FINE, NANOS)])
def test_int96_input_keeps_its_years_and_its_nanoseconds(path, tmp_path, moments, kind, options):
    rows = rows_of(moments, kind)
    table = lakevec.create(path, write_int96(rows, tmp_path / "rows", **options))
    assert table.schema.field("at").type == kind
    assert_identical(table, rows)


@pytest.mark.parametrize(("last", "kind"), [(253402300799999999, MICROS), (1, NANOS)])
def test_the_last_row_of_a_long_file_counts(path, tmp_path, last, kind):
    rows = rows_of([None, *range(1000, 12_000_000, 1000), last], kind)
    table = lakevec.create(path, write_int96(rows, tmp_path / "rows", row_group_size=5000))
    assert_identical(table, rows)


def test_only_a_later_file_has_a_far_year(path, tmp_path):
    rows = rows_of(MOMENTS[::-1], MICROS)
    files = [write_int96(rows[:2], tmp_path / "a"), write_int96(rows[2:], tmp_path / "b")]
    assert_same(lakevec.create(path, files).to_arrow(), rows)


def test_int96_input_fills_zoned_columns_but_other_local_times_do_not(path, tmp_path):
    moments = [moment and moment.replace(tzinfo=UTC) for moment in MOMENTS]
    rows = rows_of(moments, pa.timestamp("us", "UTC"))
    table = lakevec.create(path, rows.schema)
    table.upsert(write_int96(rows, tmp_path / "int96"))
    assert_same(table.to_arrow(), rows)
    pq.write_table(rows_of(MOMENTS, MICROS), tmp_path / "local")
    with pytest.raises(lakevec.InvalidArgumentError, match="convert it first"):
        table.upsert(tmp_path / "local")


@pytest.mark.parametrize("column", ["at", "array", "map", "row"])
def test_input_that_a_column_cannot_hold_is_refused(tmp_path, column):
    far, fine = (
        rows_of(moments, kind).select(["id", column])
        for moments, kind in ((MOMENTS, MICROS), (FINE, NANOS))
    )
    for name, held, given in (("far", far, fine), ("fine", fine, far)):
        table = lakevec.create(tmp_path / name, held)
        with pytest.raises(lakevec.InvalidArgumentError, match="without loss"):
            table.upsert(write_int96(given, tmp_path / "given"))
        assert_identical(table, held)


@pytest.fixture
def far_table(path):
    """TIMESTAMP(9) columns whose only file has INT96 values in the years 1 and 9999."""
    lakevec.create(path, rows_of(MOMENTS, MICROS), metric="l2")
    table = raise_precision(path)
    assert_same(table.to_arrow(), rows_of(MOMENTS, MICROS))
    table.delete([4])
    table.compact(full=True)
    return table


def test_compaction_writes_far_years_as_int96(path, far_table):
    file = max(path.glob("bucket-0/*.parquet"), key=lambda file: file.stat().st_mtime_ns)
    assert str(pq.read_metadata(file).schema).count("int96") == 6
    assert_same(pq.read_table(file, coerce_int96_timestamp_unit="us"), rows_of(MOMENTS[:4], MICROS))
    assert far_table.verify().problems == []


def test_every_read_gives_far_years(path, far_table):
    rows = rows_of(MOMENTS[:4], MICROS).drop_columns("embedding")
    assert far_table.schema.field("at").type == NANOS
    assert_same(far_table.to_arrow(), rows)
    assert_same(far_table.get(range(4)), rows)
    assert_same(far_table.search([1, 0]), rows)
    assert_same(far_table.search_splits(far_table.plan(), [1, 0]), rows)
    left = pa.record_batch({"v": [[1.0, 3.0]]}), pa.record_batch({"v": [[1.0, 0.0]]})
    joined = far_table.join(pa.Table.from_batches(left), k=1).read_all()
    assert joined["at"].to_pylist() == [MOMENTS[3], LAST]
    printed = subprocess.check_output([PROGRAM, "scan", path, "--format=csv"], text=True)
    assert printed.count("9999-12-31 23:59:59.999999") == 6


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("at > '2262-12-31'", [0]),
        ("at < '1000-01-01'", [2]),
        ("at BETWEEN '1800-01-01' AND '1900-01-01'", []),
        ("at = '9999-12-31 23:59:59.999999000'", [0]),
        ("at >= '9999-12-31 23:59:59.999999001'", []),
    ],
)
def test_filters_see_far_years(far_table, where, ids):
    assert far_table.to_arrow("id", where)["id"].to_pylist() == ids
    assert far_table.search([1, 0], where=where)["id"].to_pylist() == ids


def test_far_years_and_nanoseconds_share_a_file_but_not_a_result(far_table):
    fine = rows_of(FINE, NANOS)[3:]
    far_table.upsert(fine)
    far_table.update({"id": [0], "embedding": [[1.0, 0.0]]})
    far_table.compact(full=True)
    assert far_table.to_arrow(where="id >= 3").sort_by("id").cast(fine.schema) == fine
    assert_same(far_table.to_arrow(where="id < 3"), rows_of(MOMENTS[:3], MICROS))
    for read in (far_table.to_arrow, lambda: far_table.get([0, 3])):
        with pytest.raises(lakevec.UnsupportedError, match=r"'at'.* 1969-12-31 23:59:59.999999999"):
            read()
    assert far_table.verify().problems == []


def test_keys_in_far_years(path):
    keys = {"at": [FIRST, LAST], "embedding": [[1.0, 0.0]] * 2}
    lakevec.create(path, keys, "at")
    pairs = raise_precision(path).duplicates(0.1)
    assert (pairs["at"][0].as_py(), pairs["at_right"][0].as_py()) == (FIRST, LAST)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_migrated_file_has_int96_for_six_digits(path, zone):
    moments = [moment and moment.replace(tzinfo=zone and UTC) for moment in MOMENTS]
    rows = rows_of(moments, pa.timestamp("us", zone)).drop_columns("embedding")
    lakevec.create(path, rows)
    replace_data_file(path, lambda stored, sink: write_int96(stored, sink, write_statistics=False))
    table = lakevec.open(path)
    assert_same(table.to_arrow(), rows)
    table.delete([4])
    table.compact(full=True)
    assert_same(table.to_arrow(), rows[:4])


def test_a_finer_unit_that_cannot_reach_a_value_is_an_error(path):
    lakevec.create(path, pa.table({"id": [1], "at": pa.array([2**62], pa.timestamp("ms"))}))
    edit_schema(path, lambda schema: schema["fields"][1].update(type="TIMESTAMP(6)"))
    with pytest.raises(lakevec.UnsupportedError, match="cannot hold 146140482-04-24"):
        lakevec.open(path).to_arrow()


def test_text_with_nanoseconds_passes_through_a_join(path, tmp_path):
    (tmp_path / "left.csv").write_text('seen,v\n1970-01-01 00:00:00.000000007,"[1.0, 0.5]"\n')
    table = lakevec.create(path, rows_of(FINE, NANOS))
    joined = table.join(tmp_path / "left.csv", k=1).read_all()
    assert joined["seen"] == pa.chunked_array([[7]], NANOS)
