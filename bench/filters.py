"""What a filter that is new in each request costs, and what exclusions cost. Rows 24 and 25."""

import argparse
import shutil
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import numpy.typing as npt
import pyarrow as pa
from lancedb.index import Bitmap, BTree, IvfSq

import corpus
import lakevec
from contest import Searcher, least_width
from corpus import Dataset, Ids, Matrix
from measure import K, nearest, recall, seconds
from rivals import lance_tables

TIMED_QUERIES = 200
CHECKED_QUERIES = 500  # For the recall. Each has its own filters.
RIVAL_QUERIES = 60  # The first of those, on which LanceDB is swept and timed.
RANKED_ROWS = 2000  # Under a broad filter, a query's hits are among this many of its nearest.
QUERIES_PER_UPSERT = 20
UPSERT_ROWS = 1000
EXCLUSIONS = 200
BATCH = 2000
ROUNDS = 7

Mask = npt.NDArray[np.bool_]
# SQL with ? marks, its values, and the rows that pass.
Filter = tuple[str, list[Any], Callable[[], Mask]]


class Shop:
    """The vectors of a data set, with columns that have nothing to do with them."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.random = np.random.default_rng(0)
        count = len(data.vectors)
        self.id = np.arange(count)
        self.tenant = self.random.integers(0, 1000, count)
        self.region = self.random.integers(0, 100, count)
        self.price = self.random.random(count)
        self.ranked = data.cached(
            "ranked", lambda: nearest(data, data.queries[:BATCH], RANKED_ROWS)
        )

    def rows(self, keys: Ids) -> pa.Table:
        vectors = self.data.vectors[keys]
        columns = {name: getattr(self, name)[keys] for name in ("id", "tenant", "region", "price")}
        embedding = pa.FixedSizeListArray.from_arrays(vectors.reshape(-1), vectors.shape[1])
        return pa.table(columns | {"embedding": embedding})

    def upsert_some(self, table: lakevec.Table) -> None:
        table.upsert(self.rows(self.random.choice(self.id, UPSERT_ROWS, replace=False)))

    def truth(self, query: int, passing: Mask) -> Ids:
        hits = self.ranked[query][passing[self.ranked[query]]]
        few = len(hits) < K
        return np.asarray(
            nearest(self.data, self.data.queries[query, None], K, passing)[0] if few else hits[:K]
        )

    def filters(self) -> dict[str, Filter]:
        """One of each kind, with fresh values."""
        key = int(self.random.integers(len(self.id)))
        keys = self.random.integers(0, len(self.id), EXCLUSIONS).tolist()
        tenant, region = int(self.tenant[key]), int(self.region[key])
        low = float(self.random.random() / 2)
        return {
            "id <> ?": ("id <> ?", [key], lambda: self.id != key),
            "id NOT IN 200 keys": ("id NOT IN ?", [keys], lambda: ~np.isin(self.id, keys)),
            "tenant = ?, 0.1% pass": ("tenant = ?", [tenant], lambda: self.tenant == tenant),
            # The other condition is there to make the filter one that was never seen.
            "region = ?, 1% pass": (
                "region = ? AND id <> ?",
                [region, key],
                lambda: (self.region == region) & (self.id != key),
            ),
            **{
                f"a range of price, {share:.0%} pass": self._range(low, low + share)
                for share in (0.5, 0.1)
            },
            "price * ? < 1, computed": (
                "price * ? < 1",
                [1 + low],
                lambda: self.price * (1 + low) < 1,
            ),
        }

    def _range(self, low: float, high: float) -> Filter:
        sql = "price >= ? AND price <= ?"
        return sql, [low, high], lambda: (self.price >= low) & (self.price <= high)


def spelled(sql: str, values: list[Any]) -> str:
    """The filter with its values written in, since LanceDB binds none."""
    for value in values:
        sql = sql.replace("?", str(tuple(value) if isinstance(value, list) else value), 1)
    return sql


def search(table: lakevec.Table, query: Matrix, sql: str | None, values: list[Any]) -> Ids:
    return np.asarray(table.search(query, K, sql, values, ["id"])["id"].to_numpy())


def median_times(shop: Shop, table: lakevec.Table, upserts: bool) -> dict[str, float]:
    times: dict[str, list[float]] = {}
    for number in range(TIMED_QUERIES):
        if upserts and number % QUERIES_PER_UPSERT == 0:
            shop.upsert_some(table)
        for name, (sql, values, _) in {"no filter": (None, [], None), **shop.filters()}.items():
            # Each has its own query, so that none finds the last one's lists in the CPU's cache.
            query = shop.data.queries[shop.random.integers(len(shop.data.queries))]
            times.setdefault(name, []).append(seconds(search, table, query, sql, values))
    return {name: statistics.median(own) for name, own in times.items()}


def open_lance(shop: Shop) -> Any:
    """A table with an index on each filtered column. It is kept beside the data."""
    path = shop.data.folder / f"lancedb-{lance_tables.VERSION}-shop"
    if not path.exists():
        draft = path.with_name("lancedb-draft")
        shutil.rmtree(draft, ignore_errors=True)
        table = lancedb.connect(draft).create_table("t", shop.rows(shop.id))
        metric = lance_tables.metric_of(shop.data)
        table.create_index("embedding", config=IvfSq(distance_type=metric))
        for column, kind in {
            "id": BTree,
            "price": BTree,
            "tenant": Bitmap,
            "region": Bitmap,
        }.items():
            table.create_index(column, config=kind())
        draft.replace(path)
    return lancedb.connect(path).open_table("t")


def lance_time(shop: Shop, table: Any, filters: list[Filter], truth: Ids) -> float:
    """The median time of a query, at the best settings that reach the recall."""
    wheres = [spelled(sql, values) for sql, values, _ in filters]

    def one(refine: int, query: Matrix, where: str, width: int) -> Ids:
        found = table.search(query).distance_type(lance_tables.metric_of(shop.data)).limit(K)
        found = (
            found.nprobes(width).refine_factor(refine) if refine else found.bypass_vector_index()
        )
        ids = found.where(where, prefilter=True).select(["id", "_distance"]).to_arrow()["id"]
        return np.pad(ids.to_numpy(), (0, K - len(ids)), constant_values=-1)

    def each(refine: int, queries: Matrix, width: int) -> Ids:
        return np.array([one(refine, *pair, width) for pair in zip(queries, wheres, strict=True)])

    queries = shop.data.queries[: len(filters)]
    # A scan of the passing rows is tried only where they are few.
    settings = [(0, 1)] if filters[0][2]().mean() < 0.02 else []
    if width := least_width(Searcher("LanceDB", partial(each, 2), widest=2048), queries, truth):
        settings.append((2, width))
    return min(
        statistics.median(
            seconds(one, refine, *pair, width) for pair in zip(queries, wheres, strict=True)
        )
        for refine, width in settings
    )


def compare_filters(shop: Shop, table: lakevec.Table, with_rival: bool) -> None:
    queries = shop.data.queries[:CHECKED_QUERIES]
    drawn = [shop.filters() for _ in queries]
    first = {name: seconds(search, table, queries[0], *own[:2]) for name, own in drawn[0].items()}
    still = median_times(shop, table, upserts=False)
    changing = median_times(shop, table, upserts=True)
    lance = open_lance(shop) if with_rival else None
    alone, beside = (times["no filter"] * 1e6 for times in (still, changing))
    print(f"no filter: {alone:.0f} µs; {beside:.0f} between upserts")
    for name in first:
        filters = [own[name] for own in drawn]
        pairs = list(zip(queries, filters, strict=True))
        truth = np.array([shop.truth(number, own[2]()) for number, own in enumerate(filters)])
        found = np.array([search(table, q, *own[:2]) for q, own in pairs])
        cells = [
            f"{still[name] * 1e6:5.0f} µs, {still[name] / still['no filter']:.1f}x",
            f"between upserts {changing[name] / changing['no filter']:.1f}x",
            f"recall {recall(found, truth):.3f}",
            f"first use {first[name] * 1e3:.0f} ms",
        ]
        if lance:
            taken = lance_time(shop, lance, filters[:RIVAL_QUERIES], truth[:RIVAL_QUERIES])
            cells.append(f"{taken / still[name]:.0f}x LanceDB")
        print(f"{name:28}", "; ".join(cells), flush=True)


def compare_exclusions(shop: Shop, table: lakevec.Table, upserts: bool) -> None:
    queries = shop.data.queries[:BATCH]
    ranked = shop.ranked[:, : 2 * EXCLUSIONS]
    scattered = shop.random.integers(0, len(shop.id), (len(queries), EXCLUSIONS))
    cases = {
        "none": None,
        "200 at random": scattered,
        "195 at random, and the 5 nearest": np.hstack([scattered[:, 5:], ranked[:, :5]]),
        "the 200 nearest": ranked[:, :EXCLUSIONS],
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUNDS):
        if upserts:
            shop.upsert_some(table)
        for name, keys in cases.items():
            times[name].append(seconds(table.search, queries, K, columns=["id"], exclude=keys))
    for name, keys in cases.items():
        if keys is None:
            continue
        truth = np.array(
            [row[~np.isin(row, own)][:K] for row, own in zip(ranked, keys, strict=True)]
        )
        found = table.search(queries, K, columns=["id"], exclude=keys)["id"].to_numpy()
        speed = statistics.median(times["none"]) / statistics.median(times[name])
        reached = recall(found.reshape(-1, K), truth)
        print(f"excluding {name:33} {speed:.2f}x the speed; recall {reached:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["sift-rotated", "glosses"])
    parser.add_argument("--alone", action="store_true", help="leave LanceDB out")
    arguments = parser.parse_args()
    for name in arguments.data:
        shop = Shop(corpus.load(name))
        print(f"{name}, {len(shop.id):,} rows")
        with tempfile.TemporaryDirectory() as folder:
            table = lakevec.create(Path(folder, "t"), shop.rows(shop.id), metric=shop.data.metric)
            table.warm()
            compare_exclusions(shop, table, upserts=False)
            compare_filters(shop, table, not arguments.alone)
            print("with an upsert before each round:")
            compare_exclusions(shop, table, upserts=True)


if __name__ == "__main__":
    main()
