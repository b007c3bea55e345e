"""Tables with data evolution that pypaimon writes, updates, deletes from and indexes."""

import numpy as np
import pyarrow as pa
import pytest
from pypaimon.globalindex.global_index_meta import GlobalIndexMeta
from pypaimon.index.index_file_meta import IndexFileMeta
from pypaimon.manifest.index_manifest_entry import IndexManifestEntry
from pypaimon.table.row.generic_row import GenericRow
from pypaimon.write.commit_message import CommitMessage

import lakevec
from oracle import INDEXES, METRICS, clustered, recall, set_options
from peers.test_pypaimon import catalog, create, read, write

QUERIES = clustered(100, seed=99)
EVOLVING = {"row-tracking.enabled": "true", "data-evolution.enabled": "true"}
ARRAY = pa.list_(pa.float32())
VECTOR = pa.list_(pa.float32(), 24)


def rows(ids, kind=ARRAY, seed=0):
    vectors = clustered(len(ids), seed=seed).tolist()
    if kind == ARRAY:  # The pyarrow that pypaimon needs cannot write a null VECTOR.
        vectors[1::97] = [None] * len(vectors[1::97])
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "shop": [f"s{i % 2}" for i in ids],
            "name": [f"n{i}" for i in ids],
            "embedding": pa.array(vectors, kind),
        }
    )


def make(path, kind=ARRAY, options=None, **layout):
    options = EVOLVING | {"fields.embedding.dimension": "24"} | (options or {})
    create(path, rows([1], kind).schema, options=options, **layout)
    for first in (0, 5000):
        write(path, rows(range(first, first + 5000), kind, seed=first))
    return lakevec.open(path)


def theirs(path):
    return catalog(path).get_table("db.t")


def change(path, act):
    builder = theirs(path).new_batch_write_builder()
    builder.new_commit().commit(act(builder.new_update()))


def update(path, row_ids, **columns):
    values = pa.table({"_ROW_ID": pa.array(row_ids, pa.int64()), **columns})
    change(path, lambda u: u.with_update_type(list(columns)).update_by_arrow_with_row_id(values))


def index(path, kind="ivf-flat", metric="l2"):
    options = {
        "global-index.row-count-per-shard": "4000",
        f"{kind}.metric": metric,
        f"{kind}.dimension": "24",
    }
    if kind != "diskann":
        options[f"{kind}.nlist"] = "32"
    assert theirs(path).create_global_index("embedding", kind, options=options) > 0


def assert_agrees(path, table, metric="l2", where=None, expected=None):
    scanned = (read(path) if expected is None else expected).sort_by("id")
    assert table.to_arrow().sort_by("id").to_pylist() == scanned.to_pylist()
    searchable = table.to_arrow(["id", "embedding"], where).drop_null()
    ids, vectors = searchable["id"].to_numpy(), np.stack(searchable["embedding"].to_numpy())
    for search in (table.search, lambda *a, **k: table.search_splits(table.plan(), *a, **k)):
        assert sorted(search(QUERIES[0], 10**6, where=where)["id"].to_pylist()) == sorted(ids)
        assert recall(search(QUERIES, where=where), metric, QUERIES, ids, vectors) >= 0.95
    assert table.verify().problems == []


@pytest.mark.parametrize(
    ("kind", "metric"), [(kind, METRICS[i % len(METRICS)]) for i, kind in enumerate(INDEXES)]
)
def test_a_global_index_is_used_and_what_it_lacks_is_scanned(path, kind, metric):
    table = make(path)
    index(path, kind, metric)
    write(path, rows(range(10_000, 10_500), seed=7))
    info = table.info()
    assert (info.index, info.metric, info.rows, info.indexed_rows) == (kind, metric, 10_500, 10_000)
    assert info.side_indexes == []
    steps = table.explain(
        QUERIES, **{"options": {"diskann.l_search": 20}} if kind == "diskann" else {"nprobe": 2}
    ).steps
    assert {step.method for step in steps} - {None} == {kind, "exact"}
    assert_agrees(path, table, metric)
    with pytest.raises(lakevec.UnsupportedError, match="append table"):
        table.drop_index()


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"partition_keys": ["shop"]},
        {
            "kind": VECTOR,
            "options": {"vector.file.format": "parquet"},
        },
        {
            "kind": VECTOR,
            "options": {
                "vector.file.format": "parquet",
                "data-evolution.write-cols-optimization.enabled": "true",
            },
        },
    ],
)
def test_updates_and_deletes_show_under_both_kinds_of_index(path, tmp_path, layout):
    options = layout.get("options", {}) | {
        "deletion-vectors.enabled": "true",
        "metadata.stats-mode": "full",
    }
    table = make(path, **layout | {"options": options})
    aside = lakevec.open(path, index_dir=tmp_path / "side")
    index(path)
    aside.add_index()
    assert (aside.info().metric, aside.info().index) == ("l2", "ivf-sq")
    update(path, range(100, 9000, 3), name=["renamed"] * len(range(100, 9000, 3)))
    change(path, lambda u: u.delete_by_row_id(list(range(0, 10_000, 7))))
    update(path, [5, 6001], name=pa.array([None, "zz"], pa.string()))
    for each in (table, aside):
        assert each.info().index_coverage == 1
        for where in (None, "name = 'renamed'", "shop = 's1' AND name < 'r'"):
            assert_agrees(path, each, where=where)
    assert (
        len(table.to_arrow(where="name = 'zz'")) == len(table.to_arrow(where="name IS NULL")) == 1
    )
    assert aside.maintain().built_payloads == 0


