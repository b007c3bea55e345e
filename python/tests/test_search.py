import itertools
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import (
    INDEXES,
    KEEP_LEVELS,
    METRICS,
    clustered,
    distances,
    items,
    nearest_ids,
    recall,
    set_options,
    share_among,
)

QUERIES = clustered(300, seed=99)


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("metric", METRICS)
def test_the_default_width_reaches_its_recall_before_and_after_changes(path, metric, index):
    data = items(range(12000))
    table = lakevec.create(path, data, metric=metric, index=index, buckets=2)
    graph = index == "diskann"
    assert {(level.index, level.lists > 10) for level in table.info().levels} == {
        (index, not graph)
    }
    searches = [step for step in table.explain(QUERIES).steps if step.method]
    assert [step.bucket for step in searches if step.method == index] == [0, 1]
    assert sum(step.stopped.get("scan cheaper", 0) for step in searches) < len(QUERIES) / 10
    width = "diskann.l_search" if graph else "ivf.nprobe"
    ids, vectors = data["id"], data["embedding"]
    truth = nearest_ids(metric, QUERIES, ids, vectors)
    assert share_among(table.search(QUERIES), truth) >= 0.95
    assert share_among(table.search(QUERIES, options={width: 1}), truth) < 0.9

    changed = items(range(0, 12000, 3), seed=1)
    table.upsert(changed)
    vectors[::3] = changed["embedding"]
    table.delete(ids[1::4])
    ids, vectors = ids[ids % 4 != 1], vectors[ids % 4 != 1]
    hits = table.search(QUERIES)
    truth = nearest_ids(metric, QUERIES, ids, vectors)
    assert share_among(hits, truth) >= 0.95
    exact = distances(metric, QUERIES, vectors)[hits["_query"], np.searchsorted(ids, hits["id"])]
    assert hits["_distance"].to_numpy() == pytest.approx(exact, rel=1e-5, abs=1e-6)
    for widest in ({"exact": True}, {"recall": 1}, {"options": {width: 10**9}, "refine": 30}):
        assert share_among(table.search(QUERIES, **widest), truth) > 0.999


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
    assert 0.79 <= reached[0] < reached[1] - 0.02
    assert reached[1] >= 0.98
    low, high = (table.explain(QUERIES, k, recall=target).steps[1] for target in (0.8, 0.99))
    assert low.rows_scanned < high.rows_scanned / 2


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("metric", METRICS)
def test_one_answer_whatever_the_batch_threads_or_cache(path, metric, index):
    data = items(range(8000))
    data["embedding"][::2] = data["embedding"][1::2]  # Ties.
    data["side"] = data["embedding"][:, :3].sum(axis=1)
    table = lakevec.create(path, data, metric=metric, index=index, buckets=2)
    table.upsert(items(range(0, 900, 3), seed=1) | {"side": np.zeros(300, "f4")})
    table.delete(table.search(QUERIES[:10], 40)["id"])
    searches = [{}, {"refine": 0}, {"exact": True}, {"where": "side < 1"}]
    together = [table.search(QUERIES[:50], 7, **search) for search in searches]

    lakevec.configure(threads=5, memory_limit="100 KiB")
    cold = lakevec.open(path)
    for search, expected in zip(searches, together, strict=True):
        assert expected["_query"].to_pylist() == list(np.repeat(range(50), 7))
        singly = pa.concat_tables(cold.search(query, 7, **search) for query in QUERIES[:50])
        assert singly.equals(expected.drop_columns("_query")), search


NARROWER = ["avx512bw", "avx2", "portable"]


@pytest.mark.parametrize("simd", NARROWER)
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
    assert used in NARROWER[NARROWER.index(simd) :]
    assert ids == str(table.search([1] * 24, exact=True)["id"].to_pylist())


@pytest.mark.parametrize("index", ["ivf-pq", "diskann"])
@pytest.mark.parametrize("rows", [0, 1, 100])
@pytest.mark.parametrize("metric", METRICS)
def test_small_tables_just_work(path, rows, metric, index):
    data = items(range(rows)) | {"name": pa.array(["x"] * rows, pa.string())}
    table = lakevec.create(path, data, metric=metric, index=index)
    assert len(table) == table.to_arrow().num_rows == table.info().rows == rows
    for k in (10, 2**62):
        hits = table.search(QUERIES[0], k)
        assert hits.column_names == ["id", "name", "_distance"]
        order = np.argsort(distances(metric, QUERIES[0], data["embedding"])[0])
        assert hits["id"].to_pylist() == list(order[:k])
    assert table.search(QUERIES[:0]).num_rows == 0
    assert table.verify().ok


