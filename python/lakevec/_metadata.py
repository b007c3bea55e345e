"""A document's metadata as JSON, and conditions on one key of it, wherever that key is kept."""

import datetime as dt
import json
import math
import re
import uuid
from collections.abc import Mapping
from decimal import Decimal
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from lakevec import _arguments as check
from lakevec._conditions import Condition, all_of, any_of, negated, quoted

# The start of a JSON list without spaces, and any number of its items.
_EARLIER_ITEMS = r'^\[(?:(?:"(?:[^"\\]|\\.)*"|[^",\[\]{}]+),)*'


def plain(value: Any) -> Any:
    """The value as JSON can hold it. A filter could not read NaN or an integer of over 64 bits."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dt.date | dt.time):
        return value.isoformat() if value == value else None  # pandas' NaT differs from itself.
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    too_large = isinstance(value, int) and not -(2**63) <= value < 2**64
    return str(value) if too_large or isinstance(value, uuid.UUID | PurePath) else value


def _comparable(value: Any) -> Any:
    """As `plain`, but a time with a zone stays one, since its text does not sort by its instant."""
    return value if isinstance(value, dt.datetime) and value.tzinfo else plain(value)


def column_value(value: Any) -> Any:
    """A column would keep NaN, which is pandas' missing value, and sort it above every number."""
    return None if isinstance(value, float | np.floating) and math.isnan(value) else value


class ColumnKey:
    """A key that has a column of its own. A document without a value passes only `is_null`."""

    def __init__(self, field: pa.Field) -> None:
        self._column = quoted(field.name)
        self._is_text = pa.types.is_string(field.type)
        self._is_list = pa.types.is_list(field.type)

    def is_null(self) -> Condition:
        return Condition(f"{self._column} IS NULL")

    def is_empty(self) -> Condition:
        if self._is_text or self._is_list:
            return Condition(f"coalesce(length({self._column}), 0) = 0")
        return self.is_null()

    def compares(self, sign: str, value: Any) -> Condition:
        return Condition(f"{self._column} {sign} ?", (value,))

    def is_among(self, values: list[Any]) -> Condition:
        return Condition(f"{self._column} IN ?", (values,))

    def text_passes(self, test: str, value: str) -> Condition:
        return Condition(test.format(self._column), (value,))

    def contains(self, value: Any) -> Condition:
        function = "contains" if self._is_text else "array_contains"
        return Condition(f"{function}({self._column}, ?)", (value,))


class JsonKey:
    """A key in a column of JSON objects. Its type may differ from one document to the next, and a
    value of another type than the condition's does not pass."""

    def __init__(self, column: str, key: str) -> None:
        self._text = f"({quoted(column)}->>?)"
        self._json = f"CAST({quoted(column)}->? AS VARCHAR)"
        self._pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        self._is_text = self._where(f"starts_with({self._json}, '\"')")

    def _where(self, sql: str, *values: Any) -> Condition:
        """The first ? of `sql` takes the key."""
        return Condition(sql, (self._pointer, *values))

    def _typed(self, test: str, like: Any, param: Any) -> Condition:
        """Applies `test` to the values that have the type of `like`."""
        if isinstance(like, dt.datetime):
            return self.text_passes("TRY_CAST({} AS TIMESTAMPTZ) " + test, param)
        if isinstance(like, str):
            return self.text_passes("{} " + test, param)
        if not isinstance(like, int | float):
            raise check.wrong("a filter's value", like, "text, a number, a boolean or a date")
        if isinstance(like, bool):
            truth = f"CASE {self._json} WHEN 'true' THEN TRUE WHEN 'false' THEN FALSE END"
            return self._where(f"{truth} {test}", param)
        exact = "DECIMAL(38, 0)" if isinstance(like, int) and abs(like) >= 2**53 else "DOUBLE"
        number = self._where(f"TRY_CAST({self._text} AS {exact}) {test}", param)
        return all_of([number, negated(self._is_text)])

    def is_null(self) -> Condition:
        return self._where(f"{self._text} IS NULL")

    def is_empty(self) -> Condition:
        return any_of([self.is_null(), self._where(f"{self._json} IN ?", ['""', "[]"])])

    def compares(self, sign: str, value: Any) -> Condition:
        return self._typed(f"{sign} ?", _comparable(value), _comparable(value))

    def is_among(self, values: list[Any]) -> Condition:
        by_type: dict[type, list[Any]] = {}
        for value in map(_comparable, values):
            by_type.setdefault(type(value), []).append(value)
        # The largest of some integers decides whether a float can hold them all.
        return any_of(
            self._typed("IN ?", max(group, key=abs) if kind is int else group[0], group)
            for kind, group in by_type.items()
        )

    def text_passes(self, test: str, value: Any) -> Condition:
        return all_of([self._where(test.format(self._text), value), self._is_text])

    def contains(self, value: Any) -> Condition:
        """An item of a flat list, or a part of a text."""
        value = plain(value)
        if not isinstance(value, str | int | float):
            raise check.wrong("a filter's value", value, "text, a number, a boolean or a date")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        item = re.escape(json.dumps(value, ensure_ascii=False))
        # The engine's functions of lists do not take JSON.
        pattern = _EARLIER_ITEMS + item + r"(?:\.0)?[,\]]"
        in_list = self._where(f"regexp_matches({self._json}, ?)", pattern)
        if isinstance(value, str):
            return any_of([in_list, self.text_passes("contains({}, ?)", value)])
        return in_list


