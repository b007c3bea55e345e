"""The recall promise, for searches whose hits lie in more lists than those of a table's rows."""

from functools import partial

import numpy as np
import pytest

import lakevec
from oracle import INDEXES, METRICS, distances, nearest_ids, share_among

DIM = 32
WIDTH_OPTIONS = {"ivf-sq": "ivf.nprobe", "diskann": "diskann.l_search"}


def noise(random, rows, dim=DIM):
    return random.standard_normal((rows, dim), "f4")


def around(random, centers, rows, spread):
    chosen = centers[random.integers(len(centers), size=rows)]
    return chosen + spread * noise(random, *chosen.shape)


def assert_targets_hold(truth, search):
    assert share_among(search(), truth) >= 0.95
    assert share_among(search(recall=0.9), truth) >= 0.89
    assert share_among(search(recall=0.99), truth) >= 0.98


@pytest.fixture(
    params=[(index, "cosine") for index in INDEXES] + [("ivf-sq", m) for m in METRICS[::2]],
    ids="-".join,
)
def kind(request):
    return dict(zip(("index", "metric"), request.param, strict=True))


def test_hits_beyond_the_nearest_cluster(path, kind):
    random = np.random.default_rng(1)
    centers = noise(random, 400)
    vectors, queries = (around(random, centers, rows, 0.35) for rows in (40_000, 200))
    ids, tag = np.arange(len(vectors)), random.integers(100, size=len(vectors))
    table = lakevec.create(path, {"id": ids, "tag": tag, "embedding": vectors}, **kind)

    def check(queries, k=10, percent=100):
        passes = tag < percent
        truth = nearest_ids(kind["metric"], queries, ids[passes], vectors[passes], k)
        assert_targets_hold(truth, partial(table.search, queries, k, f"tag < {percent}"))

    for percent in (8, 4, 1):
        check(queries, percent=percent)
    check(queries[:30], k=500)
    check(noise(random, 300))
    check((queries + queries[::-1]) / 2)


def test_hits_behind_thousands_of_excluded_rows_are_almost_equally_near(path, kind):
    random = np.random.default_rng(5)
    centers = noise(random, 50)
    vectors, queries = (around(random, centers, rows, 1) for rows in (20_000, 40))
    table = lakevec.create(path, vectors, **kind)
    orders = np.argsort(distances(kind["metric"], queries, vectors), axis=1)
    found = [
        np.isin(table.search(query, 10, "id NOT IN ?", [order[:3000]])["id"], order[3000:3010])
        for query, order in zip(queries, orders, strict=True)
    ]
    assert np.mean(found) >= 0.95


def test_the_best_chunks_of_large_documents(path, kind):
    random = np.random.default_rng(2)
    centers, group = noise(random, 300), np.arange(30_000) // 100
    vectors, queries = (
        centers[group] + 0.5 * noise(random, 30_000),
        around(random, centers, 200, 0.5),
    )
    table = lakevec.create(path, {"id": range(30_000), "doc": group, "embedding": vectors}, **kind)
    by_group = distances(kind["metric"], queries, vectors).reshape(len(queries), -1, 100)
    for k in (10, 2):
        groups = np.argsort(by_group.min(axis=2), axis=1)[:, :k]
        truth = 100 * groups + np.take_along_axis(by_group.argmin(axis=2), groups, 1)
        assert_targets_hold(truth, partial(table.search, queries, k, group_by="doc"))


def test_a_small_tenant_that_is_more_spread_out_than_the_rest(path, kind):
    random = np.random.default_rng(3)
    vectors, centers = around(random, noise(random, 150), 30_000, 0.35), noise(random, 20)
    vectors[:900], queries = (around(random, centers, rows, 1.5) for rows in (900, 400))
    table = lakevec.create(path, vectors, **kind)
    truth = nearest_ids(kind["metric"], queries, range(30_000), vectors)
    assert_targets_hold(truth, partial(table.search, queries))


