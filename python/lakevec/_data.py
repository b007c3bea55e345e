"""Sorts what users pass as rows, keys and queries into files, Arrow streams and matrices."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakevec import _arguments as check
from lakevec._columns import CONVERSION_ERRORS, Converter, is_matrix_like
from lakevec._native import core
from lakevec._values import holds_polars_objects, is_pandas, is_tensor, untensored
from lakevec.errors import InvalidArgumentError

_ROWS_AT_ONCE = 4096  # The batch size for an iterator of single rows.
_CURSOR_METHODS = ("to_arrow_reader", "fetch_record_batch")  # DuckDB's, new and old.
HOW_TO_SEARCH_TEXT = (
    "to search by keywords, pass text=..., and to search by meaning, embed it first"
)
_PLAIN_READING = core.reading({}, {}, {})


@dataclass(frozen=True)
class Data:
    """Files, or else one or more Arrow streams, or pairs of a record batch's capsules."""

    reading: Any
    paths: list[bytes] = field(default_factory=list)
    streams: Iterable[Any] = ()
    is_matrix: bool = False
    marks_problems: bool = False
    """Whether a last column says what is wrong with each row."""


def reading(
    storage: Mapping[str, str],
    on_bad_rows: str = "error",
    read_options: Mapping[str, Any] | None = None,
    types: Mapping[str, Any] | None = None,
) -> Any:
    """The engine's options for reading one call's data."""
    given = {"on_bad_rows": check.text("on_bad_rows", on_bad_rows)}
    if not isinstance(types, Mapping | None):
        raise check.wrong("types", types, "a dict")
    checked = {
        check.text("a key of types", n): check.data_type(f"types[{n!r}]", t)
        for n, t in (types or {}).items()
    }
    return core.reading(given | check.options("read_options", read_options), checked, storage)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_frame(value: object) -> bool:
    return is_pandas(value, "DataFrame")


def _has_index(value: object) -> bool:
    return _is_frame(value) or is_pandas(value, "Series")


def _has_polars_objects(data: Any) -> bool:
    return hasattr(data, "get_columns") and any(map(holds_polars_objects, data.get_columns()))


def _is_array(value: Any, dimensions: int) -> bool:
    plain = is_tensor(value) or (isinstance(value, np.ndarray) and not value.dtype.names)
    return plain and bool(value.ndim == dimensions)


def _is_vector(value: Any) -> bool:
    floats = isinstance(value, list) and bool(value) and isinstance(value[0], float)
    return floats or (_is_array(value, 1) and value.dtype != np.dtype(object))


def _is_record(value: object) -> bool:
    """A row has at least its key as a single value, where a batch has only columns."""
    return isinstance(value, Mapping) and any(
        isinstance(cell, str | bytes) or not isinstance(cell, Iterable) or _is_array(cell, 0)
        for cell in value.values()
    )


def _as_stream(data: Any) -> Any | None:
    if isinstance(data, pa.Schema):
        return pa.RecordBatchReader.from_batches(data, [])
    if hasattr(data, "__arrow_c_stream__"):
        return None if _has_index(data) or _has_polars_objects(data) else data
    for name in _CURSOR_METHODS:
        if hasattr(data, name):
            return getattr(data, name)()
    if hasattr(data, "scanner"):  # A pyarrow dataset.
        return data.scanner().to_reader()
    return None


def _collected(data: Any) -> Any:
    """A lazy Polars frame as an eager one. Other data stays."""
    return data.collect() if hasattr(data, "collect_schema") and hasattr(data, "collect") else data


def _to_table(batch: Any, converter: Converter, gaps: bool) -> pa.Table:
    batch = _collected(batch)
    if isinstance(batch, pa.Table | pa.RecordBatch):
        return batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
    if (stream := _as_stream(batch)) is not None:
        return pa.RecordBatchReader.from_stream(stream).read_all()
    if _has_index(batch):
        return converter.from_pandas(batch)
    if _has_polars_objects(batch):
        return converter.from_columns((series.name, series) for series in batch.get_columns())
    if isinstance(batch, Mapping):
        return converter.from_columns(batch.items())
    if isinstance(batch, np.ndarray) and batch.dtype.names:
        return converter.from_columns((name, batch[name]) for name in batch.dtype.names)
    if _is_matrix(batch):
        return converter.from_columns([("vector", batch)])
    if isinstance(batch, list | tuple):
        return converter.from_records(batch, gaps)
    if isinstance(batch, np.ndarray) or is_tensor(batch):
        shape = untensored(batch).shape
        raise check.wrong("the shape of data", shape, "(rows, dimensions), one vector for each row")
    expected = "an Arrow stream, a data frame, a dict of columns, dicts, a matrix, or a path"
    raise check.wrong("the type of data", type(batch), expected)


