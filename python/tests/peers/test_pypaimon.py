"""pypaimon and pypaimon-rust on lakevec's tables, and lakevec on theirs."""

import struct

import numpy as np
import pyarrow as pa
import pytest
from pypaimon import CatalogFactory, Schema
from pypaimon_rust.datafusion import PaimonCatalog, Split

import lakevec
from oracle import INDEXES, KEEP_LEVELS, METRICS, claim, clustered, every_type, in_order, items
from peers.vindex import upstream_payload
from test_splits import changed_shops

QUERIES = clustered(5, seed=99)


def catalog(path):
    return CatalogFactory.create({"warehouse": str(path.parent.parent)})


def read(path, predicate=None):
    builder = catalog(path).get_table("db.t").new_read_builder()
    if predicate:
        builder = builder.with_filter(predicate(builder.new_predicate_builder()))
    return builder.new_read().to_arrow(builder.new_scan().plan().splits())


def read_with_rust(path):
    builder = (
        PaimonCatalog({"warehouse": str(path.parent.parent)}).get_table("db.t").new_read_builder()
    )
    return pa.Table.from_batches(builder.new_read().read(builder.new_scan().plan().splits()))


def write(path, rows):
    builder = catalog(path).get_table("db.t").new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(rows)
    builder.new_commit().commit(writer.prepare_commit())
    writer.close()


def create(path, schema, **arguments):
    catalog(path).create_database("db", True)
    catalog(path).create_table("db.t", Schema.from_pyarrow_schema(schema, **arguments), False)


def search(path, query):
    """The ids and scores, from the payloads alone: in fast mode nothing is scanned."""
    table = catalog(path).get_table("db.t")
    assert table.table_schema.options["vector-index.search-mode"] == "fast"
    graph = table.table_schema.options["fields.embedding.pk-vector.index.type"] == "diskann"
    hits = (
        table.new_vector_search_builder()
        .with_vector_column("embedding")
        .with_query_vector(query.tolist())
        .with_limit(10)
        .with_option("diskann.l_search" if graph else "ivf.nprobe", "9999")
        .with_option("refine_factor", "10")
        .execute_local()
    )
    builder = table.new_read_builder()
    splits = builder.new_scan().with_global_index_result(hits).plan().splits()
    ids = builder.new_read().to_arrow(splits)["id"].to_pylist() if splits else []
    return sorted(ids), [position.score for position in hits.positions]


def assert_same_neighbours(path):
    for query in QUERIES:
        ours = lakevec.open(path).search(query, columns=["id", "__paimon_search_score"], exact=True)
        ids, scores = search(path, query)
        assert ids == sorted(ours["id"].to_pylist())
        assert scores == pytest.approx(ours["__paimon_search_score"].to_pylist(), rel=1e-4)


def changed_table(path, **arguments):
    """Several files in a level, a large and a small level, deletion vectors, and two buckets."""
    options = {"vector-index.search-mode": "fast", "target-file-size": "64 kb"} | KEEP_LEVELS
    table = lakevec.create(path, items(range(5000)), buckets=2, options=options, **arguments)
    table.upsert(items(range(4500, 5500), seed=1))
    table.delete(table.search(QUERIES, 3)["id"])
    return table


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("metric", METRICS)
def test_pypaimon_reads_and_searches_a_changed_table(path, metric, index):
    table = changed_table(path, metric=metric, index=index)
    levels = table.info().levels
    small = index if index == "diskann" or (index, metric) == ("ivf-pq", "cosine") else "ivf-flat"
    assert [level.index for level in levels] == [index, small] * 2
    assert levels[0].files > 1
    assert in_order(read(path)) == in_order(read_with_rust(path)) == in_order(table.to_arrow())
    assert_same_neighbours(path)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("damage", ["header", "rows"])
def test_that_comparison_fails_on_a_corrupted_payload(path, index, damage):
    size = changed_table(path, metric="l2", index=index).info().levels[0].index_bytes
    payload = next(file for file in path.glob("index/*") if file.stat().st_size == size)
    contents = bytearray(payload.read_bytes())
    if damage == "header":
        contents[0] ^= 1
    else:  # Still a valid file, but its centroids and rows are for other vectors.
        contents = upstream_payload(index, "l2", {}, clustered(1200, seed=7)).ljust(
            len(contents), b"\0"
        )
    payload.write_bytes(contents)
    with pytest.raises((AssertionError, RuntimeError)):
        assert_same_neighbours(path)


def test_pypaimon_reads_every_type_and_prunes_by_our_statistics(path):
    table = lakevec.create(path, every_type(), options={"target-file-size": "1 b"})
    assert in_order(read(path)) == in_order(table.to_arrow())
    for name in ("i8", "f32", "text", "date", "d5", "d30", "us"):
        for row in every_type().to_pylist()[:2]:
            found = read(path, lambda p, name=name, row=row: p.equal(name, row[name]))
            assert found["id"].to_pylist() == [row["id"]], name


SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), False),
        pa.field("day", pa.string(), False),
        ("name", pa.string()),
        ("embedding", pa.list_(pa.float32(), 24)),
    ]
)


def daily(ids, seed):
    data = items(ids, seed=seed)
    days = [f"day {i % 2}" for i in ids]
    return pa.table(data | {"day": days, "embedding": list(data["embedding"])}, SCHEMA)


@pytest.mark.parametrize("creator", ["lakevec", "pypaimon"])
def test_pypaimon_writes_while_lakevec_publishes_and_indexes(path, creator):
    options = {
        "bucket": "2",
        "deletion-vectors.enabled": "true",
        "write-only": "true",
        "vector-index.search-mode": "fast",
    }
    if creator == "lakevec":
        lakevec.create(
            path, SCHEMA, ["day", "id"], index="none", partition_by="day", options=options
        )
    else:
        create(path, SCHEMA, primary_keys=["day", "id"], partition_keys=["day"], options=options)
    write(path, daily(range(6000), seed=0))
    table = lakevec.open(path)
    assert (len(table), table.info().unpublished_files) == (0, 4)
    with pytest.warns(lakevec.LakevecWarning, match="4 level-0 files are not visible"):
        table.search(QUERIES[0])
    assert table.search(QUERIES[0]).num_rows == 0  # It warns once.
    if creator == "pypaimon":
        claim(table)
    table.add_index(metric="l2")

    write(path, daily(range(5900, 6100), seed=1))
    write(path, daily(range(6050, 6150), seed=2))
    table.compact()
    batches = (daily(range(6000), 0), daily(range(5900, 6100), 1), daily(range(6050, 6150), 2))
    expected = in_order({row["id"]: row for batch in batches for row in batch.to_pylist()}.values())
    assert in_order(table.to_arrow()) == in_order(read(path)) == expected
    if creator == "lakevec":  # pypaimon-rust 0.4 rejects the "nullable" key in pypaimon's schemas.
        assert in_order(read_with_rust(path)) == expected
    assert table.info().indexed_rows == 6150
    assert table.verify().problems == []
    assert_same_neighbours(path)


def test_a_lakevec_write_publishes_pypaimons_rows_beneath_its_own(path):
    table = lakevec.create(path, daily(range(50), seed=0), ["id", "day"], buckets=3)
    write(path, daily(range(40, 60), seed=1))
    table.update({"id": [45], "day": ["day 1"], "name": ["ours"]})
    names = dict(zip(*read(path).select(["id", "name"]).to_pydict().values(), strict=True))
    assert (len(names), names[39], names[44], names[45]) == (60, "0/39", "1/44", "ours")
    assert table.verify().problems == []


def test_vectors_of_another_writer_that_are_not_finite_are_skipped_and_counted(path):
    table = lakevec.create(path, SCHEMA, ["id", "day"], metric="inner_product")
    rows = daily(range(4), seed=0).to_pydict()
    rows["embedding"][1][0], rows["embedding"][2][5] = float("nan"), float("inf")
    write(path, pa.table(rows, SCHEMA))
    table.compact()
    assert (len(table), table.info().skipped_rows) == (4, 2)
    for exact in (False, True):
        assert set(table.search(np.ones(24), exact=exact)["id"].to_pylist()) == {0, 3}


def test_pypaimon_rust_reads_through_our_splits(path):
    """Its binding takes a DataSplit or an IndexedSplit without scores, but no PKVSPLIT envelope."""
    table = changed_shops(path)
    catalog = PaimonCatalog({"warehouse": str(path.parent.parent)})
    reader = catalog.get_table("db.t").new_read_builder().new_read()

    def rows(frames):
        return in_order(pa.Table.from_batches(reader.read(list(map(Split.deserialize, frames)))))

    def nested(split):
        end = split.index(b"ivf-sq") - 16  # A count, a length and a row's header come before it.
        return b"SPLIT_V1" + struct.pack(">ii", 1, 1) + split[12:end]

    def without_scores(frame):
        assert frame[-9:-4] == b"\1\0\0\0\1"
        return frame[:-9] + b"\0"

    splits = table.plan()
    assert rows(map(nested, splits)) == in_order(table.to_arrow())

    worker = lakevec.Worker(path, table.schema_json)
    for query in QUERIES:
        found = worker.candidates(splits, query, 1, shortlist=worker.shortlist(splits, 1))
        hit = table.search(query, 1, columns=table.schema.names).drop_columns("_distance")
        assert rows(map(without_scores, worker.locate(splits, query, found, 1))) == in_order(hit)
