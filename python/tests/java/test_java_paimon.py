"""Released Java Paimon, the authority on the format, taking turns with lakevec on one table."""

from datetime import timedelta

import pyarrow as pa
import pytest

import lakevec
import test_model
from oracle import KEY_COLUMNS, claim, clustered, every_type, in_order, items, set_options

QUERIES = clustered(3, seed=99)
COMPACTING = {"write-only": "false"}  # As Flink's and Spark's compaction procedures set it.


def as_java_prints(rows):
    def convert(column):
        if pa.types.is_timestamp(column.type):
            return column.cast(pa.timestamp("ns", column.type.tz)).cast(pa.int64())
        if pa.types.is_temporal(column.type):
            return column.cast(pa.int32())
        if pa.types.is_binary(column.type):
            return [value and value.hex() for value in column.to_pylist()]
        return column

    return in_order(pa.table({name: convert(rows[name]) for name in rows.column_names}))


def records(data):
    return pa.table(data | {"embedding": list(data["embedding"])}).to_pylist()


def assert_agree(java, table):
    """The table's mode is fast, so Java finds nothing unless it accepts the payloads."""
    assert in_order(java("read")) == in_order(table.to_arrow())
    for query in QUERIES:
        ours = table.search(query, columns=table.schema.names, recall=1).drop_columns("_distance")
        assert in_order(java("search", query=query.tolist())) == in_order(ours)
    assert table.verify().problems == []


def test_turns_at_writing_searching_compacting_and_expiring(path, java):
    options = {"vector-index.search-mode": "fast", "target-file-size": "64 kb"}
    data = items(range(3000))
    vectors = [None if i % 100 == 0 else vector for i, vector in enumerate(data["embedding"])]
    table = lakevec.create(
        path,
        data | {"embedding": vectors},
        metric="l2",
        index="ivf-flat",
        buckets=2,
        options=options,
    )
    assert table.info().levels[0].lists > 1  # So its _INDEX_META has lakevec's keys.
    table.upsert(items(range(2900, 3100), seed=1))
    table.delete(table.search(QUERIES, 2)["id"])
    assert_agree(java, table)

    # The files that were relabelled as COMPACT must outlive the expiry of their level-0 entries.
    java("expire")
    assert table.snapshots().num_rows == 1
    assert_agree(java, table)

    table.release(keep_index=True)
    payloads = set(path.glob("index/*"))
    expected = {row["id"]: row for row in table.to_arrow().to_pylist() if row["id"] != 7}
    written = records(items(range(3090, 3110), seed=2))
    java("write", rows=[*written, {"_kind": "-D", "id": 7}])
    expected |= {row["id"]: row for row in written}
    assert in_order(table.to_arrow()) == in_order(expected.values())
    assert table.info().levels[0].lists > 1  # Java kept the large level's payload.
    assert payloads < set(path.glob("index/*"))
    assert_agree(java, table)

    claim(table)
    table.upsert(items(range(3100, 3200), seed=3))
    assert_agree(java, table)
    table.release()  # The index stays, as Java has compacted the table with it.
    before = in_order(table.to_arrow())
    java("compact")
    java("expire")
    assert len(table.info().levels) == 2
    assert in_order(table.to_arrow()) == before
    assert_agree(java, table)

    claim(table)
    table.delete(range(0, 3200, 5))
    table.compact(full=True)
    table.expire(retain_last=1)
    assert_agree(java, table)


def test_a_streaming_reader_gets_each_change_once(path, java):
    table = lakevec.create(path, items(range(4)))
    table.upsert(items(range(2, 6), seed=1))  # This one merges with the first.
    table.delete([0])
    table.compact(full=True)
    changes = [(row.get("_kind", "+"), row["id"], row["name"]) for row in java("stream", first=3)]
    assert changes == [*(("+", i, f"1/{i}") for i in range(2, 6)), ("-D", 0, None)]


def test_java_writes_while_lakevec_indexes(path, java):
    options = {"vector-index.search-mode": "fast"}
    table = lakevec.create(path, items(range(10)), metric="l2", index="ivf-flat", options=options)
    java("write", rows=records(items(range(2000), seed=1)))
    java("write", rows=[{"_kind": "-D", "id": 1}, *records(items([2], seed=2))])
    assert len(table) == 10
    table.compact()
    assert len(table) == 1999
    assert table.get([1, 2, 3])["name"].to_pylist() == ["2/2", "1/3"]
    assert_agree(java, table)


