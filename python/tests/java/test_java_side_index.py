"""Tables as Java makes them, indexed and searched beside a long-lived Java writer."""

import numpy as np
import pytest

import lakevec
from oracle import clustered, recall

QUERIES = clustered(100, seed=99)
EVOLVING = {
    "row-tracking.enabled": "true",
    "data-evolution.enabled": "true",
    "compaction.min.file-num": "2",
}
KINDS = {
    "defaults": {},
    "fixed buckets": {"options": {"bucket": "3"}},
    "deletion vectors": {"options": {"deletion-vectors.enabled": "true"}},
    "input changelog": {"options": {"changelog-producer": "input"}},
    "lookup changelog": {"options": {"changelog-producer": "lookup"}},
    "doubles": {"element": "DOUBLE"},
    "daily partitions": {"primary_key": ["day", "id"], "partition_by": ["day"]},
    "partial update": {
        "options": {
            "merge-engine": "partial-update",
            "partial-update.remove-record-on-delete": "true",
        }
    },
    "append": {"primary_key": []},
    "bucketed append": {"primary_key": [], "options": {"bucket": "2", "bucket-key": "id"}},
    "data evolution": {"primary_key": [], "options": EVOLVING},
    "orc": {"options": {"file.format": "orc"}},
    "orc doubles": {"element": "DOUBLE", "primary_key": [], "options": {"file.format": "orc"}},
}


def array_of(element):
    return {"type": "ARRAY", "element": element}


def rows(ids, seed):
    return [
        {"id": key, "day": key % 3, "embedding": vector.tolist()}
        for key, vector in zip(ids, clustered(len(ids), seed=seed), strict=True)
    ]


def vectors_of(ids, seed):
    return [{"embedding": row["embedding"]} for row in rows(ids, seed)]


def recall_of_splits(table):
    """Also checks that the splits have each row once."""
    splits, stored = table.plan(), table.to_arrow(["id", "embedding"])
    ids, vectors = stored["id"].to_numpy(), np.stack(stored["embedding"].to_numpy())
    assert sorted(table.search_splits(splits, QUERIES[0], 10**6)["id"].to_pylist()) == sorted(ids)
    return recall(table.search_splits(splits, QUERIES), "l2", QUERIES, ids, vectors)


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


@pytest.mark.parametrize("kind", KINDS)
def test_search_agrees_with_javas_scan_at_every_step(path, tmp_path, java, kind):
    layout = {"primary_key": ["id"], "element": "FLOAT"} | KINDS[kind]
    columns = {"id": "BIGINT", "day": "INT", "embedding": array_of(layout.pop("element"))}
    options = layout.pop("options", {}) | {"num-sorted-run.compaction-trigger": "3"}
    java("create", options, columns=columns, **layout)
    java("job writes", rows=rows(range(4000), 0))
    table = lakevec.open(path, index_dir=tmp_path / "side")

    def check():
        scanned = java("read")
        ids, vectors = (np.array([row[name] for row in scanned]) for name in ("id", "embedding"))
        assert sorted(table.search(QUERIES[0], 10**6)["id"].to_pylist()) == sorted(ids)
        assert recall(table.search(QUERIES), "l2", QUERIES, ids, vectors) >= 0.95

    def without_changing_the_table(act):
        before = contents(path)
        act()
        assert contents(path) == before

    without_changing_the_table(lambda: table.add_index(metric="l2"))
    assert "ivf-sq" in {step.method for step in table.explain(QUERIES).steps}
    check()
    for step in range(1, 5):
        changes = rows(range(4000 + 500 * step, 4500 + 500 * step), step)
        if layout["primary_key"]:
            changes += rows(range(step, 4000, 11), step + 10)
            changes += [row | {"_kind": "-D"} for row in rows(range(step + 5, 4000, 22), 0)]
        java("job writes", rows=changes)
        if kind == "data evolution":
            java("update columns", first=3500 + 500 * step, rows=vectors_of(range(500), step + 20))
        check()
        assert recall_of_splits(table) >= 0.95
        without_changing_the_table(table.maintain)
        assert not any("side index" in note for note in table.verify().notes)
        # A row that the merge engine computes from several versions is in no file.
        assert table.info().index_coverage == 1 or kind == "partial update"
        check()
    java("job stops")
    if "bucket" in options or layout["primary_key"]:
        java("compact")
    elif kind == "data evolution":
        java("compact row ranges")
    java("expire")
    check()
    table.maintain()
    assert table.verify().problems == []


