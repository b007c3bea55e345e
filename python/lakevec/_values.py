"""Turns one column of Python's, NumPy's or pandas' values into an Arrow array, and changes none.

pyarrow takes a column's type from its first values and forces the others into it: a datetime after
a date loses its time, and 2.7 in a map of integers becomes 2. So it is given only values of one
kind, and nested values are assembled here. The engine then casts, and refuses any loss.
"""

import array as stdlib_array
import datetime as dt
import enum
import json
import sys
import uuid
from collections import deque
from collections.abc import Iterable, Mapping, Sequence, ValuesView
from decimal import Decimal
from functools import cache
from itertools import accumulate, chain
from pathlib import PurePath
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lakevec.errors import InvalidArgumentError

_NONE = type(None)
_FLOATS = (float, np.floating)
_DLPACK_CPU = 1
_DECIMAL_DIGITS = 38  # The most that Paimon allows.
_DECIMAL_PLACES = 9  # The least that a new column has, so that 9.5 does not shut out 9.99.
# pyarrow converts any mix within one of these sets exactly, or raises.
_SAFE_MIXES: list[set[type]] = [{str}, {bool}, {bytes}, {dt.date}]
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
    "lists": (list, tuple, set, frozenset, np.ndarray, ValuesView, range, deque),
}


def is_arrow_column(value: Any) -> bool:
    """Whether this is an array of Arrow or a series of Polars, or else exports itself as one."""
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return True
    if hasattr(value, "to_arrow"):
        return hasattr(value, "dtype")
    return hasattr(value, "__arrow_c_array__") and not hasattr(value, "column_names")


def is_tensor(value: object) -> bool:
    """Whether this is an array of a library such as PyTorch, JAX, TensorFlow, CuPy or xarray."""
    if hasattr(value, "detach") and hasattr(value, "numpy"):
        return True
    if not hasattr(value, "__array__") and not hasattr(value, "__dlpack__"):
        return False
    # NumPy would lose the nulls and the types of what pandas, Polars and Arrow hold.
    own = ("isna", "to_arrow", "__arrow_c_array__", "__arrow_c_stream__")
    return not isinstance(value, np.ndarray | np.generic) and not any(
        hasattr(value, name) for name in own
    )


def _exported(tensor: Any) -> npt.NDArray[Any]:
    if hasattr(tensor, "detach") and hasattr(tensor, "numpy"):
        tensor = tensor.detach().cpu()
        lacking = any(name in str(tensor.dtype) for name in ("bfloat", "float8"))  # In NumPy.
        return np.asarray((tensor.float() if lacking else tensor).numpy())
    if hasattr(tensor, "__dlpack_device__") and tensor.__dlpack_device__()[0] != _DLPACK_CPU:
        return np.from_dlpack(tensor, device="cpu")
    array = np.asarray(tensor) if hasattr(tensor, "__array__") else np.from_dlpack(tensor)
    # JAX adds bfloat16 and its like to NumPy, as types of the kind V.
    return array.astype(np.float32) if array.dtype.kind == "V" and not array.dtype.names else array


def untensored(value: Any) -> Any:
    """A tensor as a NumPy array, whatever its device and gradient. Other values stay."""
    if not is_tensor(value):
        return value
    try:
        return _exported(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidArgumentError(f"cannot read the tensor: {error}") from None


def is_missing(value: object) -> bool:
    """Whether this is None, or NaN, NA or NaT."""
    if isinstance(value, _FLOATS):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NaTType", "NAType")


def is_pandas(value: object, name: str) -> bool:
    """Whether it is an instance of that class of pandas."""
    # pandas may be absent, or half imported by another thread.
    return isinstance(value, getattr(sys.modules.get("pandas"), name, ()))


def holds_polars_objects(series: Any) -> bool:
    """Polars exports such a series as addresses, or as a type that Arrow does not have."""
    unexportable = ("Object", "Int128", "UInt128")
    return hasattr(series, "to_arrow") and str(getattr(series, "dtype", "")) in unexportable


def to_array(values: Any, known: pa.DataType | None = None, nan_is_null: bool = False) -> pa.Array:
    """`known` is the type of the table's column, which tells a map from a struct or a list."""
    values = untensored(values)
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if holds_polars_objects(values):
        return _from_objects(list(values), known, nan_is_null)
    if is_arrow_column(values):
        return values.to_arrow() if hasattr(values, "to_arrow") else pa.array(values)
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"expected a sequence of values, but found {type(values).__name__}")
    if isinstance(values, np.ndarray):
        return _from_numpy(values, known, nan_is_null)
    if hasattr(values, "isna"):
        return _from_pandas(values, known)
    return _from_objects(values if isinstance(values, list) else list(values), known, nan_is_null)


