"""copy_to, and mending a folder that cp or tar copied beside a writer."""

import json
import random
import shutil
import subprocess
import threading
from contextlib import contextmanager

import fsspec
import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import clustered, edit_schema, every_type, in_order, items, set_options, table_files

QUERY = [1.0] * 24
FORGETFUL = {"snapshot.num-retained.min": 1, "snapshot.time-retained": "0 s"}


def rows_of(table):
    return in_order(table.to_arrow())


def assert_sound(table):
    found = table.verify()
    assert found.problems == found.notes == []


@pytest.fixture
def table(path):
    """It has a history, old schemas, deleted rows, and each kind of index."""
    rows = items(range(300)) | {"other": clustered(300, 4)}
    options = {"owner": "search team", "changelog-producer": "lookup"}
    table = lakevec.create(
        path, rows, metric="l2", index="ivf-flat", index_options={"nlist": 2}, options=options,
        buckets=2, types={"name": "VARCHAR(20)"},
    )  # fmt: skip
    table.add_index("other", metric="inner_product")
    table.add_text_index("name", language="german")
    table.create_tag("early")
    table.add_column("price", "INT")
    table.update(set={"price": 5}, where="id < 20", commit_id="prices")
    table.delete(range(290, 300))
    table.rename_column("price", "cost")
    return table


def definitions(table):
    info = table.info()
    return (
        (info.columns, info.primary_key, info.partition_by, info.merge_engine, info.owned),
        (info.vector, info.metric, info.index, info.index_coverage),
        [(side.column, side.metric, side.index, side.indexed_rows) for side in info.side_indexes],
        [(text.column, text.language, text.indexed_rows) for text in info.text_indexes],
        {key: value for key, value in info.options.items() if key != "bucket"},
    )


@pytest.mark.parametrize("buckets", [None, 5])
def test_a_copy_keeps_the_rows_and_every_definition(table, path, tmp_path, buckets):
    before = table_files(path)
    copy = table.copy_to(tmp_path / "copy", buckets=buckets)
    assert table_files(path) == before
    rows, expected = rows_of(table), definitions(table)
    hits = [table.search(QUERY), table.search(QUERY[:4], vector="other"), table.search(text="7")]
    shutil.rmtree(path)

    for opened in (copy, lakevec.open(tmp_path / "copy")):
        assert (rows_of(opened), definitions(opened)) == (rows, expected)
    assert copy.info().buckets == (buckets or 2)
    assert [
        copy.search(QUERY),
        copy.search(QUERY[:4], vector="other"),
        copy.search(text="7"),
    ] == hits
    assert_sound(copy)
    assert copy.delete([1]).rows == 1
    copy.expire(retain_last=1)
    assert_sound(copy)


def test_an_unchanged_copy_has_the_same_files_snapshot_and_commit_ids(table, path, tmp_path):
    copy = table.copy_to(tmp_path / "copy")
    assert copy.snapshots()["snapshot_id"].to_pylist() == [table.info().snapshot_id]
    assert copy.tags().num_rows == 0
    for name in table_files(tmp_path / "copy"):
        if name.parts[0] != "snapshot" and "side-manifest" not in name.name:
            assert (tmp_path / "copy" / name).read_bytes() == (path / name).read_bytes()
            assert not (tmp_path / "copy" / name).samefile(path / name)
    assert copy.update(set={"cost": 9}, commit_id="prices").rows == 20
    assert rows_of(copy) == rows_of(table)


@pytest.mark.parametrize("buckets", [None, 1])
def test_a_tag_is_copied_with_the_columns_that_it_had(table, path, tmp_path, buckets):
    table.add_column("title", "STRING")
    table.add_text_index("title")
    table.expire(retain_last=1)
    early = lakevec.open(path, tag="early")
    copies = [
        table.copy_to(tmp_path / "a", "early", buckets),
        early.copy_to(tmp_path / "b", None, buckets),
    ]
    for copy in copies:
        assert rows_of(copy) == rows_of(early)
        assert [(text.column, text.indexed_rows) for text in copy.info().text_indexes] == [
            ("name", 300)
        ]
        assert_sound(copy)


