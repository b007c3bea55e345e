"""Test data, and what the answers should be, worked out without lakevec."""

import datetime as dt
import errno
import json
import os
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

import lakevec

METRICS = ["l2", "cosine", "inner_product"]
INDEXES = ["ivf-flat", "ivf-sq", "ivf-pq", "ivf-rq", "diskann"]

# Levels then merge only when they are of a size, so a few writes make several.
KEEP_LEVELS = {"compaction.size-ratio": 1}


def clustered(rows, dim=24, seed=0):
    """Overlapping clusters around the same centers for every seed."""
    centers = np.random.default_rng(12345).normal(size=(50, dim))
    random = np.random.default_rng(seed)
    return (centers[random.integers(50, size=rows)] + random.normal(size=(rows, dim))).astype("f4")


def items(ids, dim=24, seed=0):
    ids = np.asarray(ids, np.int64)
    return {
        "id": ids,
        "name": [f"{seed}/{i}" for i in ids],
        "embedding": clustered(len(ids), dim, seed),
    }


def squared_l2(queries, vectors):
    """By a matrix product, but by subtraction wherever that would cancel over six digits."""
    squares = np.add.outer((queries**2).sum(axis=1), (vectors**2).sum(axis=1))
    result = -2 * queries @ vectors.T
    result += squares
    squares *= 1e-6
    for query, row, is_sound in zip(queries, result, result > squares, strict=True):
        if not is_sound.all():
            row[~is_sound] = ((vectors[~is_sound] - query) ** 2).sum(axis=1)
    return result


def normalized(vectors):
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return vectors / np.where(norms == 0, 1, norms)


def distances(metric, queries, vectors):
    queries, vectors = np.atleast_2d(queries).astype("f8"), np.asarray(vectors, "f8")
    if metric == "l2":
        return squared_l2(queries, vectors)
    if metric == "inner_product":
        return -queries @ vectors.T
    return 1 - normalized(queries) @ normalized(vectors).T


def nearest_ids(metric, queries, ids, vectors, k=10):
    """For each query, the ids of the k nearest vectors. Of equally near ones, the first win."""
    nearest = []
    for apart in distances(metric, queries, vectors):
        near = np.flatnonzero(apart <= np.partition(apart, k - 1)[k - 1])
        nearest.append(near[np.argsort(apart[near], kind="stable")[:k]])
    return np.asarray(ids)[np.array(nearest)]


def share_among(hits, truth):
    """The share of the ids in `truth`, which has a row for each query, that the hits have."""
    found = hits["id"].to_numpy().reshape(truth.shape)
    return (found[:, :, None] == truth[:, None, :]).any(axis=1).mean()


def recall(hits, metric, queries, ids, vectors, k=10):
    return share_among(hits, nearest_ids(metric, queries, ids, vectors, k))


def in_order(rows):
    """Rows in a form that compares without regard to their order."""
    rows = rows.to_pylist() if isinstance(rows, pa.Table) else rows
    return sorted(json.dumps(row, sort_keys=True, default=str) for row in rows)


def every_type():
    """A row of ordinary values, a row of awkward ones, and a row of nulls."""
    utc = dt.UTC
    columns = {
        "bool": (pa.bool_(), True, False),
        "i8": (pa.int8(), 1, -128),
        "i16": (pa.int16(), 2, -32768),
        "i32": (pa.int32(), 3, -(2**31)),
        "i64": (pa.int64(), 4, -(2**63)),
        "f32": (pa.float32(), 0.5, -2.25),
        "f64": (pa.float64(), 0.1, -1e300),
        "d5": (pa.decimal128(5, 2), Decimal("1.50"), Decimal("-999.99")),
        "d18": (pa.decimal128(18, 4), Decimal("2.0001"), Decimal("-0.0001")),
        "d30": (
            pa.decimal128(30, 10),
            Decimal("3.0000000001"),
            Decimal("-12345678901234567.5000000000"),
        ),
        "text": (pa.string(), "plain", "größe 🚀 and more than sixteen letters"),
        "bytes": (pa.binary(), b"abc", b"\x00\xff" * 20),
        "date": (pa.date32(), dt.date(2024, 1, 31), dt.date(1900, 3, 1)),
        "time": (pa.time32("ms"), dt.time(1, 2, 3, 4000), dt.time(23, 59, 59, 999000)),
        "ms": (
            pa.timestamp("ms"),
            dt.datetime(2024, 1, 31, 10),
            dt.datetime(1969, 12, 31, 23, 59, 59, 999000),
        ),
        "us": (
            pa.timestamp("us"),
            dt.datetime(2024, 1, 31, 1, 2, 3, 456789),
            dt.datetime(1901, 1, 1, 0, 0, 0, 1),
        ),
        "ns": (
            pa.timestamp("ns"),
            dt.datetime(2024, 1, 31, 1, 2, 3, 4),
            dt.datetime(1960, 1, 1, 0, 0, 0, 5),
        ),
        "instant": (
            pa.timestamp("us", "UTC"),
            dt.datetime(2024, 1, 31, tzinfo=utc),
            dt.datetime(1950, 6, 1, 12, tzinfo=utc),
        ),
        "array": (pa.list_(pa.list_(pa.int32())), [[1], [2, 3]], [None, [], [None]]),
        "map": (pa.map_(pa.string(), pa.float64()), [("a", 1.0)], [("", None), ("b", 2.0)]),
        "row": (
            pa.struct([("a", pa.int64()), ("b", pa.list_(pa.string()))]),
            {"a": 1, "b": ["x"]},
            {"a": None, "b": []},
        ),
        "embedding": (pa.list_(pa.float32(), 2), [1.0, 2.0], [-0.5, 3.0]),
    }
    arrays = {name: pa.array([a, b, None], kind) for name, (kind, a, b) in columns.items()}
    return pa.table({"id": [1, 2, 3], **arrays})


KEY_COLUMNS = [field.name for field in every_type().schema if not pa.types.is_nested(field.type)]


def edit_schema(path, change):
    """Writes the table's next schema file, as another engine's ALTER TABLE would."""
    latest = max(int(file.name.split("-")[1]) for file in (path / "schema").glob("schema-*"))
    schema = json.loads((path / f"schema/schema-{latest}").read_text())
    change(schema)
    (path / f"schema/schema-{latest + 1}").write_text(json.dumps({**schema, "id": latest + 1}))


def set_options(path, options):
    edit_schema(path, lambda schema: schema["options"].update(options))


def claim(table):
    """Takes over a table of another engine's, which always comes with a warning."""
    with pytest.warns(lakevec.LakevecWarning, match="restart every job"):
        table.claim()
    return table


def table_files(path):
    return {file.relative_to(path) for file in path.rglob("*") if file.is_file()}


def read_screen(screen):
    """The next bytes from a pseudo-terminal, which gives its output in pieces. Empty at the end."""
    try:
        return os.read(screen, 1 << 16)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        return b""
