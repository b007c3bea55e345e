"""paimon-vindex and lakevec search the same payload bytes, whichever of them wrote those."""

import json

import fastavro
import numpy as np
import pytest
from paimon_vindex import SearchParams

import lakevec
from oracle import METRICS, clustered, distances, recall
from peers.vindex import upstream_payload, upstream_reader

ROWS = 5001
LISTS = 100  # Past 200 rows in a list, upstream scores 4-bit codes only roughly.
VECTORS = clustered(ROWS)
QUERIES = clustered(100, seed=99)

KINDS = [
    ("ivf-flat", {}),
    ("ivf-sq", {}),
    ("ivf-pq", {}),
    ("ivf-pq", {"use-opq": "true", "pq.m": "8"}),
    *(("ivf-rq", {"rq.bits": str(bits)}) for bits in range(1, 9)),
    ("diskann", {"diskann.storage-layout": "compact", "pq.m": "7"}),
    ("diskann", {"diskann.storage-layout": "compact", "diskann.raw-vector-encoding": "f32"}),
    ("diskann", {"diskann.storage-layout": "interleaved", "pq.bits": "4", "pq.m": "15"}),
]
# Upstream reads these, but has no option that builds them.
ONLY_OURS = [("ivf-pq", {"pq.bits": "4"}), ("ivf-pq", {"pq.bits": "4", "use-opq": "true"})]


def with_lists(index, options):
    return options if index == "diskann" else options | {"nlist": str(LISTS)}


def assert_both_agree(table, index, metric, contents):
    graph = index == "diskann"
    with upstream_reader(contents) as reader:
        facts = reader.metadata()
        assert (facts.index_type, facts.metric) == (index.replace("-", "_"), metric)
        assert (facts.dimension, facts.total_vectors) == (24, ROWS)
        params = SearchParams.diskann(30, 140) if graph else SearchParams.ivf(30, LISTS)
        ids, theirs = reader.search_batch(QUERIES, params)
    if (index, metric) == ("ivf-pq", "cosine"):
        theirs = theirs / 2  # Upstream gives the whole squared L2 there.

    search = {"refine": 0, "options": {"diskann.l_search": 140} if graph else {"ivf.nprobe": LISTS}}
    assert table.explain(QUERIES, **search).steps[1].method == index
    hits = table.search(QUERIES, **search)
    our_ids, ours = (hits[name].to_numpy().reshape(-1, 10) for name in ("id", "_distance"))
    same = our_ids[:, :, None] == ids[:, None, :]
    # Upstream drops rows of ivf-rq by a bound on their true distance, which an estimate can cross.
    assert same.any(axis=2).mean() >= (0.99 if index in ("ivf-rq", "diskann") else 1)
    assert same[:, :, :10].any(axis=2).mean() >= 0.94
    tolerance = 1e-4 if graph else 0.03  # lakevec rounds lists to int8.
    query, our_place, their_place = np.nonzero(same)
    assert ours[query, our_place] == pytest.approx(
        theirs[query, their_place], abs=tolerance * float(np.abs(theirs).mean())
    )
    return ids, theirs


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("index", "options"), KINDS + ONLY_OURS, ids=str)
def test_vindex_searches_our_payloads(path, metric, index, options):
    table = lakevec.create(
        path, VECTORS, metric=metric, index=index, index_options=with_lists(index, options)
    )
    (payload,) = path.glob("index/*")
    contents = payload.read_bytes()
    ids, found = assert_both_agree(table, index, metric, contents)

    exact = distances(metric, QUERIES, VECTORS)
    if index in ("ivf-flat", "ivf-sq", "diskann"):
        tolerance = {"ivf-flat": 1e-4, "diskann": 2e-3, "ivf-sq": 0.02}[index]
        assert found == pytest.approx(np.take_along_axis(exact, ids, axis=1), rel=tolerance)
    truth = np.argsort(exact, axis=1)[:, :10]
    coarse = index == "ivf-pq" or options.get("rq.bits") in ("1", "2")
    assert (truth[:, :, None] == ids[:, None, :]).any(axis=2).mean() >= (0.7 if coarse else 0.99)

    with upstream_reader(contents) as reader:
        if index == "diskann":  # This reaches every node, so upstream checks every page.
            everything, _ = reader.search(QUERIES[0], SearchParams.diskann(ROWS, ROWS))
            assert sorted(everything) == list(range(ROWS))
        else:  # With one probe, a row finds itself only if it is in the list that upstream expects.
            assert reader.metadata().nlist == LISTS
            own, _ = reader.search_batch(VECTORS[:200], SearchParams.ivf(ROWS, 1))
            assert all(row in own[row] for row in range(200))


