"""`update` against a plain dict, and commit ids of writes that change nothing."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import items

COLUMNS = ["a", "b", "version"]


@pytest.mark.parametrize("order", [None, "ascending", "descending"])
@pytest.mark.parametrize("from_files", [False, True])
def test_patches_apply_in_order_across_batches(path, tmp_path, order, from_files):
    chance = random.Random(f"{order}{from_files}")
    model = {key: {"id": key} | dict.fromkeys(COLUMNS, 50) for key in range(12)}
    options = {"sequence.field": "version", "sequence.field.sort-order": order} if order else {}
    table = lakevec.create(path, list(model.values()), buckets=2, options=options)
    for _ in range(12):
        batches, changed = [], set()
        for _ in range(chance.randint(1, 4)):
            names = chance.sample(COLUMNS, chance.randint(1, 3))
            patches = [
                {"id": chance.randrange(15)} | {name: chance.randrange(100) for name in names}
                for _ in range(5)
            ]
            batches.append(pa.Table.from_pylist(patches))
            for patch in patches:
                if (row := model.get(patch["id"])) is None:
                    continue
                step = patch.get("version", row["version"]) - row["version"]
                if not order or (step >= 0 if order == "ascending" else step <= 0):
                    row |= patch
                    changed.add(row["id"])
        data = iter(batches)
        if from_files:
            data = [tmp_path / f"{number}.parquet" for number in range(len(batches))]
            for batch, file in zip(batches, data, strict=True):
                pq.write_table(batch, file)
        assert table.update(data).rows == len(changed)
        assert table.to_arrow().sort_by("id").to_pylist() == list(model.values())


NOTHING = pa.table({"id": pa.array([], pa.int64()), "n": pa.array([], pa.int64())})
WRITES = {
    "delete by filter": lambda table: table.delete(where="n > 50", commit_id="once"),
    "delete by key": lambda table: table.delete([2], commit_id="once"),
    "update": lambda table: table.update({"id": [2], "n": [80]}, commit_id="once"),
    "replace": lambda table: table.upsert(NOTHING, "once", replace_where="n > 50"),
    "restore": lambda table: table.restore(tag="start", commit_id="once"),
}


@pytest.mark.parametrize("options", [{}, {"sequence.field": "n"}], ids=str)
@pytest.mark.parametrize("write", WRITES)
def test_a_write_that_changed_nothing_is_not_applied_by_its_replay(path, write, options):
    table = lakevec.create(path, {"id": [1], "n": [1]}, options=options)
    table.create_tag("start")
    first = WRITES[write](table)
    table.upsert({"id": [2], "n": [70]})
    assert WRITES[write](lakevec.open(path)).rows == first.rows
    assert table.to_arrow().sort_by("id")["n"].to_pylist() == [1, 70]
    assert table.verify().problems == []


def test_the_first_write_to_an_empty_table_records_its_id(path):
    table = lakevec.create(path, NOTHING.schema)
    table.delete(where="n > 0", commit_id="once")
    table.upsert({"id": [1], "n": [1]})
    assert table.delete(where="n > 0", commit_id="once").rows == 0
    assert len(table) == 1


def test_without_an_id_such_a_write_makes_no_snapshot(path):
    table = lakevec.create(path, {"id": [1], "n": [1]})
    assert (
        table.delete(where="n > 50") == table.update({"id": [9], "n": [1]}) == lakevec.Commit(2, 0)
    )


def test_an_update_may_be_larger_than_the_memory_limit(path):
    count, step = 60_000, 2000
    table = lakevec.create(path, items(range(count)), index="none")
    table.add_column("second", "VECTOR<FLOAT, 512>")
    lakevec.configure(memory_limit="96 MiB")

    def batch(first):
        ids = np.arange(first, first + step)
        vectors = pa.FixedSizeListArray.from_arrays(np.repeat(ids.astype("f4"), 512), 512)
        return pa.record_batch({"id": ids, "name": ids.astype(str), "second": vectors})

    batches = map(batch, range(count - step, -1, -step))
    assert table.update(pa.RecordBatchReader.from_batches(batch(0).schema, batches)).rows == count
    found = table.get(range(0, count, 997))
    assert [vector[511] for vector in found["second"].to_pylist()] == list(range(0, count, 997))
    assert found["name"].to_pylist() == [str(key) for key in range(0, count, 997)]
