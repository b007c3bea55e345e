import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import INDEXES, METRICS, clustered, distances, items, recall, set_options

QUERIES = clustered(300, seed=99)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("metric", METRICS)
def test_the_default_width_reaches_its_recall_before_and_after_changes(path, metric, index):
    data = items(range(12000))
    table = lakevec.create(path, data, metric=metric, index=index, buckets=2)
    assert {(level.index, level.lists > 10) for level in table.info().levels} == {(index, True)}
    ids, vectors = data["id"], data["embedding"]
    assert recall(table.search(QUERIES), metric, QUERIES, ids, vectors) >= 0.95
    assert recall(table.search(QUERIES, nprobe=1), metric, QUERIES, ids, vectors) < 0.9

    changed = items(range(0, 12000, 3), seed=1)
    table.upsert(changed)
    vectors[::3] = changed["embedding"]
    table.delete(ids[1::4])
    ids, vectors = ids[ids % 4 != 1], vectors[ids % 4 != 1]
    hits = table.search(QUERIES)
    assert recall(hits, metric, QUERIES, ids, vectors) >= 0.95
    exact = distances(metric, QUERIES, vectors)[hits["_query"], np.searchsorted(ids, hits["id"])]
    assert hits["_distance"].to_numpy() == pytest.approx(exact, rel=1e-5, abs=1e-6)
    for width in ({"exact": True}, {"nprobe": 10**9}):
        assert recall(table.search(QUERIES, **width), metric, QUERIES, ids, vectors) > 0.999


@pytest.mark.parametrize("k", [1, 10, 100])
def test_recall_targets(path, k):
    data = items(range(20000))
    table = lakevec.create(path, data, metric="l2")
    reached = [
        recall(
            table.search(QUERIES, k, recall=target), "l2", QUERIES, data["id"], data["embedding"], k
        )
        for target in (0.8, 0.99)
    ]
    assert 0.79 <= reached[0] < 0.95
    assert reached[1] >= 0.98


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("width", [{}, {"refine": 0}, {"exact": True}], ids=str)
def test_one_answer_whatever_the_batch_threads_or_cache(path, metric, width):
    data = items(range(5000))
    data["embedding"][::2] = data["embedding"][1::2]  # Ties.
    table = lakevec.create(path, data, metric=metric, buckets=2)
    table.upsert(items(range(0, 900, 3), seed=1))
    together = table.search(QUERIES[:50], 7, **width)
    assert together["_query"].to_pylist() == list(np.repeat(range(50), 7))

    lakevec.configure(threads=5, memory_limit="100 KiB")
    cold = lakevec.open(path)
    singly = pa.concat_tables(cold.search(query, 7, **width) for query in QUERIES[:50])
    assert singly.equals(together.drop_columns("_query"))


@pytest.mark.parametrize("simd", ["avx2", "portable"])
def test_narrower_kernels_find_the_same_rows(path, simd):
    table = lakevec.create(path, items(range(3000)), metric="l2")
    script = (
        "import sys, lakevec; print(lakevec.configure().simd);"
        "print(lakevec.open(sys.argv[1]).search([1] * 24, nprobe=99)['id'].to_pylist())"
    )
    environment = os.environ | {"LAKEVEC_SIMD": simd}
    used, ids = subprocess.check_output(
        [sys.executable, "-c", script, path], env=environment, text=True
    ).splitlines()
    assert used in (simd, "portable")
    assert ids == str(table.search([1] * 24, exact=True)["id"].to_pylist())


@pytest.mark.parametrize("rows", [0, 1, 100])
@pytest.mark.parametrize("metric", METRICS)
def test_small_tables_just_work(path, rows, metric):
    data = items(range(rows)) | {"name": pa.array(["x"] * rows, pa.string())}
    table = lakevec.create(path, data, metric=metric)
    assert len(table) == table.to_arrow().num_rows == table.info().rows == rows
    for k in (10, 2**62):
        hits = table.search(QUERIES[0], k)
        assert hits.column_names == ["id", "name", "_distance"]
        order = np.argsort(distances(metric, QUERIES[0], data["embedding"])[0])
        assert hits["id"].to_pylist() == list(order[:k])
    assert table.search(QUERIES[:0]).num_rows == 0
    assert table.verify().ok


def test_deleting_a_querys_neighbourhood_leaves_k_hits(path):
    data = items(range(8000))
    table = lakevec.create(path, data, metric="l2")
    order = np.argsort(distances("l2", QUERIES[0], data["embedding"])[0])
    table.delete(order[:3000])
    for width in ({}, {"nprobe": 1}):
        found = table.search(QUERIES[0], 200, **width)["id"].to_pylist()
        assert len(set(found) - set(order[:3000])) == 200


