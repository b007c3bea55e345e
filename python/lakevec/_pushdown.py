"""Scans on behalf of DuckDB and Polars, reading only the columns and rows that they may need.

Each library's filter is parsed into a tree of `_Call`s. The engine gets those parts that pass at
least the rows that the library would pass. The library's own filter then runs on what comes back,
so a part that is left out costs time, and never changes the result.
"""

import datetime as dt
import io
import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from lakevec._conditions import Condition, all_of, any_of, quoted
from lakevec.errors import InvalidArgumentError

if TYPE_CHECKING:
    import duckdb
    import polars as pl

    from lakevec.table import Table


class _Call(NamedTuple):
    function: str
    """Arrow's name for it."""
    arguments: list[Any]
    """Each is a `_Call`, a column's name, a `pyarrow.Scalar`, or None if it is anything else."""


_COMPARISONS = {
    "equal": "=",
    "not_equal": "<>",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}

_POLARS_FUNCTIONS = {
    "And": "and_kleene",
    "LogicalAnd": "and_kleene",
    "Or": "or_kleene",
    "LogicalOr": "or_kleene",
    "Eq": "equal",
    "NotEq": "not_equal",
    "Lt": "less",
    "LtEq": "less_equal",
    "Gt": "greater",
    "GtEq": "greater_equal",
    "IsNull": "is_null",
    "IsNotNull": "is_valid",
    "IsIn": "is_in",
    "IsBetween": "between",
}


def _bound(column: pa.DataType, constant: Any) -> Any:
    """The constant as a param, or None if the engine might compare it with the column otherwise."""
    if not isinstance(constant, pa.Scalar) or getattr(constant.type, "unit", None) == "ns":
        return None
    try:
        value = constant.as_py()
    except (OverflowError, ValueError):  # A date beyond Python's years.
        return None
    if isinstance(value, dt.datetime):
        # Polars rounds the finer side of a comparison, so the units must be the same.
        return value if constant.type == column and column.tz in (None, "UTC") else None
    if isinstance(value, float):
        # The engine has NaN above every number, as Polars does. Arrow passes fewer rows than that.
        return value if pa.types.is_float64(column) and math.isfinite(value) else None
    fits = {
        bool: pa.types.is_boolean,
        int: pa.types.is_integer,
        str: pa.types.is_string,
        dt.date: pa.types.is_date32,
    }.get(type(value))
    return value if fits and fits(column) else None


def _condition(node: Any, schema: pa.Schema) -> Condition | None:
    """A condition that passes every row that `node` does, or None if there is no useful one."""
    match node:
        case str() if pa.types.is_boolean(schema.field(node).type):
            return Condition(quoted(node))
        case _Call("and_kleene" | "and", arguments):
            known = [part for each in arguments if (part := _condition(each, schema))]
            return all_of(known) if known else None
        case _Call("or_kleene" | "or", arguments):
            known = [part for each in arguments if (part := _condition(each, schema))]
            return any_of(known) if len(known) == len(arguments) else None
        case _Call("if_else", [_, then, pa.Scalar(is_valid=False)]):  # How DuckDB spells IN.
            return _condition(then, schema)
        case _Call("is_valid", [str(name), *_]):
            return Condition(f"{quoted(name)} IS NOT NULL")
        # Arrow's is_null can be told to count NaN as null.
        case _Call("is_null", [str(name), *_]) if not pa.types.is_floating(schema.field(name).type):
            return Condition(f"{quoted(name)} IS NULL")
        case _Call("is_in", [str(name), pa.ListScalar(is_valid=True) as items]):
            values = [_bound(schema.field(name).type, item) for item in items.values]
            return None if None in values else Condition(f"{quoted(name)} IN ?", (values,))
        case _Call("between", [name, low, high]):
            ends = [_Call("greater_equal", [name, low]), _Call("less_equal", [name, high])]
            return _condition(_Call("and", ends), schema)
        case _Call(function, [str(name), constant]) if function in _COMPARISONS:
            if (value := _bound(schema.field(name).type, constant)) is not None:
                return Condition(f"{quoted(name)} {_COMPARISONS[function]} ?", (value,))
    return None


def _scan(table: "Table", columns: list[str] | None, tree: Any) -> pa.RecordBatchReader:
    with suppress(InvalidArgumentError, RecursionError):  # The filter may be beyond a limit.
        if condition := _condition(tree, table.schema):
            return table.scan(columns, *condition)
    return table.scan(columns)