@pytest.mark.parametrize(
    ("changes", "paimons", "side"),
    [
        ({"index": "ivf-sq"}, ("l2", "ivf-sq"), ("inner_product", "ivf-sq")),
        ({"index": "none"}, ("l2", None), None),
        ({"metric": "cosine"}, ("cosine", "ivf-flat"), ("inner_product", "ivf-sq")),
        (
            {"vector": "other", "index": "ivf-flat"},
            ("l2", "ivf-flat"),
            ("inner_product", "ivf-flat"),
        ),
    ],
)
def test_a_copy_may_have_another_index(table, tmp_path, changes, paimons, side):
    if side is None:
        table.drop_index("other")
    copy = table.copy_to(tmp_path / "copy", **changes)
    info = copy.info()
    assert (info.vector, info.metric, info.index) == ("embedding", *paimons)
    assert [(index.metric, index.index) for index in info.side_indexes] == ([side] if side else [])
    assert info.index_coverage == (1 if info.index else 0)
    assert rows_of(copy) == rows_of(table)
    assert_sound(copy)


@pytest.mark.parametrize("buckets", [None, 3])
@pytest.mark.parametrize(
    "options",
    [
        {"merge-engine": "aggregation", "fields.i64.aggregate-function": "max"},
        {"merge-engine": "partial-update", "deletion-vectors.enabled": False},
        {"merge-engine": "first-row"},
        {"data-file.path-directory": "data", "index-file-in-data-file-dir": True},
    ],
)
def test_every_type_and_merge_engine_is_copied(path, tmp_path, options, buckets):
    rows = every_type().append_column("day", [["a b", "a/b", "a b"]])
    index = "none" if "deletion-vectors.enabled" in options else None
    table = lakevec.create(
        path, rows, ["id", "day"], index=index, partition_by="day", options=options
    )
    table.upsert(rows.slice(1))
    copy = table.copy_to(tmp_path / "copy", buckets=buckets)
    assert (rows_of(copy), definitions(copy)) == (rows_of(table), definitions(table))
    assert copy.verify().problems == []


def test_a_sum_keeps_its_value_and_a_retraction_is_not_applied_again(path, tmp_path):
    options = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    options |= {"rowkind.field": "kind", "fields.kind.ignore-retract": True}
    table = lakevec.create(path, {"id": [1], "n": [10], "kind": ["+I"]}, options=options)
    table.upsert({"id": [1], "n": [3], "kind": ["-U"]})
    copy = table.copy_to(tmp_path / "copy", buckets=2, options={"snapshot.time-retained": "2 d"})
    assert copy.to_arrow()["n"].to_pylist() == [7]
    assert copy.info().options["snapshot.time-retained"] == "2 d"
    assert copy.history()["operation"].to_pylist() == ["copy_to"]


@pytest.mark.parametrize("buckets", [None, 2])
def test_an_empty_table_is_copied(path, tmp_path, buckets):
    table = lakevec.create(path, pa.schema({"id": pa.int64(), "title": pa.string()}))
    table.add_column("n", "INT")
    table.add_text_index("title")
    copy = table.copy_to(tmp_path / "copy", buckets=buckets)
    copy.upsert({"id": [1], "title": ["red"], "n": [2]})
    assert copy.search(text="red")["n"].to_pylist() == [2]
    assert_sound(copy)


def test_only_a_rewritten_copy_of_another_engines_table_is_owned(table, path, tmp_path):
    set_options(path, {"lakevec.compactor": "false", "lakevec.catalog": "http://127.0.0.1:1"})
    same, rewritten = table.copy_to(tmp_path / "a"), table.copy_to(tmp_path / "b", buckets=1)
    assert (same.info().owned, rewritten.info().owned) == (False, True)
    for copy in (same, rewritten):
        assert "lakevec.catalog" not in copy.info().options
        assert rows_of(copy) == rows_of(table)