def _from_pandas(values: Any, known: pa.DataType | None) -> pa.Array:
    """From a series, an index or an array. pandas marks a missing value with NaN."""
    if is_pandas(values.dtype, "SparseDtype"):
        return _from_numpy(np.asarray(values), known, nan_is_null=True)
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
        elements = (array.A if isinstance(array, np.matrix) else array).reshape(-1)
        return pa.FixedSizeListArray.from_arrays(to_array(elements), array.shape[1])
    if array.ndim != 1:
        raise ValueError(f"its shape is {array.shape}; expected (rows,) or (rows, dimensions)")
    kind = array.dtype.kind
    if kind in "OT":
        return _from_objects(array.tolist(), known, nan_is_null)
    if kind in "US":  # pyarrow would end each value at its first NUL.
        return pa.array(array.tolist(), pa.string() if kind == "U" else pa.binary())
    if kind in "Mm":  # pyarrow ignores the 10 in a unit such as 10s, and has no hours or minutes.
        unit = np.datetime_data(array.dtype)[0]
        return pa.array(array.astype(f"{kind}8[{'s' if unit in ('h', 'm') else unit}]"))
    return pa.array(
        array.astype(array.dtype.newbyteorder("="), copy=False), from_pandas=nan_is_null
    )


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
    if isinstance(value, enum.Enum):
        return _plain(value.value, nan_is_null)
    if isinstance(value, uuid.UUID | PurePath):
        return str(value)
    if isinstance(value, stdlib_array.array):
        return np.asarray(value)
    if isinstance(value, float):
        return None if nan_is_null and value != value else value
    return None if is_missing(value) else value


def scalar_value(scalar: pa.Scalar) -> Any:
    """As `as_py`, which drops the nanoseconds of a time."""
    if scalar.is_valid and scalar.type == pa.time64("ns") and scalar.value % 1000 != 0:
        raise InvalidArgumentError(f"the time {scalar.cast(pa.string())} is finer than 1 µs")
    return scalar.as_py()


def _classes(values: list[Any]) -> set[type]:
    return set(map(type, values)) - {_NONE}


def _nan_marks_gaps(values: list[Any], classes: set[type], known: pa.DataType | None) -> bool:
    """NaN is a value among floats. Anywhere else it is pandas' mark of a missing one."""
    if not any(issubclass(cls, _FLOATS) for cls in classes):
        return False
    if known is not None:
        return not pa.types.is_floating(known)
    return len(classes) > 1 and not any(isinstance(v, _FLOATS) and v == v for v in values)


