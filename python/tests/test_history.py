"""Time travel, tags, restore, expiry and verification."""

import os
import random
import shutil
import time
from datetime import datetime, timedelta

import pytest

import lakevec
from oracle import edit_schema, in_order, items, table_files

NOW = timedelta(0)
QUERY = [1.0] * 24


@pytest.fixture
def table(path):
    return lakevec.create(path, items(range(100)), buckets=2)


def churn(table, rounds=4):
    for seed in range(1, rounds + 1):
        table.upsert(items(range(100), seed=seed))


def test_time_travel_by_snapshot_tag_and_time(path, table):
    rows, hits = table.to_arrow(), table.search(QUERY)
    assert table.create_tag("first") == 2
    time.sleep(0.003)
    moment = datetime.now()
    time.sleep(0.003)
    assert table.delete(range(50)) == lakevec.Commit(snapshot_id=4, rows=50)
    for when in ({"snapshot": 2}, {"tag": "first"}, {"as_of": moment}):
        past = lakevec.open(path, **when)
        assert past.to_arrow().equals(rows)
        assert past.search(QUERY).equals(hits)
        with pytest.raises(ValueError, match="fixed at snapshot 2"):
            past.delete([1])
    history = table.snapshots().to_pydict()
    assert history["kind"] == ["APPEND", "COMPACT"] * 2
    assert history["tags"] == ["", "first", "", ""]

    for when, message in [
        ({"snapshot": 9}, "keeps 1 to 4"),
        ({"tag": "frist"}, "did you mean 'first'"),
        ({"tag": "../snapshot/x"}, "cannot name a tag"),
        ({"as_of": datetime(2001, 1, 1)}, "no snapshot is that old"),
        ({"snapshot": 2, "tag": "first"}, "exactly one"),
    ]:
        with pytest.raises(lakevec.Error, match=message):
            lakevec.open(path, **when)
    with pytest.raises(lakevec.AlreadyExistsError):
        table.create_tag("first")


def test_a_restore_outlives_the_snapshots_it_came_from_and_can_be_undone(table):
    table.delete([3, 4])
    good, rows, hits = table.info().snapshot_id, in_order(table.to_arrow()), table.search(QUERY)
    churn(table)
    bad, bad_rows = table.info().snapshot_id, in_order(table.to_arrow())
    assert table.restore(good).rows == 98
    table.restore(bad)
    assert in_order(table.to_arrow()) == bad_rows
    table.restore(good)
    table.expire(retain_last=1, orphans_older_than=NOW)
    assert in_order(table.to_arrow()) == rows
    assert table.search(QUERY).equals(hits)
    assert table.info().indexed_rows == 98
    assert table.verify().problems == table.verify().notes == []


def test_writing_expires_under_the_tables_options(path):
    options = {"snapshot.num-retained.min": 3, "snapshot.time-retained": "0 s"}
    table = lakevec.create(path, items(range(100)), options=options)
    churn(table, 6)
    assert table.snapshots()["snapshot_id"].to_pylist() == [12, 13, 14]
    assert len(list(path.glob("bucket-0/*"))) == 2
    assert table.verify().problems == table.verify().notes == []


def test_recent_snapshots_stay(table):
    churn(table, 8)
    assert table.expire() == lakevec.Expiry(0, 0, 0)
    assert table.expire(older_than=NOW).snapshots == 8


def test_a_dry_run_counts_what_expiry_then_removes(path, table):
    table.set_options({"consumer.expiration-time": "1 d"})
    table.create_tag("keep")
    churn(table)
    for name in ("bucket-0/data-orphan.parquet", "consumer/consumer-idle"):
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text('{"nextSnapshot": 3}')
        os.utime(path / name, (0, 0))
    before = table_files(path)
    planned = table.expire(retain_last=2, dry_run=True)
    assert table_files(path) == before
    assert table.expire(retain_last=2) == planned
    assert (planned.snapshots, planned.orphans) == (8, 1)
    assert len(before - table_files(path)) == planned.snapshots + planned.files + 1

    table.release(keep_index=True)
    with pytest.raises(lakevec.UnsupportedError, match="does not own"):
        table.expire(dry_run=True)


