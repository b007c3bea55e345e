"""Turns one column of Python's, NumPy's or pandas' values into an Arrow array, and changes none.

pyarrow takes a column's type from its first values and forces the others into it: a datetime after
a date loses its time, and 2.7 in a map of integers becomes 2. So it is given only values of one
kind, and nested values are assembled here. The engine then casts, and refuses any loss.
"""

import datetime as dt
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence, ValuesView
from decimal import Decimal
from functools import cache
from itertools import accumulate, chain
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakevec.errors import InvalidArgumentError

_NONE = type(None)
# pyarrow converts any mix within one of these sets exactly, or raises.
_SAFE_MIXES: list[set[type]] = [{int, float}, {str}, {bool}, {bytes}, {Decimal}, {dt.date}]
# The first class that a value is an instance of gives its kind.
_KINDS: dict[str, tuple[type, ...]] = {
    "booleans": (bool,),
    "durations": (dt.timedelta, np.timedelta64),
    "numbers": (int, float, Decimal),
    "text": (str,),
    "bytes": (bytes, bytearray, memoryview),
    "dates": (dt.date, np.datetime64),
    "times": (dt.time,),
    "dicts": (Mapping,),
    "lists": (list, tuple, set, frozenset, np.ndarray, ValuesView),
}


def is_tensor(value: object) -> bool:
    return hasattr(value, "detach") and hasattr(value, "numpy")


def untensored(value: Any) -> Any:
    """A PyTorch tensor as an array, whatever its device and gradient. Other values stay."""
    if not is_tensor(value):
        return value
    try:
        tensor = value.detach().cpu()
        lacking = any(name in str(tensor.dtype) for name in ("bfloat", "float8"))  # In NumPy.
        return (tensor.float() if lacking else tensor).numpy()
    except (RuntimeError, TypeError) as error:
        raise InvalidArgumentError(f"cannot read the tensor: {error}") from None


def is_pandas(value: object, name: str) -> bool:
    """Whether it is an instance of that class of pandas."""
    # pandas may be absent, or half imported by another thread.
    return isinstance(value, getattr(sys.modules.get("pandas"), name, ()))


def holds_polars_objects(series: Any) -> bool:
    """Polars exports such a series as the addresses of its objects."""
    return hasattr(series, "to_arrow") and str(getattr(series, "dtype", "")) == "Object"


def to_array(values: Any, known: pa.DataType | None = None, nan_is_null: bool = False) -> pa.Array:
    """`known` is the type of the table's column, which tells a map from a struct or a list."""
    values = untensored(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"expected a sequence of values, but found {type(values).__name__}")
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if holds_polars_objects(values):
        return _from_objects(list(values), known, nan_is_null)
    if hasattr(values, "to_arrow"):  # A Polars series.
        return values.to_arrow()
    if isinstance(values, np.ndarray):
        return _from_numpy(values, known, nan_is_null)
    if hasattr(values, "isna"):
        return _from_pandas(values, known)
    return _from_objects(values if isinstance(values, list) else list(values), known, nan_is_null)


def _from_pandas(values: Any, known: pa.DataType | None) -> pa.Array:
    """From a series, an index or an array. pandas marks a missing value with NaN."""
    categories = getattr(values.dtype, "categories", None)
    dtype = values.dtype if categories is None else categories.dtype
    # As categories, periods would reach the engine as plain integers.
    if dtype == np.dtype(object) or (categories is not None and dtype.name.startswith("period")):
        return _from_objects(list(values), known, nan_is_null=True)
    return pa.array(values)


def _from_numpy(array: npt.NDArray[Any], known: pa.DataType | None, nan_is_null: bool) -> pa.Array:
    if array.ndim == 2:
        if array.shape[1] == 0:
            raise ValueError("the vectors have no dimensions")
        return pa.FixedSizeListArray.from_arrays(to_array(array.reshape(-1)), array.shape[1])
    kind = array.dtype.kind
    if kind == "O" and array.ndim == 1:
        return _from_objects(array.tolist(), known, nan_is_null)
    if kind in "US":  # pyarrow would end each value at its first NUL.
        return pa.array(array.tolist(), pa.string() if kind == "U" else pa.binary())
    if kind in "Mm":  # pyarrow ignores the 10 in a unit such as 10s, and has no hours or minutes.
        unit = np.datetime_data(array.dtype)[0]
        return pa.array(array.astype(f"{kind}8[{'s' if unit in ('h', 'm') else unit}]"))
    return pa.array(array.astype(array.dtype.newbyteorder("="), copy=False))


