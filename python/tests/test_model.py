"""Random operations against a plain dict, with which scan, get and search must always agree."""

import copy
import os
import random
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import distances, in_order

DIM = 5
STEPS = 60
SEEDS = int(os.environ.get("LAKEVEC_TEST_SEEDS", "2"))
NO_VECTORS = {"deletion-vectors.enabled": False}


def last(_old, new):
    return new


def first(old, _new):
    return old


def latest_version(old, new):
    return new if new["version"] >= old["version"] else old


def partial(old, new):
    return {name: old[name] if value is None else value for name, value in new.items()}


def grouped(old, new):
    """`version` guards `text` and the vector, nulls included, while `count` adds up regardless."""
    source = new if new["version"] >= old["version"] else old
    guarded = {name: source[name] for name in ("version", "text", "embedding")}
    return partial(old, new) | guarded | {"count": aggregated(old, new)["count"]}


def aggregated(old, new):
    row = partial(old, new)
    functions = {"count": int.__add__, "version": max, "flag": bool.__or__, "text": "{}|{}".format}
    for name, function in functions.items():
        if old[name] is not None and new[name] is not None:
            row[name] = function(old[name], new[name])
    return row


AGGREGATES = {
    "merge-engine": "aggregation",
    "aggregation.remove-record-on-delete": True,
    "fields.count.aggregate-function": "sum",
    "fields.version.aggregate-function": "max",
    "fields.flag.aggregate-function": "bool_or",
    "fields.text.aggregate-function": "listagg",
    "fields.text.list-agg-delimiter": "|",
}
PARTIAL = {"merge-engine": "partial-update", "partial-update.remove-record-on-delete": True}
GROUPS = {
    "merge-engine": "partial-update",
    "fields.version.sequence-group": "text,embedding,count",
    "fields.count.aggregate-function": "sum",
    "partial-update.remove-record-on-sequence-group": "version",
}
FEED = {"rowkind.field": "op"}


@dataclass
class Setup:
    merge: object = last
    options: dict = field(default_factory=dict)
    key: tuple = ("id",)
    create: dict = field(default_factory=dict)


SETUPS = {
    "integer-key": Setup(),
    "string-key": Setup(key=("sku",), create={"buckets": 5, "metric": "cosine"}),
    "partitioned": Setup(
        key=("market", "sku", "id"),
        options={"bucket-key": "sku"},
        create={"buckets": 2, "partition_by": "market", "metric": "inner_product"},
    ),
    "cramped": Setup(
        options={
            "num-levels": 3,
            "write-buffer-size": "1 kb",
            "page-size": "256 b",
            "target-file-size": "1 kb",
        }
    ),
    "merge-on-read": Setup(options=NO_VECTORS, create={"buckets": 2}),
    "sequence-field": Setup(latest_version, {"sequence.field": "version"}),
    "change-feed": Setup(options=FEED),
    "first-row": Setup(first, {"merge-engine": "first-row"}),
    "partial-update": Setup(partial, PARTIAL | FEED),
    "partial-update-on-read": Setup(partial, PARTIAL | NO_VECTORS),
    "sequence-groups": Setup(grouped, GROUPS),
    "aggregation": Setup(aggregated, AGGREGATES | FEED, create={"buckets": 3}),
    "aggregation-on-read": Setup(aggregated, AGGREGATES | FEED | NO_VECTORS),
}

SCHEMA = pa.schema(
    {
        "id": pa.int32(),
        "sku": pa.string(),
        "market": pa.string(),
        "op": pa.string(),
        "version": pa.int64(),
        "count": pa.int64(),
        "flag": pa.bool_(),
        "text": pa.string(),
        "embedding": pa.list_(pa.float32(), DIM),
    }
)