def test_a_tag_keeps_its_files_until_it_is_deleted(path, table):
    rows = table.to_arrow()
    table.create_tag("keep")
    churn(table)
    table.expire(retain_last=1, orphans_older_than=NOW)
    assert lakevec.open(path, tag="keep").to_arrow().equals(rows)
    assert len(list(path.glob("bucket-*/*"))) == 4
    table.delete_tag("keep")
    assert len(list(path.glob("bucket-*/*"))) == 2
    assert table.verify().problems == table.verify().notes == []


def test_expiry_after_writes_spares_every_tag_among_restores_and_moved_tags(path):
    options = {"snapshot.time-retained": "0 s", "snapshot.num-retained.min": "3"}
    table = lakevec.create(path, items(range(100)), buckets=2, options=options)
    rival, chance, tagged = lakevec.open(path), random.Random(0), {}
    for seed in range(60):
        name, step = f"t{chance.randrange(8)}", chance.random()
        if step < 0.15 and tagged:
            table.restore(tag=chance.choice(sorted(tagged)))
        elif step < 0.5:
            if name in tagged:
                rival.delete_tag(name)
            rival.create_tag(name)
            tagged[name] = in_order(table.to_arrow())
        table.upsert(items(chance.sample(range(100), chance.choice([1, 5, 100])), seed=seed))
    for name, rows in tagged.items():
        assert in_order(lakevec.open(path, tag=name).to_arrow()) == rows
    assert table.verify().problems == table.verify().notes == []


def test_info_counts_the_bytes_that_expiry_frees(path, table):
    def stored():
        return sum(file.stat().st_size for file in path.rglob("*") if file.is_file())

    table.create_tag("keep")
    churn(table)
    (path / "bucket-0/data-orphan.parquet").write_bytes(bytes(1000))
    (path / "bucket-0/notes.txt").write_bytes(bytes(500))
    before = table.info()
    assert before.total_bytes == stored()
    table.expire(retain_last=1, orphans_older_than=NOW)
    assert (table.info().total_bytes, table.info().reclaimable_bytes) == (stored(), 0)
    # The hint that names the earliest snapshot changes by a few bytes.
    assert before.reclaimable_bytes == pytest.approx(before.total_bytes - stored(), abs=4)

    (path / "tag/tag-keep").write_text("{")
    with pytest.warns(lakevec.LakevecWarning, match="size is unknown"):
        assert table.info().total_bytes is None


def test_a_branch_keeps_its_files(path, table):
    files = set(path.glob("bucket-*/*"))
    (path / "branch/branch-b/snapshot").mkdir(parents=True)
    shutil.copy(path / "snapshot/snapshot-2", path / "branch/branch-b/snapshot")
    churn(table)
    table.expire(retain_last=1, orphans_older_than=NOW)
    assert files < set(path.glob("bucket-*/*"))


def test_a_consumer_keeps_its_snapshots(path, table):
    (path / "consumer").mkdir()
    (path / "consumer/consumer-job").write_text('{"nextSnapshot": 7}')
    churn(table)
    table.expire(retain_last=1)
    assert table.snapshots()["snapshot_id"].to_pylist() == [7, 8, 9, 10]


@pytest.mark.parametrize("file", ["tag/tag-x", "consumer/consumer-x", "branch/branch-x/tag/tag-x"])
def test_expiry_removes_nothing_if_its_view_is_incomplete(path, table, file):
    churn(table)
    (path / file).parent.mkdir(parents=True)
    (path / file).write_text("{")
    before = table_files(path)
    with pytest.raises(lakevec.CorruptError, match=file):
        table.expire(retain_last=1, orphans_older_than=NOW)
    assert table_files(path) == before

    options = {"snapshot.time-retained": "0 s"}
    edit_schema(path, lambda schema: schema["options"].update(options))
    with pytest.warns(lakevec.LakevecWarning, match="not expired"):
        assert table.delete([1]).rows == 1


