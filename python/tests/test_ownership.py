"""Who may change a table, and an owner's duties. The tests in java/ add other engines."""

import json
import os
import re
import signal
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest

import lakevec
from oracle import claim, edit_schema, in_order, items, set_options, table_files

DATA = items(range(20), dim=2)
OWNERSHIP = ["write-only", "lakevec.compactor"]


def unmark(path):
    """Makes the table look as if a release without owners had written it."""
    edit_schema(path, lambda schema: [schema["options"].pop(key) for key in OWNERSHIP])


def edit_snapshot(path, number, **fields):
    file = path / f"snapshot/snapshot-{number}"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


def test_a_table_that_only_lakevec_wrote_is_adopted_at_its_next_write(path):
    table = lakevec.create(path, DATA)
    unmark(path)
    assert not table.info().owned
    table.delete([1])
    assert table.info().owned
    assert [table.info().options[key] for key in OWNERSHIP] == ["true", "true"]


def test_one_snapshot_of_another_engine_or_none_at_all_rules_that_out(path, tmp_path):
    lakevec.create(path, DATA).upsert(DATA)
    edit_snapshot(path, 1, commitUser="flink")
    lakevec.create(tmp_path / "empty", lakevec.open(path).schema)
    for each in (path, tmp_path / "empty"):
        unmark(each)
        table = lakevec.open(each)
        with pytest.raises(lakevec.UnsupportedError, match="does not own"):
            table.upsert(DATA)
        claim(table).upsert(DATA)
        assert len(table) == 20


def test_a_table_that_lakevec_cannot_write_is_neither_adopted_nor_claimed(path):
    table = lakevec.create(path, DATA)
    unmark(path)
    set_options(path, {"record-level.expire-time": "1 d"})
    before = table_files(path)
    for change in (lambda: table.upsert(DATA), table.claim):
        with pytest.raises(lakevec.UnsupportedError, match=r"record-level\.expire-time"):
            change()
    assert table_files(path) == before


def test_a_released_table_stays_released_until_it_is_claimed(path):
    table = lakevec.create(path, DATA)
    other_handle = lakevec.open(path)
    with pytest.warns(lakevec.LakevecWarning, match="the vector index was dropped"):
        table.release()
    table.release()
    info = table.info()
    assert (info.owned, info.index, "write-only" in info.options) == (False, None, False)
    assert table.search(DATA["embedding"][3], 1)["id"].to_pylist() == [3]
    with pytest.raises(lakevec.UnsupportedError, match="has been released"):
        other_handle.delete([1])
    claim(table).delete([1])
    table.claim()  # This one has nothing to do, and so no warning.
    assert (len(table), table.verify().problems) == (19, [])


def test_a_claim_turns_deletion_vectors_on_and_changes_no_row(path):
    sums = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    options = sums | {"deletion-vectors.enabled": False}
    table = lakevec.create(path, {"id": range(100), "n": [1] * 100}, options=options)
    table.upsert({"id": [1, 2], "n": [5, 5]})
    rows = in_order(table.to_arrow())
    table.claim()
    assert table.info().options["deletion-vectors.enabled"] == "true"
    assert in_order(table.to_arrow()) == rows
    table.upsert({"id": [1], "n": [5]})
    assert table.get([1])["n"].to_pylist() == [11]


def test_the_old_spelling_of_write_only_counts(path):
    table = lakevec.create(path, DATA)
    unmark(path)
    set_options(path, {"write.compaction-skip": "true", "lakevec.compactor": "true"})
    assert table.info().owned
    table.release(keep_index=True)
    assert not {"write-only", "write.compaction-skip"} & set(table.info().options)
    assert table.info().index == "ivf-sq"


@pytest.mark.parametrize("key", ["write-only", "write.compaction-skip"])
def test_options_cannot_let_another_engine_compact(path, key):
    with pytest.raises(ValueError, match=f"{key}=false would let other engines compact"):
        lakevec.create(path, DATA, options={key: False})
    table = lakevec.create(path, DATA, options={key: True})
    for change in ({"options": {key: False}}, {"reset": OWNERSHIP[:1]}, {"reset": OWNERSHIP[1:]}):
        with pytest.raises(ValueError, match="claim or release the table instead"):
            table.set_options(**change)


DAILY = {"tag.automatic-creation": "process-time"}
WEEK = {"partition.expiration-time": "7 d"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (WEEK | {"partition.expiration-strategy": "custom"}, "expiration-strategy=custom"),
        (WEEK | {"partition.timestamp-formatter": "dd MMM yyyy"}, "does not know 'MMM'"),
        (DAILY | {"tag.creation-delay": "1 d"}, "must be below the period"),
        (DAILY | {"tag.creation-period-duration": "90 s"}, "whole number of minutes"),
        (DAILY | {"sink.process-time-zone": "Mars/Olympus"}, "time zone 'Mars/Olympus'"),
        ({"tag.callbacks": "com.example.Hook"}, "tag.callbacks"),
        ({"tag.create-success-file": "true"}, "tag.create-success-file"),
        ({"metastore.tag-to-partition": "day"}, "metastore.tag-to-partition"),
        ({"snapshot.watermark-idle-timeout": "1 h"}, "snapshot.watermark-idle-timeout"),
        ({"changelog.time-retained": "1 d"}, "changelog.time-retained"),
    ],
    ids=str,
)
def test_a_duty_that_lakevec_lacks_is_refused(path, options, cause):
    arguments = {"primary_key": ["day", "id"], "partition_by": "day"}
    data = {"day": ["2020-01-01"], "id": [1]}
    with pytest.raises(lakevec.Error, match=cause):
        lakevec.create(path, data, options=options, **arguments)
    table = lakevec.create(path, data, **arguments)
    with pytest.raises(lakevec.Error, match=cause):
        table.set_options(options)
    table.release()
    set_options(path, options)
    with pytest.raises(lakevec.Error, match=cause):
        table.claim()
    assert not table.info().owned


