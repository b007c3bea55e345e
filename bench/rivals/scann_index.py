"""ScaNN, in memory, with the settings that its authors recommend."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from contest import Searcher
from corpus import Dataset, Ids, Matrix
from measure import K, unit


def _search(index: Any, rerank: int, queries: Matrix, width: int) -> Ids:
    found = index.search_batched_parallel(
        queries, final_num_neighbors=K, pre_reorder_num_neighbors=rerank, leaves_to_search=width
    )
    return np.asarray(found[0], np.int64)


def searchers(data: Dataset, threads: int) -> Iterator[Searcher]:
    import scann

    leaves = round(2 * math.sqrt(len(data.vectors)))
    path = data.folder / "scann"
    if not (path / "scann_assets.pbtxt").exists():
        vectors = unit(data.vectors) if data.metric == "cosine" else data.vectors
        measure = "squared_l2" if data.metric == "l2" else "dot_product"
        builder = scann.scann_ops_pybind.builder(vectors, K, measure)
        builder.tree(leaves, 10, training_sample_size=250_000, spherical=data.metric == "cosine")
        builder.score_ah(
            2, anisotropic_quantization_threshold=0.2 if data.metric == "cosine" else math.nan
        )
        path.mkdir(exist_ok=True)
        builder.reorder(100).build().serialize(str(path))
    index = scann.scann_ops_pybind.load_searcher(str(path))
    index.set_num_threads(threads)
    for rerank in (20, 40, 80, 160):
        name = f"ScaNN {leaves} leaves, rerank {rerank}"
        yield Searcher(name, partial(_search, index, rerank), leaves // 4)