def _from_objects(values: list[Any], known: pa.DataType | None, nan_is_null: bool) -> pa.Array:
    classes = _classes(values)
    if _nan_marks_gaps(values, classes, known):
        values = [None if is_missing(value) else value for value in values]
        classes = _classes(values)
    if any(classes <= mix for mix in _SAFE_MIXES):
        return pa.array(values)
    if classes <= {int, float}:
        return _numbers(values, classes, known, nan_is_null)
    if (vectors := _as_vectors(values, classes, known, nan_is_null)) is not None:
        return vectors
    if len(classes) == 1:
        (cls,) = classes
        if cls is not np.timedelta64 and issubclass(cls, np.number):  # These keep their width.
            return pa.array(values, from_pandas=nan_is_null)
        if issubclass(cls, pa.Scalar) and len({v.type for v in values if v is not None}) == 1:
            return pa.array(values)
    if not classes <= {list, tuple, dict, dt.datetime, dt.time}:
        values = [_plain(value, nan_is_null) for value in values]
        classes = _classes(values)
        if (vectors := _as_vectors(values, classes, known, nan_is_null)) is not None:
            return vectors

    kinds = set(map(_kind_of, classes))
    if known == pa.string() and "dicts" in kinds:
        return _from_objects([_as_json(value) for value in values], known, nan_is_null)
    if isinstance(known, pa.MapType) and kinds <= {"dicts", "lists"}:
        return _maps(values, known, nan_is_null)
    if isinstance(known, pa.StructType) and "lists" in kinds:
        values = [_named(v, known) if isinstance(v, tuple) else v for v in values]
        kinds = set(map(_kind_of, _classes(values)))
    if len(kinds) > 1:
        raise TypeError(f"the values are a mix of {' and '.join(sorted(kinds))}")
    if kinds == {"dicts"}:
        return _structs(values, known, nan_is_null)
    if kinds == {"lists"}:
        return _lists(values, known, nan_is_null)
    if kinds == {"dates"}:
        return _moments(values, classes)
    if kinds == {"numbers"}:
        return _numbers(values, classes, known, nan_is_null)
    if kinds == {"durations"} and classes != {dt.timedelta}:
        return to_array(np.array([getattr(value, "asm8", value) for value in values], "m8"))
    if kinds == {"times"} and any(v is not None and v.tzinfo is not None for v in values):
        raise ValueError("a time of day cannot be stored with a time zone; remove its tzinfo")
    return pa.array(values)


def _numbers(
    values: list[Any], classes: set[type], known: pa.DataType | None, nan_is_null: bool
) -> pa.Array:
    if any(issubclass(cls, Decimal) for cls in classes):
        return _decimals(values, with_room=known is None)
    try:
        return pa.array(values, from_pandas=nan_is_null)
    except (OverflowError, pa.ArrowInvalid):
        present = [value for value in values if value is not None]
    if any(isinstance(value, float) for value in present):
        raise ValueError("a whole number beyond 2**53 cannot share a column with floats")
    if min(present) >= 0 and max(present) < 2**64:
        return pa.array(values, pa.uint64())
    return _decimals(values, with_room=False)


def _decimals(values: list[Any], with_room: bool) -> pa.Array:
    """`with_room` leaves space for later rows on both sides of the point."""
    exact = (
        Decimal(repr(v) if isinstance(v, float) else v) if v is not None else v for v in values
    )
    decimals = [None if number is None or number.is_nan() else number for number in exact]
    whole_digits = places = 0
    for number in filter(None, decimals):
        if not number.is_finite():
            raise ValueError(f"{number} cannot be stored as a decimal")
        whole_digits = max(whole_digits, number.adjusted() + 1)
        places = max(places, -int(number.as_tuple().exponent))
    if whole_digits + places > _DECIMAL_DIGITS:
        raise ValueError(f"the numbers need more than {_DECIMAL_DIGITS} digits; store them as text")
    if with_room:
        places = min(max(places, _DECIMAL_PLACES), _DECIMAL_DIGITS - whole_digits)
    return pa.array(decimals, pa.decimal128(_DECIMAL_DIGITS, places))


def _as_json(value: Any) -> Any:
    """A dict as text, as a JSON file would give it to a column of text. Other values stay."""

    def simpler(part: Any) -> Any:
        if isinstance(part, np.ndarray | np.generic):
            return part.tolist()
        if isinstance(part, dt.date | dt.time | Decimal | uuid.UUID):
            return str(part)
        raise TypeError(f"cannot store a value of the type {type(part).__name__} as JSON")

    if not isinstance(value, Mapping):
        return value
    return json.dumps(dict(value), ensure_ascii=False, allow_nan=False, default=simpler)


def _as_vectors(
    values: list[Any], classes: set[type], known: pa.DataType | None, nan_is_null: bool
) -> pa.Array | None:
    """The quick way for lists of floats, whose elements are too many to look at one by one."""
    if isinstance(known, pa.StructType):
        return None
    nan_is_null |= not pa.types.is_floating(getattr(known, "value_type", pa.float32()))
    if classes == {np.ndarray}:
        forms = {(value.dtype, value.ndim) for value in values if value is not None}
        dtype, ndim = forms.pop()
        plain = not forms and ndim == 1 and dtype.kind in "fiu" and dtype.isnative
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