@pytest.mark.parametrize("index", INDEXES)
def test_deleting_the_neighbours_costs_neither_hits_nor_recall(path, index):
    ids, vectors = np.arange(20000), clustered(20000)
    table = lakevec.create(path, vectors, metric="l2", index=index)
    order = np.argsort(distances("l2", QUERIES[:200], vectors), axis=1)
    alive = np.ones(len(ids), bool)
    for queries, depth in ((200, 10), (60, 100), (1, 3000)):
        table.delete(order[:queries, :depth].ravel())
        alive[order[:queries, :depth]] = False
        hits = table.search(QUERIES[:queries])
        assert recall(hits, "l2", QUERIES[:queries], ids[alive], vectors[alive]) >= 0.95, depth
    assert table.info().levels[0].deleted_rows == (~alive).sum()
    narrowest = {"diskann.l_search" if index == "diskann" else "ivf.nprobe": 1}
    for options in ({}, narrowest):
        found = table.search(QUERIES[0], 200, options=options)["id"].to_pylist()
        assert len(set(found) & set(ids[alive])) == 200


@pytest.mark.parametrize("seed", [1, 3])
@pytest.mark.parametrize("metric", METRICS)
def test_near_copies_among_the_rows_do_not_flatter_the_calibration(path, metric, seed):
    noise = np.random.default_rng(seed).normal(size=(30000, 24)).astype("f4") / 10
    vectors = np.tile(clustered(2500), (12, 1)) + noise
    table = lakevec.create(path, vectors, metric=metric)
    assert recall(table.search(QUERIES), metric, QUERIES, range(30000), vectors) >= 0.95


def test_a_small_level_that_holds_all_the_neighbours_is_searched_in_full_width(path):
    vectors = np.concatenate([clustered(40000, seed=1) + 50, clustered(5000)])
    table = lakevec.create(path, vectors[:40000], metric="l2", options=KEEP_LEVELS)
    table.upsert({"id": range(40000, 45000), "embedding": vectors[40000:]})
    assert recall(table.search(QUERIES), "l2", QUERIES, range(45000), vectors) >= 0.95
    here, elsewhere = (table.explain(QUERIES + shift).steps[2] for shift in (0, 50))
    assert here.live_rows == elsewhere.live_rows == 5000
    assert here.width > elsewhere.width


def test_a_small_level_is_not_crowded_out_by_product_codes(path):
    vectors = clustered(2000)
    table = lakevec.create(
        path,
        vectors[:1100],
        metric="l2",
        index="ivf-pq",
        index_options={"pq.m": 3},
        options=KEEP_LEVELS,
    )
    table.upsert({"id": range(1100, 2000), "embedding": vectors[1100:]})
    assert [level.index for level in table.info().levels] == ["ivf-pq", "ivf-flat"]
    assert recall(table.search(QUERIES), "l2", QUERIES, range(2000), vectors) >= 0.95


