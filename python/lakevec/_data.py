"""Sorts what users pass as rows, keys and queries into files, Arrow streams and matrices."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _shapes as shapes
from lakevec._columns import CONVERSION_ERRORS, Converter
from lakevec._native import core
from lakevec._values import is_arrow_column, is_missing, is_pandas, is_tensor, to_array, untensored
from lakevec.errors import InvalidArgumentError

_ROWS_AT_ONCE = 4096  # The batch size for an iterator of single rows.
_FLOAT32 = np.dtype(np.float32)
HOW_TO_SEARCH_TEXT = (
    "to search by keywords, pass text=..., and to search by meaning, embed it first"
)


@dataclass(frozen=True)
class Data:
    """Files, or else one or more Arrow streams, or pairs of a record batch's capsules."""

    reading: Any
    paths: list[bytes] = field(default_factory=list)
    streams: Iterable[Any] = ()
    is_matrix: bool = False
    marks_problems: bool = False
    """Whether a last column says what is wrong with each row."""


class Reading(NamedTuple):
    """How to read one call's data."""

    options: Any
    """The engine's."""
    types: Mapping[str, pa.DataType]
    """The given types that decide what a dict is: a struct, a map or JSON text."""

    @property
    def skips(self) -> bool:
        return bool(self.options.skips)


class _KeyedVectors(NamedTuple):
    vectors: Mapping[Any, Any]


_PLAIN_READING = Reading(core.reading({}, {}, {}), {})


def _arrow_type(given: Any) -> pa.DataType | None:
    """Of a type in SQL, only its kind is needed here, and only if that is text or a map."""
    if isinstance(given, pa.DataType):
        return given
    sql = given.strip().upper()
    if sql.startswith("MAP"):
        return pa.map_(pa.string(), pa.float64())
    return pa.string() if sql == "STRING" else None


def reading(
    storage: Mapping[str, str],
    on_bad_rows: str = "error",
    read_options: Mapping[str, Any] | None = None,
    types: Mapping[str, Any] | None = None,
) -> Reading:
    given = {"on_bad_rows": check.text("on_bad_rows", on_bad_rows)}
    if not isinstance(types, Mapping | None):
        raise check.wrong("types", types, "a dict")
    checked = {
        check.text("a key of types", n): check.data_type(f"types[{n!r}]", t)
        for n, t in (types or {}).items()
    }
    options = core.reading(given | check.options("read_options", read_options), checked, storage)
    arrow_types = {name: _arrow_type(kind) for name, kind in checked.items()}
    return Reading(options, {name: kind for name, kind in arrow_types.items() if kind is not None})


def _as_stream(data: Any) -> Any | None:
    if isinstance(data, pa.Schema):
        return pa.RecordBatchReader.from_batches(data, [])
    if hasattr(data, "__arrow_c_stream__"):
        by_value = shapes.has_index(data) or shapes.has_polars_objects(data)
        return None if by_value or is_arrow_column(data) else data
    for name in shapes.CURSOR_METHODS:
        if hasattr(data, name):
            return getattr(data, name)()
    if hasattr(data, "scanner"):  # A pyarrow dataset.
        return data.scanner().to_reader()
    return None


def _from_hugging_face(dataset: Any) -> Any:
    """Its rows as Arrow tables, which keep their types, unless a transform must see each row."""
    if isinstance(dataset, Mapping):
        if len(dataset) != 1:
            raise InvalidArgumentError(
                f"the data has the splits {', '.join(map(str, dataset))}; pass one of them"
            )
        (dataset,) = dataset.values()
    if getattr(dataset, "format", {"type": "custom"})["type"] == "custom":
        return iter(dataset)
    return dataset.with_format("arrow").iter(_ROWS_AT_ONCE)


def _unwrapped(data: Any) -> Any:
    """Other libraries' containers as the plainer ones that they stand for. Other data stays."""
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # A lazy Polars frame.
        return data.collect()
    if shapes.is_hugging_face(data):
        return _from_hugging_face(data)
    if is_arrow_column(data):
        data = to_array(data)
        return pa.Table.from_struct_array(data) if pa.types.is_struct(data.type) else data
    return untensored(data)


