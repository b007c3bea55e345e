"""The duties of a compactor. Java does them on a table of its own, and lakevec must do the same."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

import lakevec
from oracle import claim

HOUR = 3_600_000
START = int(datetime(2026, 3, 28, 22, 30, tzinfo=UTC).timestamp() * 1000)


@pytest.fixture
def twins(path, java):
    """Makes two like tables. Java compacts the first, and only appends to the second."""

    def make(options, columns, partition_by=()):
        paths = [path.with_name("theirs"), path]
        for each in paths:
            key = [*partition_by, "id"]
            layout = {"columns": columns, "primary_key": key, "partition_by": partition_by}
            java("create", options | {"bucket": "1"}, path=each, **layout)
        return paths, claim(lakevec.open(path))

    return make


@pytest.mark.parametrize(
    ("options", "kind", "values"),
    [
        ({}, "STRING", [*((d, "%F") for d in (0, 6, 7, 8)), "2020-1-2", "new", "20200102"]),
        ({}, "STRING", [(6.9, "%F %T"), (7.1, "%F %T"), (9, "%F %T.678"), (9, "%F %H")]),
        ({}, "DATE", [(0, "%F"), (9, "%F")]),
        ({}, "TIMESTAMP(3)", [(0, "%F %T"), (9, "%F %T"), (9, "%F 00:00:00")]),
        ({"timestamp-formatter": "yyyyMMdd"}, "INT", [(0, "%Y%m%d"), 20200102, 2020013, 20201301]),
        ({"timestamp-formatter": "dd/MM/yy"}, "STRING", ["02/01/20", "02/01/99"]),
        ({"timestamp-formatter": "yyyy-MM-dd'T'HH"}, "STRING", [(6.9, "%FT%H"), (7.1, "%FT%H")]),
        ({"timestamp-pattern": "$day $day2:00:00"}, "STRING", [(0, "%F"), (9, "%F")]),
        ({"expiration-max-num": "2"}, "STRING", [f"2020-01-0{day}" for day in (4, 1, 3, 2)]),
        ({"expiration-strategy": "update-time"}, "STRING", ["2020-01-02"]),
    ],
    ids=str,
)
def test_the_same_partitions_expire(java, twins, options, kind, values):
    """A pair among the values is a number of days ago, and how to spell that time."""
    now = datetime.now()
    values = [(now - timedelta(v[0])).strftime(v[1]) if type(v) is tuple else v for v in values]
    options = {"expiration-time": "7 d", "expiration-check-interval": "0 s"} | options
    columns = {"day": f"{kind} NOT NULL", "day2": "INT NOT NULL", "id": "INT NOT NULL"}
    prefixed = {f"partition.{key}": value for key, value in options.items()}
    (theirs, ours), table = twins(prefixed, columns, ["day", "day2"])
    rows = [{"day": value, "day2": 5, "id": i} for i, value in enumerate(values)]
    for each in (theirs, ours):
        java("write", path=each, rows=rows)
    done = table.maintain()
    kept = sorted(row["id"] for row in java("read", path=theirs))
    assert sorted(table.to_arrow()["id"].to_pylist()) == kept
    assert sorted(row["id"] for row in java("read")) == kept
    assert done.expired_partitions == len(values) - len(kept)
    assert table.verify().problems == []


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tag.period-formatter": "without_dashes", "sink.watermark-time-zone": "Europe/Berlin"},
        {"tag.creation-period": "hourly", "sink.watermark-time-zone": "GMT+05:30"},
        {"tag.creation-period": "hourly", "tag.period-formatter": "without_dashes"},
        {"tag.creation-period": "hourly", "tag.period-formatter": "without_dashes_and_spaces"},
        {"tag.creation-period": "two-hours", "tag.creation-delay": "45 min"},
        {"tag.creation-period-duration": "90 min", "tag.num-retained-max": "2"},
        {"tag.creation-period": "hourly", "tag.automatic-completion": "true"},
        {"tag.default-time-retained": "3 d"},
    ],
    ids=str,
)
@pytest.mark.parametrize("maintain_every", [1, 100])
def test_the_same_tags_are_made(java, twins, options, maintain_every):
    options = options | {"tag.automatic-creation": "watermark"}
    # Neither then compacts between the commits, so each tag holds as many rows as its twin.
    (theirs, ours), table = twins(
        options | {"num-sorted-run.compaction-trigger": "99"}, {"id": "INT NOT NULL"}
    )
    hours = [0, 0.4, 0.6, 1.6, 2.4, 3.7, 7, 25.2, 26, 75]
    for step, hour in enumerate(hours):
        for each in (theirs, ours):
            java("job writes", path=each, rows=[{"id": step}], watermark=START + int(hour * HOUR))
        if step % maintain_every == 0 or hour == hours[-1]:
            table.maintain()

    def tags(path):
        def watermark(name):
            return json.loads((path / f"tag/tag-{name}").read_text())["watermark"]

        return sorted((name, watermark(name), life) for name, _, life in java("tags", path=path))

    expected = tags(theirs)
    assert len(expected) >= 2
    if "tag.automatic-completion" in options:
        # Each snapshot takes one missed period, and lakevec's own are further snapshots.
        assert {name for name, *_ in expected} <= {name for name, *_ in tags(ours)}
    else:
        assert tags(ours) == expected


def test_each_engine_expires_the_others_tags(path, java):
    table = lakevec.create(path, {"id": [1]})
    java("tag", name="brief", millis=1)
    java("tag", name="lasting", millis=HOUR)
    table.create_tag("for ever")
    time.sleep(0.01)
    assert table.maintain().expired_tags == 1
    assert table.info().tags == ["for ever", "lasting"]

    table.set_options({"tag.default-time-retained": "1 h"})
    table.create_tag("an hour")
    table.set_options({"tag.default-time-retained": "1 ms"})
    table.create_tag("a moment")
    table.release()
    java("write", rows=[{"id": 2}])
    assert table.info().tags == ["an hour", "for ever", "lasting"]