def _is_matrix(batch: Any) -> bool:
    vectors = isinstance(batch, list | tuple) and bool(batch) and _is_vector(batch[0])
    return vectors or _is_array(batch, 2) or is_matrix_like(batch)


def _batches(data: Any) -> Iterator[Any]:
    """At least one."""
    whole = isinstance(data, Mapping | np.ndarray | bytes) or _has_index(data) or is_tensor(data)
    if whole or _has_polars_objects(data) or not isinstance(data, Iterable):
        yield data
        return
    items = iter(data)
    start = list(islice(items, 1))
    items = chain(start, items)
    first = start[0] if start else None
    nested = isinstance(first, list) and bool(first) and isinstance(first[0], Mapping)
    listed = isinstance(data, list | tuple)
    single = _is_record(first) or (listed and isinstance(first, Mapping))
    if not single and (nested or is_tabular(first) or _has_index(first) or _is_matrix(first)):
        yield from items
    elif listed or not start:
        yield list(items)
    else:
        while batch := list(islice(items, _ROWS_AT_ONCE)):
            yield batch


def _tables(
    batches: Iterable[Any], schema: pa.Schema | None, gaps: bool, skips: bool
) -> Iterator[pa.Table]:
    first_row = 0
    for batch in batches:
        converter = Converter(schema, first_row, {} if skips else None)
        table = _to_table(batch, converter, gaps)
        first_row += len(table)
        if converter.problems is not None:
            problems = [converter.problems.get(row) for row in range(len(table))]
            table = table.append_column("", pa.array(problems, pa.string()))
        yield table


def _pieces(streams: Iterable[Any]) -> Iterator[Any]:
    """Rows in memory cross as batches, for the reason that bridge.h gives for results."""
    for stream in streams:
        if isinstance(stream, pa.Table) and stream.num_rows > 0:
            yield from (batch.__arrow_c_array__() for batch in stream.to_batches())
        else:
            yield stream.__arrow_c_array__() if isinstance(stream, pa.RecordBatch) else stream


def rows(
    data: Any, reading: Any = _PLAIN_READING, schema: pa.Schema | None = None, gaps: bool = False
) -> Data:
    """`schema` is the table's. With `gaps`, a dict that lacks a column has null there."""
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(map(_is_path, paths)):
        return Data(reading, paths=[check.path("data", path) for path in paths])
    data = _collected(data)
    if (stream := _as_stream(data)) is not None:
        return Data(reading, streams=_pieces([stream]))
    batches = _batches(data)
    first = next(batches)
    tables = _pieces(_tables(chain([first], batches), schema, gaps, reading.skips))
    return Data(reading, streams=tables, is_matrix=_is_matrix(first), marks_problems=reading.skips)


def is_tabular(value: Any) -> bool:
    """Whether `value` has named columns. A series is a stream too, but has none."""
    streams = hasattr(value, "__arrow_c_stream__") and not (
        hasattr(value, "dtype") or isinstance(value, pa.ChunkedArray)
    )
    lazy = any(hasattr(value, name) for name in ("collect_schema", "scanner", *_CURSOR_METHODS))
    return streams or lazy or isinstance(value, Mapping | os.PathLike) or _is_frame(value)


def is_one_key(value: Any, primary_key: list[str]) -> bool:
    """Whether this is a single key: a lone value, or a lone tuple for a compound key."""
    if len(primary_key) > 1 and isinstance(value, tuple) and value:
        return not isinstance(value[0], tuple | list)
    return not is_tabular(value) and (
        isinstance(value, str | bytes | bytearray | memoryview)
        or not isinstance(value, Iterable)
        or _is_array(value, 0)
    )


