"""What operations report: their rows in the history, the keys of upserts, and the counters."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pyarrow as pa
import pytest

import lakevec
from oracle import claim, items

QUERY = [1.0] * 24


def operations(table, *columns):
    rows = table.history().select(["operation", *columns]).to_pylist()
    return [tuple(row.values()) for row in rows]


def test_history_has_a_row_for_each_operation(path):
    table = lakevec.create(path, items(range(10)))
    commits = [
        table.upsert(items([8, 9, 10]), commit_id="first batch"),
        table.update(set={"name": "'x'"}, where="id < 3"),
        table.delete([0, 77], commit_id=7),
        table.restore(2, commit_id="undo"),
        table.drop_index(),
        table.add_index(),
    ]
    table.upsert(items([8, 9, 10]), commit_id="first batch")
    table.create_tag("appended", 3)
    table.create_tag("published", 4)
    assert operations(table, "commit_id", "rows", "inserted", "replaced", "tags") == [
        ("create", None, 10, 10, 0, ""),
        ("upsert", "first batch", 3, 1, 2, "appended, published"),
        ("update", None, 3, None, None, ""),
        ("delete", "7", 1, None, None, ""),
        ("restore", "undo", 10, None, None, ""),
        ("drop_index", None, None, None, None, ""),
        ("add_index", None, None, None, None, ""),
    ]
    ids = table.history()["snapshot_id"].to_pylist()
    assert ids == [2, *(commit.snapshot_id for commit in commits)]
    assert table.snapshots()["snapshot_id"].to_pylist() == list(range(1, 12))
    assert operations(lakevec.open(path, snapshot=4)) == [("create",), ("upsert",)]

    table.delete([1])
    table.compact(full=True)
    table.release(keep_index=True)
    claim(table).upsert(items([1]), commit_id="last")
    assert operations(table)[-4:] == [("delete",), ("compact",), ("claim",), ("upsert",)]
    table.expire(retain_last=1)  # Only the write's second snapshot remains.
    assert operations(table, "commit_id", "inserted") == [("upsert", "last", 1)]


def test_another_engines_commits_are_named_after_their_kind(path):
    table = lakevec.create(path, items(range(10)))
    table.delete([1])
    table.compact(full=True)
    for id, identifier in enumerate([1, 1, 2, 2, 3], 1):
        file = path / f"snapshot/snapshot-{id}"
        foreign = {"commitUser": "flink", "commitIdentifier": identifier}
        file.write_text(json.dumps(json.loads(file.read_text()) | foreign))
    assert operations(lakevec.open(path), "snapshot_id", "rows") == [
        ("append", 2, None),
        ("append", 4, None),
        ("compact", 5, None),
    ]


def test_the_expiry_of_partitions_is_an_operation_of_its_own(path):
    options = {"partition.expiration-time": "1 d", "partition.expiration-check-interval": "0 s"}
    rows = {"id": [1, 2], "day": ["2001-01-01", "2999-01-01"]}
    table = lakevec.create(path, rows, ["id", "day"], partition_by="day", options=options)
    assert operations(table, "snapshot_id") == [("create", 2), ("expire_partitions", 3)]


def test_tags_are_listed_with_their_snapshots(path):
    table = lakevec.create(path, items(range(10)))
    assert table.tags().column_names == ["name", "snapshot_id", "time", "expires"]
    table.create_tag("zero")
    table.delete([1])
    table.set_options({"tag.default-time-retained": "2 h"})
    table.create_tag("brief")
    times = table.history()["time"].to_pylist()
    table.expire(retain_last=1)
    lasting, brief = table.tags().to_pylist()
    assert lasting == {"name": "zero", "snapshot_id": 2, "time": times[0], "expires": None}
    assert (brief["name"], brief["snapshot_id"], brief["time"]) == ("brief", 4, times[1])
    assert timedelta(hours=1) < brief["expires"] - datetime.now() <= timedelta(hours=2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"deletion-vectors.enabled": False},
        {"write-buffer-size": "1 kb"},
        {"merge-engine": "partial-update", "partial-update.remove-record-on-delete": True},
    ],
)
def test_an_upsert_counts_the_keys_that_it_inserts_and_replaces(path, options):
    def rows(keys):
        return [{"id": key, "shard": key % 2, "n": 1} for key in keys]

    table = lakevec.create(
        path, rows([0]), ["id", "shard"], partition_by="shard", buckets=2, options=options
    )
    present, chance = {0}, random.Random(len(str(options)))
    for _ in range(25):
        keys = chance.choices(range(150), k=chance.choice([1, 8, 70]))  # Some come twice.
        if chance.random() < 0.3:
            commit = table.delete([(key, key % 2) for key in keys])
            assert (commit.inserted, commit.replaced) == (0, 0)
            present -= set(keys)
            continue
        batches = iter([rows(keys[:4]), rows(keys[4:] or keys[:1])])
        replace = "id < 30" if chance.random() < 0.2 else None
        commit = table.upsert(
            ({c: [r[c] for r in b] for c in b[0]} for b in batches), replace_where=replace
        )
        expected = len(set(keys) - present), len(set(keys) & present)
        assert (commit.inserted, commit.replaced) == expected
        present = {key for key in present if not replace or key >= 30} | set(keys)
    assert set(table.to_arrow()["id"].to_pylist()) == present


def test_a_repeat_a_retraction_and_a_first_row_that_stays_are_not_counted(tmp_path):
    def counts(commit):
        return commit.rows, commit.inserted, commit.replaced

    options = {"rowkind.field": "kind"}
    feed = lakevec.create(tmp_path / "feed", {"id": [1, 2], "kind": ["+I"] * 2}, options=options)
    rows = {"id": [1, 2, 3, 4, 4], "kind": ["-D", "+U", "+I", "+I", "-D"]}
    assert counts(feed.upsert(rows, commit_id=1)) == (5, 1, 1)
    assert counts(feed.upsert(rows, commit_id=1)) == (5, 0, 0)
    first = lakevec.create(tmp_path / "first", {"id": [1]}, options={"merge-engine": "first-row"})
    assert counts(first.upsert({"id": [1, 2]})) == (2, 1, 0)


def test_rows_that_are_not_yet_published_count_as_present(path):
    table = lakevec.create(path, items([1, 2]))
    table.upsert(items([3]), replace_where="id = 1")
    (path / "snapshot/snapshot-4").unlink()  # As if the writer had died between its snapshots.
    (path / "snapshot/LATEST").write_text("3")
    commit = lakevec.open(path).upsert(items([1, 2, 3]))
    assert (commit.inserted, commit.replaced) == (1, 2)


def test_writes_that_share_a_commit_each_have_their_own_counts(path):
    table = lakevec.create(path, items(range(0, 40, 2)), buckets=2)
    chance = random.Random(0)
    keys = [chance.sample(range(40), 12) for _ in range(64)]
    start = threading.Barrier(8)

    def write(i):
        start.wait()
        if i % 3 == 0:
            return table.delete(keys[i], commit_id=i)
        return table.upsert(items(keys[i]), commit_id=i)

    with ThreadPoolExecutor(8) as pool:
        commits = list(pool.map(write, range(64)))
    history = [row for row in table.history().to_pylist() if row["commit_id"]]
    assert len({row["snapshot_id"] for row in history}) < len(history) == 64

    present = set(range(0, 40, 2))
    for row in history:  # They are listed in the order in which they applied.
        i = int(row["commit_id"])
        own, commit = set(keys[i]), commits[i]
        if i % 3 == 0:
            assert (row["operation"], row["rows"], commit.rows) == (
                "delete",
                *[len(own & present)] * 2,
            )
            present -= own
        else:
            counts = len(own - present), len(own & present)
            assert (
                (commit.inserted, commit.replaced) == (row["inserted"], row["replaced"]) == counts
            )
            present |= own
    assert set(table.to_arrow()["id"].to_pylist()) == present


def growth(before):
    now = lakevec.counters()
    return {name: now[name] - before[name] for name in now}


def test_counters_count_the_calls_of_every_thread(path):
    before = lakevec.counters()
    table = lakevec.create(path, items(range(10)))
    table.delete([1, 2, 77])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(table.search, [QUERY] * 50))
    with pytest.raises(lakevec.InvalidArgumentError):
        table.search(QUERY, where="nothing = 1")
    table.expire(retain_last=1)
    with pytest.warns(lakevec.LakevecWarning):
        table.release()
    grown = growth(before)
    assert (grown["searches"], grown["errors"], grown["warnings"]) == (51, 1, 1)
    assert (grown["writes"], grown["rows_written"]) == (2, 12)
    assert (grown["snapshots_committed"], grown["snapshots_expired"]) == (5, 3)
    assert min(grown["search_seconds"], grown["write_seconds"]) > 0
    assert lakevec.counters()["memory_limit"] == lakevec.configure().memory_limit


def test_counters_count_requests_and_the_disk_cache(s3, tmp_path):
    before = lakevec.counters()
    lakevec.create(s3.table, items(range(10)), storage_options=s3.options)
    grown = growth(before)
    assert grown["remote_requests"] == len(s3.log)
    assert min(grown["remote_bytes_written"], grown["remote_bytes_read"]) > 0

    lakevec.configure(cache_dir=tmp_path / "cache")
    for is_warm in (False, True):
        before = lakevec.counters()
        lakevec.open(s3.table, storage_options=s3.options).search(QUERY)
        assert (growth(before)["disk_cache_misses"] == 0) == is_warm
    assert growth(before)["disk_cache_hits"] > 0


def test_replace_where_counts_what_it_deletes(path):
    table = lakevec.create(path, {"id": range(9), "doc": [0] * 6 + [1] * 3})
    commit = table.upsert({"id": [0, 20], "doc": [0, 0]}, replace_where="doc = 0")
    assert (commit.inserted, commit.replaced, commit.deleted, len(table)) == (1, 1, 5, 5)


def test_common_mistakes_say_what_to_do(path):
    table = lakevec.create(path, {"id": [1], "stock": [1], "name": ["a"], "v": [[1.0, 2.0]]})
    for call, advice in [
        (lambda: table.delete("stock > 9"), "where="),
        (lambda: table.update({"id": [1, 2], "stock": 0}), "'stock'"),
        (lambda: table.update(set={"name": "bag"}), "single quotes"),
        (lambda: table.restore("nightly"), "tag='nightly'"),
        (lambda: table.update({"id": [1], "url": ["x"]}), "add it first"),
        (lambda: table.set_options({"snapshot.time-retained": "10"}), "add a unit"),
    ]:
        with pytest.raises(lakevec.InvalidArgumentError, match=advice):
            call()
    assert len(table.search(pa.table({"seen": [[7, 8]], "taste": [[1.0, 2.0]]}))) == 1


def test_only_the_winner_of_a_commit_id_counts_the_rows_that_it_deleted(path):
    table = lakevec.create(path, {"id": [0], "embedding": [[1.0]]})
    together = threading.Barrier(2, timeout=60)

    def replace(commit_id):
        def rows():
            together.wait()  # Both have now found that the id is new.
            yield {"id": [0], "embedding": [[2.0]]}

        return lakevec.open(path).upsert(rows(), replace_where="TRUE", commit_id=commit_id)

    with ThreadPoolExecutor(2) as pool:
        for commit_id in range(8):
            table.upsert({"id": [1, 2, 3], "embedding": [[1.0]] * 3})
            commits = pool.map(replace, [commit_id] * 2)
            assert sorted((c.replaced, c.deleted) for c in commits) == [(0, 0), (1, 3)]
    table.delete([0])
    # The loser may publish the winner's rows first, which is a compaction of its own.
    writes = [row for row in table.history().to_pylist() if row["operation"] != "compact"]
    assert [row["deleted"] for row in writes] == [0] + [0, 3] * 8 + [None]
