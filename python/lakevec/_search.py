"""What tables and workers share: the conversion of a search's arguments."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from lakevec import _arguments as check
from lakevec import _data, _filter
from lakevec._arguments import Names
from lakevec._native import core
from lakevec.errors import Error, InvalidArgumentError

_FILE_NAME = re.compile(r"^(/|\./|s3a?://)|\.(parquet|csv|tsv|jsonl?|npy|[fb]vecs|arrow|gz|zst)$")


def matrix(read: Any, queries: Any, search: Any) -> tuple[npt.NDArray[np.float32], bool]:
    """The queries as a vector or a matrix, and whether they came as several.

    `read` is the native call that converts rows to vectors of the searched column.
    """
    array = _data.query_array(queries)
    if array is not None:
        return array, array.ndim == 2
    try:
        values, dim = read(_data.query_rows(queries), search)
    except Error:
        if not isinstance(queries, str) or _FILE_NAME.search(queries) or os.path.exists(queries):
            raise
        raise InvalidArgumentError(
            f"the query {queries!r:.80} is text, not a vector; {_data.HOW_TO_SEARCH_TEXT}"
        ) from None
    return np.frombuffer(values, np.float32).reshape(-1, dim), True


def request(
    k: int = 10,
    where: str | None = None,
    params: Sequence[Any] | None = None,
    columns: Names | None = None,
    recall: float | None = None,
    nprobe: int | None = None,
    refine: int | None = None,
    exact: bool = False,
    max_distance: float | None = None,
    group_by: str | None = None,
    options: Mapping[str, Any] | None = None,
    vector: str | None = None,
    metric: str | None = None,
    group_size: int = 1,
    mmr: float | None = None,
    candidates: int | None = None,
) -> Any:
    # A call for each absent argument would be a tenth of a quick search.
    return core.request(
        check.integer("k", k),
        None if where is None and params is None else _filter.where(where, params),
        None if columns is None else check.names("columns", columns),
        None if recall is None else check.optional_real("recall", recall),
        None if nprobe is None else check.integer("nprobe", nprobe),
        None if refine is None else check.integer("refine", refine),
        bool(exact),
        None if max_distance is None else check.optional_real("max_distance", max_distance),
        None if group_by is None else check.text("group_by", group_by),
        None if options is None else check.options("options", options),
        None if vector is None else check.text("vector", vector),
        None if metric is None else check.text("metric", metric),
        check.integer("group_size", group_size),
        None if mmr is None else check.optional_real("mmr", mmr),
        None if candidates is None else check.integer("candidates", candidates),
    )