def test_a_deletion_vector_spans_the_vector_files_of_its_group(path):
    options = {"vector.file.format": "parquet", "vector.target-file-size": "100 kb"}
    table = make(path, VECTOR, options | {"deletion-vectors.enabled": "true"})
    assert len(list(path.glob("*/*.vector.*"))) > 4
    index(path)
    change(path, lambda u: u.delete_by_row_id(list(range(3, 10_000, 7))))
    assert table.info().index_coverage == 1
    # pypaimon cannot read this table back.
    written = pa.concat_tables(rows(range(i, i + 5000), VECTOR, seed=i) for i in (0, 5000))
    kept = written.filter(np.arange(10_000) % 7 != 3)
    assert_agrees(path, table, where="shop = 's0'", expected=kept)


def test_vectors_that_changed_after_they_were_indexed_are_scanned(path, tmp_path):
    table = make(path, options={"global-index.column-update-action": "IGNORE"})
    aside = lakevec.open(path, index_dir=tmp_path / "side")
    index(path)
    aside.add_index()
    moved = pa.array([None, *QUERIES.tolist()], ARRAY)
    update(path, range(5001, 5001 + len(moved)), embedding=moved)
    for each in (table, aside):
        assert each.info().indexed_rows == 5000
        assert each.search(QUERIES, 1)["id"].to_pylist() == list(range(5002, 5102))
        assert_agrees(path, each)


def test_a_damaged_global_index_costs_time_and_never_rows(path):
    make(path)
    index(path, metric="cosine")
    exact = lakevec.open(path).search(QUERIES, exact=True)
    spared, *others = path.glob("index/*")
    for payload in others:
        payload.write_bytes(b"\0" * payload.stat().st_size)
    table = lakevec.open(path)
    with pytest.warns(lakevec.LakevecWarning, match="global index's file .* is damaged"):
        assert table.search(QUERIES, nprobe=32) == exact
    assert len(table.verify().problems) == len(others)

    spared.unlink()
    table = lakevec.open(path)
    with pytest.warns(
        lakevec.LakevecWarning, match="is not used, and the metric is taken to be l2"
    ):
        table.add_index(metric="cosine")
    assert table.search(QUERIES, exact=True) == exact


def test_an_index_of_another_type_still_gives_its_metric(path):
    table = make(path)
    meta = GlobalIndexMeta(0, 4999, 3, index_meta=b'{"distance.metric": "inner_product"}')
    payload = IndexFileMeta("lumina", "absent.index", 1, 5000, global_index_meta=meta)
    entry = IndexManifestEntry(kind=0, partition=GenericRow([], []), bucket=0, index_file=payload)
    change(path, lambda _: [CommitMessage((), 0, [], index_adds=[entry])])
    with pytest.warns(lakevec.LakevecWarning, match="does not implement the type 'lumina'"):
        hits = table.search(QUERIES)
    with pytest.warns(lakevec.LakevecWarning):
        assert hits == table.search(QUERIES, metric="inner_product")
    set_options(path, {"vector.file.format": "vortex"})
    with pytest.raises(lakevec.UnsupportedError, match=r"vector\.file\.format=vortex"):
        lakevec.open(path)


def test_without_an_index_the_metric_is_the_one_that_paimon_would_use(tmp_path):
    for name, options, metric in [
        ("a", {}, "l2"),
        ("b", {"fields.embedding.distance.metric": "cosine", "metric": "l2"}, "cosine"),
        ("c", {"ivf-pq.metric": "inner-product"}, "inner_product"),
    ]:
        assert make(tmp_path / name / "db.db/t", options=options).info().metric == metric


def test_a_blob_is_left_out_of_hits_and_refused_by_name(path):
    data = rows(range(1, 50)).append_column("photo", pa.array([b"x"] * 49, pa.large_binary()))
    create(path, data.schema, options=EVOLVING)
    write(path, data)
    table = lakevec.open(path)
    assert table.info().columns["photo"] == "BLOB"
    assert table.search(QUERIES[0], 1).column_names == ["id", "shop", "name", "_distance"]
    table.warm()
    assert table.verify().problems == []
    with pytest.raises(lakevec.UnsupportedError, match="'photo' is a BLOB"):
        table.to_arrow()
    with pytest.raises(lakevec.UnsupportedError, match="append table"):
        table.upsert(data)


def test_keywords_follow_an_update_of_their_column(path):
    table = make(path)
    table.add_text_index("name")
    update(path, [3, 7000], name=["renamed", "renamed"])
    assert sorted(table.search(text="renamed")["id"].to_pylist()) == [3, 7000]
    assert table.search(text=["n3", "n4"], all_words=True)["id"].to_pylist() == [4]
