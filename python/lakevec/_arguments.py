"""Checks the types of arguments, so that a mistake is named instead of failing in the bindings."""

import numbers
import operator
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import pyarrow as pa

from lakevec._native import core
from lakevec.errors import InvalidArgumentError

Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Iterable[str]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def wrong(name: str, value: object, expected: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{name} is {value!r:.80}; expected {expected}")


def path(name: str, value: Any) -> bytes:
    try:
        return os.fsencode(value)
    except (TypeError, UnicodeError):
        raise wrong(name, value, "a path") from None


def location(name: str, value: Any) -> str:
    """An absolute path or an S3 URI, for use after the working directory may have changed."""
    return os.fsdecode(core.resolve_location(path(name, value)))


def path_text(name: str, value: Any) -> str:
    return text(name, os.fsdecode(path(name, value)))


def binary(name: str, value: object) -> bytes:
    if not isinstance(value, bytes | bytearray | memoryview):
        raise wrong(name, value, "bytes")
    return bytes(value)


def integer(name: str, value: Any) -> int:
    if type(value) is int and 0 <= value < 2**29:  # The usual case, which Python compares quickest.
        return value
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong(name, value, "a whole number") from None
    if isinstance(value, bool) or abs(number) >= 2**63:
        raise wrong(name, value, "a whole number of at most 64 bits")
    return number


def optional_integer(name: str, value: object) -> int | None:
    return None if value is None else integer(name, value)


def optional_real(name: str, value: object) -> float | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Real):
        raise wrong(name, value, "a number")
    return float(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise wrong(name, value, "text")
    try:
        value.encode()
    except UnicodeError:
        raise wrong(name, value, "valid Unicode") from None
    return value


def data_type(name: str, value: object) -> object:
    """A column's type, given as an Arrow type or as SQL text."""
    return value if isinstance(value, pa.DataType) else text(name, value)


def optional_text(name: str, value: object) -> str | None:
    return None if value is None else text(name, value)


def names(name: str, value: object) -> list[str] | None:
    if value is None:
        return None
    if type(value) is not list:  # Each isinstance that fails is slow.
        if isinstance(value, str):
            return [text(name, value)]
        if not isinstance(value, Iterable):
            raise wrong(name, value, "a column's name, or a list of them")
    items = [*value]
    for item in items:
        if type(item) is not str or not item.isidentifier():  # An identifier is always valid text.
            text(f"an item of {name}", item)
    return items


def options(name: str, value: object) -> dict[str, str]:
    """Options, with their values as text in Paimon's spelling."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise wrong(name, type(value), "a dict")
    spelled = {}
    for key, item in value.items():
        if not isinstance(item, str | numbers.Real):
            raise wrong(f"the type of {name}[{key!r}]", type(item), "text, a number or a boolean")
        spelling = str(item).lower() if isinstance(item, bool) else str(item)
        spelled[text(f"a key of {name}", key)] = text(f"{name}[{key!r}]", spelling)
    return spelled


def secrets(name: str, value: object) -> dict[str, str]:
    """As `options`, but None leaves a key out, and no message shows a value."""
    if not isinstance(value, Mapping):
        return options(name, value)
    spelled: dict[str, str] = {}
    for key, item in value.items():
        try:
            spelled |= {} if item is None else options(name, {key: item})
        except InvalidArgumentError:
            raise InvalidArgumentError(
                f"{name}[{key!r}] must be text, a number or a boolean"
            ) from None
    return spelled


def size(name: str, value: object) -> int | None:
    """A size, converted to bytes."""
    if isinstance(value, str):
        value = core.parse_bytes(text(name, value), name)
    number = optional_integer(name, value)
    if number is not None and number < 1:
        raise InvalidArgumentError(f"{name} is {number}; it must be above 0")
    return number


def instant(name: str, value: object) -> int | None:
    """In milliseconds since 1970. As everywhere in Python, a time without a zone is local."""
    if value is None:
        return None
    if not isinstance(value, datetime):
        raise wrong(name, value, "a datetime")
    return (value.astimezone(UTC) - _EPOCH) // _MILLISECOND


def duration(name: str, value: object) -> int:
    """A timedelta, a number of seconds or text such as "5 s", in milliseconds."""
    if isinstance(value, str) and not value.strip().isdigit():  # Paimon would read milliseconds.
        return int(core.parse_millis(text(name, value), name))
    if isinstance(value, numbers.Real) and 0 <= float(value) < 1e12:
        return round(float(value) * 1000)
    if not isinstance(value, timedelta):
        raise wrong(name, value, 'a timedelta, a number of seconds, or text such as "5 s"')
    return value // _MILLISECOND


def age(name: str, value: object) -> int:
    """As `duration`, but whoever expires files older than 7 does not mean seconds."""
    if isinstance(value, numbers.Real):
        raise wrong(name, value, 'a timedelta, or text such as "7 d"')
    return duration(name, value)


def point_in_time(
    snapshot: int | None, tag: str | None, as_of: datetime | None
) -> tuple[int | None, str | None, int | None]:
    if isinstance(snapshot, str):
        raise wrong("snapshot", snapshot, f"a whole number; for a tag, pass tag={snapshot!r}")
    return (
        optional_integer("snapshot", snapshot),
        optional_text("tag", tag),
        instant("as_of", as_of),
    )


def index(
    vector: str | None, metric: str | None, kind: str | None, settings: Mapping[str, Any] | None
) -> tuple[str, str, str, dict[str, str]]:
    return (
        optional_text("vector", vector) or "",
        optional_text("metric", metric) or "",
        optional_text("index", kind) or "",
        options("index_options", settings),
    )