@pytest.mark.parametrize(
    "name",
    [
        "parquet/pk_table_partial_update",
        "parquet/pk_table_with_alter_table",
        "parquet/pk_table_scan_and_read_mor",
    ],
)
def test_tables_that_java_wrote_are_copied(fixtures, tmp_path, name):
    table = lakevec.open(fixtures / "java-tables" / name / "table")
    for buckets in (None, 2):
        copy = table.copy_to(tmp_path / str(buckets), buckets=buckets)
        assert (rows_of(copy), copy.verify().problems) == (rows_of(table), [])


def test_a_table_without_a_key_is_copied_only_as_it_is(path, tmp_path):
    lakevec.create(path, items(range(10)), index="none")
    edit_schema(path, lambda schema: schema.update(primaryKeys=[], options={"bucket": "-1"}))
    table = lakevec.open(path)
    assert rows_of(table.copy_to(tmp_path / "copy")) == rows_of(table) != []
    for call in (lambda: table.copy_to(tmp_path / "wider", buckets=2), lambda: table.changes(1)):
        with pytest.raises(lakevec.UnsupportedError, match="needs a primary key"):
            call()


def test_a_copy_goes_to_s3_and_back(table, s3, tmp_path):
    there = table.copy_to(s3.table, storage_options=s3.options)
    back = there.copy_to(tmp_path / "back")
    wider = there.copy_to(s3.table + "-wider", buckets=3)
    for copy in (there, back, wider):
        assert (rows_of(copy), definitions(copy)) == (rows_of(table), definitions(table))
    with pytest.raises(lakevec.AlreadyExistsError, match="already a table"):
        back.copy_to(s3.table, storage_options=s3.options)


def test_a_copy_that_fails_leaves_nothing(table, path, tmp_path):
    for arguments, message in [
        ({"tag": "late"}, "no tag 'late'"),
        ({"buckets": 0}, "number of buckets is 0"),
        ({"buckets": 3, "options": {"bucket": 4}}, "3 buckets were asked for"),
        ({"index": "hnsw"}, "'hnsw'"),
        ({"vector": "name"}, "can be searched"),
        ({"options": {"write-only": False}}, "sets the option write-only"),
        ({"options": {"merge-engin": "first-row"}}, "did you mean"),
    ]:
        with pytest.raises(lakevec.Error, match=message):
            table.copy_to(tmp_path / "copy", **arguments)
        assert not (tmp_path / "copy").exists()

    (tmp_path / "used").mkdir()
    (tmp_path / "used/notes.txt").touch()
    for place, message in [(path, "already a table"), (tmp_path / "used", "not empty")]:
        before = table_files(place)
        with pytest.raises(lakevec.AlreadyExistsError, match=message):
            table.copy_to(place)
        assert table_files(place) == before

    table.expire(retain_last=1)
    for file in path.glob("bucket-1/data-*"):
        file.unlink()
    for buckets in (None, 3):
        with pytest.raises(lakevec.NotFoundError, match="bucket-1"):
            lakevec.open(path).copy_to(tmp_path / "copy", buckets=buckets)
        assert not (tmp_path / "copy").exists()


def test_a_lost_side_segment_is_built_again(table, path, tmp_path):
    expected = definitions(table)
    for file in path.glob("lakevec-index/side-segment-*"):
        file.unlink()
    assert definitions(lakevec.open(path).copy_to(tmp_path / "copy")) == expected


class Interrupted(fsspec.get_filesystem_class("file")):
    """Calls `interrupt` before a file of bucket 1 is first looked at."""

    cachable = False
    interrupt = None

    def _strike(self, path):
        if "/bucket-1/" in path:
            with self.lock:
                interrupt, self.interrupt = self.interrupt, None
                if interrupt:
                    interrupt()

    def info(self, path, **keywords):
        self._strike(path)
        return super().info(path, **keywords)

    def cat_file(self, path, start=None, end=None, **keywords):
        self._strike(path)
        return super().cat_file(path, start, end, **keywords)