@pytest.mark.parametrize("index", INDEXES)
def test_inner_product_finds_the_short_rows(path, index):
    """They are the hits of a query that points away from the long rows, or that excludes those."""
    random = np.random.default_rng(9)
    lengths = random.lognormal(0, 0.3, 30_000).astype("f4")
    shapes = np.abs(around(random, noise(random, 100), len(lengths), 0.5))
    vectors, ids = shapes * lengths[:, None], np.arange(len(lengths))
    rows = {"id": ids, "length": lengths, "embedding": vectors}
    table = lakevec.create(path, rows, metric="inner_product", index=index)
    liked, disliked = np.split(shapes[:400], 2)
    for queries, longest in ((liked - disliked, 99), (-liked, 99), (liked - disliked, 1.5)):
        passes = lengths < longest
        truth = nearest_ids("inner_product", queries, ids[passes], vectors[passes])
        assert_targets_hold(truth, partial(table.search, queries, 10, f"length < {longest}"))


def with_strays(random):
    """The first 200 rows lie far out, in a few directions. The queries are like those."""
    vectors = around(random, noise(random, 100), 100_000, 0.3)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    strays = np.zeros((400, DIM), "f4")
    strays[:, :8] = 0.7 * noise(random, len(strays), 8)
    vectors[:200], queries = np.split(strays, 2)
    return vectors, queries


@pytest.mark.parametrize("metric", METRICS[::2])
@pytest.mark.parametrize("index", ["ivf-sq", "ivf-pq", "diskann"])
def test_hits_among_rows_too_few_for_the_model_to_learn(path, index, metric):
    vectors, queries = with_strays(np.random.default_rng(10))
    table = lakevec.create(path, vectors, metric=metric, index=index)
    truth = nearest_ids(metric, queries, range(len(vectors)), vectors)
    assert_targets_hold(truth, partial(table.search, queries))


