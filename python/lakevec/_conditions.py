"""Builds filters for other libraries' sake. Names are quoted, and values are always bound."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Condition(NamedTuple):
    """A filter, in the order that `Table`'s methods take it."""

    where: str
    params: tuple[Any, ...] = ()


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _joined(word: str, conditions: Iterable[Condition], if_empty: str) -> Condition:
    parts = list(conditions)
    if len(parts) == 1:
        return parts[0]
    where = f" {word} ".join(f"({part.where})" for part in parts)
    return Condition(where or if_empty, tuple(value for part in parts for value in part.params))


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined("AND", conditions, "TRUE")


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined("OR", conditions, "FALSE")


def negated(condition: Condition) -> Condition:
    """Passes exactly the rows that `condition` does not, unlike SQL's NOT, which drops nulls."""
    return Condition(f"({condition.where}) IS NOT TRUE", condition.params)


def keywords(conditions: Iterable[Condition]) -> dict[str, Any]:
    """`where` and `params` for the rows that pass all the conditions."""
    parts = list(conditions)
    return all_of(parts)._asdict() if parts else {}