def replace_payload(path, contents):
    """As if Java had built it, so also without lakevec's measurements."""
    (payload,) = path.glob("index/*")
    payload.write_bytes(contents)
    snapshot = json.loads((path / "snapshot/snapshot-2").read_text())
    manifest = path / "manifest" / snapshot["indexManifest"]
    del snapshot["properties"]["lakevec.index-manifest-size"]
    (path / "snapshot/snapshot-2").write_text(json.dumps(snapshot))
    with manifest.open("rb") as file:
        reader = fastavro.reader(file)
        (entry,) = reader
    entry["_FILE_SIZE"] = len(contents)
    entry["_GLOBAL_INDEX"]["_INDEX_META"] = b"{}"
    with manifest.open("wb") as file:
        fastavro.writer(file, reader.writer_schema, [entry])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("index", "options"), KINDS, ids=str)
def test_we_search_vindexs_payloads(path, metric, index, options):
    lakevec.create(path, VECTORS, metric=metric, index=index)
    contents = upstream_payload(index, metric, with_lists(index, options), VECTORS)
    replace_payload(path, contents)
    table = lakevec.open(path)
    assert_both_agree(table, index, metric, contents)
    assert recall(table.search(QUERIES), metric, QUERIES, range(ROWS), VECTORS) >= 0.95
    assert table.verify().problems == []


@pytest.mark.parametrize(("unevenness", "method"), [(0, "diskann"), (0.3, "exact")])
def test_vindexs_graph_by_inner_product_is_walked_only_if_rows_are_equally_long(
    path, unevenness, method
):
    """Otherwise hardly an edge leads to its short rows."""
    lengths = np.random.default_rng(1).lognormal(0, unevenness, (ROWS, 1))
    vectors = (lengths * VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)).astype("f4")
    lakevec.create(path, vectors, metric="inner_product", index="diskann")
    replace_payload(path, upstream_payload("diskann", "inner_product", {}, vectors))
    table = lakevec.open(path)
    assert table.explain(QUERIES).steps[1].method == method
    assert table.explain(QUERIES, options={"diskann.l_search": 50}).steps[1].method == "diskann"
    for queries in (QUERIES, -QUERIES):
        assert recall(table.search(queries), "inner_product", queries, range(ROWS), vectors) >= 0.95


@pytest.mark.parametrize(
    ("index", "options"),
    [
        ("ivf-pq", {"pq.code-ratio": "0.1"}),
        ("ivf-pq", {"max-bytes-per-vector": "60", "target-recall": "0.95"}),
        ("ivf-rq", {"max-bytes-per-vector": "75"}),
        ("diskann", {"pq.code-ratio": "0.05", "pq.bits": "4", "deployment-profile": "memory"}),
        ("diskann", {"target-recall": "0.8", "diskann.seed": "7"}),
        ("diskann", {"target-recall": "0.99", "deployment-profile": "object_store"}),
        ("diskann", {"diskann.max-degree": "120", "diskann.alpha": "1.1"}),
        ("diskann", {"max-bytes-per-vector": "300", "diskann.max-degree": "16"}),
    ],
    ids=str,
)
def test_options_give_the_header_that_upstream_gives(path, index, options):
    vectors = clustered(3000, dim=32)
    options = with_lists(index, options)
    lakevec.create(path, vectors, metric="l2", index=index, index_options=options)
    (payload,) = path.glob("index/*")
    length = 88 if index == "diskann" else 64  # The graph's sections follow.
    assert payload.read_bytes()[:length] == upstream_payload(index, "l2", options, vectors)[:length]