@pytest.mark.parametrize("buckets", [None, 3])
def test_a_copy_that_expiry_overtakes_moves_on_to_a_newer_state(path, tmp_path, buckets):
    table = lakevec.create(path, items(range(100)), buckets=2, options=FORGETFUL)

    def rewrite():
        table.upsert(items(range(100), seed=len(table_files(tmp_path)) + table.info().snapshot_id))
        with pytest.raises(lakevec.NotFoundError):
            lakevec.open(tmp_path / "copy")

    files = Interrupted()
    files.lock, files.interrupt = threading.Lock(), rewrite
    copy = lakevec.open(path, filesystem=files).copy_to(tmp_path / "copy", buckets=buckets)
    assert files.interrupt is None
    assert rows_of(copy) == rows_of(table)
    assert_sound(copy)

    shutil.rmtree(tmp_path / "copy")
    pinned = lakevec.open(path, table.info().snapshot_id, filesystem=files)
    files.interrupt = rewrite
    with pytest.raises(lakevec.NotFoundError):
        pinned.copy_to(tmp_path / "copy", buckets=buckets)
    assert not (tmp_path / "copy").exists()


def ledger(path):
    """Its balances sum to 0 in every state."""
    rows = {"id": range(400), "n": [0] * 400, "embedding": clustered(400, 4)}
    return lakevec.create(path, rows, buckets=3, options=FORGETFUL)


@contextmanager
def transfers(table):
    stop, failures = threading.Event(), []

    def write():
        chance, balances = random.Random(0), np.zeros(400, np.int64)
        try:
            while not stop.is_set():
                keys = chance.sample(range(400), 40)
                balances[keys] += [1, -1] * 20
                table.upsert({"id": keys, "n": balances[keys], "embedding": clustered(40, 4)})
        except lakevec.Error as error:
            failures.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
    assert failures == []


def test_copies_beside_a_writer_that_expires_at_once_are_whole(path, tmp_path):
    with transfers(ledger(path)):
        copies = [lakevec.open(path).copy_to(tmp_path / str(i)) for i in range(12)]
    assert len({copy.info().snapshot_id for copy in copies}) > 1
    for copy in copies:
        assert (len(copy), sum(copy.to_arrow()["n"].to_pylist())) == (400, 0)
        assert_sound(copy)


def test_a_write_that_is_caught_between_its_snapshots_is_published(path, tmp_path):
    table = lakevec.create(path, items(range(10)))
    table.upsert(items([20]))
    rows = rows_of(table)
    (path / "snapshot/snapshot-4").unlink()
    (path / "snapshot/LATEST").write_text("3")
    assert rows_of(lakevec.open(path).copy_to(tmp_path / "copy")) == rows


def assert_mended(folder, rows):
    mended = lakevec.open(folder)
    assert rows_of(mended) == rows == rows_of(lakevec.open(folder, tag="backup"))
    mended.upsert(mended.head(1))
    mended.expire(retain_last=1, orphans_older_than="0 s")
    assert rows_of(mended) == rows == rows_of(lakevec.open(folder, tag="backup"))
    assert_sound(mended)


def lose(path, name, snapshot):
    latest = json.loads((path / f"snapshot/snapshot-{snapshot}").read_text())
    if name == "snapshot":
        (path / f"snapshot/snapshot-{snapshot}").unlink()
    elif name in latest:
        (path / "manifest" / latest[name]).unlink()
    else:
        # A merge's output may have the same time as its smaller input.
        files = path.glob(name.removeprefix("part of "))
        newest = max(files, key=lambda file: (file.stat().st_mtime_ns, file.stat().st_size))
        newest.write_bytes(b"PAR1") if name.startswith("part of ") else newest.unlink()