@cache
def _kind_of(cls: type) -> str:
    for kind, classes in _KINDS.items():
        if issubclass(cls, classes):
            return kind
    if cls.__name__ == "Period":
        raise TypeError("Paimon has no type for periods; convert them with str or to_timestamp")
    raise TypeError(f"cannot store a value of the type {cls.__name__}")


def _plain(value: Any, nan_is_null: bool) -> Any:
    """The same value as an instance of one of the classes in `_KINDS`, or None."""
    value = untensored(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = None if np.ma.is_masked(value) else value[()]
    if isinstance(value, pa.Scalar):
        value = scalar_value(value)
    if isinstance(value, np.datetime64 | np.timedelta64):
        return None if np.isnat(value) else value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, float | Decimal):
        return None if nan_is_null and value != value else value
    return None if type(value).__name__ in ("NaTType", "NAType") else value


def scalar_value(scalar: pa.Scalar) -> Any:
    """As `as_py`, which drops the nanoseconds of a time."""
    if scalar.is_valid and scalar.type == pa.time64("ns") and scalar.value % 1000 != 0:
        raise InvalidArgumentError(f"the time {scalar.cast(pa.string())} is finer than 1 µs")
    return scalar.as_py()


def _from_objects(values: list[Any], known: pa.DataType | None, nan_is_null: bool) -> pa.Array:
    classes = set(map(type, values)) - {_NONE}
    if any(classes <= mix for mix in _SAFE_MIXES):
        return pa.array(values, from_pandas=nan_is_null)
    is_struct = isinstance(known, pa.StructType)
    if not is_struct and (vectors := _as_vectors(values, classes, nan_is_null)) is not None:
        return vectors
    if len(classes) == 1:
        (cls,) = classes
        if cls is not np.timedelta64 and issubclass(cls, np.number):  # These keep their width.
            return pa.array(values, from_pandas=nan_is_null)
        if issubclass(cls, pa.Scalar) and len({v.type for v in values if v is not None}) == 1:
            return pa.array(values)
    if not classes <= {list, tuple, dict, dt.datetime, dt.time}:
        values = [_plain(value, nan_is_null) for value in values]
        classes = set(map(type, values)) - {_NONE}

    kinds = set(map(_kind_of, classes))
    if isinstance(known, pa.MapType) and kinds <= {"dicts", "lists"}:
        return _maps(values, known, nan_is_null)
    if is_struct and "lists" in kinds:
        values = [_named(v, known) if isinstance(v, tuple) else v for v in values]
        kinds = set(map(_kind_of, set(map(type, values)) - {_NONE}))
    if len(kinds) > 1:
        raise TypeError(f"the values are a mix of {' and '.join(sorted(kinds))}")
    if kinds == {"dicts"}:
        return _structs(values, known, nan_is_null)
    if kinds == {"lists"}:
        return _lists(values, known, nan_is_null)
    if kinds == {"dates"}:
        return _moments(values, classes)
    if kinds == {"numbers"} and any(issubclass(cls, Decimal) for cls in classes):
        values = [Decimal(value) if isinstance(value, int) else value for value in values]
    if kinds == {"durations"} and classes != {dt.timedelta}:
        return to_array(np.array([getattr(value, "asm8", value) for value in values], "m8"))
    if kinds == {"times"} and any(v is not None and v.tzinfo is not None for v in values):
        raise ValueError("a time of day cannot be stored with a time zone; remove its tzinfo")
    return pa.array(values)


def _as_vectors(values: list[Any], classes: set[type], nan_is_null: bool) -> pa.Array | None:
    """The quick way for lists of floats, whose elements are too many to look at one by one."""
    if classes == {np.ndarray}:
        dtypes = {value.dtype for value in values if value is not None}
        dtype = dtypes.pop()
        plain = not dtypes and dtype.kind in "fiu" and dtype.isnative
        return pa.array(values, from_pandas=nan_is_null) if plain else None
    if not classes <= {list, tuple}:
        return None
    first = next((value[0] for value in values if value), None)
    if not isinstance(first, float):
        return None
    try:
        return pa.array(values, pa.list_(pa.float64()), from_pandas=nan_is_null)
    except (pa.ArrowException, OverflowError):
        return None


def _nulls(values: Sequence[Any]) -> pa.Array:
    return pa.array([value is None for value in values], pa.bool_())


def _offsets(rows: Sequence[Sequence[Any] | None]) -> pa.Array:
    """A null offset makes a null row."""
    starts = np.fromiter(
        accumulate((0 if row is None else len(row) for row in rows), initial=0), int
    )
    return pa.array(starts, pa.int32(), mask=np.array([*(row is None for row in rows), False]))


