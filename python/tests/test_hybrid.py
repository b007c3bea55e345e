"""Hybrid search, varied hits, several hits of a group, and pages, against plain Python."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from keyword_oracle import assert_best, bm25, fuse, scores_of, sentences
from oracle import KEEP_LEVELS, METRICS, clustered, distances

ROWS = 6000
SCORE = "__paimon_search_score"
RANDOM = np.random.default_rng(0)
DATA = {
    "id": np.arange(ROWS),
    "body": sentences(RANDOM, ROWS),
    "title": sentences(RANDOM, ROWS, 3),
    "doc": RANDOM.integers(1500, size=ROWS),
    "kind": RANDOM.choice(4, ROWS, p=[0.8, 0.1, 0.0995, 0.0005]),
    "embedding": clustered(ROWS),
    "picture": clustered(ROWS, 8, seed=1),
}
QUERIES, PICTURES = clustered(20, seed=9), clustered(20, 8, seed=9)
TEXTS = sentences(RANDOM, 20, 4)


def create(path, **more):
    types = {"picture": "VECTOR<FLOAT, 8>"}
    table = lakevec.create(path, DATA, types=types, options=KEEP_LEVELS, **more)
    table.add_text_index("body")
    table.upsert({name: column[::17] for name, column in DATA.items()})
    return table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return create(tmp_path_factory.mktemp("hybrid") / "t", buckets=2)


def by_query(hits, count):
    return [hits.filter(pa.array(hits["_query"].to_numpy() == q)) for q in range(count)]


def route(table, **search):
    return scores_of(table.search(columns=["id", SCORE], **search), SCORE)


@pytest.mark.parametrize("ranker", ["rrf", "weighted_score", "mrr"])
@pytest.mark.parametrize("where", [None, "kind = 1"])
@pytest.mark.parametrize("candidates", [None, 50])
def test_routes_are_fused_as_paimon_defines(table, ranker, where, candidates):
    options = {"ranker": ranker, "weights": [1, 0.5, 3], "where": where, "candidates": candidates}
    columns = ["embedding", "picture"]
    batch = table.search([QUERIES, PICTURES], vector=columns, text=TEXTS, **options)
    for q, hits in enumerate(by_query(batch, 20)):
        each = {"k": candidates or 10, "where": where}
        routes = [
            route(table, queries=QUERIES[q], **each),
            route(table, queries=PICTURES[q], vector="picture", **each),
            route(table, text=TEXTS[q], **each),
        ]
        assert_best(hits, fuse(routes, [1, 0.5, 3], ranker), 10)
        queries = {"picture": PICTURES[q], "embedding": QUERIES[q]}
        alone = table.search(queries, vector=columns, text=TEXTS[q], **options)
        assert alone.equals(hits.drop_columns("_query"))


def test_hits_can_show_each_routes_rank_and_score(table):
    hits = table.search(QUERIES[0], 30, text="bab", columns="id", show_routes=True)
    assert hits.column_names[:2] == ["id", "_score"]
    routes = {
        "embedding": route(table, queries=QUERIES[0], k=30),
        "body": route(table, text="bab", k=30),
    }
    assert len(set(routes["body"].values())) < 30  # So some ranks are shared.
    for hit in hits.to_pylist():
        for name, own in routes.items():
            score = own.get(hit["id"])
            rank = None if score is None else list(own.values()).index(score) + 1
            assert (hit[f"_rank_{name}"], hit[f"_score_{name}"]) == (rank, score)


def test_a_row_that_both_routes_find_comes_once_and_first(table):
    text = DATA["body"][34]
    for weights in (None, {"text": 2}, {"body": 2, "embedding": 3}):
        hits = table.search(like=34, text=text, weights=weights, candidates=500)
        assert next(iter(scores_of(hits))) == 34
    assert 34 not in scores_of(table.search(like=34, text=text, exclude=34))
    both = table.search(like=[34, 35], vector=["embedding", "picture"], k=1)
    assert both["id"].to_pylist() == [34, 35]
    assert both["_score"].to_pylist() == pytest.approx([2 / 61] * 2)


def test_rows_that_tie_by_keywords_do_not_crowd_out_the_nearest(path):
    table = lakevec.create(path, {"id": range(500), "body": ["shoe"] * 500, "v": clustered(500)})
    assert 400 in scores_of(table.search(like=400, text="shoe", k=5, candidates=20, exact=True))


def test_a_route_without_hits_adds_nothing(table):
    hits = table.search(QUERIES[0], text="unheard")
    assert hits["id"].equals(table.search(QUERIES[0])["id"])
    assert table.search(QUERIES[0], text="bab", where="id < 0").schema == hits.schema
    stages = [step.stage for step in table.explain(QUERIES[0], text="bab").steps]
    assert stages[-2:] == ["fuse", "fetch"]


def varied(relevance, between, k, mmr):
    """The candidates come best first. Both arguments are distances."""
    chosen = [0]
    while len(chosen) < min(k, len(relevance)):
        loss = mmr * relevance - (1 - mmr) * between[chosen].min(axis=0)
        loss[chosen] = np.inf
        chosen.append(int(loss.argmin()))
    return chosen


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("mmr", "candidates"), [(0, None), (0.5, None), (0.7, 100), (1, None)])
def test_mmr_chooses_as_its_formula_does(table, metric, mmr, candidates):
    search = {"vector": "picture", "metric": metric}
    batch = table.search(PICTURES, mmr=mmr, candidates=candidates, **search)
    for query, hits in zip(PICTURES, by_query(batch, 20), strict=True):
        near = table.search(query, candidates or 40, **search)
        vectors = DATA["picture"][near["id"].to_numpy()]
        chosen = varied(near["_distance"].to_numpy(), distances(metric, vectors, vectors), 10, mmr)
        assert hits.drop_columns("_query").equals(near.take(chosen))


@pytest.mark.parametrize("query", [None, QUERIES[0]])
def test_mmr_varies_scored_hits_by_their_vectors(table, query):
    best = table.search(query, 40, text="dab kif")
    scores, vectors = best["_score"].to_numpy(), DATA["embedding"][best["id"].to_numpy()]
    spread = (scores.max() - scores) / np.ptp(scores)
    chosen = varied(spread, distances("cosine", vectors, vectors), 10, 0.4)
    assert chosen != list(range(10))
    assert table.search(query, text="dab kif", mmr=0.4).equals(best.take(chosen))


def test_mmr_passes_over_copies_and_takes_rows_without_vectors(path):
    vectors = [[1, 0.1, 0]] * 5 + [[1, 0, 0.4], [1, -0.5, 0], None]
    table = lakevec.create(path, {"id": range(8), "body": ["x"] * 8, "embedding": vectors})
    assert sorted(table.search([1, 0, 0], 3, mmr=0.3)["id"].to_pylist()) == [0, 5, 6]
    assert table.search(text="x", k=2, mmr=0.3)["id"].to_pylist() == [0, 7]


def best_of_groups(order, column, k, size):
    groups = defaultdict(list)
    for key in order:
        groups[DATA[column][key]].append(key)
    return [key for own in list(groups.values())[:k] for key in own[:size]]


@pytest.mark.parametrize("column", ["doc", "kind"])
@pytest.mark.parametrize("exact", [True, False])
def test_a_group_gives_its_nearest_rows(table, column, exact):
    search = {"group_by": column, "group_size": 5, "exact": exact, "where": "id % 9 > 0"}
    batch = table.search(QUERIES, 6, exclude=[range(100)] * 20, **search)
    same = 0
    for query, hits in zip(QUERIES, by_query(batch, 20), strict=True):
        order = distances("cosine", query, DATA["embedding"])[0].argsort()
        expected = best_of_groups(order[(order % 9 > 0) & (order >= 100)], column, 6, 5)
        ids = hits["id"].to_pylist()
        assert ids == best_of_groups(sorted(ids, key=order.tolist().index), column, 6, 5)
        assert ids == expected or not exact
        same += len(set(ids) & set(expected)) / len(expected)
    assert same / 20 >= 0.95


def test_a_join_fills_groups_and_varies_hits_within_its_matches(table):
    left = {"taste": np.tile(QUERIES, (20, 1)), "wanted": [2] * 20 + list(range(4, 384))}
    for search in ({"group_by": "doc", "group_size": 2}, {"mmr": 0.3}):
        joined = table.join(left, match={"wanted": "kind"}, **search).read_all()
        expected = table.search(QUERIES, where="kind = 2", exact=True, **search)
        assert joined["id"].to_pylist() == expected["id"].to_pylist()


@pytest.mark.parametrize("column", ["doc", "kind"])
@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("texts", [["body"], ["body", "title"]])
def test_a_group_gives_its_best_rows_by_keywords(table, column, size, texts):
    for query in TEXTS[:8]:
        scores = defaultdict(float)
        for name in texts:
            for key, score in bm25(dict(enumerate(DATA[name])), query).items():
                scores[key] = max(scores[key], score)
        hits = table.search(text=query, text_column=texts, k=5, group_by=column, group_size=size)
        groups = list(dict.fromkeys(hits[column].to_pylist()))
        order = sorted(scores, key=lambda key: -scores[key])
        leaders = [scores[key] for key in best_of_groups(order, column, 5, 1)]
        of_group = [[scores[key] for key in order if DATA[column][key] == g] for g in groups]
        assert [own[0] for own in of_group] == pytest.approx(leaders)
        expected = [score for own in of_group for score in own[:size]]
        assert list(scores_of(hits).values()) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("ranker", ["rrf", "weighted_score", "mrr"])
@pytest.mark.parametrize("column", ["doc", "kind"])
def test_a_hybrid_search_fuses_groups_whichever_rows_each_route_finds(table, ranker, column):
    search = {"group_by": column, "group_size": 2}
    batch = table.search(QUERIES, 5, text=TEXTS, candidates=200, ranker=ranker, **search)
    for query, text, hits in zip(QUERIES, TEXTS, by_query(batch, 20), strict=True):
        routes = [
            route(table, k=200, **search, **own) for own in ({"queries": query}, {"text": text})
        ]
        routes = [dict(sorted(own.items(), key=lambda hit: -hit[1])) for own in routes]
        leaders = [
            {DATA[column][key]: own[key] for key in best_of_groups(own, column, 200, 1)}
            for own in routes
        ]
        groups, rows = fuse(leaders, [1, 1], ranker), fuse(routes, [1, 1], ranker)
        found = dict(zip(hits[column].to_pylist(), hits["_score"].to_pylist(), strict=True))
        assert found == pytest.approx({group: groups[group] for group in found}, abs=1e-5)
        assert list(found.values()) == pytest.approx(sorted(groups.values())[::-1][:5], abs=1e-5)
        of_group = [[rows[key] for key in rows if DATA[column][key] == group] for group in found]
        expected = [score for own in of_group for score in sorted(own)[::-1][:2]]
        assert [rows[key] for key in hits["id"].to_pylist()] == pytest.approx(expected, abs=1e-5)


def test_a_zero_query_vector_leaves_the_order_to_the_keywords(table):
    queries = np.stack([np.zeros_like(QUERIES[0]), QUERIES[0]])
    blank, other = by_query(table.search(queries, text=["dab"] * 2, candidates=50), 2)
    assert blank["id"] == table.search(text="dab")["id"]
    assert other["id"] == table.search(QUERIES[0], text="dab", candidates=50)["id"]
    assert len(table.search(queries[0], text="unheard")) == 10


@pytest.mark.parametrize(
    "search",
    [
        {"query": QUERIES[0], "nprobe": 1},
        {"query": QUERIES[1], "mmr": 0.5, "candidates": 50},
        {"like": 3, "exclude": [3, 6]},
        {"text": "bab baf"},
        {"query": QUERIES[2], "text": "bab", "show_routes": True},
    ],
)
def test_pages_give_every_row_once(table, search):
    search = {**search, "where": "id % 3 = 0"}
    pages = list(table.pages(size=37, **search))
    whole = {"queries": search.pop("query", None), **search}
    assert pages[0].equals(table.search(k=37, **whole))
    assert {len(page) for page in pages[:-1]} == {37}
    whole.pop("candidates", None)
    every = table.search(k=ROWS, **whole)["id"].to_pylist()
    assert sorted(pa.concat_tables(pages)["id"].to_pylist()) == sorted(every)


def test_pages_of_an_exact_search_are_its_hits_in_order(table):
    for search in ({"like": 5, "exact": True}, {"text": "dab"}):
        pages = pa.concat_tables(table.pages(size=50, **search))
        assert pages.equals(table.search(k=ROWS, **search))
    assert list(table.pages(text="unheard")) == []


def test_pages_hold_the_recall(table):
    reached = []
    for query in QUERIES:
        pages = table.pages(query)
        ids = pa.concat_tables(next(pages) for _ in range(5))["id"].to_pylist()
        truth = distances("cosine", query, DATA["embedding"])[0].argsort()[:50]
        reached.append(len(set(ids) & set(truth)) / 50)
    assert np.mean(reached) >= 0.95


def test_a_page_of_groups_has_whole_groups(table):
    pages = list(table.pages(QUERIES[0], 100, group_by="doc", group_size=2, where="kind = 1"))
    docs = [doc for page in pages for doc in dict.fromkeys(page["doc"].to_pylist())]
    assert sorted(docs) == sorted(set(DATA["doc"][DATA["kind"] == 1]))
    assert len(set(pages[0]["doc"].to_pylist())) == 100 < len(pages[0])


def test_pages_stay_on_their_snapshot(path):
    table = create(path)
    search = {"query": QUERIES[0].copy(), "text": "bab", "size": 20, "where": "kind = 1"}
    expected = list(table.pages(**search))
    pages = table.pages(**search)
    first = next(pages)
    search["query"][:] = 0
    table.delete(where="id % 2 = 0")
    table.compact(full=True)
    del table
    assert [first, *pages] == expected


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"text": ["a", "b"]}, "must be as many, but are 1 and 2"),
        ({"text": "a", "ranker": "best"}, "unknown ranker 'best'.*rrf, weighted_score, mrr"),
        ({"text": "a", "weights": [1]}, "a number for each of vector, text"),
        ({"text": "a", "weights": {"txt": 1}}, "the keys vector, text"),
        ({"text": "a", "weights": [1, 0]}, "a weight is 0"),
        ({"text": "a", "weights": [1, float("nan")]}, "a weight is nan"),
        ({"text": "a", "candidates": 3}, "candidates is 3"),
        ({"weights": [1]}, "are for a hybrid search"),
        ({"vector": ["embedding", "picture"]}, "the queries for each of embedding, picture"),
        ({"candidates": 30}, "candidates is for mmr"),
        ({"mmr": 1.5}, "mmr is 1.5"),
        ({"mmr": float("nan")}, "mmr is nan"),
        ({"group_size": 2}, "group_size needs group_by"),
        ({"group_by": "doc", "group_size": 0}, "group_size is 0"),
        ({"group_by": "doc", "group_size": 2, "mmr": 0.5}, "not both"),
    ],
)
def test_a_mistake_is_named(table, search, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.search(QUERIES[0], **search)
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        next(table.pages(QUERIES[0], **search))


def test_huge_counts_mean_all(table):
    huge = 2**62
    for search in (
        {"like": 1, "mmr": 0.5},
        {"like": 1, "text": "bab", "candidates": huge},
        {"like": 1, "group_by": "kind", "group_size": huge},
        {"like": 1, "text": "bab", "group_by": "kind", "group_size": huge},
    ):
        assert len(table.search(k=huge, where="id < 50", **search)) == 50
        assert [len(page) for page in table.pages(size=huge, where="id < 50", **search)] == [50]


def test_what_cannot_be_paged_or_divided_is_refused(table):
    with pytest.raises(lakevec.InvalidArgumentError, match="one query, not 20"):
        table.pages(QUERIES)
    worker = lakevec.Worker(table.info().path, table.schema_json)
    assert worker.search(table.plan(), QUERIES, mmr=0.5).equals(table.search(QUERIES, mmr=0.5))
    with pytest.raises(lakevec.UnsupportedError, match="mmr compares rows across splits"):
        worker.candidates(table.plan(), QUERIES, shortlist=40, mmr=0.5)
