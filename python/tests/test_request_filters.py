"""What differs with each request: computed filters, exclusions, matches and few groups."""

from functools import cache

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import INDEXES, clustered, distances

ROWS = 40_000
VECTORS, QUERIES = clustered(ROWS), clustered(100, seed=99)
IDS = np.arange(ROWS)
SCORES = distances("cosine", QUERIES, VECTORS)
RANDOM = np.random.default_rng(0)
COLUMNS = {
    "price": RANDOM.random(ROWS),
    "user": RANDOM.integers(0, 2000, ROWS),
    "side": np.digitize(VECTORS[:, 0], [-1, 1]),  # Three groups, each in its own part of space.
}


def make(path, **settings):
    return lakevec.create(path, {"id": IDS, "embedding": VECTORS} | COLUMNS, **settings)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return make(tmp_path_factory.mktemp("requests") / "t")


def ids_of(hits):
    return hits["id"].to_numpy().reshape(len(QUERIES), -1)


@cache
def rows_by_score():
    return np.argsort(SCORES, axis=1, kind="stable")


def best(allowed, k=10):
    """`allowed` is by row, or by query and row."""
    pairs = zip(rows_by_score(), np.broadcast_to(allowed, SCORES.shape), strict=True)
    return np.array([rows[passes[rows]][:k] for rows, passes in pairs])


def share_found(found, truth):
    return np.mean([np.isin(wanted, hits) for wanted, hits in zip(truth, found, strict=True)])


@pytest.mark.parametrize("index", INDEXES[1:])
def test_rows_that_are_screened_out_cost_no_recall(path, index):
    table = make(path, index=index)
    seen = best(True, 60)
    unseen = np.ones(SCORES.shape, bool)
    np.put_along_axis(unseen, seen, False, 1)
    cheap = COLUMNS["price"] * 2.5 < 1
    for allowed, search in [
        (unseen, {"exclude": seen}),
        (cheap, {"where": "price * 2.5 < 1"}),
        (cheap & unseen, {"where": "price * 2.5 < 1", "exclude": seen}),
    ]:
        found, truth = ids_of(table.search(QUERIES, **search)), best(allowed)
        assert np.take_along_axis(np.broadcast_to(allowed, SCORES.shape), found, 1).all()
        assert share_found(found, truth) >= 0.95, search.keys()
        assert (ids_of(table.search(QUERIES, exact=True, **search)) == truth).mean() > 0.995


def test_a_broad_computed_filter_is_tested_on_candidates_and_gives_one_answer(path):
    table = make(path)
    table.upsert(
        {"id": IDS[:300], "embedding": VECTORS[:300]} | {n: c[:300] for n, c in COLUMNS.items()}
    )
    where = "price * 2 < 1.25 AND side <> 0"
    passing = (COLUMNS["price"] * 2 < 1.25) & (COLUMNS["side"] != 0)
    assert table.explain(QUERIES[0], where=where).live_rows == (COLUMNS["side"] != 0).sum()
    assert (
        table.explain(QUERIES[0], where="price * 50 < 1").live_rows
        == (COLUMNS["price"] * 50 < 1).sum()
    )
    # A new handle tests candidates, until that has cost as much as the pass that a batch takes.
    batch = table.search(QUERIES, where=where)
    singly = [lakevec.open(path).search(query, where=where) for query in QUERIES[:5]]
    singly += [table.search(query, where=where + " AND TRUE") for query in QUERIES[5:]]
    assert pa.concat_tables(singly).equals(batch.drop_columns("_query"))
    assert passing[ids_of(batch)].all()
    assert table.search_splits(table.plan(), QUERIES, where=where).equals(batch)
    pairs = table.duplicates(np.median(batch["_distance"]) / 2, where)
    assert len(pairs) > 0
    assert passing[pairs["id"]].all()
    assert passing[pairs["id_right"]].all()


def test_value_indexes_follow_upserts_and_deletes(path):
    table, price = make(path, buckets=2), COLUMNS["price"].copy()
    random, alive = np.random.default_rng(1), np.ones(ROWS, bool)
    for _ in range(6):
        keys = random.choice(IDS[alive], 1500, replace=False)
        price[keys[:1000]], alive[keys[1000:]] = random.random(1000), False
        table.update({"id": keys[:1000], "price": price[keys[:1000]]})
        table.delete(keys[1000:])
        low, banned = random.random() / 2, random.integers(0, ROWS, 200)
        passing = alive & (price >= low) & (price < low + 0.4) & ~np.isin(IDS, banned)
        filter = "price >= ? AND price < ? AND id NOT IN ?", [low, low + 0.4, banned]
        assert table.count(*filter) == passing.sum()
        assert share_found(ids_of(table.search(QUERIES, 10, *filter)), best(passing)) >= 0.95


