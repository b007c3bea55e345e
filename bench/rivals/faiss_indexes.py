"""Faiss, in memory."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import faiss
import numpy as np

from contest import Searcher
from corpus import Dataset, Ids, Matrix
from measure import K, unit

KINDS = ("IVF flat", "IVF SQ8", "IVF PQ", "IVF PQ fast-scan", "IVF RaBitQ fast-scan", "HNSW")
PIECE = 500  # Given a whole large batch, fast-scan runs at half its speed.


def describe(threads: int) -> str:
    faiss.omp_set_num_threads(threads)
    return f"{faiss.__version__} ({faiss.SIMDConfig.get_level_name()})"


class Faiss:
    def __init__(self, data: Dataset, thorough: bool) -> None:
        self.data = data
        self.thorough = thorough
        # Between unit vectors both order alike, and Faiss's IVF indexes do better under L2.
        self.metric = (
            faiss.METRIC_INNER_PRODUCT if data.metric == "inner_product" else faiss.METRIC_L2
        )
        self.vectors = self.prepare(data.vectors)
        root = 2 ** round(math.log2(len(data.vectors)) / 2)
        counts = [root * factor for factor in ((1, 2, 4) if root >= 1024 else (2, 4, 8))]
        self.list_counts = counts if thorough else counts[1:2]

    def prepare(self, vectors: Matrix) -> Matrix:
        return unit(vectors) if self.data.metric == "cosine" else vectors

    def codes(self, kind: str) -> list[str]:
        """IVF PQ gets the code size that lakevec's ivf-pq has by default."""
        dim = self.data.dim
        return {
            "IVF flat": ["Flat"],
            "IVF SQ8": ["SQ8"],
            "IVF PQ": [f"PQ{dim // 4}np"],
            "IVF PQ fast-scan": [f"PQ{dim // 2}x4fs", f"PQ{dim // 2}x4fsr", f"PQ{dim // 4}x4fs"],
            "IVF RaBitQ fast-scan": ["RaBitQfs", "RaBitQfs4"],
        }[kind]

    def build(self, description: str, centroids: Any = None) -> Any:
        index: Any = faiss.index_factory(self.data.dim, description, self.metric)
        if description.startswith("IVF"):
            index.cp.min_points_per_centroid = 1  # Only silences a warning.
        if centroids is not None:
            index.quantizer.add(centroids)
        index.train(self.vectors)
        index.add(self.vectors)
        return index

    def _cached(self, description: str, make: Callable[[], Any]) -> Any:
        path = self.data.folder / f"faiss-{faiss.__version__}-{description}"
        if not path.exists():
            faiss.write_index(make(), f"{path}.draft")
            path.with_name(f"{path.name}.draft").replace(path)
        return faiss.read_index(str(path))

    def _ivf(self, lists: int, code: str) -> Any:
        def make() -> Any:
            if code == "Flat":
                return self.build(f"IVF{lists},Flat")
            flat = self._ivf(lists, "Flat")
            return self.build(f"IVF{lists},{code}", flat.quantizer.reconstruct_n(0, lists))

        return self._cached(f"IVF{lists},{code}", make)

    @cached_property
    def flat(self) -> Any:
        return self.build("Flat")

    def exact(self, queries: Matrix) -> Ids:
        return np.asarray(self.flat.search(self.prepare(queries), K)[1])

    def search_ivf(self, index: Any, refine: int, queries: Matrix, width: int) -> Ids:
        index.nprobe = width
        if refine > 1:
            index = faiss.IndexRefine(index, self.flat)
            index.k_factor = refine
        queries = self.prepare(queries)
        pieces = range(0, len(queries), PIECE)
        return np.concatenate([index.search(queries[at : at + PIECE], K)[1] for at in pieces])

    def _search_graph(self, index: Any, queries: Matrix, width: int) -> Ids:
        index.hnsw.efSearch = width
        return np.asarray(index.search(self.prepare(queries), K)[1])

    def searchers(self, kind: str) -> Iterator[Searcher]:
        if kind == "HNSW":
            index = self._cached("HNSW32", partial(self.build, "HNSW32"))
            yield Searcher("Faiss HNSW32", partial(self._search_graph, index), 2048, K)
            return
        refines = {"IVF flat": (1,), "IVF SQ8": (1, 2), "IVF PQ": (2, 4)}.get(kind, (2, 4, 8, 16))
        for code in self.codes(kind):
            fewer = [self.list_counts[0] // 2] * (self.thorough and "fast-scan" in kind)
            for lists in fewer + self.list_counts:
                index = self._ivf(lists, code)
                for refine in refines:
                    name = f"Faiss IVF{lists},{code}" + (
                        f", rerank {refine}x" if refine > 1 else ""
                    )
                    yield Searcher(name, partial(self.search_ivf, index, refine), lists // 4)
