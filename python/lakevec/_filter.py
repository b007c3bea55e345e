"""Hands a filter and its bound values to the engine, which parses it."""

import datetime as dt
import uuid
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from lakevec import _arguments as check
from lakevec._values import holds_polars_objects, scalar_value, untensored
from lakevec.errors import InvalidArgumentError

# The engine's kinds of literal.
_NULL, _BOOLEAN, _NUMBER, _TEXT, _BYTES, _LIST = range(6)

_Literal: TypeAlias = "tuple[int, bytes | list[_Literal]]"


def _literal(name: str, value: Any, in_list: bool = False) -> _Literal:
    value = untensored(value)
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, pa.Scalar):
        value = scalar_value(value)
    if value is None:
        return _NULL, b""
    if isinstance(value, bool | np.bool_):
        return _BOOLEAN, b"true" if value else b"false"
    if isinstance(value, np.number) and not isinstance(value, np.timedelta64):
        value = value.item()
    # A large float prints rounded to 17 digits, which is another integer.
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**63:
        value = int(value)
    if isinstance(value, int | float | Decimal | np.floating):
        return _NUMBER, str(value).encode()
    if isinstance(value, dt.date | dt.time):
        return _TEXT, value.isoformat().encode()
    if isinstance(value, np.datetime64 | uuid.UUID):
        return _TEXT, str(value).encode()
    if isinstance(value, str):
        return _TEXT, value.encode(errors="surrogatepass")
    if isinstance(value, bytes | bytearray | memoryview):
        return _BYTES, bytes(value)
    if in_list or isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise check.wrong(name, value, "a number, text, bytes, a date or a time, or a list of them")
    if hasattr(value, "to_arrow") and not holds_polars_objects(value):
        value = value.to_arrow()  # Iterating over a Polars series drops nanoseconds.
    return _LIST, [_literal(name, item, in_list=True) for item in value]


def where(sql: str | None, params: object) -> tuple[bytes, list[_Literal]] | None:
    if params is not None and not isinstance(params, list | tuple):
        raise check.wrong("params", params, "a list, with one item for each ?")
    if sql is None:
        if params:
            raise InvalidArgumentError("params were given without a filter")
        return None
    literals = [_literal(f"params[{i}]", value) for i, value in enumerate(params or [])]
    return check.text("the filter", sql).encode(), literals
