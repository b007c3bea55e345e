"""Checks the promises about recall on real data, for every index type, against NumPy.

Fails if a target is missed by more than 0.01, if the default misses 0.95 with filters, changes or
hard queries, if a query returns the wrong number of rows, or if a lower target is not faster.
For hard queries it also reports the rows scanned, as a multiple of what a tuned fixed width scans.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import corpus
import hard_queries
import lakevec
from corpus import Dataset, Ids, Matrix, ranks
from hard_queries import Case
from measure import K, best_seconds, distances, nearest, recall

INDEXES = ("ivf-flat", "ivf-sq", "ivf-pq", "ivf-rq", "diskann")
TARGETS = (0.8, 0.9, 0.95, 0.99)
SHARES = (0.0001, 0.001, 0.01, 0.1, 0.3, 0.5, 0.9)
QUERIES = 2000
PIVOTS = 5
HARD_TARGETS = (0.9, 0.95, 0.99)


def search(table: lakevec.Table, queries: Matrix, k: int, **keywords: Any) -> Ids:
    hits = table.search(queries, k, columns=["id"], **keywords)
    counts = np.bincount(hits["_query"].to_numpy(), minlength=len(queries))
    if counts.min() != counts.max():
        sys.exit(f"{keywords}: {counts.min()} to {counts.max()} hits a query")
    return np.asarray(hits["id"].to_numpy()).reshape(len(queries), -1)


def recall_of(table: lakevec.Table, case: Case, **width: Any) -> float:
    return recall(search(table, case.queries, case.k, **case.search, **width), case.truth)


def rows_scanned(table: lakevec.Table, case: Case, **width: Any) -> int:
    steps = table.explain(case.queries, case.k, columns=[], **case.search, **width).steps
    return sum(step.rows_scanned for step in steps if step.stage == "search")


def seconds_of(table: lakevec.Table, case: Case, **width: Any) -> float:
    return best_seconds(
        table.search, case.queries, case.k, columns=[], runs=2, **case.search, **width
    )


def tuned_width(table: lakevec.Table, case: Case, index: str) -> dict[str, Any]:
    """The least fixed width that gives the case a recall of 0.95, to within 6%."""
    key = "diskann.l_search" if index == "diskann" else "ivf.nprobe"
    too_narrow, enough = 0, 4
    while recall_of(table, case, options={key: enough}) < 0.95 and enough < len(table):
        too_narrow, enough = enough, 2 * enough
    while enough - too_narrow > max(1, enough // 16):
        middle = (too_narrow + enough) // 2
        if recall_of(table, case, options={key: middle}) < 0.95:
            too_narrow = middle
        else:
            enough = middle
    return {"options": {key: enough}}


def check_hard_queries(name: str, indexes: list[str]) -> list[str]:
    """Returns the promises that the scenario `name` broke."""
    scenario = hard_queries.SCENARIOS[name]()
    failures = []
    for index in indexes:
        print(f"{name}, {index}")
        with tempfile.TemporaryDirectory() as folder:
            table = lakevec.create(
                Path(folder, "t"), scenario.rows, metric=scenario.data.metric, index=index
            )
            for case in scenario.cases:
                cells = []
                for target in HARD_TARGETS:
                    by_default = target == 0.95
                    reached = recall_of(table, case, **({} if by_default else {"recall": target}))
                    holds = reached >= target - (0 if by_default else 0.01)
                    if not holds:
                        failures.append(f"{name}, {index}, {case.name}, {target}")
                    cells.append(f"{target}: {reached:.3f}{' ' if holds else '!'}")
                tuned = tuned_width(table, case, index)
                rows = rows_scanned(table, case) / rows_scanned(table, case, **tuned)
                time = seconds_of(table, case) / seconds_of(table, case, **tuned)
                work = f"{rows:.2f}x the rows in {time:.2f}x the time"
                print(f"  {case.name:28}", *cells, work, sep="  ", flush=True)
    return failures


class Trial:
    """One data set, with columns to filter by, and the right answers."""

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.queries = data.queries[:QUERIES]
        self.truth = nearest(data, self.queries, 100)
        self.failures: list[str] = []
        # A column `far<i>` ranks the rows by falling distance from one query. It is searched with
        # the queries around that one, so the rows that pass are the farthest from them.
        self.columns = {"luck": ranks(np.random.default_rng(0).random(len(data.vectors)))}
        self.askers = {"luck": self.queries[:1000]}
        for i, pivot in enumerate(self.queries[:PIVOTS, None]):
            self.columns[f"far{i}"] = ranks(-distances(data.metric, pivot, data.vectors)[0])
            around = np.argsort(distances(data.metric, pivot, self.queries)[0])
            self.askers[f"far{i}"] = self.queries[around[:100]]
        self.rows: dict[str, npt.NDArray[Any]] = {
            "id": np.arange(len(data.vectors)),
            "embedding": data.vectors,
            **self.columns,
        }
        self.filtered = {
            (name, share): nearest(data, self.askers[name], K, column < share)
            for name, column in self.columns.items()
            for share in SHARES
        }

    def expect(self, holds: bool, what: str) -> str:
        """Returns a mark for the report."""
        if not holds:
            self.failures.append(f"{self.data.name}, {what}")
        return " " if holds else "!"

    def check_targets(self, table: lakevec.Table, index: str) -> None:
        for k in (1, 10, 100):
            cells, speeds = [], []
            for target in TARGETS:
                found = search(table, self.queries, k, recall=target)
                reached = recall(found, self.truth[:, :k])
                slack = 0 if (k, target) == (K, 0.95) else 0.01
                mark = self.expect(reached >= target - slack, f"{index}, {target} at k = {k}")
                seconds = best_seconds(table.search, self.queries, k, columns=[], recall=target)
                speeds.append(len(self.queries) / seconds)
                cells.append(f"{target}: {reached:.3f}{mark}{speeds[-1]:7,.0f}/s")
            mark = self.expect(speeds[0] > speeds[-1], f"{index}, the speed at k = {k}")
            print(f"  k = {k:<4}", *cells, mark, sep="  ")

    def check_filters(self, table: lakevec.Table, index: str) -> None:
        for kind in ("luck", "far"):
            cells = []
            for share in SHARES:
                names = [name for name in self.columns if name.startswith(kind)]
                found = [search(table, self.askers[n], K, where=f"{n} < {share}") for n in names]
                truth = [self.filtered[name, share] for name in names]
                reached = recall(np.concatenate(found), np.concatenate(truth))
                mark = self.expect(reached >= 0.95, f"{index}, {kind} < {share}")
                cells.append(f"{share:.2%}: {reached:.3f}{mark}")
            print(f"  {'random' if kind == 'luck' else kind:8}", *cells, sep="  ")

    def check_changes(self, table: lakevec.Table, index: str) -> None:
        cells = []

        def check(what: str, found: Ids, truth: Ids) -> None:
            reached = recall(found, truth)
            cells.append(f"{what}: {reached:.3f}{self.expect(reached >= 0.95, f'{index}, {what}')}")

        loaded = table.info().snapshot_id
        for what, queries, keys in (
            ("10 nearest deleted", self.queries[:1000], self.truth[:1000, :10].ravel()),
            ("100 nearest", self.queries[:300], self.truth[:300].ravel()),
            ("90% of all", self.queries, np.flatnonzero(self.columns["luck"] < 0.9)),
        ):
            table.delete(keys)
            alive = ~np.isin(self.rows["id"], keys)
            check(what, search(table, queries, K), nearest(self.data, queries, K, alive))
            table.restore(loaded)
        # Enough to merge every level, the largest included.
        for keys in np.array_split(np.flatnonzero(self.columns["luck"] < 0.7), 7):
            table.upsert({name: column[keys] for name, column in self.rows.items()})
        check("70% upserted", search(table, self.queries, K), self.truth[:, :K])
        print("  changed ", *cells, sep="  ", flush=True)

    def check(self, index: str) -> None:
        print(f"{self.data.name}, {index}")
        with tempfile.TemporaryDirectory() as folder:
            table = lakevec.create(
                Path(folder, "t"), self.rows, metric=self.data.metric, index=index
            )
            self.check_targets(table, index)
            self.check_filters(table, index)
            self.check_changes(table, index)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="*", default=["fashion", "glosses", "glosses-ip"])
    scenarios = list(hard_queries.SCENARIOS)
    parser.add_argument("--hard", nargs="*", default=scenarios, choices=scenarios)
    parser.add_argument("--index", nargs="+", default=INDEXES, choices=INDEXES)
    arguments = parser.parse_args()
    failures = []
    for name in arguments.data:
        trial = Trial(corpus.load(name))
        for index in arguments.index:
            trial.check(index)
        failures += trial.failures
    for name in arguments.hard:
        failures += check_hard_queries(name, arguments.index)
    print(*(f"Missed: {failure}" for failure in failures), sep="\n")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
