"""Right answers, worked out with NumPy alone, and timing."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

from corpus import Dataset, Ids, Matrix

K = 10


def unit(vectors: Matrix) -> Matrix:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths == 0, 1, lengths), np.float32)


def _scorer(metric: str, vectors: Matrix) -> Callable[[Matrix], Matrix]:
    if metric == "l2":
        mean = vectors.mean(axis=0)  # Around it, float32 loses less to cancellation.
        centered = vectors - mean
        halves = (centered**2).sum(axis=1) / 2
        return lambda queries: halves - (queries - mean) @ centered.T
    rows = unit(vectors) if metric == "cosine" else vectors
    return lambda queries: -queries @ rows.T


def distances(metric: str, queries: Matrix, vectors: Matrix) -> Matrix:
    """For each query, numbers that order the vectors as their distances do."""
    return _scorer(metric, vectors)(queries)


def nearest(
    data: Dataset, queries: Matrix, k: int, allowed: npt.NDArray[np.bool_] | None = None
) -> Ids:
    """The row numbers of each query's min(k, allowed rows) nearest, nearest first."""
    rows = np.arange(len(data.vectors)) if allowed is None else np.flatnonzero(allowed)
    score = _scorer(data.metric, data.vectors if allowed is None else data.vectors[rows])
    k = min(k, len(rows))
    found = []
    for first in range(0, len(queries), 200):
        for scores in score(queries[first : first + 200]):
            sample = scores[:: max(1, len(rows) // (200 * k))]
            close = np.flatnonzero(scores <= np.partition(sample, k - 1)[k - 1])
            found.append(rows[close[np.argsort(scores[close], kind="stable")[:k]]])
    return np.array(found)


def recall(found: Ids, truth: Ids) -> float:
    if found.shape != truth.shape:
        raise ValueError(f"the hits have the shape {found.shape}, expected {truth.shape}")
    return float(
        np.mean([np.isin(wanted, hits) for wanted, hits in zip(truth, found, strict=True)])
    )


def seconds(work: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **keywords)
    return time.perf_counter() - start


def best_seconds(
    work: Callable[..., object], *arguments: Any, runs: int = 3, **keywords: Any
) -> float:
    return min(seconds(work, *arguments, **keywords) for _ in range(runs))