def test_only_old_orphans_with_paimons_names_are_removed(path, table):
    old = [
        "bucket-0/data-x.parquet",
        "index/index-x",
        "snapshot/.snapshot-3.x.tmp",
        "bucket-0/notes.txt",
    ]
    for name in [*old, "manifest/manifest-young"]:
        (path / name).touch()
    for name in old:
        os.utime(path / name, (0, 0))
    assert "4 files belong to no snapshot" in table.verify().notes[0]
    before = table_files(path)
    assert table.expire().orphans == 3
    assert {str(name) for name in before - table_files(path)} == set(old[:3])


def test_a_live_file_in_an_unexpected_folder_is_no_orphan(path, table):
    (path / "bucket-1").rename(path / "bucket-01")
    assert table.expire(orphans_older_than=NOW).orphans == 0


def test_verify_names_each_missing_or_truncated_file(path, table):
    table.delete([1, 2, 3])
    for name in table_files(path):
        if name.name in ("LATEST", "EARLIEST") or name.parts[0] == "schema":
            continue
        contents = (path / name).read_bytes()
        (path / name).write_bytes(contents[:-9])
        try:
            problems = table.verify().problems
        except lakevec.CorruptError as error:  # The latest snapshot, which opening needs.
            problems = [str(error)]
        assert any(name.name in problem for problem in problems), name
        (path / name).write_bytes(contents)
    next(path.glob("bucket-1/*")).unlink()
    assert any("is missing" in problem for problem in table.verify().problems)


def test_verify_finds_a_key_that_is_live_twice(path, table):
    table.upsert(items([5], seed=1))
    snapshot = path / "snapshot/snapshot-4"
    snapshot.write_text(snapshot.read_text().replace("indexManifest", "lost"))
    found = table.verify()
    assert "one key is live twice" in found.problems[0]
    assert "no payload covers" in found.notes[-1]


def test_verify_finds_a_payload_that_disagrees_with_its_rows(path, table):
    payload = next(path.glob("index/*"))
    payload.write_bytes(payload.read_bytes()[:-4] + b"\0\0\x80\x3f")
    assert "is not that row's vector" in table.verify().problems[0]


def test_verify_finds_rows_in_the_wrong_bucket(path):
    table = lakevec.create(path, items(range(100)), ["id", "name"], buckets=2)
    edit_schema(path, lambda schema: schema["options"].update({"bucket-key": "name"}))
    assert "belongs in another partition or bucket" in table.verify().problems[0]


@pytest.mark.parametrize("hint", [None, "1", "99", "", "text"])
def test_hints_are_only_hints(path, table, hint):
    table.delete([1])
    for name in ("LATEST", "EARLIEST"):
        (path / "snapshot" / name).unlink()
        if hint is not None:
            (path / "snapshot" / name).write_text(hint)
    assert lakevec.open(path).delete([2]).snapshot_id == 6
    assert table.expire(retain_last=1).snapshots == 5


def test_expiry_counts_the_bytes_that_it_frees(path, table):
    def size():
        files = [file for file in path.rglob("*") if file.is_file() and file.name != "EARLIEST"]
        return sum(file.stat().st_size for file in files)

    table.create_tag("keep")
    churn(table)
    (path / "bucket-0/data-orphan.parquet").write_text("orphan")
    before, reclaimable = size(), table.info().reclaimable_bytes
    planned = table.expire(retain_last=1, orphans_older_than=NOW, dry_run=True)
    assert table.expire(retain_last=1, orphans_older_than=NOW) == planned
    assert planned.bytes == before - size() == reclaimable
