"""Turns Python's, NumPy's and pandas' values into Arrow tables. The engine does the casting."""

import json
import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from lakevec import _arguments as check
from lakevec._shapes import fields_of, is_matrix_like
from lakevec._values import is_pandas, to_array
from lakevec.errors import InvalidArgumentError

CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def _cause(error: Exception, subject: str) -> str:
    """pyarrow's own messages speak of its conversions, which mean nothing to the caller."""
    is_foreign = isinstance(error, pa.ArrowException | OverflowError)
    return f"cannot store {subject}" if is_foreign else str(error)


def _range_metadata(index: Any) -> dict[str, str] | None:
    """What pyarrow writes for an unnamed index that is a range. None for any other index."""
    if index.nlevels > 1 or index.name is not None or index.dtype.kind not in "iu":
        return None
    if is_pandas(index, "RangeIndex") and len(index) > 1:
        bounds = {"start": index.start, "stop": index.stop, "step": index.step}
    elif not index.hasnans and np.array_equal(index, np.arange(len(index))):
        bounds = {"start": 0, "stop": len(index), "step": 1}
    else:
        return None
    return {"pandas": json.dumps({"index_columns": [{"kind": "range", "name": None, **bounds}]})}


def _index_columns(frame: Any) -> Iterator[tuple[str, Any]]:
    """The levels of the index, under the names that pyarrow gives them."""
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is not None and name not in list(frame.columns):
            yield str(name), values
        elif name is None or list(values) != list(frame[name]):
            yield f"__index_level_{level}__", values


def _kind(type: pa.DataType) -> str:
    """Values of one kind can share a column."""
    if pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type):
        return "a number"
    if pa.types.is_list(type) or pa.types.is_fixed_size_list(type):
        return (
            "a list"
            if pa.types.is_null(type.value_type)
            else f"a list, each {_kind(type.value_type)}"
        )
    if pa.types.is_timestamp(type):
        return "a timestamp with a zone" if type.tz else "a timestamp without a zone"
    name = str(type).partition("[")[0].partition("<")[0].rstrip("0123456789")
    return {"string": "text", "binary": "bytes", "bool": "a boolean"}.get(name, f"a {name}")


def _misfits(values: list[Any], known: pa.DataType | None) -> dict[int, str]:
    """The rows whose values are of another kind than the table's, or else than most."""
    kinds, misfits = {}, {}
    for row, value in enumerate(values):
        try:
            if (one := to_array([value], known, nan_is_null=True)).null_count == 0:
                kinds[row] = _kind(one.type)
        except CONVERSION_ERRORS as error:
            misfits[row] = _cause(error, f"{value!r:.60}")
    counts = Counter(kinds.values())
    usual = _kind(known) if known is not None else ""
    if counts and usual not in counts:
        usual = counts.most_common(1)[0][0]
    odd = (row for row, kind in kinds.items() if kind != usual and not usual.startswith(kind))
    return misfits | {row: f"expected {usual}, but found {values[row]!r:.60}" for row in odd}


@dataclass
class Converter:
    """Makes one table. Rows that Arrow cannot hold are errors, or else noted in `problems`."""

    types: Mapping[str, pa.DataType] = field(default_factory=dict)
    """The types of the table's columns, as far as they are known."""
    first_row: int = 0
    problems: dict[int, str] | None = None

    def from_columns(self, columns: Iterable[tuple[Any, Any]]) -> pa.Table:
        names: list[str] = []
        arrays: list[pa.Array] = []
        for name, values in columns:
            # pandas numbers the columns that it makes of a matrix.
            name = str(name) if isinstance(name, numbers.Integral) else name
            names.append(check.text("a column's name", name))
            arrays.append(self._column(name, values))
            if len(arrays[-1]) != len(arrays[0]):
                raise InvalidArgumentError(
                    f"column {name!r} has {len(arrays[-1])} rows, "
                    f"but {names[0]!r} has {len(arrays[0])}"
                )
        return pa.Table.from_arrays(arrays, names)

    def from_keyed_vectors(self, vectors: Mapping[Any, Any]) -> pa.Table:
        """As a series of pandas would be: the keys are its index, and tuples have a level each."""
        keys = list(vectors)
        width = len(keys[0]) if isinstance(keys[0], tuple) else 0
        for row, key in enumerate(keys if width else []):
            if not isinstance(key, tuple) or len(key) != width:
                raise check.wrong(f"key {self.first_row + row}", key, f"a tuple of {width}")
        levels = list(zip(*keys, strict=True)) if width else [keys]
        arrays = [self._column("embedding", list(vectors.values()))]
        arrays += [self._column("id", level) for level in levels]
        names = ["vector", *(f"__index_level_{level}__" for level in range(len(levels)))]
        return pa.Table.from_arrays(arrays, names)

    def from_records(self, rows: Sequence[Any], gaps: bool) -> pa.Table:
        """With `gaps`, a dict that lacks a column has null there."""
        records = []
        for row, given in enumerate(rows):
            if (record := given if type(given) is dict else fields_of(given)) is None:
                raise check.wrong(f"row {self.first_row + row}", given, "a dict")
            records.append(record)
        names = dict.fromkeys(name for record in records for name in record)
        for row, record in enumerate(records):
            if len(record) < len(names) and not gaps:
                name = next(name for name in names if name not in record)
                why = f"lacks column {name!r}, which other rows have; give it a value or None"
                if self.problems is None:
                    raise InvalidArgumentError(f"row {self.first_row + row} {why}")
                self.problems[row] = f"it {why}"
        return self.from_columns((n, [record.get(n) for record in records]) for n in names)

    def from_pandas(self, data: Any) -> pa.Table:
        """A frame or a series. What becomes of an unnamed index is for the engine to decide."""
        frame = data.to_frame() if is_pandas(data, "Series") else data
        metadata = _range_metadata(frame.index) if len(frame.columns) > 0 else None
        index = [] if metadata else list(_index_columns(frame))
        if is_matrix_like(data):
            first = frame.iloc[:, 0]
            holds_vectors = len(frame.columns) == 1 and first.dtype.kind not in "fiu"
            columns = [
                ("vector", first if holds_vectors or frame is not data else frame.to_numpy()),
                *index,
            ]
        else:
            columns = [*index, *frame.items()]
        return self.from_columns(columns).replace_schema_metadata(metadata)

    def _column(self, name: str, values: Any) -> pa.Array:
        known = self.types.get(name)
        try:
            return to_array(values, known)
        except CONVERSION_ERRORS as error:
            failure = error
        dtype = getattr(values, "dtype", None)
        has_objects = dtype == np.dtype(object) and getattr(values, "ndim", 1) == 1
        if not isinstance(values, list | tuple) and not has_objects:
            why = _cause(
                failure, f"values of the type {type(values).__name__ if dtype is None else dtype}"
            )
            raise InvalidArgumentError(f"column {name!r}: {why}") from None

        nan_is_null = hasattr(values, "isna")
        values = list(values)
        if self.problems is not None:
            for row, why in _misfits(values, known).items():
                values[row] = None
                self.problems.setdefault(row, f"column {name!r}: {why}")
        good, bad = 0, len(values) + 1
        middle = len(values)
        while good + 1 < bad:
            try:
                column = to_array(values[:middle], known, nan_is_null)
                good = middle
            except CONVERSION_ERRORS as error:
                failure, bad = error, middle
            middle = (good + bad) // 2
        if good == len(values):
            return column
        row, why = self.first_row + good, _cause(failure, f"{values[good]!r:.60}")
        raise InvalidArgumentError(f"row {row}, column {name!r}: {why}") from None
