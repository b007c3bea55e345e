"""The side index, and searches of ARRAY columns, against brute force."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import INDEXES, METRICS, clustered, distances, items, recall, table_files

QUERIES = clustered(200, seed=99)
PROGRAM = Path(sys.executable).with_name("lakevec")


def create(path, data, **more):
    return lakevec.create(path, data, index="none", **more)


def with_arrays(path, arrays, kind="ARRAY<FLOAT>"):
    """A table whose only vectors are the ARRAY column `embedding`."""
    ids = range(len(arrays))
    table = lakevec.create(path, {"id": ids, "v": np.ones((len(arrays), 2))}, index="none")
    table.add_column("embedding", kind)
    table.drop_column("v")
    table.upsert({"id": ids, "embedding": pa.array(arrays, pa.list_(pa.float64()))})
    return table


def assert_search_agrees_with_scan(table, metric, where=None, vector="embedding"):
    rows = table.to_arrow(["id", vector], where).drop_null()
    ids, vectors = rows["id"].to_numpy(), np.stack(rows[vector].to_numpy())
    hits = table.search(QUERIES, where=where, vector=vector)
    assert set(hits["id"].to_pylist()) <= set(ids)
    assert recall(hits, metric, QUERIES, ids, vectors) >= 0.95
    assert (
        recall(
            table.search(QUERIES, where=where, vector=vector, exact=True),
            metric,
            QUERIES,
            ids,
            vectors,
        )
        > 0.999
    )


def methods(table, **search):
    return {step.method for step in table.explain(QUERIES[:5], **search).steps} - {None}


def side_files(folder, kind):
    return sorted(folder.glob(f"side-{kind}-*"))


@pytest.mark.parametrize("kind", ["ARRAY<FLOAT>", "ARRAY<DOUBLE>"])
@pytest.mark.parametrize("metric", METRICS)
def test_an_array_column_is_searched_exactly_under_the_metric_of_the_call(path, kind, metric):
    vectors = clustered(500)
    table = with_arrays(path, vectors.tolist(), kind)
    hits = table.search(QUERIES, metric=metric)
    assert hits.column_names == ["_query", "id", "_distance"]
    expected = np.sort(distances(metric, QUERIES, vectors), axis=1)[:, :10].ravel()
    assert hits["_distance"].to_numpy() == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert table.search(like=7, k=1, metric="l2").to_pylist() == [{"id": 7, "_distance": 0}]
    joined = table.join({"taste": QUERIES}, metric=metric).read_all()
    assert joined["id"].equals(hits["id"])
    assert table.search(pa.table({"q": QUERIES.tolist()}), metric=metric).equals(hits)
    assert (table.info().vector, table.info().dimension) == ("embedding", 24)
    with pytest.raises(lakevec.InvalidArgumentError, match=r"3 dimensions.*has 24"):
        table.search([1, 2, 3])


def test_arrays_of_another_length_are_skipped_and_counted(path):
    odd = [[1.0], [1.0, 2.0, 3.0], None, [], [None, 1.0], [np.nan, 1.0], [1e300, 1.0]]
    table = with_arrays(path, [*odd, *([float(i), 1.0] for i in range(20))], "ARRAY<DOUBLE>")
    with pytest.warns(lakevec.LakevecWarning, match="skipped 2 rows .* 2 elements"):
        assert table.search([0, 1], 99, metric="l2")["id"].to_pylist() == list(range(7, 27))
    with pytest.warns(lakevec.LakevecWarning, match="skipped 2 rows .* 2 elements"):
        assert table.join({"q": [[0.0, 1.0]]}, k=1).read_all()["id"].to_pylist() == [7]
    with pytest.warns(lakevec.LakevecWarning, match="skipped 2 rows .* 2 elements"):
        table.add_index(metric="l2")
    assert table.info().skipped_rows == len(odd)
    assert table.search([0, 1], 3)["id"].to_pylist() == [7, 8, 9]
    assert table.verify().ok


def test_a_column_with_no_vectors_yet_has_no_hits(path):
    table = with_arrays(path, [None, None])
    assert table.search([1, 2]).num_rows == 0
    with pytest.raises(lakevec.InvalidArgumentError, match="dimension is unknown"):
        table.add_index()


@pytest.mark.parametrize("index", INDEXES)
def test_one_segment_spans_buckets_and_partitions_and_the_table_is_untouched(path, tmp_path, index):
    data = items(range(9000))
    create(
        path,
        data | {"day": data["id"] % 3},
        primary_key=["day", "id"],
        partition_by=["day"],
        buckets=2,
    )
    before = table_files(path)
    table = lakevec.open(path, index_dir=tmp_path / "side")
    table.add_index(metric="l2", index=index, side=True)
    assert table_files(path) == before
    [side] = table.info().side_indexes
    assert (side.column, side.segments, side.indexed_rows) == ("embedding", 1, 9000)
    assert (table.info().metric, table.info().index_coverage) == ("l2", 1)
    assert index in methods(table)
    for where in (None, "day = 1", "id > 4000"):
        assert_search_agrees_with_scan(table, "l2", where)
    assert table.verify().problems == table.verify().notes == []
    assert methods(lakevec.open(path)) == {"exact"}


@pytest.mark.parametrize("deletion_vectors", ["true", "false"])
def test_it_is_right_at_every_snapshot_however_stale(path, tmp_path, deletion_vectors):
    options = {"deletion-vectors.enabled": deletion_vectors}
    writer = create(path, items(range(6000)), buckets=2, options=options)
    writer.delete(range(0, 6000, 7))

    def reader(snapshot=None):
        return lakevec.open(path, snapshot, index_dir=tmp_path / "side")

    table = reader()
    table.add_index(metric="l2", side=True)
    loaded = table.snapshots()["snapshot_id"][1].as_py()
    changes = [
        lambda: writer.upsert(items(range(5000, 7000), seed=1)),
        lambda: writer.delete(table.search(QUERIES, 3)["id"]),
        lambda: writer.restore(loaded),
        lambda: writer.upsert(items(range(100), seed=2)),
        lambda: writer.compact(full=True),
    ]
    for number, change in enumerate(changes):
        change()
        assert_search_agrees_with_scan(table, "l2")
        if number % 2 == 0:
            table.maintain()
            assert table.info().index_coverage == 1
        assert_search_agrees_with_scan(reader(loaded), "l2")
    assert table.verify().ok


def test_writes_keep_it_current_and_leave_the_large_segment_alone(path):
    table = create(path, items(range(20_000)), options={"compaction.size-ratio": 1})
    table.add_index(metric="l2", side=True)
    [large] = side_files(path / "lakevec-index", "segment")
    for batch in range(12):
        table.upsert(items(range(20_000 + 50 * batch, 20_050 + 50 * batch), seed=batch + 1))
        [side] = table.info().side_indexes
        assert side.indexed_rows == len(table)
        assert side.segments <= 4
    assert large.exists()
    manifests = side_files(path / "lakevec-index", "manifest")
    assert len(manifests) == 13  # Searches may still be using any of them.
    for manifest in manifests:
        os.utime(manifest, (time.time() - 120,) * 2)
    table.upsert(items([30_000]))
    assert len(side_files(path / "lakevec-index", "manifest")) == 2
    assert len(side_files(path / "lakevec-index", "segment")) <= 7
    assert_search_agrees_with_scan(table, "l2")
    assert table.maintain().built_payloads == 0


def flip(file, offset):
    contents = bytearray(file.read_bytes())
    contents[offset] ^= 0xFF
    file.write_bytes(contents)


DAMAGES = {
    "head": lambda file: flip(file, 20),
    "list": lambda file: flip(file, file.stat().st_size * 3 // 4),
    "checksums": lambda file: flip(file, -1),
    "cut": lambda file: os.truncate(file, 1000),
    "missing": Path.unlink,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_costs_time_and_never_rows(path, damage):
    create(path, items(range(8000))).add_index(metric="l2", side=True)
    DAMAGES[damage](*side_files(path / "lakevec-index", "segment"))
    table = lakevec.open(path)
    assert "side-segment" in table.verify().problems[0]
    with pytest.warns(lakevec.LakevecWarning, match="damaged or missing"):
        assert table.search(QUERIES).equals(table.search(QUERIES, exact=True))
    assert table.maintain().built_payloads == 1
    assert table.verify().ok
    assert methods(table) == {"ivf-sq"}


def test_a_damaged_manifest_gives_way_to_the_one_before(path):
    table = create(path, items(range(4000)))
    table.add_index(metric="l2", side=True)
    table.upsert(items(range(4000, 4100)))
    flip(side_files(path / "lakevec-index", "manifest")[-1], 30)
    table = lakevec.open(path)
    with pytest.warns(lakevec.LakevecWarning, match="checksum is wrong"):
        assert_search_agrees_with_scan(table, "l2")
    table.maintain()
    assert table.verify().ok


def test_it_knows_its_table(path, tmp_path):
    side = tmp_path / "side"
    create(path, items(range(3000)))
    table = lakevec.open(path, index_dir=side)
    table.add_index(metric="l2", side=True)
    shutil.copytree(path, tmp_path / "copy")
    assert methods(lakevec.open(tmp_path / "copy", index_dir=side)) == {"ivf-sq"}

    create(tmp_path / "other", items(range(3000)))
    other = lakevec.open(tmp_path / "other", index_dir=side)
    with pytest.warns(lakevec.LakevecWarning, match="another table"):
        assert other.info().side_indexes == []
    with pytest.raises(lakevec.AlreadyExistsError, match="choose another folder"):
        other.add_index(side=True)

    shutil.rmtree(path)
    create(path, items(range(3000), seed=5))
    with pytest.warns(lakevec.LakevecWarning, match="another table"):
        assert_search_agrees_with_scan(table, "cosine")
    table.add_index(side=True)
    assert methods(table) == {"ivf-sq"}


def test_rival_refreshes_both_succeed_and_leave_no_stray_files(path, tmp_path):
    writer = create(path, items(range(5000)))
    side = tmp_path / "side"
    tables = [lakevec.open(path, index_dir=side) for _ in range(3)]
    tables[0].add_index(metric="l2", side=True)
    writer.release()
    with ThreadPoolExecutor(len(tables)) as pool:
        for batch in range(4):
            with pytest.warns(lakevec.LakevecWarning, match="restart every job"):
                writer.claim()
            writer.upsert(items(range(5000 + 300 * batch, 5300 + 300 * batch), seed=batch + 1))
            writer.release()
            assert (
                sum(done.built_payloads for done in pool.map(lakevec.Table.maintain, tables)) == 1
            )
    assert_search_agrees_with_scan(tables[1], "l2")
    assert tables[2].info().index_coverage == 1
    tables[0].drop_index()
    assert side_files(side, "segment") == []
    assert methods(tables[1]) == {"exact"}
    assert_search_agrees_with_scan(tables[1], "l2")


def test_processes_refresh_at_once_and_any_may_be_killed(path, tmp_path):
    writer = create(path, items(range(5000)))
    side = tmp_path / "side"
    table = lakevec.open(path, index_dir=side)
    table.add_index(metric="l2")
    command = [PROGRAM, "index", path, "--index-dir", side, "--replace"]
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    duration = time.monotonic() - started
    for turn in range(8):
        writer.upsert(items(range(4000 + 500 * turn, 5500 + 500 * turn), seed=turn + 1))
        refresh = [PROGRAM, "maintain", path, "--index-dir", side]
        doomed, *rivals = (
            subprocess.Popen(c, stderr=subprocess.DEVNULL) for c in (command, refresh, refresh)
        )
        time.sleep(duration * turn / 4)
        doomed.kill()
        doomed.wait()
        assert [rival.wait() for rival in rivals] == [0, 0]
        assert table.info().index_coverage == 1
        assert table.verify().problems == []
    assert_search_agrees_with_scan(table, "l2")


def test_what_a_crash_left_is_removed_once_it_is_old(path):
    table = create(path, items(range(2000)))
    table.add_index(side=True)
    old, recent, foreign = (
        path / "lakevec-index" / n for n in ("side-segment-a", "side-segment-b", "notes")
    )
    for file in (old, recent, foreign):
        file.write_text("x")
    for file in (old, foreign):
        os.utime(file, (0, 0))
    table.maintain()
    assert [file.exists() for file in (old, recent, foreign)] == [False, True, True]


def test_a_second_column_gets_a_side_index_and_takes_over(path):
    table = lakevec.create(path, items(range(4000)), metric="l2")
    table.add_column("v2", "VECTOR<FLOAT, 24>")
    table.update({"id": range(4000), "v2": clustered(4000, seed=3)})
    table.add_index("v2", "inner_product", "ivf-pq", {"pq.m": 6})
    assert (methods(table), methods(table, vector="v2")) == ({"ivf-sq"}, {"ivf-pq"})
    assert table.search(QUERIES[0]).column_names == ["id", "name", "_distance"]
    assert_search_agrees_with_scan(table, "l2")
    assert_search_agrees_with_scan(table, "inner_product", vector="v2")
    with pytest.raises(lakevec.InvalidArgumentError, match="index for inner_product, not l2"):
        table.search(QUERIES, vector="v2", metric="l2")
    assert (
        table.search(like=5, k=1, vector="v2", metric="l2", exact=True)["_distance"][0].as_py() == 0
    )
    with pytest.raises(lakevec.AlreadyExistsError, match="already has a side index"):
        table.add_index("v2")

    table.drop_index("embedding")
    assert (table.info().vector, methods(table)) == ("v2", {"ivf-pq"})
    assert table.search_splits(table.plan(), QUERIES) == table.search(QUERIES)
    table.drop_column("embedding")
    table.add_index(index="ivf-sq", replace=True, side=False)
    assert (table.info().side_indexes, table.info().metric) == ([], "inner_product")
    assert side_files(path / "lakevec-index", "segment") == []
    assert_search_agrees_with_scan(table, "inner_product", vector="v2")


def test_bad_requests_build_nothing(path):
    table = create(path, items(range(100)))
    for keywords, complaint in (
        ({"vector": "name"}, "can be searched"),
        ({"metric": "l3"}, "l3"),
        ({"index_options": {"nlists": 4}}, "nlist"),
    ):
        with pytest.raises(lakevec.InvalidArgumentError, match=complaint):
            table.add_index(side=True, **keywords)
    with pytest.raises(lakevec.InvalidArgumentError, match="point in time"):
        lakevec.open(path, snapshot=2).add_index(side=True)
    assert not (path / "lakevec-index").exists()


def test_the_command_line_indexes_and_searches_in_place(path, tmp_path):
    with_arrays(path, clustered(3000).tolist()).release()
    before = table_files(path)

    def run(*arguments):
        command = [PROGRAM, *arguments, path, "--index-dir", tmp_path / "side"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    assert run("index", "--metric", "l2").startswith("indexed 3000 rows")
    assert "embedding: ivf-sq, l2, covering 3000 rows in 1 segment" in run("info")
    search = ("search", "--like", "9", "--vector", "embedding", "-k", "1", "--format", "csv")
    assert run(*search).splitlines()[1] == "9,0"
    assert run("maintain").startswith("nothing to do")
    assert table_files(path) == before