def _to_table(batch: Any, converter: Converter, gaps: bool) -> pa.Table:
    if isinstance(batch, pa.Table | pa.RecordBatch):
        return batch if isinstance(batch, pa.Table) else pa.Table.from_batches([batch])
    if isinstance(batch, _KeyedVectors):
        return converter.from_keyed_vectors(batch.vectors)
    if (stream := _as_stream(batch)) is not None:
        return pa.RecordBatchReader.from_stream(stream).read_all()
    if shapes.has_index(batch):
        return converter.from_pandas(batch)
    if shapes.has_polars_objects(batch):
        return converter.from_columns((series.name, series) for series in batch.get_columns())
    if isinstance(batch, Mapping):
        return converter.from_columns(batch.items())
    if isinstance(batch, np.ndarray) and batch.dtype.names:
        return converter.from_columns((name, batch[name]) for name in batch.dtype.names)
    if shapes.is_matrix(batch):
        return converter.from_columns([("vector", batch)])
    if isinstance(batch, list | tuple):
        return converter.from_records(batch, gaps)
    if isinstance(batch, np.ndarray):
        expected = "(rows, dimensions), one vector for each row"
        raise check.wrong("the shape of data", batch.shape, expected)
    expected = "an Arrow stream, a data frame, a dict of columns, dicts, a matrix, or a path"
    raise check.wrong("the type of data", type(batch), expected)


def _is_batch(item: Any) -> bool:
    """Whether an item of a list or an iterator holds several rows."""
    nested = isinstance(item, list) and bool(item) and shapes.fields_of(item[0]) is not None
    return nested or shapes.is_tabular(item) or shapes.has_index(item) or shapes.is_matrix(item)


def _batches(data: Any) -> Iterator[Any]:
    """At least one."""
    if isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1:
        data = data.tolist()  # Such as the values of a pandas column of vectors.
    whole = isinstance(data, Mapping | np.ndarray | bytes) or is_arrow_column(data)
    whole = whole or shapes.has_index(data) or shapes.has_polars_objects(data)
    if whole or not isinstance(data, Iterable):
        yield data
        return
    items = iter(data)
    start = list(islice(items, 1))
    items = chain(start, items)
    first = start[0] if start else None
    listed = isinstance(data, list | tuple)
    single = shapes.is_record(first) or (listed and isinstance(first, Mapping))
    if not single and _is_batch(first):
        yield from map(_unwrapped, items)
    elif listed or not start:
        yield list(items)
    else:
        while batch := list(islice(items, _ROWS_AT_ONCE)):
            yield batch


def _tables(
    batches: Iterable[Any], types: Mapping[str, pa.DataType], gaps: bool, skips: bool
) -> Iterator[pa.Table]:
    first_row = 0
    for batch in batches:
        converter = Converter(types, first_row, {} if skips else None)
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


def _read(
    data: Any,
    reading: Reading = _PLAIN_READING,
    columns: Collection[str] | None = None,
    gaps: bool = False,
) -> Data:
    """A dict from key to vector is recognized only if `columns`, the table's, are given."""
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(map(shapes.is_path, paths)):
        return Data(reading.options, paths=[check.path("data", path) for path in paths])
    data = _unwrapped(data)
    if (stream := _as_stream(data)) is not None:
        return Data(reading.options, streams=_pieces([stream]))

    def classified(batch: Any) -> Any:
        if columns is not None and shapes.is_keyed_vectors(batch, columns):
            return _KeyedVectors(batch)
        return [batch] if shapes.is_one_row(batch, reading.types) else batch

    is_row = not isinstance(data, Mapping) and shapes.is_record(data)
    batches = map(classified, _batches([data] if is_row else data))
    first = next(batches)
    return Data(
        reading.options,
        streams=_pieces(_tables(chain([first], batches), reading.types, gaps, reading.skips)),
        is_matrix=isinstance(first, _KeyedVectors) or shapes.is_matrix(first),
        marks_problems=reading.skips,
    )


def rows(
    data: Any,
    reading: Reading = _PLAIN_READING,
    schema: pa.Schema | None = None,
    gaps: bool = False,
    named: Sequence[str] = (),
) -> Data:
    """`schema` is the table's, and `named` the columns that the caller has named for a new one.

    With `gaps`, a dict that lacks a column has null there.
    """
    if schema is None:
        has_columns = any(shapes.has_integer_column(data, name) for name in named)
        return _read(data, reading, None if has_columns else (), gaps)
    types = dict(zip(schema.names, schema.types, strict=True))
    return _read(data, Reading(reading.options, types), types, gaps)


def is_one_key(value: Any, primary_key: list[str]) -> bool:
    """Whether this is a single key: a lone value or row, or a lone tuple for a compound key."""
    if len(primary_key) > 1 and isinstance(value, tuple) and value:
        return not isinstance(value[0], tuple | list)
    return shapes.is_record(value) or (
        not shapes.is_tabular(value) and shapes.is_single_value(value)
    )


