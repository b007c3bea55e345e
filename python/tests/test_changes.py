"""The rows that differ between two states, against plain maps of those states."""

import datetime as dt
import json
import random
import time

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import KEEP_LEVELS, edit_schema, every_type, in_order, items

SUMS = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
SUMS |= {"aggregation.remove-record-on-delete": True}
NO_DELETION_VECTORS = {"deletion-vectors.enabled": False}


class Model:
    """A table and a map of its rows. The map names columns by number, as a rename keeps those."""

    def __init__(self, path, options, chance, **layout):
        self.chance, self.sums = chance, "merge-engine" in options
        self.names, self.added, self.rows = {0: "n", 1: "tag"}, 2, {}
        schema = pa.schema({"id": pa.int64(), "shard": pa.int64(), "n": pa.int64(), "tag": "int64"})
        options = KEEP_LEVELS | options
        self.table = lakevec.create(path, schema, ["id", "shard"], options=options, **layout)
        self.states, self.added_by = {}, {}

    def some_keys(self):
        count = self.chance.choice([1, 5, 60])
        return [(key, key % 3) for key in self.chance.sample(range(120), count)]

    def upsert(self):
        batch = []
        for key in self.some_keys():
            # With so few values, many a write changes nothing.
            values = {column: self.chance.randrange(2) for column in self.names}
            batch.append(self.spell(key, values, self.names))
            if self.sums:
                values[0] += self.rows.get(key, {0: 0})[0]
            self.rows[key] = values
        self.table.upsert(batch)

    def delete(self):
        keys = self.some_keys()
        self.table.delete(keys)
        self.rows = {key: values for key, values in self.rows.items() if key not in keys}

    def compact(self):
        self.table.compact(full=self.chance.random() < 0.7)

    def restore(self):
        snapshot = self.chance.choice(sorted(self.states))
        self.table.restore(snapshot)
        self.rows = dict(self.states[snapshot][0])

    def alter(self):
        others = sorted(self.names.keys() - {0})
        choice = self.chance.randrange(3) if others else 0
        if choice == 0:
            # It may take the name of a column that was dropped.
            name = f"new{self.added}" if "tag" in self.names.values() else "tag"
            self.table.add_column(name, "BIGINT")
            self.names[self.added] = name
        elif choice == 1:
            self.table.drop_column(self.names.pop(self.chance.choice(others)))
        else:
            column = self.chance.choice(others)
            self.table.rename_column(self.names[column], f"renamed{self.added}")
            self.names[column] = f"renamed{self.added}"
        self.added += 1

    def note_state(self):
        snapshot = self.table.info().snapshot_id
        self.states.setdefault(snapshot, (dict(self.rows), dict(self.names)))
        self.added_by.setdefault(snapshot, self.added)

    @staticmethod
    def spell(key, values, names):
        return {"id": key[0], "shard": key[1]} | {name: values.get(c) for c, name in names.items()}

    def difference(self, since, after, names):
        before, had = self.states[since]
        # A column that was dropped before `since` is null there, and its values are no change.
        dropped = {c for c in names.keys() - had.keys() if c < self.added_by[since]}
        kinds = dict.fromkeys(after.keys() - before.keys(), "insert")
        for key in before.keys() & after.keys():
            if any(before[key].get(c) != after[key].get(c) for c in names.keys() - dropped):
                kinds[key] = "update"
        rows = [
            self.spell(key, after[key], names) | {"_change": kind} for key, kind in kinds.items()
        ]
        for key in before.keys() - after.keys():
            known = {c: before[key].get(c) for c in had}
            rows.append(self.spell(key, known, names) | {"_change": "delete"})
        return in_order(rows)


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({}, {}),
        ({}, {"buckets": 3, "partition_by": "shard"}),
        (NO_DELETION_VECTORS, {"buckets": 2}),
        (SUMS, {}),
        (SUMS | NO_DELETION_VECTORS, {}),
    ],
)
def test_changes_agree_with_a_map(path, options, layout):
    chance = random.Random(f"{options} {layout}")
    model = Model(path, options, chance, **layout)
    steps = [model.upsert, model.delete, model.compact, model.alter, model.restore]
    for step in [model.upsert, *chance.choices(steps, [8, 4, 2, 3, 1], k=30)]:
        step()
        model.note_state()
        since = chance.choice(sorted(model.states))
        expected = model.difference(since, model.rows, model.names)
        assert in_order(model.table.changes(since).read_all()) == expected
    for _ in range(20):  # In either direction.
        since, until = chance.choices(sorted(model.states), k=2)
        expected = model.difference(since, *model.states[until])
        assert in_order(lakevec.open(path).changes(since, until).read_all()) == expected


