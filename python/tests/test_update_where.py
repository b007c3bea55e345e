"""SQL's UPDATE, against DuckDB."""

import datetime as dt
import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import lakevec

ROWS = pa.table(
    {
        "id": range(600),
        "price": pa.array([Decimal(i % 50) / 4 for i in range(600)], pa.decimal128(8, 2)),
        "stock": pa.array([None if i % 9 == 0 else i % 7 for i in range(600)], pa.int32()),
        "other": pa.array(range(600), pa.int32()),
        "name": [f"Item {i % 13}" for i in range(600)],
        "seen": [dt.datetime(2024, 1, 1 + i % 31) for i in range(600)],
        "tags": [["a"]] * 600,
    }
)
CHANGES = [
    {"price": "price * 0.9"},
    {"price": "price + stock / 3", "stock": "greatest(stock - 1, 0)"},
    {"stock": "other", "other": "stock"},
    {"name": "CASE WHEN stock > 2 THEN upper(name) ELSE name || '!' END"},
    {"seen": "seen + INTERVAL 1 MONTH", "tags": "['b', NULL]"},
    {"stock": "price", "tags": "NULL"},
    {"price": "length(name)", "seen": "'2025-02-03'"},
]
FILTERS = ["TRUE", "stock < 3", "name ILIKE '%1%'", "id % 5 = 0 OR price > 9", "id = 77", "FALSE"]


def rows_of(table):
    return table.to_arrow(ROWS.column_names).sort_by("id").to_pylist()


@pytest.fixture
def table(path):
    embedding = pa.array([[1.0, float(i)] for i in range(600)])
    return lakevec.create(path, ROWS.append_column("embedding", embedding), metric="l2", buckets=2)


def test_random_updates_agree_with_duckdb(table):
    database, choose = duckdb.connect(), random.Random(0).choice
    database.from_arrow(ROWS).create("t")
    for _ in range(30):
        change, where = choose(CHANGES), choose(FILTERS)
        sql = ", ".join(f"{column} = {value}" for column, value in change.items())
        [(count,)] = database.execute(f"UPDATE t SET {sql} WHERE {where}").fetchall()
        assert table.update(set=change, where=where).rows == count
        expected = database.sql("FROM t ORDER BY id").to_arrow_table().to_pylist()
        assert rows_of(table) == expected, (sql, where)
    assert table.search([1, 77], 1)["id"].to_pylist() == [77]
    assert table.verify().ok


def test_set_takes_the_first_params_and_values_as_they_are(table):
    change = {"name": "?", "stock": 5, "price": "? + ?", "tags": ["x"], "seen": None}
    assert table.update(set=change, where="id = ?", params=["' OR 1", 1, 0.5, 3]).rows == 1
    changed = {"name": "' OR 1", "stock": 5, "price": Decimal("1.50"), "tags": ["x"], "seen": None}
    assert rows_of(table)[3] == ROWS.to_pylist()[3] | changed


def test_values_are_stored_as_an_upsert_would_store_them(path):
    schema = pa.schema(
        {"id": pa.int64(), "big": pa.int64(), "exact": pa.decimal128(38, 18), "raw": pa.binary()}
    )
    table = lakevec.create(path, schema)
    big, million = Decimal(1234567890123456780).normalize(), Decimal(10**6).normalize()
    table.upsert({"id": [1]}, missing="null")
    table.update(set={"big": big, "exact": million, "raw": uuid.UUID(int=7)})
    table.update(set={"exact": "exact + ?"}, params=[million])
    stored = {"id": 1, "big": int(big), "exact": 2 * million, "raw": uuid.UUID(int=7).bytes}
    assert table.to_arrow().to_pylist() == [stored]


def test_rival_updates_lose_no_change_and_a_commit_id_applies_once(table, path):
    def add(number):
        handle = lakevec.open(path)
        for _ in range(2):
            handle.update(set={"other": "other + 1"}, where="id < 9", commit_id=f"add {number}")

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(add, range(9)))
    assert [row["other"] for row in rows_of(table)[:10]] == [*range(9, 18), 9]


def test_a_change_that_sequence_field_puts_earlier_loses(path):
    table = lakevec.create(path, {"id": [1, 2], "at": [1, 9]}, options={"sequence.field": "at"})
    assert table.update(set={"at": 5}).rows == 1
    assert table.to_arrow().sort_by("id")["at"].to_pylist() == [5, 9]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"set": {"prize": "1"}}, "unknown column 'prize'; did you mean 'price'"),
        ({"set": {"name": "sold out"}}, "set 'name': SQL, at position 6"),
        ({"set": {"name": "sold"}}, "set 'name': SQL, at position 1: unknown column 'sold'"),
        ({"set": {"id": "id + 1"}, "where": "FALSE"}, "part of the primary key"),
        ({"set": {"stock": "100 // (id - 599)"}}, "set 'stock'.*divide by zero"),
        ({"set": {"price": "id * 9999"}}, r"cannot convert '\d+' to DECIMAL\(8, 2\)"),
        ({"set": {"seen": "stock"}}, "cannot convert INT to TIMESTAMP"),
        ({"set": {"seen": dt.datetime(2024, 1, 1, tzinfo=dt.UTC)}}, "is not of the form"),
        ({"set": {"embedding": [1.0, 2.0]}}, "update the column with rows instead"),
        ({"set": {"name": "?"}, "params": ["\ud800"]}, "not valid UTF-8"),
        ({"set": {"seen": "'2024-01-01 00:00:00.0000001'"}}, "cannot be stored as .* without loss"),
        ({"set": {"stock": "?"}}, r"more \? marks than params"),
        ({"set": {"stock": "1"}, "params": [1]}, r"0 \? marks, but 1 params"),
        ({"set": {}}, "set names no column"),
        ({"set": "stock = 1"}, "expected a dict"),
        ({"where": "TRUE"}, "give either data, or else set"),
    ],
)
def test_a_bad_update_changes_nothing(table, arguments, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.update(**arguments)
    assert rows_of(table) == ROWS.to_pylist()


def test_a_column_that_is_not_null_stays_so(path):
    table = lakevec.create(path, {"id": [1, 2], "n": [1, 2]}, types={"n": "BIGINT NOT NULL"})
    with pytest.raises(lakevec.InvalidArgumentError, match="NOT NULL, but would be set to null"):
        table.update(set={"n": "nullif(n, 2)"})