def _key_values(values: Any) -> Any:
    """The values of a key of one column, out of rows of one cell or out of batches of values."""
    if isinstance(values, np.ndarray) and values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    if not isinstance(values, list) or not values or shapes.is_single_value(values[0]):
        return values
    if all(isinstance(row, tuple | list) and len(row) == 1 for row in values):
        return [row[0] for row in values]
    if all(shapes.is_array(v, 1) or is_arrow_column(v) or shapes.has_index(v) for v in values):
        return list(chain.from_iterable(map(to_array, values)))
    return values


def _key_rows(values: Any, primary_key: list[str]) -> Any:
    """Keys in any form, as rows that have the key's columns."""
    if is_pandas(values, "MultiIndex") and set(values.names) == set(primary_key):
        return values.to_frame(index=False)
    values = _unwrapped(values)
    if shapes.is_tabular(values):
        return values
    if shapes.is_array(values, 0):
        values = values[()]
    if is_one_key(values, primary_key):
        values = [values]
    elif not hasattr(values, "dtype") and not is_arrow_column(values):
        values = list(values)
    first = values[0] if isinstance(values, list) and values else None
    # A named tuple goes by position, as any tuple does, unless it has the key's columns.
    named = shapes.fields_of(first)
    if shapes.is_tabular(first) or (named is not None and named.keys() >= set(primary_key)):
        return values
    if len(primary_key) == 1:
        return {primary_key[0]: _key_values(values)}
    for row, key in enumerate(values):
        if not isinstance(key, tuple | list | np.ndarray) or len(key) != len(primary_key):
            raise check.wrong(f"key {row}", key, f"a tuple ({', '.join(primary_key)})")
    return {name: [key[i] for key in values] for i, name in enumerate(primary_key)}


def keys(values: Any, primary_key: list[str]) -> Data:
    if len(primary_key) == 1 and type(values) is list and values and type(values[0]) in (int, str):
        # For a few plain keys, ruling out the other forms would take as long as converting them.
        table = Converter().from_columns([(primary_key[0], values)])
        return Data(_PLAIN_READING.options, streams=_pieces([table]))
    # For a table without a key, the engine refuses, naming the cause.
    return _read(_key_rows(values, primary_key) if primary_key else {"key": []})


def keys_by_query(lists: Any, primary_key: list[str]) -> tuple[Data, list[int]]:
    """The keys of all the queries end to end, and how many each has. A null has none."""
    lists = to_array(lists) if is_arrow_column(lists) else untensored(lists)
    if shapes.is_array(lists, 2) and len(primary_key) == 1:
        return keys(lists.reshape(-1), primary_key), [lists.shape[1]] * len(lists)
    if isinstance(lists, pa.ChunkedArray):
        lists = lists.combine_chunks()
    if isinstance(lists, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        counts = [n or 0 for n in lists.value_lengths().to_pylist()]
        return keys(lists.flatten(), primary_key), counts
    expected = "a list of keys for each query; to keep the same keys from all of them, use where"
    if shapes.is_tabular(lists) or is_one_key(lists, []):
        raise check.wrong("exclude", lists, expected)
    each: list[Any] = [[] if is_missing(own) else _unwrapped(own) for own in lists]
    for own in each:
        if not isinstance(own, list | np.ndarray) and is_one_key(own, primary_key):
            raise check.wrong("an item of exclude", own, expected)
    if primary_key and any(map(shapes.is_tabular, each)):
        tables = list(_tables((_key_rows(own, primary_key) for own in each), {}, False, False))
        return Data(_PLAIN_READING.options, streams=_pieces(tables)), list(map(len, tables))
    if each and all(shapes.is_array(own, 1) and own.dtype == each[0].dtype for own in each):
        return keys(np.concatenate(each), primary_key), [len(own) for own in each]
    each = [own if isinstance(own, list) else list(own) for own in each]
    return keys(list(chain.from_iterable(each)), primary_key), [len(own) for own in each]


def query_array(queries: Any) -> npt.NDArray[np.float32] | None:
    """One vector or a matrix. None for a column, a table or a file, which the engine reads."""
    if type(queries) is np.ndarray and queries.dtype is _FLOAT32 and 0 < queries.ndim <= 2:
        flags = queries.flags
        if flags.c_contiguous and flags.aligned:  # The engine reads this as it is.
            return queries
    if not isinstance(queries, np.ndarray):
        if isinstance(queries, pa.ListScalar):
            queries = queries.values
        if isinstance(queries, Iterator) and not shapes.is_tabular(queries):
            queries = list(queries)
        elif shapes.is_path(queries) or shapes.is_tabular(queries) or _is_list_column(queries):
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
    except CONVERSION_ERRORS:
        raise InvalidArgumentError("the queries are not vectors of one length") from None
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
    return _read({"query": queries} if _is_list_column(queries) else queries)
