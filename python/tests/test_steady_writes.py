"""Background merges, shared commits, conflicts by key, and commit ids."""

import json
import multiprocessing
import random
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

import lakevec
from oracle import clustered, items, recall

SUMS = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
# A write then merges only a few times its own rows.
SMALL_MERGES = {
    "lakevec.write-merge-size": "1 kb",
    "lakevec.merge-delay": "50 ms",
    "compaction.size-ratio": "700",
}


def names(table):
    rows = table.to_arrow(["id", "name"]).to_pydict()
    assert len(set(rows["id"])) == len(rows["id"])
    return dict(zip(rows["id"], rows["name"], strict=True))


def total(table):
    return sum(table.to_arrow()["n"].to_pylist())


def until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def is_merged(table):
    """Whether each level has more than eight times the live rows of all newer ones."""
    newer = {}
    for level in sorted(table.info().levels, key=lambda level: level.level):
        live = level.rows - level.deleted_rows
        if live <= 8 * newer.get(level.bucket, 0):
            return False
        newer[level.bucket] = newer.get(level.bucket, 0) + live
    return True


def kinds(table):
    return table.snapshots()["kind"].to_pylist()


@pytest.mark.parametrize("buckets", [1, 3])
def test_merges_beside_the_writes_agree_with_a_map(path, buckets):
    table = lakevec.create(path, items(range(4000)), buckets=buckets, options=SMALL_MERGES)
    model, chance = {key: f"0/{key}" for key in range(4000)}, random.Random(buckets)
    for seed in range(1, 80):
        keys = chance.sample(range(5000), chance.randint(1, 60))
        if seed % 4:
            table.upsert(items(keys, seed=seed))
            model |= {key: f"{seed}/{key}" for key in keys}
        else:
            assert table.delete(keys).rows == len(model.keys() & keys)
            model = {key: name for key, name in model.items() if key not in keys}
        assert names(table) == model
    until(lambda: is_merged(table))
    assert kinds(table).count("COMPACT") > kinds(table).count("APPEND")
    assert names(lakevec.open(path)) == model
    assert table.verify().problems == []
    assert table.info().index_coverage == 1
    rows, queries = table.to_arrow(), clustered(100, seed=99)
    vectors = np.stack(rows["embedding"].to_numpy())
    assert recall(table.search(queries), "cosine", queries, rows["id"].to_numpy(), vectors) >= 0.95


def test_until_the_delay_is_over_only_piles_are_merged(path):
    table = lakevec.create(path, items(range(20_000)), options={"lakevec.merge-delay": "1 h"})
    for first in range(0, 14_000, 700):
        table.upsert(items(range(20_000 + first, 20_700 + first), seed=1))
    until(lambda: len(table.info().levels) <= 9)
    assert 20_000 in [level.rows for level in table.info().levels]
    assert not is_merged(table)

    # The levels that overtook a merge have moved up, with their payloads.
    def has_no_gaps():
        numbers = sorted(level.level for level in table.info().levels)
        return numbers == list(range(32 - len(numbers), 32))

    until(has_no_gaps)
    assert (table.info().index_coverage, table.verify().problems) == (1, [])
    table.compact()
    assert is_merged(table)
    assert sorted(names(table)) == list(range(34_000))


def test_a_small_pile_is_not_calibrated_and_keeps_the_recall(path):
    table = lakevec.create(path, items(range(100_000)), options={"lakevec.merge-delay": "1 h"})
    # These rows have no clusters, which is the hardest for an index, and lie apart from the others.
    vectors = np.random.default_rng(0).normal(5, size=(6200, 24)).astype("f4")
    ids, queries = np.arange(100_000, 106_000), vectors[6000:]
    for some in np.split(ids, 6):
        table.upsert(items(some) | {"embedding": vectors[some - 100_000]})
    until(lambda: len(table.info().levels) == 2)
    [split] = table.plan()
    assert split.count(b"lakevec.confidence@100") == 1
    assert table.info().index_coverage == 1
    assert recall(table.search(queries), "cosine", queries, ids, vectors[:6000]) >= 0.95


def test_a_load_leaves_no_tiny_files(path):
    batches = (items(range(first, first + 1000)) for first in range(0, 8000, 1000))
    table = lakevec.create(path, batches, buckets=4, options={"write-buffer-size": "256 kb"})
    assert len(list(path.glob("bucket-0/*.parquet"))) > 3  # The flushes, which have not expired.
    assert [level.files for level in table.info().levels] == [1] * 4
    assert sorted(names(table)) == list(range(8000))


