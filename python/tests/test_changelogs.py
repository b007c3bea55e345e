"""What needs no peer about changelogs. Their contents are tested against Java, in java/."""

import json

import pyarrow as pa
import pytest

import lakevec
from oracle import items, set_options

INPUT, LOOKUP = {"changelog-producer": "input"}, {"changelog-producer": "lookup"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changelog-producer": "full-compaction"}, "changelog-producer=full-compaction"),
        (INPUT | {"changelog-file.format": "avro"}, "changelog-file.format=avro"),
        (INPUT | {"changelog-file.prefix": "../"}, "changelog-file.prefix"),
        (INPUT | {"merge-engine": "first-row"}, "use lookup"),
        (LOOKUP | {"streaming-read-overwrite": "true"}, "streaming-read-overwrite"),
        (LOOKUP | {"full-compaction.delta-commits": "3"}, "full-compaction.delta-commits"),
        (LOOKUP | {"changelog-producer.row-deduplicate-ignore-fields": "gone"}, "'gone'"),
        (LOOKUP | {"changelog.time-retained": "1 d"}, "changelog.time-retained"),
    ],
)
def test_what_lakevec_or_java_cannot_do_is_refused_by_name(path, options, message):
    with pytest.raises(lakevec.Error, match=message):
        lakevec.create(path, items(range(3)), index="none", options=options)


def test_a_table_under_full_compaction_can_be_given_another_producer(path):
    table = lakevec.create(path, items(range(3)), index="none")
    set_options(path, {"changelog-producer": "full-compaction"})
    table.set_options(INPUT)
    table.upsert(items([3]))
    assert len(list(path.glob("bucket-0/changelog-*"))) == 1


@pytest.mark.parametrize(("options", "snapshot"), [(INPUT, 1), (LOOKUP, 2)])
def test_verify_finds_a_damaged_changelog(path, options, snapshot):
    table = lakevec.create(path, items(range(3)), options=options)
    table.upsert(items([3]))
    file = path / f"snapshot/snapshot-{snapshot}"
    fields = json.loads(file.read_text())
    manifest_list = path / "manifest" / fields["changelogManifestList"]
    assert fields["changelogManifestListSize"] == manifest_list.stat().st_size

    file.write_text(json.dumps(fields | {"changelogRecordCount": 4}))
    assert table.verify().problems == [
        f"snapshot {snapshot} counts 4 changelog rows, but its files have 3"
    ]
    file.write_text(json.dumps(fields))
    for lost in [manifest_list, *path.glob("bucket-0/changelog-*")]:
        contents = lost.read_bytes()
        lost.unlink()
        (problem,) = table.verify().problems
        assert lost.name in problem
        lost.write_bytes(contents)


def test_a_write_that_began_without_a_changelog_does_not_commit_without_one(path):
    table = lakevec.create(path, {"id": [1], "text": ["a"]})
    batch = pa.record_batch({"id": [2], "text": ["x" * (9 << 20)]})

    def batches():
        yield batch
        lakevec.open(path).set_options(INPUT)

    with pytest.raises(lakevec.ConflictError, match="changelog-producer changed"):
        table.upsert(pa.RecordBatchReader.from_batches(batch.schema, batches()))
    assert (len(table), table.verify().notes) == (1, [])