def test_a_state_is_a_snapshot_a_tag_or_a_time(path):
    table = lakevec.create(path, {"id": [1, 2], "n": [1, 2], "m": [0, 0]})
    table.create_tag("start")
    time.sleep(0.003)
    moment = dt.datetime.now()
    time.sleep(0.003)
    table.update({"id": [1], "n": [7]})
    table.create_tag("middle")
    table.update({"id": [2], "m": [7]})
    first = [{"id": 1, "n": 7, "m": 0, "_change": "update"}]
    for since in (2, np.int64(2), "start", moment):
        assert table.changes(since, "middle").read_all().to_pylist() == first
    assert lakevec.open(path, tag="middle").changes(2).read_all().to_pylist() == first
    assert table.changes("start", columns="m").schema.names == ["id", "m", "_change"]
    only_m = table.changes("start", columns=["m", "id"]).read_all()
    assert only_m.to_pylist() == [{"m": 7, "id": 2, "_change": "update"}]

    table.expire(retain_last=1)
    assert table.changes("start", "middle").read_all().to_pylist() == first
    for arguments, message in [
        ((2,), "there is no snapshot 2"),
        (("strat",), "did you mean 'start'"),
        ((None,), "since is None; expected a snapshot's id"),
        ((True,), "since is True"),
        (("start", 1.5), "until is 1.5"),
        (("start", None, ["x"]), "'x'"),
    ]:
        with pytest.raises(lakevec.Error, match=message):
            table.changes(*arguments)
    table.add_column("_change", "STRING")
    with pytest.raises(lakevec.InvalidArgumentError, match="'_change' of its own"):
        table.changes("start")


def test_every_type_is_compared_by_its_value(path):
    rows = every_type()
    table = lakevec.create(path, rows)
    start = table.info().snapshot_id
    table.upsert(rows)
    assert table.changes(start).read_all().num_rows == 0
    for name in rows.column_names[1:]:
        last = table.info().snapshot_id
        table.update(rows.select(["id"]).append_column(name, rows[name].take([1, 0, 2])))
        found = table.changes(last).read_all().sort_by("id")
        assert found.drop_columns("_change").equals(table.get([1, 2])), name
        assert found["_change"].to_pylist() == ["update"] * 2


def test_nan_equals_itself_and_zeros_have_signs(path):
    table = lakevec.create(path, pa.table({"id": [1, 2], "x": [np.nan, 0.0]}))
    table.upsert(pa.table({"id": [1, 2], "x": [np.nan, -0.0]}))
    assert table.changes(2).read_all()["id"].to_pylist() == [2]


def test_a_deleted_row_may_need_a_coarser_unit_of_time(path):
    times = pa.array([dt.datetime(9999, 1, 1), dt.datetime(2026, 1, 1)], pa.timestamp("us"))
    table = lakevec.create(path, {"id": [1, 2], "at": times})
    edit_schema(path, lambda schema: schema["fields"][1].update(type="TIMESTAMP(9)"))
    later = table.upsert({"id": [3], "at": times[1:]}).snapshot_id
    table.delete([1])
    assert table.changes(later).read_all()["at"].to_pylist() == [dt.datetime(9999, 1, 1)]
    table.delete([2])  # Its value is read through the earlier type.
    found = table.changes(2, later).read_all()
    assert found["at"].to_pylist() == [dt.datetime(2026, 1, 1)]
    assert table.changes(2).read_all().sort_by("id")["at"].to_pylist()[:2] == times.to_pylist()


def test_many_changes_stream_in_batches(path):
    ids = np.arange(200_000)
    table = lakevec.create(path, {"id": ids, "n": ids})
    table.upsert({"id": ids + 50_000, "n": ids + 50_000 + ids % 2}, replace_where="TRUE")
    batches = list(table.changes(2))
    assert len(batches) > 2
    found = pa.Table.from_batches(batches).sort_by("id")
    kinds = np.array(found["_change"].to_pylist())
    assert np.array_equal(found["id"].to_numpy()[kinds == "delete"], ids[:50_000])
    assert np.array_equal(found["id"].to_numpy()[kinds == "update"], ids[50_001::2])
    assert np.array_equal(found["id"].to_numpy()[kinds == "insert"], ids[:50_000] + 200_000)


def test_files_in_which_nothing_changed_are_not_read(path):
    table = lakevec.create(path, items(range(3000)), buckets=2)
    loaded = list(path.glob("bucket-*/*"))
    table.upsert(items([5000, 5001], seed=1))
    for file in loaded:
        file.unlink()
    assert sorted(lakevec.open(path).changes(2).read_all()["id"].to_pylist()) == [5000, 5001]


def test_keys_are_followed_across_a_new_number_of_buckets(path, tmp_path):
    """The later state is what another engine's rescale leaves."""
    lakevec.create(path, {"id": range(50), "n": [0] * 50}, buckets=2)
    wider = tmp_path / "wider"
    lakevec.create(wider, {"id": range(1, 51), "n": [1] + [0] * 49}, buckets=5)
    for file in [*wider.glob("bucket-*/*"), *wider.glob("manifest/*")]:
        (path / file.parent.name).mkdir(exist_ok=True)
        file.rename(path / file.relative_to(wider))
    for old, new, members in [
        ("schema/schema-0", "schema/schema-1", {"id": 1}),
        ("snapshot/snapshot-2", "snapshot/snapshot-3", {"id": 3, "schemaId": 1}),
    ]:
        (path / new).write_text(json.dumps(json.loads((wider / old).read_text()) | members))
    found = lakevec.open(path).changes(2).read_all().sort_by("id").to_pydict()
    assert (found["id"], found["_change"]) == ([0, 1, 50], ["delete", "update", "insert"])