def keys(values: Any, primary_key: list[str]) -> Data:
    if not primary_key:
        return rows({"key": []})  # The engine refuses, naming the cause.
    if is_tabular(values):
        return rows(values)
    if is_pandas(values, "MultiIndex") and set(values.names) == set(primary_key):
        return rows(values.to_frame(index=False))
    values = untensored(values)
    if _is_array(values, 0):
        values = values[()]
    compound = len(primary_key) > 1
    if is_one_key(values, primary_key):
        values = [values]
    elif not hasattr(values, "dtype") and not isinstance(values, pa.Array | pa.ChunkedArray):
        values = list(values)
    if isinstance(values, list) and values and is_tabular(values[0]):
        return rows(values)
    if not compound:
        return rows({primary_key[0]: values})
    for row, key in enumerate(values):
        if not isinstance(key, tuple | list | np.ndarray) or len(key) != len(primary_key):
            raise check.wrong(f"key {row}", key, f"a tuple ({', '.join(primary_key)})")
    return rows({name: [key[i] for key in values] for i, name in enumerate(primary_key)})


def keys_by_query(lists: Any, primary_key: list[str]) -> tuple[Data, list[int]]:
    """The keys of all the queries end to end, and how many each has. A null has none."""
    lists = untensored(
        lists.to_arrow() if hasattr(lists, "dtype") and hasattr(lists, "to_arrow") else lists
    )
    if _is_array(lists, 2) and len(primary_key) == 1:
        return keys(lists.reshape(-1), primary_key), [lists.shape[1]] * len(lists)
    if isinstance(lists, pa.ChunkedArray):
        lists = lists.combine_chunks()
    if isinstance(lists, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        flat = lists.flatten()
        flat = pa.RecordBatch.from_struct_array(flat) if isinstance(flat, pa.StructArray) else flat
        return keys(flat, primary_key), [n or 0 for n in lists.value_lengths().to_pylist()]
    expected = "a list of keys for each query; to keep the same keys from all of them, use where"
    if is_tabular(lists) or is_one_key(lists, []):
        raise check.wrong("exclude", lists, expected)
    each: list[Any] = [[] if own is None else untensored(own) for own in lists]
    for own in each:
        if not isinstance(own, list | np.ndarray) and (
            is_tabular(own) or is_one_key(own, primary_key)
        ):
            raise check.wrong("an item of exclude", own, expected)
    if each and all(_is_array(own, 1) and own.dtype == each[0].dtype for own in each):
        return keys(np.concatenate(each), primary_key), [len(own) for own in each]
    each = [own if isinstance(own, list) else list(own) for own in each]
    return keys(list(chain.from_iterable(each)), primary_key), [len(own) for own in each]


def query_array(queries: Any) -> npt.NDArray[np.float32] | None:
    """One vector or a matrix. None for a column, a table or a file, which the engine reads."""
    if not isinstance(queries, np.ndarray):
        if isinstance(queries, pa.ListScalar):
            queries = queries.values
        if _is_path(queries) or is_tabular(queries) or _is_list_column(queries):
            return None
        if isinstance(queries, list | tuple) and queries and isinstance(queries[0], str):
            raise InvalidArgumentError(f"the queries are text, not vectors; {HOW_TO_SEARCH_TEXT}")
        if isinstance(queries, list | tuple) and queries and is_tensor(queries[0]):
            queries = list(map(untensored, queries))
        queries = untensored(queries)
    try:
        array = np.asarray(queries)
        if array.dtype == object and array.ndim == 1:
            array = np.array(array.tolist())
    except CONVERSION_ERRORS as error:
        raise InvalidArgumentError(f"the queries are not vectors of one length: {error}") from None
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        found = f"{array.dtype} in the shape {array.shape}"
        raise InvalidArgumentError(f"the queries are {found}; expected a vector or a matrix")
    if array.dtype == np.float32:
        return np.ascontiguousarray(array) if array.flags.aligned else array.copy()
    with np.errstate(over="ignore"):  # The engine reports which element overflowed.
        return array.astype(np.float32, order="C")


def _is_list_column(value: object) -> bool:
    return isinstance(value, pa.Array | pa.ChunkedArray) and pa.types.is_nested(value.type)


def query_rows(queries: Any) -> Data:
    return rows({"query": queries} if _is_list_column(queries) else queries)