def test_a_restore_and_a_tag_survive_javas_expiry(path, java):
    table = lakevec.create(
        path,
        items(range(50)),
        metric="l2",
        index="ivf-flat",
        options={"vector-index.search-mode": "fast"},
    )
    table.delete([1])
    table.upsert(items(range(50), seed=1))
    table.create_tag("bad")
    bad = in_order(table.to_arrow())
    table.restore(4)
    table.rename_column("name", "title")
    java("expire")
    assert len(table) == 49
    assert_agree(java, table)
    table.rename_column("title", "name")
    assert in_order(java("read", {"scan.tag-name": "bad"})) == bad


def test_every_type_passes_through_javas_compaction(path, java):
    table = lakevec.create(path, every_type(), index="none")
    table.upsert(every_type().slice(0, 1))
    assert in_order(java("read")) == as_java_prints(every_type())
    java("compact", COMPACTING)
    assert len(table.info().levels) == 1
    assert table.to_arrow().to_pylist() == every_type().to_pylist()


@pytest.mark.parametrize("column", KEY_COLUMNS)
def test_java_finds_our_buckets_and_order_for_every_key_type(path, java, column):
    data = every_type().slice(0, 2).select([column, "array"])
    table = lakevec.create(path, data, column, buckets=7)
    value = data[column][0].as_py()
    value = value.decode() if column == "bytes" else str(value).removesuffix("+00:00")
    assert in_order(java("read", column=column, equals=value)) == as_java_prints(data.slice(0, 1))
    java("write", rows=[{column: value}])
    table.maintain()
    assert table.get(data)["array"].to_pylist() == [None, data["array"][1].as_py()]
    assert (len(table), table.verify().problems) == (2, [])


@pytest.mark.parametrize(
    "column", [c for c in KEY_COLUMNS if c not in ("id", "f32", "f64", "bytes")]
)
def test_java_finds_our_partitions(path, java, column):
    data = every_type().slice(0, 2).select(["id", column])
    lakevec.create(path, data, ["id", column], partition_by=column)
    assert in_order(java("read")) == as_java_prints(data)


@pytest.mark.parametrize(
    "options",
    [
        {"file.format": "orc"},
        {"deletion-vectors.bitmap64": "true"},
        {"manifest.compression": "snappy"},
        {"manifest.compression": "deflate"},
    ],
    ids=str,
)
def test_lakevec_reads_javas_other_formats(path, java, options):
    data = every_type().drop_columns(["embedding", "instant"])
    table = lakevec.create(path, data)
    table.upsert(data.slice(0, 1))
    table.release()
    set_options(path, options)
    java("compact")
    java("write", rows=[{"_kind": "-D", "id": 3}])
    rows = table.to_arrow()
    assert as_java_prints(rows) == in_order(java("read"))
    # ORC itself moves a timestamp in the last second of 1969 into 1970, for Java too.
    changed = ["ms"] if "file.format" in options else []
    assert rows.drop_columns(changed).to_pylist() == data.drop_columns(changed).to_pylist()[:2]
    assert table.info().levels[0].deleted_rows == 1
    assert table.verify().problems == []


@pytest.mark.parametrize(
    "option",
    [
        "partition.legacy-name=false",
        "data-file.path-directory=data",
        "data-file.prefix=part-",
        "data-file.thin-mode=true",
        "index-file-in-data-file-dir=true",
    ],
)
def test_options_that_change_the_layout(path, java, option):
    data = every_type().slice(0, 2).select(["date", "embedding"]).take([0, 0, 0, 1])
    data = data.append_column("id", pa.array([1, 2, 3, 4]))
    options = dict([option.split("=")])
    table = lakevec.create(path, data, ["id", "date"], partition_by="date", options=options)
    table.delete(data.slice(0, 1))
    table.expire(retain_last=1, orphans_older_than=timedelta(0))
    assert in_order(java("read")) == as_java_prints(data.slice(1))