def test_an_append_table_has_no_keys_and_is_not_written(path, java):
    columns = {"id": "BIGINT", "day": "INT", "embedding": array_of("FLOAT")}
    java("create", columns=columns, primary_key=[], partition_by=["day"])
    java("write", rows=rows([1, 1, 2], 0))
    table = lakevec.open(path)
    assert table.to_arrow(["id"], "day = 1")["id"].to_pylist() == [1, 1]
    assert (len(table), table.primary_key, table.snapshots().num_rows) == (3, [], 1)
    for refused in (
        lambda: table.get([1]),
        lambda: table.search(like=1),
        lambda: table.duplicates(0.1),
        lambda: table.upsert(rows([3], 0)),
        table.claim,
    ):
        with pytest.raises(lakevec.UnsupportedError, match="append table"):
            refused()


@pytest.mark.parametrize("vector_files", [False, True])
def test_data_evolution_under_javas_global_index(path, java, vector_files):
    options = EVOLVING | {"global-index.column-update-action": "IGNORE"}
    column = array_of("FLOAT")
    if vector_files:
        options |= {"vector.file.format": "parquet", "vector.target-file-size": "20 kb"}
        column = {"type": "VECTOR", "element": "FLOAT", "length": 24}
    java(
        "create",
        options,
        columns={"id": "BIGINT", "day": "INT", "embedding": column},
        primary_key=[],
    )
    for first in range(0, 9000, 3000):
        java("write", rows=rows(range(first, first + 3000), first))
    assert vector_files == (len(list(path.glob("*/*.vector.*"))) > 3)
    table = lakevec.open(path)

    def check(indexed_rows):
        scanned = sorted(java("read"), key=lambda row: row["id"])
        assert table.to_arrow().sort_by("id").to_pylist() == scanned
        ids, vectors = (np.array([row[name] for row in scanned]) for name in ("id", "embedding"))
        hits = table.search(QUERIES, columns=["id", "_ROW_ID"])
        assert recall(hits, "l2", QUERIES, ids, vectors) == 1  # This index has one list.
        assert hits["_ROW_ID"].to_pylist() == hits["id"].to_pylist()
        assert recall_of_splits(table) == 1
        assert table.to_arrow(["id"], "day = 7").num_rows == sum(row["day"] == 7 for row in scanned)
        assert (table.info().indexed_rows, table.verify().problems) == (indexed_rows, [])

    check(0)
    # Payloads begin and end inside files.
    java("index row range", first=0, last=3999)
    java("index row range", first=4000, last=7499)
    check(7500)
    javas = [row["id"] for row in java("search", query=QUERIES[0].tolist())]
    assert sorted(javas) == sorted(table.search(QUERIES[0], where="id < 7500")["id"].to_pylist())
    java("update columns", first=3000, rows=[{"day": 7}] * 3000)
    check(7500)
    if not vector_files:
        java("update columns", first=3000, rows=vectors_of(range(3000), 77))
        check(4500)
    java("compact row ranges")
    check(7500 if vector_files else 0)
    table.add_index()
    assert table.info().metric == "l2"
    assert table.info().side_indexes[0].indexed_rows == 9000


@pytest.mark.parametrize("file_format", ["parquet", "orc"])
def test_data_evolution_is_searched_on_s3_as_on_disk(path, java, s3, file_format):
    columns = {"id": "BIGINT", "day": "INT", "embedding": array_of("FLOAT")}
    java("create", EVOLVING | {"file.format": file_format}, columns=columns, primary_key=[])
    java("write", rows=rows(range(9000), 0))
    java("update columns", first=0, rows=[{"day": key % 5} for key in range(9000)])
    java("index row range", first=1000, last=4999)
    java("index row range", first=5000, last=7999)
    for file, data in contents(path).items():
        s3.call("PUT", f"/lake/{s3.folder}/{file.relative_to(path)}", data)
    remote, local = lakevec.open(s3.table, storage_options=s3.options), lakevec.open(path)
    for search in ({}, {"where": "day = 4", "columns": ["id", "embedding"]}, {"exact": True}):
        assert remote.search(QUERIES, **search) == local.search(QUERIES, **search)
    remote.add_index()
    assert (remote.info().index_coverage, remote.verify().problems) == (1, [])