def _elements(row: Any) -> Sequence[Any] | None:
    if not isinstance(row, np.ndarray):
        return row if row is None or isinstance(row, list | tuple) else list(row)
    # tolist is quicker, but gives fine times as integers.
    return list(row) if row.dtype.kind in "Mm" else list(row.tolist())


def _lists(values: list[Any], known: pa.DataType | None, nan_is_null: bool) -> pa.Array:
    rows = [_elements(value) for value in values]
    elements = list(chain.from_iterable(filter(None, rows)))
    inner = _from_objects(elements, getattr(known, "value_type", None), nan_is_null)
    return pa.ListArray.from_arrays(_offsets(rows), _whole(inner))


def _maps(values: list[Any], known: pa.MapType, nan_is_null: bool) -> pa.Array:
    rows = [list(v.items()) if isinstance(v, Mapping) else _elements(v) for v in values]
    entries = [
        (entry["key"], entry["value"])
        if isinstance(entry, Mapping) and entry.keys() == {"key", "value"}
        else entry
        for entry in chain.from_iterable(filter(None, rows))
    ]
    for entry in entries:
        if not isinstance(entry, tuple | list) or len(entry) != 2:
            raise TypeError(f"expected a map's (key, value), but found {entry!r:.60}")
    keys = _from_objects([key for key, _ in entries], known.key_type, nan_is_null)
    if keys.null_count > 0:
        raise ValueError("the key of a map cannot be null")
    items = _from_objects([item for _, item in entries], known.item_type, nan_is_null)
    keys = _whole(keys) if entries else pa.array([], known.key_type)
    return pa.MapArray.from_arrays(_offsets(rows), keys, _whole(items))


def _named(fields: tuple[Any, ...], known: pa.StructType) -> dict[str, Any]:
    if len(fields) != known.num_fields:
        raise ValueError(f"expected {known.num_fields} fields, but found {fields!r:.60}")
    names = getattr(fields, "_fields", [field.name for field in known])
    return dict(zip(names, fields, strict=True))


def _structs(values: list[Any], known: pa.DataType | None, nan_is_null: bool) -> pa.Array:
    names = list(dict.fromkeys(chain.from_iterable(filter(None, values))))
    if not names:
        return pa.array([None if value is None else {} for value in values], pa.struct([]))
    types = {f.name: f.type for f in known} if isinstance(known, pa.StructType) else {}
    fields = []
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"a dict has the key {name!r}, so its column needs the type MAP")
        cells = [None if value is None else value.get(name) for value in values]
        fields.append(_whole(_from_objects(cells, types.get(name), nan_is_null)))
    return pa.StructArray.from_arrays(fields, names, mask=_nulls(values))


def _whole(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _moments(values: list[Any], classes: set[type]) -> pa.Array:
    """Dates and timestamps, in the finest unit that any has. A date among them is its midnight."""
    present = [value for value in values if value is not None]
    aware = {isinstance(v, dt.datetime) and v.utcoffset() is not None for v in present}
    if len(aware) > 1:
        raise ValueError("some timestamps have a time zone and others have none")
    if classes in ({dt.datetime}, {dt.date}):
        return pa.array(values)
    if not any(isinstance(v, dt.datetime) or _has_time_unit(v) for v in present):
        return to_array(np.array(values, "M8[D]"))

    nanos = [None if value is None else _nanoseconds(value) for value in values]
    fine = any(n % 1000 for n in filter(None, nanos)) or any(
        isinstance(value, np.datetime64) and value.dtype == "M8[ns]" for value in present
    )
    ticks = nanos if fine else [None if n is None else n // 1000 for n in nanos]
    return pa.array(ticks, pa.timestamp("ns" if fine else "us", "UTC" if True in aware else None))


def _has_time_unit(value: Any) -> bool:
    return isinstance(value, np.datetime64) and np.datetime_data(value.dtype)[0] not in "YMWD"


def _nanoseconds(value: Any) -> int:
    """Since 1970, in UTC if it has a zone. Python's integers cannot overflow, as NumPy's would."""
    value = getattr(value, "asm8", value)  # A pandas Timestamp is in UTC here.
    if isinstance(value, np.datetime64):
        seconds = value.astype("M8[s]")
        fraction = (value - seconds).astype("m8[ns]")
        if fraction != value - seconds:
            raise ValueError(f"{value} is finer than a nanosecond")
        return int(seconds.astype(np.int64)) * 10**9 + int(fraction.astype(np.int64))
    if not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    epoch = dt.datetime(1970, 1, 1, tzinfo=None if value.utcoffset() is None else dt.UTC)
    return int((value - epoch) // dt.timedelta(microseconds=1)) * 1000