@pytest.mark.parametrize("name", test_model.SETUPS)
def test_java_reads_and_carries_on_each_kind_of_model_table(path, java, name):
    setup = test_model.SETUPS[name]
    if test_model.NO_VECTORS.items() - setup.options.items():
        indexed = setup.create | {"index": "ivf-flat", "metric": "l2"}
        setup = test_model.Setup(setup.merge, setup.options, setup.key, indexed)
    run = test_model.Run(path, setup, name)
    ours = run.table

    class ThroughJava:
        schema = ours.schema

        def upsert(self, batches):
            # Java merges a commit's rows before it sees a -D, so each row of a feed goes alone.
            rows = batches.read_all().to_pylist()
            for part in ([row] for row in rows) if "rowkind.field" in setup.options else [rows]:
                blank = dict.fromkeys(["version", "count", "flag", "text", "embedding"])
                java("write", rows=[row | blank if row["op"] == "-D" else row for row in part])
            ours.maintain()
            return lakevec.Commit(None, len(rows))

    for step in range(8):
        run.table = ThroughJava() if step % 4 == 2 else ours
        (run.delete if step % 4 == 3 else run.upsert)()
        run.table = ours
        assert in_order(java("read")) == in_order(ours.to_arrow()) == in_order(run.rows.values())


SUM = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
GROUP = {"merge-engine": "partial-update", "fields.version.sequence-group": "n,text"}
LISTED = {"merge-engine": "aggregation", "fields.text.aggregate-function": "listagg"}


@pytest.mark.parametrize("deletion_vectors", [True, False])
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        (SUM, [("-U", 5, "a", 1), ("+U", 8, "b", 1)]),
        (SUM, [("-D", 5, "a", 1), ("+I", 1, None, 1)]),
        (
            SUM | {"aggregation.remove-record-on-delete": True},
            [("-D", 5, "a", 1), ("+I", 1, "b", 1)],
        ),
        (SUM | {"fields.n.ignore-retract": True}, [("-U", 5, "a", 1), ("+U", 8, "b", 1)]),
        (GROUP, [("+I", 5, "a", None), ("+I", None, "b", 1)]),
        (GROUP, [("-D", 5, "a", 3), ("+I", 6, "b", 2)]),
        (GROUP | {"fields.n.aggregate-function": "sum"}, [("+I", 5, "a", None), ("+I", 1, "b", 1)]),
        (LISTED, [("+I", 1, " ", 1), ("+I", 1, "a", 1)]),
        (LISTED | {"fields.text.distinct": True}, [("+I", 1, "a,a", 1), ("+I", 1, "b", 1)]),
    ],
    ids=str,
)
def test_a_keys_only_version_merges_as_in_java(path, java, options, rows, deletion_vectors):
    """Each engine gets the same rows, one to a commit, in a table of its own."""
    columns = {"id": pa.int64(), "op": pa.string(), "n": pa.int64(), "text": pa.string()}
    schema = pa.schema(columns | {"version": pa.int64()})
    options = options | {"rowkind.field": "op", "deletion-vectors.enabled": deletion_vectors}
    # Java would move a table's first file up as it is, without running the engine.
    others = {"id": range(-5000, 5000, 2), "op": ["+I"] * 5000, "version": [0] * 5000}
    ours = lakevec.create(path.with_name("ours"), schema, options=options)
    for table in (lakevec.create(path, schema, options=options), ours):
        table.upsert(others)
    for values in rows:
        row = dict(zip(schema.names, (1, *values), strict=True))
        java("write", COMPACTING, rows=[row])
        if not deletion_vectors:
            java("compact", COMPACTING)  # As lakevec does at a retraction.
        ours.upsert([row])
        assert ours.get([1]).to_pylist() == java("read", column="id", equals=1)


@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip", "lz4", "none"])
def test_each_compression_is_read_by_both(path, java, codec):
    table = lakevec.create(
        path, items(range(2000)), index="none", options={"file.compression": codec}
    )
    rows = in_order(table.to_arrow())
    assert in_order(java("read")) == rows
    table.delete([1])
    java("compact", COMPACTING)
    assert in_order(table.to_arrow()) == in_order(java("read"))


def test_a_commit_of_nothing_and_changes_of_index_suit_java(path, java):
    options = {"vector-index.search-mode": "fast", "target-file-size": "1.5 MiB"}
    table = lakevec.create(path, items(range(500)), index="none", options=options)
    table.delete(where="id < 0", commit_id="nothing")
    assert java("stream", first=3) == []
    table.add_index(metric="cosine")
    table.add_index(metric="l2", index="ivf-flat", replace=True)
    assert_agree(java, table)
    table.drop_index()
    java("write", rows=records(items([600])))
    table.maintain()
    assert len(java("read")) == 501
