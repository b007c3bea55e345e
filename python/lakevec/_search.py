"""What tables and workers share: a search's arguments going in, and its hits coming out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _data, _filter
from lakevec._arguments import Names
from lakevec._native import core


def to_table(exported: Iterable[Any]) -> pa.Table:
    """Joins the engine's batches, of which there is at least one, into a table."""
    return pa.Table.from_batches(list(map(pa.record_batch, exported)))


def matrix(read: Any, queries: Any, search: Any) -> tuple[npt.NDArray[np.float32], bool]:
    """The queries in two dimensions, and whether they came as several.

    `read` is the native call that converts rows to vectors of the searched column.
    """
    array = _data.query_array(queries)
    if array is not None:
        return np.atleast_2d(array), array.ndim == 2
    values, dim = read(_data.query_rows(queries), search)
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
) -> Any:
    return core.request(
        check.integer("k", k),
        _filter.where(where, params),
        check.names("columns", columns),
        check.optional_real("recall", recall),
        check.optional_integer("nprobe", nprobe),
        check.optional_integer("refine", refine),
        bool(exact),
        check.optional_real("max_distance", max_distance),
        check.optional_text("group_by", group_by),
        check.options("options", options),
        check.optional_text("vector", vector),
        check.optional_text("metric", metric),
    )
