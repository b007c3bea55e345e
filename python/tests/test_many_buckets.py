"""Writes to many buckets that outgrow the write buffer, and so pass through a temporary file."""

import datetime
import decimal
import random

import pyarrow as pa
import pytest

import lakevec

SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "part": pa.string(),
        "flag": pa.bool_(),
        "price": pa.decimal128(20, 2),
        "time": pa.timestamp("ns"),
        "text": pa.string(),
        "pieces": pa.list_(pa.string()),
        "pairs": pa.map_(pa.string(), pa.int32()),
        "record": pa.struct({"n": pa.int64(), "blob": pa.binary()}),
        "embedding": pa.list_(pa.float32(), 2),
    }
)


def draw_row(draw):
    key, n = draw.randrange(600), draw.randrange(1000)
    values = {
        "flag": n % 2 == 0,
        "price": decimal.Decimal(n) / 100,
        "time": datetime.datetime(2020, 1, 1) + datetime.timedelta(microseconds=n),
        "text": "x" * n,
        "pieces": [str(n), None][: n % 3],
        "pairs": [("n", n)],
        "record": {"n": n, "blob": bytes(n % 5)},
        "embedding": [float(n), 1.0],
    }
    # Half of the keys are in one partition, whose buckets are written in several parts.
    keys = {"id": key, "part": "large" if key % 2 else str(key % 16)}
    return keys | {name: None if draw.random() < 0.3 else each for name, each in values.items()}


MERGES = {
    "deduplicate": lambda old, new: new,
    "first-row": lambda old, new: old,
    "partial-update": lambda old, new: old | {c: v for c, v in new.items() if v is not None},
}


@pytest.mark.parametrize("has_tmpdir", [True, False])
@pytest.mark.parametrize("engine", MERGES)
def test_a_keys_versions_merge_in_order(path, monkeypatch, engine, has_tmpdir):
    draw = random.Random(0)
    rows = [draw_row(draw) for _ in range(3000)]
    expected = {}
    for row in rows:
        expected[row["id"]] = MERGES[engine](expected.get(row["id"], row), row)
    lakevec.configure(memory_limit="16 MiB")
    if not has_tmpdir:
        monkeypatch.setenv("TMPDIR", str(path / "there is no such folder"))
    table = lakevec.create(
        path,
        pa.Table.from_pylist(rows, SCHEMA).to_reader(max_chunksize=100),
        primary_key=["id", "part"],
        partition_by="part",
        buckets=2,
        options={"merge-engine": engine, "write-buffer-size": "400 kb"},
    )
    assert {row["id"]: row for row in table.to_arrow().to_pylist()} == expected
    assert table.verify().problems == []
