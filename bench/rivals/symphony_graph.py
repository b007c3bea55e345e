"""SymphonyQG, from rabitqlib: a static graph in memory, with codes stored beside the edges."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import rabitqlib

from contest import Searcher
from corpus import Dataset, Ids, Matrix
from measure import K

VERSION = rabitqlib.__version__
METRICS: dict[str, Any] = {"l2": "l2", "cosine": "cosine", "inner_product": "ip"}
DEGREES = (32, 64)


def _search(index: Any, threads: int, queries: Matrix, width: int) -> Ids:
    return np.asarray(index.search(queries, K, width, num_threads=min(threads, len(queries)))[0])


def _graph(data: Dataset, degree: int, bits: int) -> Any:
    path = data.folder / f"symphonyqg-{VERSION}-{degree}-{bits}"
    if not path.exists():
        index = rabitqlib.SymqgIndex(
            data.dim, nbits=bits, max_degree=degree, metric=METRICS[data.metric], seed=0
        )
        index.add(data.vectors)
        index.save(f"{path}.draft")
        path.with_name(f"{path.name}.draft").replace(path)
    return rabitqlib.SymqgIndex.load(path)


def searchers(data: Dataset, threads: int, thorough: bool) -> Iterator[Searcher]:
    """`bits` is the size of each stored element, by which the nodes visited are scored."""
    for degree in DEGREES:
        for bits in (32, 8) if thorough else (32,):
            search = partial(_search, _graph(data, degree, bits), threads)
            yield Searcher(f"SymphonyQG degree {degree}, {bits} bits", search, 4096, K)