def test_short_lived_processes_neither_hang_nor_let_levels_pile_up(path):
    table = lakevec.create(path, items(range(3000)), options=SMALL_MERGES)
    program = """if True:
        import sys, lakevec
        table = lakevec.open(sys.argv[1])
        for first in range(0, 400, 100):
            keys = range(int(sys.argv[2]) + first, int(sys.argv[2]) + first + 100)
            table.upsert({"id": keys, "name": ["new"] * 100, "embedding": [[1.0] * 24] * 100})
    """
    for first in range(3000, 5400, 400):
        done = subprocess.run(
            [sys.executable, "-c", program, path, str(first)],
            capture_output=True,
            timeout=60,
            check=True,
        )
        assert done.stderr == b""
        assert len(table.info().levels) <= 6
    assert table.count() == 5400
    assert table.verify().problems == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_beside_a_merge_writes_through_its_parents_handle(path):
    table = lakevec.create(path, items(range(3000)), options=SMALL_MERGES)
    for first in range(3000, 4000, 200):
        table.upsert(items(range(first, first + 100)))
        child = multiprocessing.get_context("fork").Process(
            target=table.upsert, args=[items(range(first + 100, first + 200))]
        )
        child.start()
        child.join(60)
        assert child.exitcode == 0
    assert sorted(names(table)) == list(range(4000))
    assert table.verify().problems == []


def test_a_failed_merge_is_a_warning_of_a_later_write(path):
    table = lakevec.create(path, items(range(1000)), options=SMALL_MERGES)
    [oldest] = path.glob("bucket-0/*.parquet")
    whole = oldest.read_bytes()
    middle = len(whole) // 2  # In the vectors, which only a merge reads.
    oldest.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    table = lakevec.open(path)
    written = 1000
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        while not caught and written < 3000:
            table.upsert(items(range(written, written := written + 10)))
    assert "a merge in the background failed" in str(caught[0].message)
    assert oldest.name in str(caught[0].message)
    assert table.count() == written


