"""Hands a filter and its bound values to the engine, which parses it."""

import datetime as dt
import uuid
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from lakevec import _arguments as check
from lakevec._values import holds_polars_objects, is_missing, scalar_value, untensored
from lakevec.errors import InvalidArgumentError

# The engine's kinds of literal.
_NULL, _BOOLEAN, _NUMBER, _TEXT, _BYTES, _LIST = range(6)

# A kind and its contents. The commonest, which long lists hold, go bare: an integer, or UTF-8 text.
_Literal: TypeAlias = "int | bytes | tuple[int, bytes | list[_Literal]]"


def _numeral(number: Any) -> str:
    """In arithmetic, a numeral with an exponent is a DOUBLE, and any other is exact."""
    if isinstance(number, Decimal):
        return format(number, "f" if abs(number.adjusted()) < 100 else "")
    if isinstance(number, int):
        return str(number)
    # A large float prints rounded to 17 digits, which is another integer.
    text = str(int(number) if abs(number) <= 2**63 and number == int(number) else number)
    return text if "e" in text or not text[-1].isdigit() else f"{text}e0"


def literal(name: str, value: Any, in_list: bool = False) -> _Literal:
    if type(value) is int and -(2**63) <= value < 2**63:
        return value
    if isinstance(value, str):
        return value.encode(errors="surrogatepass")
    value = untensored(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, pa.Scalar):
        value = scalar_value(value)
    if is_missing(value) and not isinstance(value, float | np.floating):  # NaN is a number in SQL.
        return _NULL, b""
    if isinstance(value, bool | np.bool_):
        return _BOOLEAN, b"true" if value else b"false"
    if isinstance(value, np.number) and not isinstance(value, np.timedelta64):
        value = value.item()
    if isinstance(value, int | float | Decimal | np.floating):
        return _NUMBER, _numeral(value).encode()
    if isinstance(value, dt.date | dt.time):
        return _TEXT, value.isoformat().encode()
    if isinstance(value, np.datetime64 | uuid.UUID):
        return _TEXT, str(value).encode()
    if isinstance(value, dt.timedelta):
        return _TEXT, f"{value / dt.timedelta(microseconds=1):.3f} microseconds".encode()
    if isinstance(value, str):
        return literal(name, value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _BYTES, bytes(value)
    if in_list or isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise check.wrong(name, value, "a number, text, bytes, a date or a time, or a list of them")
    if hasattr(value, "to_arrow") and not holds_polars_objects(value):
        value = value.to_arrow()  # Iterating over a Polars series drops nanoseconds.
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iuU":
        value = value.tolist()
    return _LIST, [literal(name, item, in_list=True) for item in value]


def where(sql: str | None, params: object) -> tuple[bytes, list[_Literal]] | None:
    if params is not None and not isinstance(params, list | tuple):
        raise check.wrong("params", params, "a list, with one item for each ?")
    if sql is None:
        if params:
            raise InvalidArgumentError("params were given without a filter")
        return None
    literals = [literal(f"params[{i}]", value) for i, value in enumerate(params or [])]
    return check.text("the filter", sql).encode(), literals


def assignments(values: object) -> list[tuple[str, "str | _Literal"]]:
    """The `set` of an update: text is SQL, and anything else a value."""
    if not isinstance(values, Mapping):
        raise check.wrong("set", values, 'a dict, such as {"price": "price * 0.9"}')
    return [
        (
            check.text("a key of set", column),
            (check.text if isinstance(value, str) else literal)(f"set[{column!r}]", value),
        )
        for column, value in values.items()
    ]