_SIGNS = {"$eq": "=", "$lt": "<", "$lte": "<=", "$gt": ">", "$gte": ">="}
_TEXT_TESTS = {
    "$like": "{} LIKE ?",
    "$ilike": "{} ILIKE ?",
    "$text": "contains({}, ?)",
    "$itext": "contains(lower({}), lower(?))",
}
_OTHERS = ("$ne", "$in", "$nin", "$between", "$exists", "$empty", "$contains", "$any", "$all")


def condition(key: ColumnKey | JsonKey, name: str, operator: str, value: Any) -> Condition:
    """The documents whose key `name` passes an operator, which is spelled as in LangChain."""
    subject = f"the value of {operator} for {name!r}"
    is_list = isinstance(value, list | tuple | set | frozenset | np.ndarray)
    if operator in ("$ne", "$nin"):
        return negated(condition(key, name, "$eq" if operator == "$ne" else "$in", value))
    if operator == "$eq" and value is None:
        return key.is_null()
    if operator in _SIGNS or operator == "$contains":
        if is_list or value is None or isinstance(value, Mapping):
            raise check.wrong(subject, value, "a single value")
        return key.compares(_SIGNS[operator], value) if operator in _SIGNS else key.contains(value)
    if operator in _TEXT_TESTS:
        return key.text_passes(_TEXT_TESTS[operator], check.text(subject, value))
    if operator in ("$exists", "$empty"):
        if not isinstance(value, bool):
            raise check.wrong(subject, value, "True or False")
        holds = key.is_empty() if operator == "$empty" else negated(key.is_null())
        return holds if value else negated(holds)
    if operator not in _OTHERS:
        known = ", ".join([*_SIGNS, *_OTHERS, *_TEXT_TESTS])
        raise check.wrong(f"the operator for {name!r}", operator, f"one of {known}")
    if not is_list:
        raise check.wrong(subject, value, "a list")
    if operator == "$between":
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise check.wrong(subject, value, "a list of the least and the greatest value")
        low, high = value
        return all_of([condition(key, name, "$gte", low), condition(key, name, "$lte", high)])
    if operator == "$in":
        present = [item for item in value if item is not None]
        return any_of([key.is_among(present)] + [key.is_null()] * (len(present) < len(value)))
    if operator == "$all" and len(value) == 0:  # Some stores pass every document, and some none.
        raise check.wrong(subject, value, "a list that is not empty")
    return (any_of if operator == "$any" else all_of)(map(key.contains, value))