def test_threads_share_commits_and_keep_their_own_results(path):
    table = lakevec.create(path, {"id": range(100), "n": [0] * 100}, options=SUMS)

    def write(number):
        if number % 7 == 0:
            with pytest.raises(lakevec.InvalidArgumentError, match="nonsense"):
                table.upsert({"id": [0], "n": [1], "nonsense": [1]})
        rows = 1 + number % 5
        commit = table.upsert({"id": range(rows), "n": [1] * rows}, commit_id=number)
        assert commit.rows == rows
        assert total(lakevec.open(path, snapshot=commit.snapshot_id)) >= rows
        return commit.snapshot_id

    with ThreadPoolExecutor(16) as pool:
        # Each is sent twice, at about the same time.
        list(pool.map(write, [number // 2 for number in range(400)]))
    assert total(table) == sum(1 + number % 5 for number in range(200))
    assert kinds(table).count("APPEND") < 200


def test_a_shared_commit_counts_each_deleted_row_once(path):
    table = lakevec.create(path, {"id": range(300), "n": [1] * 300})
    with ThreadPoolExecutor(16) as pool:
        counts = list(pool.map(lambda key: table.delete(range(key, key + 5)).rows, range(200)))
    assert (sum(counts), table.count()) == (204, 96)


def test_a_write_that_cannot_be_merged_fails_alone(path):
    options = {"merge-engine": "partial-update"}  # It refuses deletes.
    table = lakevec.create(path, {"id": [0], "n": [1]}, options=options)

    def write(key):
        if key % 4:
            return table.upsert({"id": [key], "n": [1]}).rows
        with pytest.raises(lakevec.Error, match="delete"):
            table.delete([0])
        return 0

    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(write, range(1, 121))) == 90
    assert total(table) == 91


def test_updates_by_key_and_by_filter_lose_nothing_to_rivals(path):
    lakevec.create(path, {"id": range(40), "n": [0] * 40}, buckets=2)
    stop = threading.Event()

    def upsert_others():
        table, written = lakevec.open(path), 0
        while not stop.is_set():
            table.upsert({"id": [1000 + written % 50], "n": [0]})
            written += 1

    def add(first):
        table = lakevec.open(path)
        for _ in range(15):
            where = "id >= ? AND id < ?"
            assert (
                table.update(set={"n": "n + 1"}, where=where, params=[first, first + 20]).rows == 20
            )

    with ThreadPoolExecutor(4) as pool:
        others = pool.submit(upsert_others)
        try:
            list(pool.map(add, [0, 10, 20]))
        finally:
            stop.set()
        others.result()
    found = lakevec.open(path).get(range(40))["n"].to_pylist()
    assert found == [15] * 10 + [30] * 20 + [15] * 10


def test_a_replacement_removes_the_rows_that_a_rival_has_just_added(path):
    lakevec.create(path, {"id": [0], "doc": ["a"], "n": [0]}, buckets=2)

    def replace(writer):
        table = lakevec.open(path)
        for number in range(writer * 100, writer * 100 + 20):
            rows = {"id": range(3 * number, 3 * number + 3), "doc": ["a"] * 3, "n": [number] * 3}
            table.upsert(rows, replace_where="doc = 'a'")
            assert len(set(table.to_arrow()["n"].to_pylist())) == 1

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(replace, range(3)))
    assert lakevec.open(path).count() == 3


@pytest.fixture
def counter(path):
    """A sum of 40 writes, whose commit ids are their numbers."""
    table = lakevec.create(path, {"id": [1], "n": [0]}, options=SUMS)
    send(table, range(40))
    return table


def send(table, numbers):
    for number in numbers:
        assert table.upsert({"id": [1], "n": [1]}, commit_id=number).rows == 1
    return total(table)


def edit_latest_snapshot(table, path, change):
    file = path / f"snapshot/snapshot-{table.info().snapshot_id}"
    snapshot = json.loads(file.read_text())
    change(snapshot)
    file.write_text(json.dumps(snapshot))


def test_commit_ids_outlive_their_snapshots(counter, path):
    assert send(counter, range(40)) == 40
    counter.compact(full=True)
    counter.expire(retain_last=1, orphans_older_than=timedelta(0))
    assert len(counter.snapshots()) == 1
    assert send(lakevec.open(path), range(41)) == 41
    assert counter.verify().problems == []
    with pytest.raises(lakevec.InvalidArgumentError, match="commit id must be 1 to 256 bytes"):
        counter.upsert({"id": [1], "n": [1]}, commit_id="")


@pytest.mark.parametrize(("days", "is_known"), [(6, True), (8, False)])
def test_commit_ids_are_kept_for_a_week(counter, path, days, is_known):
    def age(snapshot):
        items = [item.split(":") for item in snapshot["properties"]["lakevec.commit-ids"].split()]
        aged = [
            f"{hashed}:{int(millis) - days * 86_400_000}:{rows}" for hashed, millis, rows in items
        ]
        snapshot["properties"]["lakevec.commit-ids"] = " ".join(aged)

    counter.expire(retain_last=1)
    edit_latest_snapshot(counter, path, age)
    assert send(lakevec.open(path), [39]) == (40 if is_known else 41)


def test_forgotten_ids_leave_no_files(counter, path):
    assert list(path.glob("lakevec-commits/*"))
    counter.set_options({"lakevec.commit-id.time-retained": "0"})
    assert send(counter, [0]) == 41
    counter.expire(retain_last=1)
    assert not list(path.glob("lakevec-commits/*"))


def test_damaged_ids_stop_only_the_writes_that_need_them(counter, path):
    for file in path.glob("lakevec-commits/*"):
        file.write_bytes(file.read_bytes()[::-1])
    table = lakevec.open(path)
    with pytest.raises(lakevec.CorruptError, match=r"commit-ids-.*not known which commit ids"):
        send(table, [0])
    table.upsert({"id": [1], "n": [1]})
    table.set_options({"lakevec.commit-id.time-retained": "0"})
    assert send(table, [0]) == 42


def test_ids_outlive_the_commits_of_another_engine(counter, path):
    counter.upsert({"id": [], "n": []}, commit_id="nothing")  # Its snapshot adds no files.
    latest = counter.info().snapshot_id
    snapshot = json.loads((path / f"snapshot/snapshot-{latest}").read_text())
    snapshot |= {
        "id": latest + 1,
        "commitUser": "a job",
        "commitKind": "APPEND",
        "properties": None,
    }
    (path / f"snapshot/snapshot-{latest + 1}").write_text(json.dumps(snapshot))
    table = lakevec.open(path)
    table.expire(retain_last=1)
    assert send(table, range(41)) == 41
