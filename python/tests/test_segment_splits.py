"""Splits of lakevec's own form: searches and index builds that PKVSPLIT cannot describe."""

import pickle
import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import clustered, items, recall
from test_side_index import PROGRAM, QUERIES, create, side_files, with_arrays


def shops(ids, seed=0):
    return items(ids, seed=seed) | {"shop": np.asarray(ids) % 3}


def changed_shops(path, **options):
    table = create(
        path,
        shops(range(24_000)),
        primary_key=["id", "shop"],
        partition_by="shop",
        buckets=2,
        options=options,
    )
    table.upsert(shops(range(0, 24_000, 31), seed=1))
    table.delete(shops(range(0, 24_000, 7)))
    return table


def build(table, worker, *index, **more):
    splits = table.plan_index(*index, segment_rows=10_000, **more)
    table.commit_index([worker.build_segment(split) for split in splits], *index, **more)
    return len(splits)


def divided(worker, splits, shares, **search):
    shortlist = worker.shortlist(splits, **search)
    found = [
        worker.candidates(splits[i::shares], QUERIES, shortlist=shortlist, **search)
        for i in range(min(shares, len(splits)))
    ]
    return worker.fetch(splits, QUERIES, lakevec.merge(found), **search)


@pytest.mark.parametrize("deletion_vectors", [True, False])
def test_workers_build_an_index_and_search_it_however_it_is_shared_out(
    path, tmp_path, deletion_vectors
):
    writer = changed_shops(path, **{"deletion-vectors.enabled": deletion_vectors})
    table = lakevec.open(path, index_dir=tmp_path / "side")
    worker = lakevec.Worker(path, table.schema_json, index_dir=tmp_path / "side")
    assert build(table, worker, "embedding", "l2") == 3
    assert (table.info().index_coverage, table.verify().problems) == (1, [])
    writer.upsert(shops(range(23_900, 24_100), seed=2))

    for where in (None, "shop = 1", "id > 20000"):
        splits, stored = table.plan(where), table.to_arrow(["id", "embedding"], where)
        ids, vectors = stored["id"].to_numpy(), np.stack(stored["embedding"].to_numpy())
        assert (len(splits) < len(table.plan())) == (where == "shop = 1")
        together = worker.search(splits, QUERIES, where=where)
        assert recall(together, "l2", QUERIES, ids, vectors) >= 0.95
        for shares in (1, 2, 99):
            assert divided(worker, splits, shares, where=where) == together
        everything = worker.search(splits, QUERIES[0], 10**6, where=where)
        assert sorted(everything["id"].to_pylist()) == sorted(ids)

    large = set(side_files(tmp_path / "side", "segment"))
    assert build(table, worker) == 1
    assert (table.info().index_coverage, table.info().side_indexes[0].segments) == (1, 4)
    assert large < set(side_files(tmp_path / "side", "segment"))
    assert build(table, worker) == 0
    with pytest.raises(lakevec.AlreadyExistsError, match="ask to replace it"):
        table.plan_index(metric="cosine")
    build(table, worker, metric="cosine", replace=True)
    assert (table.info().metric, table.info().index_coverage) == ("cosine", 1)


def test_rows_that_are_computed_on_read_are_in_one_split_and_keep_their_places(path):
    options = {"deletion-vectors.enabled": False, "merge-engine": "partial-update"}
    table = create(
        path, shops(range(6000)), primary_key=["id", "shop"], partition_by="shop", options=options
    )
    table.add_index(metric="l2", side=True)
    changed = np.arange(0, 6000, 50)
    table.upsert({"id": changed, "shop": changed % 3, "name": ["new"] * len(changed)})
    for _ in range(2):
        splits = table.plan()
        found = [table.search_splits([split], QUERIES[0], 10**6) for split in splits]
        hits = pa.concat_tables(found).select(["id", "name"]).sort_by("id")
        assert hits == table.to_arrow(["id", "name"]).sort_by("id")
        worker, where = lakevec.Worker(path, table.schema_json), "shop = 2 AND name = 'new'"
        assert divided(worker, splits, 2, where=where) == table.search(QUERIES, where=where)
        table.add_index(replace=True)  # Now one segment has the last files of all partitions.


def test_splits_and_candidates_know_their_plan(path):
    table = changed_shops(path)
    worker = lakevec.Worker(path, table.schema_json)
    build(table, worker)
    splits = table.plan()
    assert set(table.plan("shop = 2")) < set(splits)
    found = worker.candidates(splits, QUERIES, shortlist=10)
    table.add_index(replace=True, side=True)
    with pytest.raises(ValueError, match="of another plan"):
        worker.fetch(table.plan(), QUERIES, found)
    with pytest.raises(ValueError, match="the index changed"):
        worker.search([splits[-1], *table.plan()], QUERIES)


def test_a_split_names_its_column_and_travels(path, tmp_path):
    table = with_arrays(path, clustered(500).tolist())
    table.add_column("other", "ARRAY<DOUBLE>")
    assert table.plan(vector="other") == []
    table.update({"id": [1, 2], "other": [[1.0, 0.0], [0.0, 1.0]]})
    (encoded,) = table.plan(vector="other")
    split = lakevec.Split.from_bytes(encoded)
    assert (split.to_bytes(), pickle.loads(pickle.dumps(split))) == (encoded, split)
    assert split.to_dict()["column"]["dimension"] == 2
    assert str(path) in repr(split)

    worker = lakevec.Worker(tmp_path / "moved", table.schema_json)
    others = table.plan()
    assert table.search_splits(others, pa.table({"q": QUERIES.tolist()})) == table.search(QUERIES)
    subprocess.run(
        [PROGRAM, "plan", path, "--vector", "other", "--output", tmp_path / "plan"], check=True
    )
    assert (tmp_path / "plan/00000.segsplit").read_bytes() == encoded
    shutil.move(path, tmp_path / "moved")
    moved = split.relocated(path, tmp_path / "moved")
    assert worker.search([moved], [0, 3], 1)["id"].to_pylist() == [2]
    found = worker.candidates([moved], [0, 1], shortlist=10)
    for wrong, error, message in [
        (lambda: worker.search([moved, moved], [0, 1]), ValueError, "repeats the split"),
        (lambda: worker.search([moved, *others], [0, 1]), ValueError, "another column"),
        (
            lambda: worker.search([moved], [0, 1], vector="embedding"),
            ValueError,
            "planned for column 'other'",
        ),
        (lambda: worker.locate([moved], [0, 1], found), lakevec.UnsupportedError, "PKVSPLITs"),
        (lambda: worker.build_segment(moved), ValueError, "planned for a search"),
    ]:
        with pytest.raises(error, match=message):
            wrong()
    for length in range(len(encoded)):
        with pytest.raises(lakevec.CorruptError):
            lakevec.Split.from_bytes(encoded[:length])
    with pytest.raises(lakevec.CorruptError, match="checksum"):
        lakevec.Split.from_bytes(encoded.replace(b"bucket-0/", b"bucket-1/", 1))


def test_a_worker_with_another_index_folder_scans_and_cannot_build(path, tmp_path):
    create(path, items(range(5000)))
    table = lakevec.open(path, index_dir=tmp_path / "side")
    worker = lakevec.Worker(path, table.schema_json)
    with pytest.raises(lakevec.NotFoundError, match="the same folder"):
        build(table, worker)
    assert table.info().side_indexes == []
    table.add_index(side=True)
    with pytest.warns(lakevec.LakevecWarning, match="so its rows were scanned"):
        hits = worker.search(table.plan(), QUERIES)
    assert hits == table.search(QUERIES, exact=True)