AWKWARD = {
    "one-dimension": lambda x: x[:, :1],
    "prime-dimension": lambda x: x[:, :23],
    "wide": lambda x: np.tile(x[:1400], 171)[:, :4096],
    "tiny": lambda x: x * 1e-12,
    "huge": lambda x: x * 1e14,
    "far-from-the-origin": lambda x: x + 300,
    "a-few-outliers": lambda x: np.where(np.arange(len(x))[:, None] % 500 == 0, x * 1e6, x),
    "one-loud-dimension": lambda x: x * np.r_[1000, np.ones(23)],
    "repeated": lambda x: x[np.arange(len(x)) % 3],
    "all-zero": lambda x: x * 0,
    "half-zero": lambda x: x * (np.arange(len(x)) % 2)[:, None],
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", AWKWARD)
def test_awkward_data_gives_near_rows_and_comes_back_unchanged(path, shape, metric, index):
    everything = AWKWARD[shape](clustered(4300)).astype("f4")
    queries, vectors = everything[1:401], everything[401:]
    vectors = np.concatenate([vectors, vectors[:100] * np.float32(0.5)])
    if index == "diskann":  # Its format has no room for more.
        queries, vectors = queries[:, :1024], vectors[:, :1024]
    table = lakevec.create(path, vectors, metric=metric, index=index)
    assert np.isfinite(
        table.search(queries, refine=0)["_distance"].to_numpy().reshape(400, 10)
    ).all()
    exact = distances(metric, queries, vectors)
    tenth = np.sort(exact, axis=1)[:, 9:10]
    found = table.search(queries)["_distance"].to_numpy().reshape(400, 10)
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


@pytest.mark.parametrize("index", INDEXES)
def test_null_vectors_are_stored_but_never_hits(path, index):
    vectors = [
        None if i % 3 == 0 or 900 < i < 2000 else v for i, v in enumerate(clustered(5000).tolist())
    ]
    table = lakevec.create(
        path, {"id": range(5000), "embedding": vectors}, metric="l2", index=index
    )
    assert table.to_arrow()["embedding"].to_pylist() == vectors
    present = {i for i, vector in enumerate(vectors) if vector}
    for exact in (False, True):
        assert set(table.search(QUERIES[0], 9999, exact=exact)["id"].to_pylist()) == present
    assert table.info().skipped_rows == 5000 - len(present)
    hits = table.search(QUERIES[0], where="id BETWEEN 899 AND 2000")
    assert set(hits["id"].to_pylist()) == {899, 2000}


def test_search_by_key(path):
    vectors = [*clustered(50).tolist(), None]
    rows = {"shop": ["a"] * 51, "id": range(51), "embedding": vectors}
    table = lakevec.create(path, rows, ["shop", "id"], buckets=3)
    assert table.search(like=("a", 7)).equals(table.search(vectors[7]))
    assert table.search(like=[("a", 9), ("a", 7), ("a", 9)], k=3).equals(
        table.search([vectors[9], vectors[7], vectors[9]], k=3)
    )
    assert table.search(like=[]).column_names == ["_query", "shop", "id", "_distance"]
    for key, message in ((99, "'a,99' is not in the table"), (50, "'a,50' has no vector")):
        with pytest.raises(lakevec.NotFoundError, match=message):
            table.search(like=[("a", 1), ("a", key), ("a", 2)])


def test_explain_counts_the_work_of_each_step(path):
    lakevec.create(path, items(range(5000)), metric="l2", index_options={"nlist": 50})
    table = lakevec.open(path)
    cold, warm = (table.explain(QUERIES[:4], 5, nprobe=3, refine=4) for _ in range(2))
    assert (cold.snapshot_id, cold.queries, cold.shortlist, cold.hits) == (2, 4, 20, 20)
    assert [step.stage for step in cold.steps] == ["plan", "search", "rerank", "fetch"]
    _, search, rerank, fetch = cold.steps
    assert (search.bucket, search.method, search.live_rows, search.width) == (0, "ivf-sq", 5000, 3)
    assert search.lists_probed == 12
    assert 24 * 100 < search.bytes < table.info().levels[0].index_bytes / 2
    assert (rerank.rows_scanned, warm.steps[2].bytes) == (80, 80 * 24 * 4)
    assert min(search.requests, fetch.requests, search.seconds) > 0
    assert (warm.steps[1].requests, warm.steps[3].requests) == (0, 0)
    assert table.explain(QUERIES[0], nprobe=50).steps[1].rows_scanned == 5000
    assert repr(cold).splitlines()[4].split()[:7] == [
        "search",
        "0",
        "31",
        "ivf-sq",
        "5000",
        "3",
        "12",
    ]

    few = table.explain(like=3, where="id < 20").steps[1]
    assert (few.method, few.live_rows, few.rows_scanned, few.bytes) == (
        "exact",
        20,
        20,
        20 * 24 * 4,
    )


def test_the_refine_factor_is_found_as_java_finds_it(path):
    table = lakevec.create(path, items(range(2000)))
    scopes = ["ivf-sq.", "ivf_sq.", "ivf.", ""]
    names = ["refine_factor", "refine-factor", "rerank_factor", "rerank-factor"]
    keys = [f + s + n for f in ("fields.embedding.", "") for s in scopes for n in names]
    for first in range(len(keys)):
        options = {key: f" {2 + i} " for i, key in enumerate(keys) if i >= first}
        assert table.explain(QUERIES[0], options=options).shortlist == 10 * (2 + first)
    set_options(path, {keys[0]: "7"})
    assert table.explain(QUERIES[0]).shortlist == 70
    assert table.explain(QUERIES[0], options={keys[-1]: 3}).shortlist == 30
    assert table.explain(QUERIES[0], refine=2).shortlist == 20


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

    set_options(path, {"vector-index.search-mode": "quick"})
    with pytest.raises(ValueError, match="search-mode is 'quick', expected one of full, detail"):
        table.search(QUERIES[0])
    set_options(path, {"vector-index.search-mode": "DETAIL"})
    assert table.search(QUERIES[0]).equals(expected)

    set_options(path, {"vector-index.search-mode": "fast"})
    with pytest.warns(lakevec.LakevecWarning, match="left out 50 rows"):
        assert table.search(QUERIES[0])["id"].to_pylist() == [1000]
    with pytest.warns(lakevec.LakevecWarning, match="left out 50 rows"):
        lakevec.Worker(path, table.schema_json).candidates(table.plan(), QUERIES[0], shortlist=10)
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
        ([1, 2], {"like": 1}, "either queries or like"),
        ([1, 2], {"options": {"ivf.nprobes": 2}}, "did you mean 'ivf.nprobe'"),
        ([1, 2], {"options": {"ivf.nprobe": 0}}, "ivf.nprobe is '0'"),
        ([1, 2], {"options": {"ivf.nprobe": 2}, "nprobe": 2}, "nprobe is given twice"),
        ([1, 2], {"options": {"ivf.nprobe": 2, "diskann.l_search": 9}}, "at most one of"),
        ([1, 2], {"options": {"diskann.l_search": 9}}, "index is ivf-sq, so its width is nprobe"),
        ([1, 2], {"options": {"refine_factor": "1.5"}}, "refine_factor is '1.5'"),
        ([1, 2], {"options": {"vector-index.search-mode": "fast"}}, "an option of the table"),
        ([1, 2], {"columns": ["nam"]}, "unknown column 'nam'; did you mean 'name'"),
    ],
)
def test_a_bad_search_names_its_cause(path, query, arguments, message):
    table = lakevec.create(path, items(range(3), dim=2))
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.search(query, **arguments)


