"""LanceDB, on local disk."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lancedb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from lancedb.index import BTree, IvfHnswSq, IvfPq, IvfRq, IvfSq

from contest import Searcher
from corpus import Dataset, Ids, Matrix
from measure import K

DEFAULT_KINDS = {"IVF_PQ": IvfPq, "IVF_SQ": IvfSq, "IVF_RQ": IvfRq}
KINDS = DEFAULT_KINDS | {
    "IVF_SQ_FINE": partial(IvfSq, target_partition_size=512),
    "IVF_HNSW_SQ": IvfHnswSq,
}
VERSION = lancedb.__version__

COLD_QUERY = """
import sys, lancedb
path, metric, width, refine, query = sys.argv[1:]
search = lancedb.connect(path).open_table("t").search([float(x) for x in query.split(",")])
search = search.distance_type(metric).nprobes(int(width)).refine_factor(int(refine))
print(search.limit(10).select(["id", "name", "_distance"]).to_arrow())
"""


def metric_of(data: Dataset) -> str:
    return data.metric.replace("inner_product", "dot")


def load(data: Dataset, path: Path, kind: str) -> Any:
    """From the data's Parquet file to a table with a vector index."""
    rows = pq.read_table(data.parquet)
    table = lancedb.connect(path).create_table("t", rows, mode="overwrite")
    table.create_index("embedding", config=KINDS[kind](distance_type=metric_of(data)))
    return table


class Lance:
    def __init__(self, data: Dataset, thorough: bool) -> None:
        self.data = data
        self.kinds = list(KINDS) if thorough else ["IVF_SQ", "IVF_SQ_FINE", "IVF_RQ"]

    def path(self, kind: str) -> Path:
        """Of a table that also has an index on its key and on each filtered column."""
        path = self.data.folder / f"lancedb-{VERSION}-{kind}"
        if not path.exists():
            draft = path.with_name("lancedb-draft")
            shutil.rmtree(draft, ignore_errors=True)
            table = load(self.data, draft, kind)
            for column in ("id", "luck", "place"):
                table.create_index(column, config=BTree())
            draft.replace(path)
        return path

    def copy(self, path: Path) -> Any:
        return lancedb.connect(shutil.copytree(self.path("IVF_SQ"), path)).open_table("t")

    def _search(
        self, table: Any, kind: str, refine: int, where: str | None, queries: Matrix, width: int
    ) -> Ids:
        search = table.search(queries[0] if len(queries) == 1 else list(queries))
        search = search.distance_type(metric_of(self.data)).limit(K)
        if kind == "exact":
            search = search.bypass_vector_index()
        else:
            search = search.ef(width) if "HNSW" in kind else search.nprobes(width)
            search = search.refine_factor(refine) if refine > 1 else search
        if where:
            search = search.where(where, prefilter=True)
        hits = search.select(["id", "_distance"] + ["name"] * (where is None)).to_arrow()
        if len(queries) == 1:
            hits = hits.append_column("query_index", pa.array([0] * len(hits), pa.int32()))
        found = np.full((len(queries), K), -1)
        asked = hits["query_index"].to_numpy()
        order = np.argsort(asked, kind="stable")
        places = np.arange(len(order)) - np.searchsorted(asked[order], asked[order])
        found[asked[order], places] = hits["id"].to_numpy()[order]
        return found

    def searchers(
        self, where: str | None = None, kinds: list[str] | None = None
    ) -> Iterator[Searcher]:
        for kind in kinds or self.kinds:
            table = lancedb.connect(self.path("IVF_SQ" if kind == "exact" else kind)).open_table(
                "t"
            )
            for refine in {"IVF_PQ": (5, 20), "IVF_RQ": (3, 10), "exact": (1,)}.get(kind, (1, 2)):
                yield Searcher(
                    f"LanceDB {kind}, rerank {refine}x",
                    partial(self._search, table, kind, refine, where),
                    widest=1 if kind == "exact" else 2048,
                    narrowest=K * refine if "HNSW" in kind else 1,
                )


def upsert(table: Any, rows: pa.Table) -> None:
    table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(rows)