AWKWARD = {
    "one-dimension": lambda x: x[:, :1],
    "wide": lambda x: np.tile(x[:1100], 171)[:, :4096],
    "tiny": lambda x: x * 1e-12,
    "huge": lambda x: x * 1e14,
    "far-from-the-origin": lambda x: x + 300,
    "a-few-outliers": lambda x: np.where(np.arange(len(x))[:, None] % 500 == 0, x * 1e6, x),
    "one-loud-dimension": lambda x: x * np.r_[1000, np.ones(23)],
    "repeated": lambda x: x[np.arange(len(x)) % 3],
    "all-zero": lambda x: x * 0,
    "half-zero": lambda x: x * (np.arange(len(x)) % 2)[:, None],
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", AWKWARD)
def test_awkward_data_gives_near_rows_and_comes_back_unchanged(path, shape, metric):
    everything = AWKWARD[shape](clustered(4000)).astype("f4")
    queries, vectors = everything[1:101], everything[101:]
    vectors = np.concatenate([vectors, vectors[:100] * np.float32(0.5)])
    table = lakevec.create(path, vectors, metric=metric)
    exact = distances(metric, queries, vectors)
    tenth = np.sort(exact, axis=1)[:, 9:10]
    found = table.search(queries)["_distance"].to_numpy().reshape(100, 10)
    assert not np.isnan(found).any()
    slack = 1e-6 if metric == "cosine" else 1e-5 * np.abs(tenth)
    assert (found <= tenth + slack).mean() >= 0.95
    stored = table.to_arrow()["embedding"].combine_chunks().flatten().to_numpy()
    assert stored.tobytes() == vectors.tobytes()
    assert table.verify().problems == []


def test_cosine_of_zero_and_subnormal_vectors(path):
    rows = np.array([[0, 0], [1e-44, 0], [-1, 0], [3e-30, 3e-30]], "f4")
    table = lakevec.create(path, rows)
    for exact in (False, True):
        hits = table.search([1e-30, 0], exact=exact)
        assert hits["id"].to_pylist() == [1, 3, 0, 2]
        assert hits["_distance"].to_pylist() == pytest.approx([0, 1 - 0.5**0.5, 1, 2], abs=1e-6)
        assert table.search([0, 0], exact=exact)["_distance"].to_pylist() == [1] * 4


def test_null_vectors_are_stored_but_never_hits(path):
    vectors = [
        None if i % 3 == 0 or 900 < i < 2000 else v for i, v in enumerate(clustered(5000).tolist())
    ]
    table = lakevec.create(path, {"id": range(5000), "embedding": vectors}, metric="l2")
    assert table.to_arrow()["embedding"].to_pylist() == vectors
    present = {i for i, vector in enumerate(vectors) if vector}
    for exact in (False, True):
        assert set(table.search(QUERIES[0], 9999, exact=exact)["id"].to_pylist()) == present
    assert table.info().skipped_rows == 5000 - len(present)


def test_columns_and_the_score(path):
    table = lakevec.create(path, {"id": [7], "embedding": [[3.0, 4.0]], "x": ["a"]}, metric="l2")
    hits = table.search([[3, 2]], columns=["x", "__paimon_search_score", "embedding"])
    assert hits.column_names == ["_query", "x", "__paimon_search_score", "embedding", "_distance"]
    assert list(hits.to_pylist()[0].values()) == [0, "a", pytest.approx(0.2), [3, 4], 4]
    assert table.search([3, 2], columns=[]).to_pylist() == [{"_distance": 4}]


def test_files_without_a_payload_are_scanned_unless_the_mode_is_fast(path):
    table = lakevec.create(path, items(range(50)), index="none", metric="l2")
    expected = table.search(QUERIES[0])
    declared = {
        "pk-vector.index.columns": "embedding",
        "fields.embedding.pk-vector.index.type": "ivf-sq",
    }
    set_options(path, declared)
    table.upsert(items([1000]) | {"embedding": np.full((1, 24), 99.0)})
    assert table.info().indexed_rows == 1
    assert table.search(QUERIES[0]).equals(expected)

    set_options(path, {"vector-index.search-mode": "fast"})
    with pytest.warns(lakevec.LakevecWarning, match="left out 50 rows"):
        assert table.search(QUERIES[0])["id"].to_pylist() == [1000]
    assert table.search(QUERIES[0], exact=True).equals(expected)
    table.compact()
    assert table.search(QUERIES[0]).equals(expected)


@pytest.mark.parametrize(
    ("query", "arguments", "message"),
    [
        ([1, 2, 3], {}, "has 3 dimensions, but column 'embedding' has 2"),
        ([], {}, "has 0 dimensions"),
        ([[1, 2], [1, float("nan")]], {}, "query 1: element 1 is nan"),
        ([1e300, 0], {}, "element 0 is inf"),
        ([[1, 2], [1]], {}, "not vectors of one length"),
        ([1, None], {}, "expected a vector or a matrix"),
        (np.ones((1, 1, 2)), {}, "expected a vector or a matrix"),
        (pa.array([[1, 2], None]), {}, "row 1: the query is null"),
        ([1, 2], {"k": 0}, "k is 0"),
        ([1, 2], {"k": 1.5}, "expected a whole number"),
        ([1, 2], {"nprobe": 0}, "nprobe is 0"),
        ([1, 2], {"refine": -1}, "refine is -1"),
        ([1, 2], {"recall": 95}, "recall is 95"),
        ([1, 2], {"nprobe": 2, "exact": True}, "at most one of"),
        ([1, 2], {"columns": ["nam"]}, "unknown column 'nam'; did you mean 'name'"),
    ],
)
def test_a_bad_search_names_its_cause(path, query, arguments, message):
    table = lakevec.create(path, items(range(3), dim=2))
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.search(query, **arguments)
