"""Joins whose `match` compares, and whose left side has a column for each dimension."""

import datetime as dt
import json
import operator
import subprocess
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakevec
from oracle import clustered, distances

VECTORS = clustered(3000)
QUERIES = clustered(40, seed=99)
EXACT = distances("l2", QUERIES, VECTORS)
IDS = np.arange(len(VECTORS))
PRICES = np.random.default_rng(0).integers(100, size=len(IDS), dtype="i1")
SHOPS = IDS % 2
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
    "=": operator.eq,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    rows = {"id": IDS, "price": PRICES, "shop": SHOPS, "embedding": VECTORS}
    lakevec.create(folder, rows, metric="l2", buckets=2)
    return folder


@pytest.fixture
def table(folder):
    return lakevec.open(folder)


def pairs(joined):
    rows = joined.read_all()
    return list(zip(rows["n"].to_pylist(), rows["id"].to_pylist(), strict=True))


def nearest(allowed, k=4):
    """`allowed` has, for each query, a mask of the rows that it may get."""
    return [
        (n, key)
        for n, mask in enumerate(allowed)
        for key in IDS[mask][EXACT[n, mask].argsort()[:k]]
    ]


@pytest.mark.parametrize("comparison", COMPARISONS)
def test_each_left_row_has_its_own_bound(table, comparison):
    budgets = np.arange(40) * 3 - 10
    left = {"n": range(40), "budget": budgets, "v": QUERIES}
    joined = table.join(left, k=4, match={f"budget {comparison}": "price"}, exact=True)
    assert pairs(joined) == nearest([COMPARISONS[comparison](b, PRICES) for b in budgets])


def test_a_range_beside_an_equality_a_filter_and_exclusions(table):
    low, home = np.arange(40) * 2, np.arange(40) % 2
    seen = EXACT.argsort(axis=1)[:, :30]
    left = {"n": range(40), "low": low, "high": low + 50, "home": home, "seen": seen.tolist()}
    match = {"low<=": "price", "high>": "price", "home": "shop"}
    keywords = {"k": 4, "match": match, "where": "id >= 100", "exclude": "seen"}
    expected = nearest(
        (low[n] <= PRICES)
        & (low[n] + 50 > PRICES)
        & (home[n] == SHOPS)
        & (IDS >= 100)
        & ~np.isin(IDS, seen[n])
        for n in range(40)
    )
    assert pairs(table.join(left | {"v": QUERIES}, exact=True, **keywords)) == expected


def test_an_approximate_join_gives_the_hits_of_a_search_under_that_filter(table):
    budgets = np.linspace(30, 99, 40)
    left = {"n": range(40), "budget": budgets, "v": QUERIES}
    found = pairs(table.join(left, k=4, match={"budget >=": "price"}))
    assert found == [
        (n, key)
        for n in range(40)
        for key in table.search(QUERIES[n], 4, where="price <= ?", params=[budgets[n]])[
            "id"
        ].to_pylist()
    ]
    assert len(set(found) & set(nearest([b >= PRICES for b in budgets]))) >= 0.9 * len(found)


@pytest.mark.parametrize(
    "budgets",
    [[9.5, np.inf, -np.inf], [9, 1000, -1000], [Decimal("9.5"), Decimal(200), Decimal(-1)]],
)
def test_a_bound_need_not_fit_the_columns_type_and_null_matches_nothing(table, budgets):
    left = {"n": range(4), "budget": [*budgets, None], "v": QUERIES[:4]}
    joined = table.join(left, k=4, match={"budget >=": "price"}, exact=True)
    assert pairs(joined) == nearest([PRICES <= 9, PRICES < 100])


def test_times_and_text_compare_and_a_name_may_end_like_a_comparison(path):
    noon = dt.datetime(2026, 1, 31, 12)
    rows = {"id": [1], "at": pa.array([noon], pa.timestamp("ms")), "word": ["b"], "v": [[1.0]]}
    table = lakevec.create(path, rows)
    instant = dt.timedelta(microseconds=1)
    left = {"n": [0, 1], "t": [noon - instant, noon + instant], "w>": ["b", "c"], "v": [[1.0]] * 2}
    assert pairs(table.join(left, match={"t >": "at"})) == [(1, 1)]
    assert pairs(table.join(left, match={"w>": "word"})) == [(0, 1)]
    assert pairs(table.join(left, match={"w> >": "word"})) == [(1, 1)]
    with pytest.raises(ValueError, match="'w>' is string in the data, but BIGINT"):
        table.join(left, match={"w> <": "id"}).read_all()