def test_writes_expire_partitions_at_the_check_interval_and_maintain_at_once(path):
    today = datetime.now().strftime("%F")
    data = {"day": ["2020-01-01", today], "id": [1, 2], "embedding": [[1.0, 0.0], [0.0, 1.0]]}
    options = WEEK | {"partition.expiration-check-interval": "36500 d"}
    table = lakevec.create(path, data, ["day", "id"], partition_by="day", options=options)
    table.upsert(data)
    assert len(table) == 2
    assert table.maintain().expired_partitions == 1
    table.set_options({"partition.expiration-check-interval": "0 s"})
    table.upsert(data)
    assert table.search([1.0, 0.0])["day"].to_pylist() == [today]
    table.expire(retain_last=1)
    assert not list(path.glob("day=2020-01-01/*/*"))
    assert table.verify().problems == []


def test_an_idle_table_gets_its_tag_too(path):
    table = lakevec.create(path, DATA)
    now = datetime.now(UTC)
    for number in (1, 2):
        edit_snapshot(path, number, timeMillis=int((now - timedelta(days=5)).timestamp() * 1000))
    table = lakevec.open(path)
    table.set_options(DAILY | {"sink.process-time-zone": "UTC"})
    assert table.maintain().created_tags == 1
    assert table.maintain().created_tags == 1
    assert table.maintain().created_tags == 0
    days = [(now - timedelta(days)).strftime("%F") for days in (6, 1)]
    assert table.info().tags == days
    assert len(lakevec.open(path, tag=days[1])) == 20


def test_an_idle_consumer_stops_holding_snapshots(path):
    keep_one = {"snapshot.num-retained.min": 1, "snapshot.num-retained.max": 1}
    table = lakevec.create(path, DATA, options=keep_one | {"consumer.expiration-time": "1 h"})
    (path / "consumer").mkdir()
    for name in ("idle", "busy"):
        (path / f"consumer/consumer-{name}").write_text('{"nextSnapshot": 2}')
    table.upsert(DATA)
    (path / "consumer/consumer-busy").write_text('{"nextSnapshot": 3}')
    os.utime(path / "consumer/consumer-idle", (time.time() - 4000,) * 2)
    done = table.maintain()
    assert (done.expired_consumers, done.expired_snapshots) == (1, 1)
    assert [file.name for file in (path / "consumer").iterdir()] == ["consumer-busy"]


def append_without_publishing(path, rows):
    """As a write-only job does: the write's second snapshot is left out."""
    twin = path.with_name("twin")
    subprocess.run(["rm", "-rf", twin], check=True)
    subprocess.run(["cp", "-r", path, twin], check=True)
    appended = lakevec.open(twin).upsert(rows).snapshot_id - 1
    subprocess.run(
        ["cp", "-rn", *(twin / name for name in ("bucket-0", "manifest")), path], check=False
    )
    edit_snapshot(twin, appended, commitUser="flink", properties={})
    (twin / f"snapshot/snapshot-{appended}").rename(path / f"snapshot/snapshot-{appended}")


def test_a_copy_of_the_rows_never_drops_unpublished_ones_silently(path, tmp_path):
    table = lakevec.create(path, DATA)
    append_without_publishing(path, items([20], dim=2))
    table.create_tag("unpublished")
    with pytest.raises(lakevec.InvalidArgumentError, match="maintain the table first"):
        table.copy_to(tmp_path / "refused", buckets=2)
    with pytest.warns(lakevec.LakevecWarning, match="the copy lacks the rows"):
        assert table.copy_to(tmp_path / "past", "unpublished", buckets=2).count("id = 20") == 0
    table.maintain()
    assert table.copy_to(tmp_path / "whole", buckets=2).count("id = 20") == 1


def test_a_plan_warns_of_rows_that_its_splits_lack(path):
    table = lakevec.create(path, DATA)
    append_without_publishing(path, items([20], dim=2))
    with pytest.warns(lakevec.LakevecWarning, match="1 level-0 file are not visible") as caught:
        table.plan()
    assert caught[0].filename == __file__


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_following_publishes_survives_errors_and_stops_cleanly(path, stop):
    table = lakevec.create(path, DATA)
    command = ["lakevec", "maintain", path, "--follow"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            append_without_publishing(path, items([20], dim=2))
            line = r"\d{4}-.*Z published 1 file, built 1 payload; the table is at snapshot 4\n"
            assert re.fullmatch(line, process.stdout.readline())
            assert len(table) == 21

            broken = path / "schema/schema-1"
            broken.write_text("{")
            assert "schema-1" in process.stderr.readline()
            broken.unlink()
            append_without_publishing(path, items([21], dim=2))
            assert "snapshot 6" in process.stdout.readline()
        finally:
            process.send_signal(stop)
        assert process.communicate() == ("", "")
    assert process.returncode == 0
    assert (len(table), table.info().index_coverage) == (22, 1)


def test_the_commands(path):
    def run(*arguments):
        done = subprocess.run(
            ["lakevec", *arguments, path], capture_output=True, text=True, check=True
        )
        return done.stdout + done.stderr

    lakevec.create(path, DATA)
    assert run("maintain") == "nothing to do; the table is at snapshot 2\n"
    assert "other engines compact" in run("release", "--keep-index")
    assert "warning: nothing was done" in run("maintain")
    assert re.match(r"lakevec owns the table.*\nlakevec: warning: restart every job", run("claim"))
    assert re.search(r"^compacted by +lakevec$", run("info"), re.M)