def _parse_arrow(expression: Any, schema: pa.Schema) -> tuple[Any, list[str]]:
    """The tree of a `pyarrow.compute.Expression`, and the columns that it may read.

    pyarrow shows an expression's parts only in its pickled form, an Arrow file. That file's
    metadata lists them in prefix order, and its one row holds the constants. The metadata repeats
    keys, so it is whole only when it is printed.
    """
    unknown = None, schema.names
    if not all(name.isprintable() for name in schema.names):
        return unknown
    try:
        constants = pa.ipc.open_file(expression.__reduce__()[1][0]).get_batch(0)
    except pa.ArrowException:
        return unknown
    printed = constants.schema.to_string(truncate_metadata=False)
    stack, columns = [_Call("", [])], []
    lines = printed.partition("-- schema metadata --\n")[2].splitlines()
    entries = (line.removesuffix("'").partition(": '")[::2] for line in lines)
    for key, value in entries:
        if key == "call":
            stack.append(_Call(value, []))
        elif key == "end":
            call = stack.pop()
            stack[-1].arguments.append(call)
        elif key == "field_ref" and value in schema.names:
            stack[-1].arguments.append(value)
            columns.append(value)
        elif key == "nested_field_ref":  # A column and the path to one of its fields follow.
            column, *_ = (name for _, name in islice(entries, int(value)))
            stack[-1].arguments.append(None)
            columns.append(column)
        elif key == "literal":
            stack[-1].arguments.append(constants[int(value)][0])
        elif key == "options":
            stack[-1].arguments.append(constants[int(value)][0].get("value_set"))
        else:
            return unknown
    return (stack[0].arguments[0], columns) if len(stack[0].arguments) == 1 else unknown


@dataclass(frozen=True)
class _Scanner:
    """The part of `pyarrow.dataset.Scanner` that DuckDB uses. Arrow's own would read ahead on its
    threads, also after a query has had all the rows that it wants."""

    table: "Table"
    columns: list[str] | None
    filter: Any

    def to_reader(self) -> pa.RecordBatchReader:
        if self.filter is None:
            return self.table.scan(self.columns)
        schema = self.table.schema
        wanted = schema.names if self.columns is None else self.columns
        tree, tested = _parse_arrow(self.filter, schema)
        rows = _scan(self.table, list(dict.fromkeys([*wanted, *tested])), tree)
        batches = (
            passed
            for batch in rows
            for passed in pa.table(batch).filter(self.filter).select(wanted).to_batches()
        )
        return pa.RecordBatchReader.from_batches(pa.schema(map(rows.schema.field, wanted)), batches)


def relation(
    table: "Table", connection: "duckdb.DuckDBPyConnection | None"
) -> "duckdb.DuckDBPyRelation":
    import duckdb
    from pyarrow.dataset import Dataset

    class Source(Dataset):  # type: ignore[misc]
        """DuckDB gives its columns and filters only to a Dataset that is not also an Arrow stream,
        as `Table` is. No C++ dataset is behind this one, so the inherited methods would crash, and
        only DuckDB may ever hold it."""

        def __init__(self) -> None:
            pass

        @property
        def schema(self) -> pa.Schema:
            return table.schema

        def scanner(self, columns: list[str] | None = None, filter: Any = None) -> _Scanner:
            return _Scanner(table, columns, filter)

    return duckdb.from_arrow(Source(), connection=connection)


def _parse_polars(node: Any, expression: Callable[[Any], "pl.Expr"]) -> Any:
    """The tree of the JSON form of a Polars expression. `expression` reads that form back."""
    import polars as pl

    match node:
        case {"Column": str(name)}:
            return name
        case {"Literal": {"Scalar": _} | {"Dyn": _}}:
            constant = pl.select(expression(node)).to_series().to_arrow()[0]
            if isinstance(constant, pa.LargeListScalar):
                return constant.cast(pa.list_(constant.type.value_type))
            return constant
        case {"BinaryExpr": {"left": left, "op": str(function), "right": right}}:
            arguments = [left, right]
        case {"Function": {"input": arguments, "function": {"Boolean": function}}}:
            function = function if isinstance(function, str) else next(iter(function))
        case _:
            return None
    parsed = [_parse_polars(argument, expression) for argument in arguments]
    return _Call(_POLARS_FUNCTIONS.get(function, ""), parsed)


def lazy_frame(table: "Table") -> "pl.LazyFrame":
    import polars as pl
    from polars.io.plugins import register_io_source

    # The frame keeps these columns, even if the table gains others.
    schema = pl.DataFrame(table.schema.empty_table()).schema

    def expression(node: Any) -> pl.Expr:
        return pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")

    def source(
        columns: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        columns = schema.names() if columns is None else columns
        if predicate is None or limit is not None:  # Polars counts rows before it filters them.
            rows = table.scan(columns, limit=limit)
        else:
            tree = None
            # Not every expression has a JSON form, and a long one is nested too deeply to parse.
            with suppress(pl.exceptions.PolarsError, RecursionError):
                form = json.loads(predicate.meta.serialize(format="json"))
                tree = _parse_polars(form, expression)
            rows = _scan(table, columns, tree)
        for frame in map(pl.DataFrame, rows):
            yield frame if predicate is None else frame.filter(predicate)

    return register_io_source(source, schema=schema)