def test_exclude_takes_keys_in_every_form(table):
    seen = best(True, 3)
    expected = table.search(QUERIES, exclude=seen)
    assert not (ids_of(expected)[:, :, None] == seen[:, None]).any()
    lists = seen.tolist()
    for form in (lists, list(seen), pa.array(lists), map(set, lists), pa.chunked_array([lists])):
        assert table.search(QUERIES, exclude=form).equals(expected)
    assert table.search(QUERIES[4], exclude=lists[4]).equals(
        expected.slice(40, 10).drop_columns("_query")
    )
    assert table.search(like=7, k=1, exclude=7)["id"].to_pylist() != [7]
    ragged = [None, [], *lists[2:]]
    found = ids_of(table.search(QUERIES, exclude=ragged))
    assert (found[:2] == ids_of(table.search(QUERIES))[:2]).all()
    assert (found[2:] == ids_of(expected)[2:]).all()
    assert table.search(QUERIES[:2], exclude=[[], []]).equals(table.search(QUERIES[:2]))
    assert table.search(QUERIES[0], exclude=IDS[2:])["id"].to_pylist() in ([0, 1], [1, 0])

    for form, message in [
        (lists[1:], "exclude has 99 lists of keys, but needs one for each of the 100 queries"),
        (list(range(100)), "a list of keys for each query"),
        ([["x"]] * 100, "exclude.*column 'id'"),
    ]:
        with pytest.raises(lakevec.InvalidArgumentError, match=message):
            table.search(QUERIES, exclude=form)


def test_exclude_takes_compound_keys_in_a_search_and_a_join(path):
    rows = {
        "doc": ["a", "a", "b", "b"],
        "n": [0, 1, 0, 1],
        "embedding": [[1.0, i] for i in range(4)],
    }
    table = lakevec.create(path, rows, ["doc", "n"], partition_by="doc", metric="l2")
    hits = table.search([[1, 0], [1, 3]], 1, exclude=[[("a", 0), ("b", 1)], [("b", 1), ("b", 0)]])
    assert hits.select(["doc", "n"]).to_pylist() == [{"doc": "a", "n": 1}] * 2
    left = {
        "v": [[1.0, 0.0]] * 3,
        "seen": [[{"doc": "a", "n": 0}], None, [None, {"doc": "b", "n": 0}]],
    }
    assert table.join(left, "v", 1, exclude="seen").read_all()["n"].to_pylist() == [1, 0, 0]


@pytest.mark.parametrize("layout", [{}, {"buckets": 3}])
def test_a_join_gives_each_match_its_own_rows_however_many_there_are(path, layout):
    table = make(path, **layout)
    users = np.arange(1000) * 2 + 1
    own = np.where(COLUMNS["user"] == users[:, None], np.tile(SCORES, (10, 1)), np.inf)
    own[:, COLUMNS["price"] >= 0.9] = np.inf
    ranked = np.argsort(own, axis=1, kind="stable")[:, :4]
    left = pa.table(
        {"u": users, "v": np.tile(QUERIES, (10, 1)).tolist(), "seen": ranked[:, :1].tolist()}
    )

    def join(rows):
        return table.join(
            rows, "v", 3, match={"u": "user"}, exclude="seen", where="price < 0.9"
        ).read_all()

    # Many groups are answered from an index of the matches, and a few are planned one by one.
    joined = join(left)
    assert joined["id"].to_pylist() == ranked[:, 1:].ravel().tolist()
    assert join(left.slice(990)).equals(joined.slice(2970))


@pytest.mark.parametrize("where", [None, "side <> 1", "price * 2 < 1"])
def test_fewer_groups_than_k_give_the_best_of_each(table, where):
    passing = {None: True, "side <> 1": COLUMNS["side"] != 1}.get(where, COLUMNS["price"] < 0.5)
    sides = [side for side in range(3) if (passing & (COLUMNS["side"] == side)).any()]
    truth = np.hstack([best(passing & (COLUMNS["side"] == side), 1) for side in sides])
    hits = table.search(QUERIES, group_by="side", where=where)
    assert share_found(ids_of(hits), truth) >= 0.95
    assert (np.diff(hits["_distance"].to_numpy().reshape(len(QUERIES), -1)) >= 0).all()
    assert table.search(QUERIES, 2, group_by="side", where=where).num_rows == 2 * len(QUERIES)
    work = table.explain(QUERIES, group_by="side", where=where, exact=True).steps
    assert sum(step.rows_scanned for step in work) == table.count(where) * len(QUERIES)


def test_nulls_are_one_group_and_so_are_the_two_zeros(path):
    rows = {
        "id": range(5),
        "g": [None, 0.0, -0.0, None, float("nan")],
        "embedding": [[1.0, i] for i in range(5)],
    }
    hits = lakevec.create(path, rows, metric="l2").search([1, 0], group_by="g")
    assert hits["id"].to_pylist() == [0, 1, 4]


def test_count_and_limit(table):
    assert table.count() == ROWS
    assert table.count("side = ?", [1]) == (COLUMNS["side"] == 1).sum()
    assert [table.scan("id", "side = 1", limit=n).read_all().num_rows for n in (0, 7)] == [0, 7]
    assert table.to_arrow("id", "id < 5", limit=9).num_rows == 5
    with pytest.raises(lakevec.InvalidArgumentError, match="cannot be negative"):
        table.scan(limit=-1)
