"""One data set with everything that the rows share: its truth, lakevec's tables and the rivals."""

import shutil
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import lakevec
from contest import Entry, Searcher, Sweep, fastest
from corpus import Dataset, Ids, Matrix
from measure import K, nearest, recall
from report import Report
from rivals.faiss_indexes import Faiss
from rivals.lance_tables import Lance

DEFAULT_INDEX = "ivf-sq"


def search(table: lakevec.Table, queries: Matrix, **settings: Any) -> Ids:
    """End to end, returning keys."""
    hits = table.search(queries, K, columns=["id"], **settings)
    return np.asarray(hits["id"].to_numpy()).reshape(len(queries), K)


def _search_at(
    table: lakevec.Table, key: str, refine: int | None, queries: Matrix, width: int
) -> Ids:
    return search(table, queries, refine=refine, options={key: width})


def searchers_of(table: lakevec.Table) -> Iterator[Searcher]:
    level = table.info().levels[0]
    if level.index == "diskann":
        yield Searcher(
            "lakevec diskann", partial(_search_at, table, "diskann.l_search", None), 2048, K
        )
        return
    for refine in (None, 2) if level.index == "ivf-pq" else (None,):
        name = f"lakevec {level.index}, {level.lists} lists" + (", rerank 2x" if refine else "")
        yield Searcher(name, partial(_search_at, table, "ivf.nprobe", refine), level.lists // 2)


def at_defaults(
    name: str, table: lakevec.Table, queries: Matrix, truth: Ids, **settings: Any
) -> Entry:
    work = partial(search, table, queries, **settings)
    return Entry(name, work, recall(work(), truth))


class Arena:
    def __init__(
        self, data: Dataset, scratch: Path, report: Report, thorough: bool, runs: int
    ) -> None:
        self.data = data
        self.scratch = scratch
        self.report = report
        self.thorough = thorough
        self.runs = runs
        self.threads = lakevec.configure().threads
        self.faiss = Faiss(data, thorough)
        self.lance = Lance(data, thorough)
        self._tables: dict[tuple[str, int], lakevec.Table] = {}
        self._best: dict[str, tuple[Searcher, Entry]] = {}

    @cached_property
    def truth(self) -> Ids:
        return self.data.cached("truth", lambda: nearest(self.data, self.data.queries, K))

    def fresh(self, name: str) -> Path:
        """Where a catalog on the scratch folder would keep a table of that name."""
        path = self.scratch / "bench.db" / name
        shutil.rmtree(path, ignore_errors=True)
        return path

    def load(self, name: str, **arguments: Any) -> lakevec.Table:
        return lakevec.create(
            self.fresh(name), self.data.parquet, metric=self.data.metric, **arguments
        )

    def table(self, index: str = DEFAULT_INDEX, lists: int = 0) -> lakevec.Table:
        """Shared, so not to be changed."""
        if (index, lists) not in self._tables:
            options = {"nlist": lists} if lists else None
            name = f"{index.replace('-', '_')}_{lists}"
            self._tables[index, lists] = self.load(name, index=index, index_options=options)
        return self._tables[index, lists]

    def sweep(self, queries: str = "own", batch: int | None = None) -> Sweep:
        """For the rivals, with a named set of queries, in batches of this size or all at once."""
        machine = self.report.machine
        versions = "-".join(machine[rival].split()[0] for rival in ("faiss", "rabitqlib"))
        timing = f"{machine['cpu']}, {machine['simd']}, {self.threads} threads, batch {batch}"
        return Sweep(self.data.folder, f"{versions}-{queries}", timing)

    def _settle(
        self, key: str, searchers: Iterator[Searcher], sweep: Sweep | None = None
    ) -> tuple[Searcher, Entry]:
        if key not in self._best:
            self._best[key] = fastest(searchers, self.data.queries, self.truth, sweep)
        return self._best[key]

    def best_faiss(self, kind: str) -> tuple[Searcher, Entry]:
        return self._settle(kind, self.faiss.searchers(kind), self.sweep())

    def best_lakevec(self, index: str) -> tuple[Searcher, Entry]:
        def searchers() -> Iterator[Searcher]:
            yield from searchers_of(self.table(index))
            if self.thorough and index != "diskann":
                yield from searchers_of(
                    self.table(index, 2 * self.table(index).info().levels[0].lists)
                )

        return self._settle(index, searchers())