def test_results_that_differ_only_in_type_or_nullability_keep_their_schemas(tmp_path):
    kinds = [(pa.int32(), True), (pa.int32(), False), (pa.float32(), True), (pa.date32(), True)]
    for number, (kind, nullable) in enumerate(kinds):
        field = pa.field("x", kind, nullable)
        schema = pa.schema([("id", pa.int64()), field, ("v", pa.list_(pa.float32(), 2))])
        rows = pa.table([[1], pa.array([7], pa.int32()).cast(kind), [[1, 2]]], schema=schema)
        table = lakevec.create(tmp_path / str(number), rows)
        for _ in range(2):
            hits = table.search([1, 2], columns=["x"])
            assert hits.schema.field("x") == table.schema.field("x")
            assert hits["x"] == rows["x"]


def test_results_keep_their_schemas_through_more_of_them_than_are_remembered(path):
    columns = {
        "n": pa.array([1, None]),
        "s": pa.array([{"a": 1}, None]),
        "l": pa.array([[1], []]),
        "t": pa.array(["x", None]),
        "f": pa.array([0.5, 1.5]),
    }
    table = lakevec.create(path, {"id": [0, 1], "v": [[1.0, 0.0], [0.0, 1.0]], **columns})
    stored = table.to_arrow().sort_by("id")
    choices = [list(own) for n in range(4) for own in itertools.permutations(columns, n)]
    found = [table.search([1, 0], columns=own) for own in choices + choices[::-1]]
    del table
    for own, hits in zip(choices + choices[::-1], found, strict=True):
        hits.validate(full=True)
        assert hits.column_names == [*own, "_distance"]
        assert hits.select(own) == stored.select(own)


def test_results_that_differ_only_in_a_nested_name_keep_their_schemas(tmp_path):
    for name in "ab":
        rows = {"id": [1], "s": [[{name: 7}]], "v": [[1.0, 2.0]]}
        table = lakevec.create(tmp_path / name, rows)
        assert table.search([1, 2], columns=["s"])["s"].to_pylist() == [[{name: 7}]]


def test_queries_may_lie_in_memory_in_any_way(path):
    table = lakevec.create(path, items(range(50)), metric="l2")
    queries = np.array(QUERIES[:4], np.float32)
    data = queries.tobytes()
    layouts = [
        queries,
        np.asfortranarray(queries),
        np.repeat(queries, 2, axis=1)[:, ::2],
        np.frombuffer(data, np.float32).reshape(queries.shape),
        np.frombuffer(b"\0" + data, np.float32, offset=1).reshape(queries.shape),
        queries.astype(">f4"),
    ]
    for given in layouts:
        assert table.search(given) == table.search(queries.tolist())
        assert table.search(given[1]) == table.search(queries[1].tolist())