def test_the_command_line_compares_and_gathers_dimensions(folder, tmp_path):
    frame = pd.DataFrame(QUERIES[:3]).add_prefix("d").assign(n=range(3), budget=9.5, home=1)
    frame.to_csv(tmp_path / "left.csv", index=False)
    command = ["lakevec", "join", folder, tmp_path / "left.csv", "-k4", "--exact", "--format=json"]
    for bound in ("budget>=price", "budget > price"):
        rows = json.loads(
            subprocess.check_output([*command, "--match", bound, "--match=home=shop"])
        )
        assert [(row["n"], row["id"]) for row in rows] == nearest(
            [(PRICES <= 9) & (SHOPS == 1)] * 3
        )
    refused = subprocess.run([*command, "--match", "budget"], capture_output=True, text=True)
    assert "expected a comparison" in refused.stderr
    assert refused.returncode == 2


@pytest.mark.parametrize("form", ["frame", "csv", "parquet"])
@pytest.mark.parametrize("prefix", ["", "d", "embedding_"])
def test_numbered_left_columns_are_the_vector(table, tmp_path, form, prefix):
    left = pd.DataFrame(QUERIES).add_prefix(prefix).assign(n=range(40), seen=[[0]] * 40)
    if form != "frame":
        getattr(left, f"to_{form}")(tmp_path / "left", index=False)
        left = tmp_path / "left"
    joined = table.join(left, k=4, exclude="seen", columns="id", exact=True)
    assert joined.schema.names == ["n", "seen", "embedding", "id", "_distance"]
    assert pairs(joined) == nearest([IDS > 0] * 40)


def test_of_two_sets_of_dimensions_one_must_be_named(table):
    sets = [pd.DataFrame(QUERIES[::step]).add_prefix(p) for step, p in [(1, "v"), (-1, "emb")]]
    left = pd.concat(sets, axis=1).assign(n=range(40))
    for call in (table.join, table.search):
        with pytest.raises(ValueError, match="from 'emb0' and those from 'v0'"):
            call(left)
    assert pairs(table.join(left, "v", 4, left_columns="n", exact=True)) == nearest([IDS >= 0] * 40)
    with pytest.raises(ValueError, match="no one column 'tast'"):
        table.join(left.assign(taste=list(QUERIES)), "tast")
    with pytest.raises(ValueError, match="no one column 'tast'"):
        table.join(pd.DataFrame(QUERIES).add_prefix("v"), "tast")


def test_a_column_of_vectors_goes_before_numbered_columns_of_the_tables_name(table):
    left = {"n": range(40), "taste": QUERIES, "embedding_1": ["a"] * 40, "embedding_2": ["b"] * 40}
    assert pairs(table.join(left, k=4, exact=True)) == nearest([IDS >= 0] * 40)


def test_a_bound_of_nan_matches_nothing(table):
    left = {"n": [0, 1], "budget": np.array([9.5, np.nan]), "v": QUERIES[:2]}
    joined = table.join(left, k=4, match={"budget >=": "price"}, exact=True)
    assert pairs(joined) == nearest([PRICES <= 9])


def test_a_time_bounds_a_date_and_a_later_file_may_have_fractions(path, tmp_path):
    day = dt.date(2026, 1, 31)
    table = lakevec.create(path, {"id": [1], "day": [day], "price": [9.75], "v": [[1.0]]})
    noons = [dt.datetime(2026, 1, 30, 12), dt.datetime(2026, 1, 31, 12)]
    left = {"n": [0, 1], "at": noons, "v": [[1.0]] * 2}
    assert pairs(table.join(left, match={"at >=": "day"})) == [(1, 1)]
    files = [tmp_path / f"{n}.csv" for n in range(3)]
    for n, budget in enumerate([20, 9.5, 9.8]):
        files[n].write_text(f"n,budget,v\n{n},{budget},[1.0]\n")
    joined = table.join(files, match={"budget >=": "price"}, left_columns="n")
    assert pairs(joined) == [(0, 1), (2, 1)]
