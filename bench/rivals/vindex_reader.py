"""paimon-vindex, upstream's index library, on a payload that lakevec wrote."""

from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from paimon_vindex import SearchParams, VectorIndexReader
from pyroaring import BitMap64

from contest import Searcher
from corpus import Ids, Matrix
from measure import K
from rivals.faiss_indexes import Faiss

VERSION = version("paimon-vindex")


class _InMemory:
    estimated_random_read_latency_nanos = 1000

    def __init__(self, path: Path) -> None:
        self.contents = path.read_bytes()

    def pread_many(self, ranges: list[tuple[int, int]]) -> list[bytes]:
        return [self.contents[offset : offset + length] for offset, length in ranges]


def _rerank(exact: Faiss, queries: Matrix, ids: Ids) -> Ids:
    """The library has no reranker, so it borrows Faiss's."""
    ids, queries = np.ascontiguousarray(ids), exact.prepare(queries)
    scores = np.empty(ids.shape, np.float32)
    pointer = faiss.swig_ptr
    exact.flat.compute_distance_subset(
        len(queries), pointer(queries), ids.shape[1], pointer(scores), pointer(ids)
    )
    order = np.argsort(scores if exact.metric == faiss.METRIC_L2 else -scores, axis=1)
    return np.take_along_axis(ids, order[:, :K], axis=1)


def searchers(payload: Path, exact: Faiss, allowed: Ids | None = None) -> Iterator[Searcher]:
    """The payload's ids must be the data's row numbers."""
    reader: Any = VectorIndexReader(_InMemory(payload))
    reader.optimize_for_search()
    facts = reader.metadata()
    graph = facts.index_type == "diskann"
    permitted = None if allowed is None else BitMap64(allowed.tolist()).serialize()

    def search(refine: int, queries: Matrix, width: int) -> Ids:
        params = (SearchParams.diskann if graph else SearchParams.ivf)(K * refine, width)
        ids = np.asarray(reader.search_batch(queries, params, filter_bytes=permitted)[0])
        return ids if refine == 1 else _rerank(exact, queries, ids)

    for refine in {"ivf_pq": (2, 4), "ivf_rq": (1, 2), "ivf_sq": (1, 2)}.get(
        facts.index_type, (1,)
    ):
        name = f"paimon-vindex {facts.index_type}" + (f", rerank {refine}x" if refine > 1 else "")
        # Under a filter its graph search scans all codes, whatever the width.
        widest = facts.nlist // 4 if not graph else 2048 if allowed is None else K
        yield Searcher(name, partial(search, refine), widest, K if graph else 1)
