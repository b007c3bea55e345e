"""group_by, join, duplicates and recall, against brute force."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import KEY_COLUMNS, clustered, distances, every_type, recall

VECTORS = clustered(5000)
QUERIES = clustered(60, seed=99)
EXACT = distances("l2", QUERIES, VECTORS)
IDS = np.arange(len(VECTORS))
MARKETS = np.array(["de", "fr", "it's"])[IDS % 3]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    # Document 0 has nine chunks in ten, so that finding the others takes a deep search.
    rows = {
        "id": IDS,
        "doc": np.where(IDS % 10 == 0, IDS // 40, 0),
        "market": MARKETS,
        "embedding": VECTORS,
    }
    return lakevec.create(tmp_path_factory.mktemp("t"), rows, metric="l2", buckets=2)


@pytest.mark.parametrize("k", [1, 10, 1000])
def test_group_by_gives_the_best_hit_of_the_best_groups(table, k):
    docs = table.get(IDS)["doc"].to_numpy()
    expected = []
    for order in EXACT.argsort(axis=1):
        expected += list(order[np.sort(np.unique(docs[order], return_index=True)[1])][:k])
    assert table.search(QUERIES, k, group_by="doc", exact=True)["id"].to_pylist() == expected
    hits = table.search(QUERIES, k, group_by="doc")
    assert hits.num_rows == len(expected)
    found, wanted = (np.reshape(ids, (60, -1)) for ids in (hits["id"].to_numpy(), expected))
    assert (found[:, :, None] == wanted[:, None, :]).any(axis=1).mean() >= 0.95
    assert table.search(QUERIES[0], k, group_by="doc")["id"].to_pylist() == list(found[0])


def test_join_keeps_the_left_rows_in_order_and_gives_searchs_hits(table, tmp_path):
    left = pa.table({"id": range(100, 160), "taste": list(QUERIES), "note": ["x"] * 60})
    pq.write_table(left.slice(0, 25), tmp_path / "a.parquet")
    pq.write_table(left.slice(25), tmp_path / "b.parquet")
    hits = table.search(QUERIES, 3)
    streamed = pa.RecordBatchReader.from_batches(left.schema, left.to_batches(7))
    for form in (
        streamed,
        pl.from_arrow(left),
        left.to_pandas().astype({"note": "category"}),
        tmp_path,
    ):
        joined = table.join(form, k=3).read_all()
        assert joined.column_names == [
            "id",
            "taste",
            "note",
            "id_right",
            "doc",
            "market",
            "_distance",
        ]
        assert joined["id"].to_pylist() == list(np.repeat(range(100, 160), 3))
        assert joined["note"].to_pylist() == ["x"] * 180
        assert joined["id_right"].equals(hits["id"])
        assert joined["_distance"].equals(hits["_distance"])


def test_join_reads_only_as_far_as_it_is_asked(table):
    batch = pa.record_batch({"embedding": list(QUERIES)})
    endless = pa.RecordBatchReader.from_batches(batch.schema, iter(lambda: batch, None))
    assert table.join(endless, k=1).read_next_batch().num_rows == 60


@pytest.mark.parametrize("how", ["inner", "left"])
def test_match_restricts_each_row_before_the_nearest_are_chosen(table, how):
    homes = ["it's", "de", None, "nowhere", "fr", "de"]
    left = {"n": range(6), "home": homes, "v": [*QUERIES[:5], None]}
    joined = table.join(
        left, "v", 4, how, {"home": "market"}, where="id >= ? OR id = 0", params=[2500], exact=True
    ).read_all()
    expected = []
    for n, home in enumerate(homes):
        allowed = IDS[(home == MARKETS) & ((IDS >= 2500) | (IDS == 0)) & (n < 5)]
        nearest = list(allowed[EXACT[n, allowed].argsort()[:4]])
        expected += [(n, key) for key in nearest or [None] * (how == "left")]
    assert list(zip(joined["n"].to_pylist(), joined["id"].to_pylist(), strict=True)) == expected


def test_match_works_for_every_type(path):
    table = lakevec.create(path, every_type())
    for name in KEY_COLUMNS:
        joined = table.join(every_type(), match={name: name}, columns="id").read_all()
        assert joined["id"].to_pylist() == joined["id_right"].to_pylist() == [1, 2], name
    assert joined.select(every_type().column_names).to_pylist() == every_type().to_pylist()[:2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"on": "vv"}, "no one column 'vv'; did you mean 'v'"),
        ({"match": {"id": "markt"}}, "did you mean 'market'"),
        ({"match": {"id": "market"}}, "column 'id' is int64 in the data, but STRING"),
        ({"suffix": ""}, "two columns 'id'"),
        ({"how": "outer"}, "how is 'outer'"),
        ({"where": "TRUE) OR (TRUE", "match": {"id": "doc"}}, "position 5"),
        ({}, "row 1, column 'v': the vector has 2 dimensions, expected 24"),
    ],
)
def test_a_bad_join_names_its_cause(table, arguments, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.join(
            pd.DataFrame({"id": [1, 2], "v": [[0.0] * 24, [1.0, 2.0]]}), **arguments
        ).read_all()


@pytest.mark.parametrize("exact", [False, True])
def test_duplicates_gives_each_pair_once(path, exact):
    vectors = VECTORS[:3000].copy()
    vectors[100:200] = vectors[2000:2100] + np.linspace(0.001, 0.1, 100, dtype="f4")[:, None]
    vectors[500:560] = vectors[7]  # More copies than a first search returns.
    table = lakevec.create(path, vectors, metric="l2", buckets=3)
    table.delete([100])
    close = np.triu(distances("l2", vectors, vectors) <= 0.5, 1)
    expected = {(a, b) for a, b in np.argwhere(close).tolist() if a != 100}
    pairs = table.duplicates(0.5, exact=exact).to_pydict()
    assert len(pairs["id"]) == len(expected) == 99 + 61 * 60 // 2
    assert set(zip(pairs["id"], pairs["id_right"], strict=True)) == expected
    assert pairs["_distance"] == sorted(pairs["_distance"])
    assert table.duplicates(0.5, "id < 502", exact=exact).num_rows == 3
    assert table.duplicates(-1).column_names == ["id", "id_right", "_distance"]


@pytest.mark.parametrize("width", [{}, {"nprobe": 1}, {"nprobe": 2, "refine": 0}], ids=str)
def test_recall_is_what_brute_force_says(table, width):
    expected = recall(table.search(QUERIES, **width), "l2", QUERIES, IDS, VECTORS)
    assert table.recall(QUERIES, **width) == pytest.approx(expected)
    with pytest.warns(lakevec.LakevecWarning, match="own rows .* mixtures") as said:
        reported = table.recall(**width)
    for_rows, for_mixtures = map(float, re.findall(r"\d\.\d{4}", str(said[0].message)))
    assert for_rows == pytest.approx(expected, abs=0.08)
    assert reported == pytest.approx(min(for_rows, for_mixtures), abs=1e-4)
    assert for_mixtures < for_rows - 0.05 or "nprobe" not in width
