"""Tells what kind of thing a user has passed: a row, a batch of rows, a column or a matrix."""

import dataclasses
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from lakevec._values import (
    holds_polars_objects,
    is_arrow_column,
    is_missing,
    is_pandas,
    is_tensor,
    untensored,
)

CURSOR_METHODS = ("to_arrow_reader", "fetch_record_batch")  # DuckDB's, new and old.
_NUMBERS = (int, float, np.integer, np.floating)
# The names that the engine prefers for a new table's key.
_KEY_NAME = re.compile(r"((^|[_ -])(?i:id|key|pk|sku|uid|uuid)|Id|ID)$")


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def has_index(value: object) -> bool:
    return is_pandas(value, "DataFrame") or is_pandas(value, "Series")


def has_polars_objects(data: Any) -> bool:
    return hasattr(data, "get_columns") and any(map(holds_polars_objects, data.get_columns()))


def is_hugging_face(data: Any) -> bool:
    """Whether this is a dataset of Hugging Face, or a dict of its splits."""
    return hasattr(data, "with_format") and hasattr(data, "column_names")


def is_tabular(value: Any) -> bool:
    """Whether `value` has named columns. A series is a stream too, but has none."""
    if isinstance(value, Mapping | os.PathLike) or is_pandas(value, "DataFrame"):
        return True
    if hasattr(value, "dtype") or is_arrow_column(value):
        return False
    methods = ("__arrow_c_stream__", "collect_schema", "scanner", *CURSOR_METHODS)
    return any(hasattr(value, name) for name in methods) or is_hugging_face(value)


def is_array(value: Any, dimensions: int) -> bool:
    """Whether this is an array of NumPy or of another library, without named fields."""
    if is_tensor(value):
        return bool((value if hasattr(value, "ndim") else untensored(value)).ndim == dimensions)
    return isinstance(value, np.ndarray) and not value.dtype.names and value.ndim == dimensions


def is_vector(value: Any) -> bool:
    """A list goes by its two ends, since its elements are too many to look at."""
    if isinstance(value, list | tuple):
        ends = (value[0], value[-1]) if value else ()
        return bool(ends) and all(isinstance(x, _NUMBERS) and type(x) is not bool for x in ends)
    return is_array(value, 1) and (is_tensor(value) or value.dtype.kind in "fiu")


def is_single_value(value: Any) -> bool:
    if isinstance(value, str | bytes | bytearray | memoryview) or is_array(value, 0):
        return True
    return not (isinstance(value, Iterable) or is_tensor(value) or is_arrow_column(value))


def is_matrix_like(data: Any) -> bool:
    """Whether a pandas object is a matrix with an index: its columns have no names of their own."""
    if is_pandas(data, "Series"):
        return data.name is None
    return (
        is_pandas(data, "DataFrame")
        and len(data.columns) > 0
        and all(name == i for i, name in enumerate(data.columns))
    )


def is_matrix(batch: Any) -> bool:
    if isinstance(batch, list | tuple):
        # A tuple of numbers may as well be a row that starts with its key.
        first: Any = batch[0] if batch else None
        return is_vector(first) and (not isinstance(first, tuple) or isinstance(first[0], float))
    return is_array(batch, 2) or is_matrix_like(batch) or is_arrow_column(batch)


def fields_of(row: Any) -> Mapping[Any, Any] | None:
    """One row as a mapping, or None if it is no row.

    It may be a dict, a named tuple, a pair of a key and a vector, a dataclass, a Pydantic model or
    a row of pandas.
    """
    if isinstance(row, Mapping):
        return row
    if isinstance(row, tuple) and hasattr(row, "_fields"):
        return dict(zip(row._fields, row, strict=True))
    if isinstance(row, tuple) and len(row) == 2 and is_single_value(row[0]) and is_vector(row[1]):
        return {"id": row[0], "embedding": row[1]}
    if dataclasses.is_dataclass(row):
        return {field.name: getattr(row, field.name) for field in dataclasses.fields(row)}
    if hasattr(row, "model_dump"):
        return dict(row.model_dump())
    if is_pandas(row, "Series") and row.dtype == object and row.index.is_unique:
        # A series of vectors has no single values, and one of text has no vectors.
        has_single = any(is_single_value(cell) and not is_missing(cell) for cell in row)
        if has_single and any(map(is_vector, row)) and row.index.inferred_type == "string":
            return dict(row.items())
    return None


def is_record(value: object) -> bool:
    """A row has at least its key as a single value, where a batch has only columns."""
    fields = fields_of(value)
    return fields is not None and any(map(is_single_value, fields.values()))


def is_one_row(value: object, types: Mapping[str, pa.DataType]) -> bool:
    """As `is_record`, but not for whole columns beside which one value has strayed."""
    fields = fields_of(value)
    if fields is None or not is_record(fields):
        return False
    for name, cell in fields.items():
        if name in types and pa.types.is_primitive(types[name]) and not is_single_value(cell):
            return False
    has_matrix = any(
        is_array(cell, 2) or (isinstance(cell, list) and is_matrix(cell))
        for cell in fields.values()
    )
    return not has_matrix or is_single_value(fields.get("id", ()))


def _may_be_keys(name: object, numbers: Any) -> bool:
    """Integers that are not all zero may be keys, and so may whole floats under a key's name."""
    numbers = untensored(numbers)
    if isinstance(name, str) and _KEY_NAME.search(name):
        return all(not isinstance(x, _NUMBERS) or not x % 1 > 0 for x in numbers)
    return all(isinstance(x, int | np.integer) for x in numbers) and any(numbers)


def has_integer_column(data: Any, name: str) -> bool:
    """A dict from word to vector may have an entry of that name too, but it holds floats."""
    if not isinstance(data, Mapping) or not is_vector(data.get(name)):
        return False
    return np.asarray(untensored(data[name])).dtype.kind in "iu"


def is_keyed_vectors(data: Any, columns: Collection[str]) -> bool:
    """Whether this is a dict from key to vector, and not from a column's name to its numbers.

    `columns` are those of the table, if it exists. The keys may be any words, "id" among them.
    """
    if not isinstance(data, Mapping):
        return False
    vectors = {key: value for key, value in data.items() if not is_missing(value)}
    if not vectors or not all(map(is_vector, vectors.values())):
        return False
    names = {key.lower() for key in data if isinstance(key, str)}
    matching = names & {column.lower() for column in columns}
    if not names or (columns and not matching):
        return True
    if matching == names or (len(vectors) == 1 and names & {"embedding", "vector"}):
        return False
    has_floats = any(np.asarray(untensored(v)).dtype.kind == "f" for v in vectors.values())
    return has_floats and not any(_may_be_keys(*item) for item in vectors.items())