@pytest.mark.parametrize("index", ["ivf-sq", "diskann"])
def test_strays_are_hidden_grouped_and_batched_like_other_rows(path, index):
    vectors, queries = with_strays(np.random.default_rng(11))
    ids = np.arange(len(vectors))
    rows = {"id": ids, "pair": ids // 2, "embedding": vectors}
    table = lakevec.create(path, rows, metric="l2", index=index)
    table.delete(ids[:50])
    assert "strays" in rows_scanned(table, queries)
    assert "strays" not in rows_scanned(table, queries, options={WIDTH_OPTIONS[index]: 20})

    def search(queries, **keywords):
        return table.search(queries, columns=["id"], **keywords)["id"].to_numpy().reshape(-1, 10)

    together = search(queries)
    assert np.array_equal(np.concatenate([search(query) for query in queries]), together)
    assert together.min() == 50
    assert all(len(set(hits)) == 10 for hits in together)
    assert search(queries, where="id >= 100").min() == 100
    assert (search(queries, where="pair % 3 > 0") // 2 % 3 > 0).all()
    assert not (search(queries, exclude=together[:, :1].tolist()) == together[:, :1]).any()
    assert all(len(set(hits // 2)) == 10 for hits in search(queries, group_by="pair"))


def test_explain_says_why_queries_stopped_and_easy_ones_stop_sooner(path):
    random = np.random.default_rng(4)
    centers = noise(random, 200)
    vectors = around(random, centers, 30_000, 0.35)
    table = lakevec.create(path, vectors, metric="l2")
    easy, hard = around(random, centers, 50, 0.35), noise(random, 50)

    def searches(queries, **keywords):
        steps = table.explain(queries, **keywords).steps
        return [step for step in steps if step.stage == "search"]

    [quick], [slow] = searches(easy), searches(hard)
    assert quick.stopped == slow.stopped == {"confident": 50}
    assert 2 * quick.lists_probed < slow.lists_probed
    [given] = searches(hard, nprobe=3)
    assert (given.stopped, given.lists_probed) == ({"given width": 50}, 150)
    assert searches(hard, nprobe=10**6)[0].stopped == {"exhausted": 50}
    probed, scanned = searches(hard, where="id < 900")
    assert probed.stopped["scan cheaper"] * 900 == scanned.rows_scanned
    assert "scan cheaper" in str(table.explain(hard, where="id < 900"))


def rows_scanned(table, queries, **keywords):
    """By method."""
    steps = table.explain(queries, **keywords).steps
    return {step.method: step.rows_scanned for step in steps if step.stage == "search"}


def test_doubtful_codes_are_settled_without_a_scan_and_alike_in_any_batch(path):
    random = np.random.default_rng(3)
    vectors, centers = around(random, noise(random, 300, 48), 60_000, 0.35), noise(random, 30, 48)
    vectors[:1200], queries = (around(random, centers, rows, 1.5) for rows in (1200, 300))
    table = lakevec.create(path, vectors, metric="cosine", index="ivf-pq")
    [search, *_] = [step for step in table.explain(queries).steps if step.method == "ivf-pq"]
    searched_again = sum(search.stopped.values()) - len(queries)
    scanned = rows_scanned(table, queries).get("exact", 0) // len(vectors)
    assert searched_again > 2 * scanned
    hits = table.search(queries, columns=["id"])
    assert share_among(hits, nearest_ids("cosine", queries, range(60_000), vectors)) >= 0.95
    alone = [table.search(query, columns=["id"])["id"] for query in queries]
    assert np.array_equal(np.concatenate(alone), hits["id"])


def test_a_list_that_a_filter_hides_whole_is_not_scanned(path):
    vectors = noise(np.random.default_rng(6), 20_000)
    vectors[10_000:] += 100
    table = lakevec.create(path, vectors, metric="l2")
    scanned = rows_scanned(table, vectors[0], where="id < 10000", nprobe=10**6)
    assert scanned == {"ivf-sq": 10_000}


def test_a_walk_inside_a_cluster_does_not_pay_for_those_between_clusters(path):
    random = np.random.default_rng(7)
    centers = noise(random, 200)
    vectors, inside = (around(random, centers, rows, 0.35) for rows in (30_000, 200))
    table = lakevec.create(path, vectors, metric="cosine", index="diskann")
    truth = nearest_ids("cosine", inside, range(30_000), vectors)
    beams = ({"options": {"diskann.l_search": width}} for width in range(10, 500, 10))
    tuned = next(b for b in beams if share_among(table.search(inside, **b), truth) >= 0.95)
    adaptive, fixed = (sum(rows_scanned(table, inside, **beam).values()) for beam in ({}, tuned))
    assert adaptive <= 2.5 * fixed


def test_hits_in_a_small_level_are_found_although_a_large_one_has_near_hits(path, kind):
    random = np.random.default_rng(8)
    centers = noise(random, 600)
    vectors, queries = (around(random, centers, rows, 0.35) for rows in (46_000, 300))
    ids = np.arange(len(vectors))
    table = lakevec.create(path, {"id": ids[:41_000], "embedding": vectors[:41_000]}, **kind)
    table.upsert({"id": ids[41_000:], "embedding": vectors[41_000:]})
    assert sorted(level.rows for level in table.info().levels) == [5000, 41_000]
    truth = nearest_ids(kind["metric"], queries, ids, vectors)
    found = table.search(queries, columns=["id"])["id"].to_numpy().reshape(-1, 10)
    in_small = [
        np.isin(best[best >= 41_000], own) for best, own in zip(np.array(truth), found, strict=True)
    ]
    assert np.concatenate(in_small).mean() >= 0.95


def test_a_large_table_keeps_a_reserve_for_queries_that_miss_more_than_its_rows(path):
    """Queries like the rows must leave a third of the allowed misses unused. In a table of this
    size, words miss about 1.5 times as many hits as definitions do."""
    decay = np.sqrt(np.arange(1, DIM + 1, dtype="f4"))
    vectors, queries = np.split(noise(np.random.default_rng(0), 201_000) / decay, [200_000])
    table = lakevec.create(path, vectors, metric="l2")
    ids = np.arange(len(vectors))
    truth = np.concatenate([nearest_ids("l2", few, ids, vectors) for few in np.split(queries, 20)])
    assert 1.5 * (1 - share_among(table.search(queries), truth)) <= 0.05
    assert sum(rows_scanned(table, queries).values()) <= 0.1 * len(queries) * len(vectors)
