"""Tables that earlier releases wrote open whole, and take further writes."""

import json

import numpy as np
import pyarrow.parquet as pq

import lakevec
from oracle import in_order


def check(path, rows, expected):
    table = lakevec.open(path)
    assert table.to_arrow().sort_by("id").to_pylist() == rows.to_pylist()
    assert table.verify().problems == []
    queries, nearest = expected["queries"], np.array(expected["nearest ids"])
    exact = table.search(queries, nearest.shape[1], exact=True)["id"].to_numpy()
    assert exact.tolist() == nearest.ravel().tolist()
    assert np.mean(table.search(queries, nearest.shape[1])["id"].to_numpy() == exact) >= 0.8
    assert len(lakevec.open(path, tag="loaded")) == expected["rows at tag loaded"]

    # The commit id of the earlier release is still known, so this is not applied.
    table.delete(where="id >= 0", commit_id="batch-1")
    assert len(table) == rows.num_rows
    first = rows.slice(0, 1)
    assert table.delete(first).rows == 1
    assert table.get(first).num_rows == 0
    table.upsert(first)
    table.compact(full=True)
    assert in_order(lakevec.open(path).to_arrow()) == in_order(rows)
    assert table.verify().problems == []


def test_every_released_table(fixtures, copy_table, tmp_path):
    folders = sorted(table.parent for table in fixtures.glob("released/*/*/table"))
    assert len(folders) >= 8
    for number, folder in enumerate(folders):
        print(folder)
        path = copy_table(folder / "table").rename(tmp_path / str(number))
        expected = json.loads((folder / "expected.json").read_text())
        check(path, pq.read_table(folder / "rows.parquet"), expected)


def test_a_table_whose_force_lookup_was_ignored(path):
    """Format version 1 left changes in each level, and did not mark its tables as owned."""
    options = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    options["deletion-vectors.enabled"] = "false"
    table = lakevec.create(path, {"id": range(100), "n": [10] * 100}, options=options)
    old = table.upsert({"id": [7], "n": [1]}).snapshot_id
    assert len(table.info().levels) == 2
    schema = json.loads((path / "schema/schema-0").read_text())
    del schema["options"]["lakevec.compactor"], schema["options"]["write-only"]
    schema["options"]["force-lookup"] = "true"
    (path / "schema/schema-0").write_text(json.dumps(schema))

    table = lakevec.open(path)
    assert table.get([7])["n"].to_pylist() == [11]
    table.upsert({"id": [7], "n": [1]})
    table.compact(full=True)
    assert lakevec.open(path).get([7])["n"].to_pylist() == [12]
    assert lakevec.open(path, snapshot=old).get([7])["n"].to_pylist() == [11]