@pytest.mark.parametrize(
    "lost",
    [
        "snapshot",
        "deltaManifestList",
        "indexManifest",
        "bucket-0/*",
        "part of bucket-0/*",
        "index/*",
    ],
)
def test_a_table_whose_latest_snapshot_lacks_files_is_restored_to_a_tag(path, lost):
    table = lakevec.create(path, items(range(100)))
    table.add_text_index("name")
    table.delete([7])
    table.create_tag("backup")
    rows = rows_of(table)
    table.upsert(items(range(50), seed=1))
    lose(path, lost, 6)

    with pytest.warns(lakevec.LakevecWarning, match="history now starts with this restore"):
        commit = lakevec.open(path, tag="backup").restore(tag="backup", commit_id="mend")
    assert commit == lakevec.Commit(7, 99)
    assert table.history()["operation"].to_pylist() == ["restore"]
    assert (path / "lakevec-removed-snapshots/snapshot-5").exists()
    assert table.verify().problems == []
    assert table.info().text_indexes[0].indexed_rows == table.info().indexed_rows == 99
    assert table.restore(tag="backup", commit_id="mend") == commit
    assert_mended(path, rows)


@pytest.mark.parametrize("lost", ["index-????????-????-*", "*.parquet"])
def test_an_ordinary_restore_past_a_lost_file_keeps_the_history_and_the_commit_ids(path, lost):
    table = lakevec.create(path, items(range(100)))
    table.create_tag("backup")
    rows, before = rows_of(table), set(path.rglob(lost))
    table.upsert(items([200]), commit_id="once")
    for file in set(path.rglob(lost)) - before:
        file.unlink()
    table = lakevec.open(path)
    table.restore(tag="backup")
    table.upsert(items([200]), commit_id="once")
    assert table.history()["operation"].to_pylist() == ["create", "upsert", "restore"]
    assert rows_of(table) == rows


def test_a_tag_that_is_ahead_of_the_snapshots_is_restored(path):
    table = lakevec.create(path, items(range(100)))
    table.delete([7])
    table.create_tag("backup")
    rows = rows_of(table)
    for name in ("snapshot-3", "snapshot-4", "LATEST"):
        (path / "snapshot" / name).unlink()
    with pytest.warns(lakevec.LakevecWarning, match="snapshot-4 is missing"):
        assert lakevec.open(path).restore(tag="backup").snapshot_id == 5
    assert_mended(path, rows)


def test_only_a_whole_state_mends_a_table_and_only_its_own_handle_restores_it(path):
    table = lakevec.create(path, items(range(100)))
    table.create_tag("backup")
    table.upsert(items([200]))
    table.create_tag("torn")
    with pytest.raises(lakevec.InvalidArgumentError, match="fixed at snapshot 2"):
        lakevec.open(path, tag="backup").restore(tag="torn")
    lose(path, "deltaManifestList", 4)
    with pytest.raises(lakevec.NotFoundError, match="open it at that tag and restore"):
        lakevec.open(path)
    before = table_files(path)
    with pytest.raises(lakevec.NotFoundError):
        table.restore(tag="torn")
    assert table_files(path) == before

    done = subprocess.run(["lakevec", "restore", path, "--tag", "backup"], capture_output=True)
    assert done.stdout == b"restored 100 rows; the table is at snapshot 5\n"
    table.delete_tag("torn")
    assert_mended(path, in_order(pa.table(lakevec.open(path, tag="backup"))))


@pytest.mark.filterwarnings("ignore:the latest snapshot was damaged")
@pytest.mark.parametrize("program", ["cp -r {0} {1}", "mkdir {1}; tar -C {0} -c . | tar -C {1} -x"])
def test_folders_that_were_copied_beside_a_writer_are_restored_to_a_tag(path, tmp_path, program):
    table = ledger(path)
    table.create_tag("backup")
    rows = rows_of(table)
    with transfers(table):
        for i in range(6):
            subprocess.run(program.format(path, tmp_path / str(i)), shell=True, capture_output=True)
    for i in range(6):
        lakevec.open(tmp_path / str(i), tag="backup").restore(tag="backup")
        assert_mended(tmp_path / str(i), rows)