class Run:
    def __init__(self, path, setup, seed):
        self.path, self.setup, self.random = path, setup, random.Random(seed)
        self.metric = setup.create.get("metric", "l2")
        index = "none" if NO_VECTORS.items() <= setup.options.items() else None
        retention = {"snapshot.num-retained.min": 4, "snapshot.num-retained.max": 12}
        self.table = lakevec.create(
            path,
            SCHEMA,
            setup.key,
            options=setup.options | retention | {"manifest.merge-min-count": 8},
            **{"metric": self.metric, "index": index} | setup.create,
        )
        self.rows = {}
        self.extra = None  # The name of the column that comes and goes.
        self.tags = {}

    def key_of(self, row):
        return tuple(row[name] for name in self.setup.key)

    def some_keys(self):
        count = self.random.choice([1, 3, 10, 40])
        numbers = [self.random.randrange(-20, 100) for _ in range(count)]
        markets = ["de", "", "a/b=c"]
        return [{"id": n, "sku": "é" * (n % 9) + str(n), "market": markets[n % 3]} for n in numbers]

    def key_rows(self):
        return [{name: key[name] for name in self.setup.key} for key in self.some_keys()]

    def maybe(self, value):
        return None if self.random.random() < 0.25 else value

    def vector(self):
        return [self.random.randrange(-64, 64) / 8 for _ in range(DIM)]

    def upsert(self):
        ops = ["+I", "+U", "+U", "-D"] if "rowkind.field" in self.setup.options else ["+I"]
        rows = self.some_keys()
        for row in rows:
            row |= {
                "op": self.random.choice(ops),
                "version": self.random.randrange(10),
                "count": self.maybe(self.random.randrange(100)),
                "flag": self.maybe(self.random.random() < 0.2),
                "text": self.maybe(self.random.choice("abc")),
                "embedding": self.maybe(self.vector()),
            }
            if self.extra:
                row[self.extra] = self.maybe(self.random.random())
        table = pa.Table.from_pylist(rows, self.table.schema)
        batches = pa.RecordBatchReader.from_batches(table.schema, table.to_batches(15))
        assert self.table.upsert(batches).rows == len(rows)
        for row in rows:
            old = self.rows.pop(self.key_of(row), None)
            if row["op"] != "-D":
                self.rows[self.key_of(row)] = row if old is None else self.setup.merge(old, row)

    def delete(self):
        keys = self.key_rows()
        if self.setup.merge is first:
            with pytest.raises(ValueError, match="cannot delete"):
                self.table.delete(keys)
            return
        gone = [self.rows.pop(self.key_of(key), None) for key in keys]
        assert self.table.delete(keys).rows == sum(row is not None for row in gone)

    def delete_where(self):
        if self.setup.merge is first:
            return
        limit = self.random.randrange(30)
        gone = [key for key, row in self.rows.items() if row["count"] in range(limit)]
        assert self.table.delete(where="count < ?", params=[limit]).rows == len(gone)
        self.rows = {key: row for key, row in self.rows.items() if key not in gone}

    def update(self):
        if "merge-engine" in self.setup.options:
            return
        changes = [key | {"embedding": self.vector()} for key in self.key_rows()]
        present = [change for change in changes if self.key_of(change) in self.rows]
        assert self.table.update(changes).rows == len(set(map(self.key_of, present)))
        for change in present:
            self.rows[self.key_of(change)] |= change

    def alter(self):
        """Adds the extra column, renames it, and drops it, so that its name comes back empty."""
        old, self.extra = self.extra, {None: "x", "x": "y", "y": None}[self.extra]
        if old is None:
            self.table.add_column(self.extra, pa.float64())
        elif self.extra is None:
            self.table.drop_column(old)
        else:
            self.table.rename_column(old, self.extra)
        for rows in (self.rows, *self.tags.values()):
            for row in rows.values():
                value = row.pop(old, None)
                if self.extra:
                    row[self.extra] = value

    def compact(self):
        self.table.compact(full=self.random.random() < 0.5)

    def expire(self):
        self.table.expire(retain_last=1, orphans_older_than=timedelta(0))

    def reopen(self):
        self.table = lakevec.open(self.path)

    def tag_or_restore(self):
        if self.tags:
            name, self.rows = self.tags.popitem()
            self.table.restore(tag=name)
            self.table.delete_tag(name)
        elif self.rows:
            self.table.create_tag("safe")
            self.tags["safe"] = copy.deepcopy(self.rows)

    def check(self):
        assert in_order(self.table.to_arrow()) == in_order(self.rows.values())
        assert len(self.table) == len(self.rows)
        chosen = [row for row in self.rows.values() if row["market"] == "de" and row["flag"]]
        assert in_order(self.table.to_arrow(where="market = 'de' AND flag")) == in_order(chosen)
        keys = self.key_rows()
        expected = [self.rows[key] for key in map(self.key_of, keys) if key in self.rows]
        assert self.table.get(keys).to_pylist() == expected

        query = self.vector()
        vectors = [row["embedding"] for row in self.rows.values() if row["embedding"]]
        nearest = np.sort(distances(self.metric, query, np.reshape(vectors, (-1, DIM)))[0])[:7]
        for exact in (True, False):
            hits = self.table.search(query, 7, columns=self.table.schema.names, exact=exact)
            assert hits["_distance"].to_pylist() == pytest.approx(nearest, abs=1e-5)
            rows = hits.drop_columns("_distance").to_pylist()
            assert len(set(map(self.key_of, rows))) == len(rows)
            assert rows == [self.rows[self.key_of(row)] for row in rows]

        found = self.table.verify()
        assert (found.problems, found.notes, found.rows) == ([], [], len(self.rows))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("name", SETUPS)
def test_the_table_agrees_with_a_dict(path, name, seed):
    run = Run(path, SETUPS[name], f"{name} {seed}")
    upkeep = [run.alter, run.compact, run.expire, run.reopen, run.tag_or_restore]
    operations = [*[run.upsert] * 8, *[run.delete] * 2, run.delete_where, run.update, *upkeep]
    for _ in range(STEPS):
        run.random.choice(operations)()
        run.check()
