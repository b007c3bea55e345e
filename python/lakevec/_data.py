"""Turns what users pass as rows, keys and queries into Arrow streams. The engine does the rest."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakevec import _arguments as check
from lakevec.errors import InvalidArgumentError

_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


@dataclass(frozen=True)
class Data:
    """Files, or else an object with the Arrow stream interface."""

    stream: Any = None
    is_matrix: bool = False
    paths: list[bytes] = field(default_factory=list)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_frame(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _native(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _vectors(matrix: npt.NDArray[Any]) -> pa.Array:
    if matrix.shape[1] == 0:
        raise ValueError("the vectors have no dimensions")
    return pa.FixedSizeListArray.from_arrays(pa.array(_native(matrix).ravel()), matrix.shape[1])


def _convert(values: Any, known: pa.DataType | None) -> pa.Array:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"expected a sequence of values, but found {type(values).__name__}")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if hasattr(values, "to_arrow"):  # A Polars series.
        return values.to_arrow()
    if isinstance(values, np.ndarray):
        if values.ndim == 2:
            return _vectors(values)
        values = _native(values)
    # Python's values do not tell a map from a struct, or from a list of pairs.
    if known is not None and "map<" in str(known):
        return pa.array(values, known)
    return pa.array(values)


def _column(name: object, values: Any, schema: pa.Schema | None) -> pa.Array:
    known = schema.field(name).type if schema is not None and name in schema.names else None
    try:
        return _convert(values, known)
    except _CONVERSION_ERRORS as error:
        failure = error
    if not isinstance(values, list) and getattr(values, "dtype", None) != np.dtype(object):
        raise InvalidArgumentError(f"column {name!r}: {failure}") from None

    # NumPy's vectors may differ in their type, or lie among lists; as lists they all agree.
    values = [value.tolist() if isinstance(value, np.ndarray) else value for value in values]
    good, bad = 0, len(values) + 1
    middle = len(values)
    while good + 1 < bad:
        try:
            column = _convert(values[:middle], known)
            good = middle
        except _CONVERSION_ERRORS as error:
            failure, bad = error, middle
        middle = (good + bad) // 2
    if good == len(values):
        return column
    raise InvalidArgumentError(f"row {good}, column {name!r}: {failure}") from None


def _from_columns(columns: Iterable[tuple[Any, Any]], schema: pa.Schema | None) -> pa.Table:
    names: list[str] = []
    arrays: list[pa.Array] = []
    for name, values in columns:
        names.append(check.text("a column's name", name))
        arrays.append(_column(name, values, schema))
        if len(arrays[-1]) != len(arrays[0]):
            raise InvalidArgumentError(
                f"column {name!r} has {len(arrays[-1])} rows, but {names[0]!r} has {len(arrays[0])}"
            )
    return pa.Table.from_arrays(arrays, names)


def _from_records(records: Sequence[Any], schema: pa.Schema | None, gaps: bool) -> pa.Table:
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise check.wrong(f"row {row}", record, "a dict")
    names = dict.fromkeys(name for record in records for name in record)
    for row, record in enumerate(records):
        if len(record) < len(names) and not gaps:
            name = next(name for name in names if name not in record)
            raise InvalidArgumentError(
                f"row {row} lacks column {name!r}, which other rows have; give it a value or None"
            )
    return _from_columns(((n, [record.get(n) for record in records]) for n in names), schema)


def _from_frame(frame: Any, schema: pa.Schema | None) -> pa.Table:
    # A named index is data, as after set_index("id"). An unnamed one is not.
    levels = [n for n in frame.index.names if n is not None and n not in frame.columns]
    index = [(name, frame.index.get_level_values(name)) for name in levels]
    return _from_columns([*index, *frame.items()], schema)


def rows(data: Any, schema: pa.Schema | None = None, gaps: bool = False) -> Data:
    """`schema` is the table's. With `gaps`, a dict that lacks a column has null there."""
    if _is_path(data):
        return Data(paths=[check.path("data", data)])
    if isinstance(data, pa.Schema):
        return Data(pa.RecordBatchReader.from_batches(data, []))
    if _is_frame(data):
        return Data(_from_frame(data, schema))
    if hasattr(data, "__arrow_c_stream__"):
        return Data(data)
    if isinstance(data, Mapping):
        return Data(_from_columns(data.items(), schema))
    if isinstance(data, np.ndarray) and data.dtype.names:
        return Data(_from_columns(((name, data[name]) for name in data.dtype.names), schema))
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return Data(_from_columns([("vector", data)], None), is_matrix=True)
    if isinstance(data, list | tuple):
        if data and all(map(_is_path, data)):
            return Data(paths=[check.path("data", item) for item in data])
        return Data(_from_records(data, schema, gaps))
    expected = "an Arrow stream, a data frame, a dict of columns, a list of dicts, or a path"
    raise check.wrong("the type of data", type(data), expected)


def is_tabular(value: Any) -> bool:
    """Whether `value` has named columns. A series is a stream too, but has none."""
    streams = hasattr(value, "__arrow_c_stream__") and not (
        hasattr(value, "dtype") or isinstance(value, pa.ChunkedArray)
    )
    return streams or isinstance(value, Mapping | os.PathLike) or _is_frame(value)


def is_one_key(value: Any, primary_key: list[str]) -> bool:
    """A lone value is, and so is a lone tuple for a compound key."""
    if len(primary_key) > 1 and isinstance(value, tuple) and value:
        return not isinstance(value[0], tuple | list)
    return not is_tabular(value) and (
        isinstance(value, str | bytes) or not isinstance(value, Iterable)
    )


def keys(values: Any, primary_key: list[str]) -> Data:
    if is_tabular(values):
        return rows(values)
    compound = len(primary_key) > 1
    if is_one_key(values, primary_key):
        values = [values]
    elif not hasattr(values, "dtype") and not isinstance(values, pa.Array | pa.ChunkedArray):
        values = list(values)
    if isinstance(values, list) and values and isinstance(values[0], Mapping):
        return rows(values)
    if not compound:
        return rows({primary_key[0]: values})
    for row, key in enumerate(values):
        if not isinstance(key, tuple | list | np.ndarray) or len(key) != len(primary_key):
            raise check.wrong(f"key {row}", key, f"a tuple ({', '.join(primary_key)})")
    return rows({name: [key[i] for key in values] for i, name in enumerate(primary_key)})


def query_array(queries: Any) -> npt.NDArray[np.float32] | None:
    """One vector or a matrix. None for a column, a table or a file, which the engine reads."""
    if not isinstance(queries, np.ndarray):
        if isinstance(queries, pa.ListScalar):
            queries = queries.values
        if _is_path(queries) or is_tabular(queries) or _is_list_column(queries):
            return None
    try:
        array = np.asarray(queries)
        if array.dtype == object and array.ndim == 1:
            array = np.array(array.tolist())
    except _CONVERSION_ERRORS as error:
        raise InvalidArgumentError(f"the queries are not vectors of one length: {error}") from None
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        found = f"{array.dtype} in the shape {array.shape}"
        raise InvalidArgumentError(f"the queries are {found}; expected a vector or a matrix")
    if array.dtype == np.float32:
        return np.ascontiguousarray(array) if array.flags.aligned else array.copy()
    with np.errstate(over="ignore"):  # The engine names the element.
        return array.astype(np.float32, order="C")


def _is_list_column(value: object) -> bool:
    return isinstance(value, pa.Array | pa.ChunkedArray) and pa.types.is_nested(value.type)


def query_rows(queries: Any) -> Data:
    return rows({"query": queries} if _is_list_column(queries) else queries)
