"""What the stores for LangChain and LlamaIndex share: a table of texts, metadata and vectors."""

import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

import lakevec
from lakevec import _arguments as check
from lakevec import _metadata
from lakevec._conditions import Condition
from lakevec.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError

# Paimon's scores of a distance, by which more is nearer.
_SIMILARITIES: dict[str, Callable[[float], float]] = {
    "cosine": lambda distance: 1 - distance,
    "l2": lambda distance: 1 / (1 + distance),
    "inner_product": lambda distance: -distance,
}


def share_of_best(score: float, search: Mapping[str, Any]) -> float:
    """A hybrid score as its share of the most that the search's ranker and weights can give."""
    weights = search.get("weights") or {}
    values = list(weights.values() if isinstance(weights, Mapping) else weights)
    most = (sum(values) + 2 - len(values)) / (61 if search.get("ranker", "rrf") == "rrf" else 1)
    return float(min(1.0, score / most))


class Record(NamedTuple):
    """A document, in neither framework's terms."""

    id: str
    text: str
    metadata: dict[str, Any]
    others: dict[str, Any]
    """The rest of its row, such as a search's `_distance`."""


class Store:
    """A table of documents, which the first `upsert` makes if there is none.

    The arguments are those of the frameworks' stores. `private_columns` are text columns that the
    framework keeps for itself, and `layout` has keywords for `lakevec.create`.
    """

    def __init__(
        self,
        framework: str,
        path: check.Path | lakevec.Table,
        *,
        metadata_columns: Mapping[str, pa.DataType] | None,
        text_column: str,
        vector_column: str | None,
        json_column: str | None,
        language: str | None,
        storage_options: Mapping[str, Any] | None,
        layout: Mapping[str, Any],
        private_columns: Sequence[str] = (),
    ) -> None:
        declared = metadata_columns or {}
        if not isinstance(declared, Mapping) or not all(
            isinstance(type, pa.DataType) for type in declared.values()
        ):
            raise check.wrong("metadata_columns", declared, 'a dict such as {"year": pa.int32()}')
        self.key_column = "id"
        self.text_column = check.text("text_column", text_column)
        self.vector_column = check.optional_text("vector_column", vector_column) or "embedding"
        self.language = language
        self._framework = framework
        self._infers_vector = vector_column is None
        self._json_column = check.optional_text("json_column", json_column)
        self._private_columns = private_columns
        self._declared = dict(declared)
        self._storage_options = storage_options
        self._layout = layout
        self._metric = "cosine"
        self._has_text_index = False
        self._table: lakevec.Table | None = None
        self._creating = threading.Lock()
        if isinstance(path, lakevec.Table):
            self._adopt(path)
        else:
            self._path = check.location("path", path)
            with suppress(NotFoundError):
                self._open()
        if taken := [key for key in declared if key in self._own_columns()]:
            raise InvalidArgumentError(
                f"metadata_columns has {taken[0]!r}, which is one of the store's own columns; "
                "give the key another name"
            )

    @property
    def table(self) -> lakevec.Table | None:
        """None until this or another store has added."""
        if self._table is None:
            with suppress(NotFoundError):
                self._open()
        return self._table

    def _own_columns(self) -> list[str]:
        names = [self.key_column, self.text_column, self._json_column, *self._private_columns]
        return [name for name in names if name] + [self.vector_column]

    def _open(self) -> lakevec.Table:
        return self._adopt(lakevec.open(self._path, storage_options=self._storage_options))

    def _adopt(self, table: lakevec.Table) -> lakevec.Table:
        schema, info = table.schema, table._describe()
        texts = [field.name for field in schema if pa.types.is_string(field.type)]
        vector = self.vector_column
        if self._infers_vector and vector not in schema.names:
            vector = info.vector or vector
        keys = [schema.field(name) for name in info.primary_key]
        problem = None
        if len(keys) != 1 or not (keys[0].name in texts or pa.types.is_integer(keys[0].type)):
            problem = f"its primary key is {info.primary_key}, not one column of text or integers"
        elif self.text_column not in texts:
            problem = f"it has no text column {self.text_column!r}; give text_column one of {texts}"
        elif vector not in schema.names:
            problem = f"it has no column {vector!r}; give vector_column one of {schema.names}"
        if problem:
            raise InvalidArgumentError(f"{table!r} is not a {self._framework} store: {problem}")
        if absent := [key for key in self._declared if key not in schema.names]:
            raise InvalidArgumentError(
                f"metadata_columns has {absent[0]!r}, which {table!r} lacks; "
                "call its add_column, and add again the documents that have the key"
            )
        metrics = {side.column: side.metric for side in info.side_indexes}
        own_metric = info.metric if info.vector == vector else None
        self._metric = own_metric or metrics.get(vector) or "cosine"
        self.key_column, self.vector_column = keys[0].name, vector
        if self._json_column not in texts:
            self._json_column = None
        self._table = table  # Last, since other threads read the fields above once they see it.
        return table

    def _create(self, dimension: int) -> lakevec.Table:
        columns = dict.fromkeys(self._own_columns()[:-1], pa.string()) | self._declared
        schema = pa.schema(columns | {self.vector_column: pa.list_(pa.float32(), dimension)})
        # Async adds come here together, and all but the first find that the table exists.
        with self._creating, suppress(AlreadyExistsError):
            lakevec.create(
                self._path,
                schema,
                primary_key=self.key_column,
                vector=self.vector_column,
                storage_options=self._storage_options,
                **self._layout,
            )
        return self._open()

    def ensure_text_index(self, table: lakevec.Table) -> None:
        with self._creating:
            if self._has_text_index:
                return
            try:
                table.add_text_index(self.text_column, self.language)
            except AlreadyExistsError:
                indexes = table._describe().text_indexes
                [found] = [index.language for index in indexes if index.column == self.text_column]
                if self.language is not None and self.language.strip().lower() != found:
                    raise InvalidArgumentError(
                        f"language is {self.language!r}, but the table's text index is for "
                        f"{found}; change it with store.table.add_text_index, replacing it"
                    ) from None
            self._has_text_index = True

    def columns(self, table: lakevec.Table) -> list[str]:
        """What `records` needs, which is all but the vectors."""
        return [
            field.name
            for field in table.schema
            if field.name != self.vector_column and not pa.types.is_fixed_size_list(field.type)
        ]

    def _metadata_columns(self, table: lakevec.Table) -> list[str]:
        own = self._own_columns()
        return [name for name in self.columns(table) if name not in own]

    def keys(self, table: lakevec.Table, ids: Iterable[Any]) -> list[Any]:
        """The frameworks' ids, which are text, in the type of the table's key."""
        ids = [ids] if isinstance(ids, str) else ids
        if pa.types.is_string(table.schema.field(self.key_column).type):
            return list(ids)
        try:
            return [int(id) if isinstance(id, str) else id for id in ids]
        except ValueError as error:
            raise InvalidArgumentError(
                f"the key {self.key_column!r} holds integers, so each id must be one ({error})"
            ) from None

    def records(self, table: lakevec.Table, rows: pa.Table) -> list[Record]:
        columns, records = self._metadata_columns(table), []
        for row in rows.to_pylist():
            id, text = str(row[self.key_column]), row[self.text_column] or ""
            try:
                metadata = {**json.loads(row.get(self._json_column) or "{}")}
            except (TypeError, ValueError):
                raise InvalidArgumentError(
                    f"the column {self._json_column!r} of document {id!r} is not a JSON object; "
                    "pass json_column=None to read it as a plain column"
                ) from None
            metadata |= {key: row[key] for key in columns if row.get(key) is not None}
            records.append(Record(id, text, metadata, row))
        return records

    def metadata_values(self, metadatas: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
        """The columns that hold these documents' metadata."""
        table = self.table
        columns = self._metadata_columns(table) if table else list(self._declared)
        values = {
            key: [_metadata.column_value(metadata.get(key)) for metadata in metadatas]
            for key in columns
        }
        if self._json_column:
            rest = [_json(row, metadata, columns) for row, metadata in enumerate(metadatas)]
            return values | {self._json_column: rest}
        if unknown := [key for metadata in metadatas for key in metadata if key not in columns]:
            raise InvalidArgumentError(
                f"the table has no column for the metadata key {unknown[0]!r}, and no json_column; "
                "add one of them with add_column, and open the store again"
            )
        return values

    def upsert(
        self,
        ids: Sequence[str],
        texts: Sequence[str],
        vectors: Sequence[Sequence[float]],
        values: Mapping[str, list[Any]],
        text_index: bool,
        keywords: Mapping[str, Any],
    ) -> None:
        """`values` are the other columns, and `keywords` those of `Table.upsert`."""
        table = self.table
        if not texts and not (table and keywords):
            return
        table = table or self._create(len(vectors[0]))
        if text_index:
            self.ensure_text_index(table)
        rows = {self.text_column: texts, self.vector_column: vectors, **values}
        table.upsert({self.key_column: self.keys(table, ids)} | rows, **keywords)

    def condition(self, table: lakevec.Table, name: str, operator: str, value: Any) -> Condition:
        """The documents whose metadata key `name` passes one of LangChain's operators."""
        columns = self._metadata_columns(table)
        key: _metadata.ColumnKey | _metadata.JsonKey
        if name in columns or (name in self._private_columns and name in table.schema.names):
            key = _metadata.ColumnKey(table.schema.field(name))
        elif name in self._own_columns():
            raise InvalidArgumentError(
                f"cannot filter by {name!r}, which might mean a metadata key or the store's own "
                "column; say which in SQL, with `where`"
            )
        elif self._json_column:
            key = _metadata.JsonKey(self._json_column, check.text("a filter's key", name))
        else:
            raise InvalidArgumentError(
                f"cannot filter by {name!r}: the table's metadata columns are {columns}"
            )
        return _metadata.condition(key, name, operator, value)

    def subject(self, vector: Sequence[float] | None, text: str | None) -> dict[str, Any]:
        """The keywords of `Table.search` for a vector, a text, or both."""
        table = self.table  # Opening it settles the columns' names.
        search = {} if vector is None else {"queries": vector, "vector": self.vector_column}
        if text is not None:
            search |= {"text": text, "text_column": self.text_column}
            # Without an index, the text would be read as English.
            if self.language is not None and table:
                self.ensure_text_index(table)
        return search

    def similarity(self, distance: float) -> float:
        return _SIMILARITIES[self._metric](distance)


def sql(where: str | None, params: Sequence[Any] | None) -> list[Condition]:
    """A caller's own filter, if there is one."""
    if params is not None and not isinstance(params, list | tuple):
        raise check.wrong("params", params, "a list, with one item for each ?")
    if where is None and params:
        raise InvalidArgumentError("params were given without `where`")
    return [] if where is None else [Condition(check.text("where", where), tuple(params or ()))]


def _json(row: int, metadata: Mapping[str, Any], columns: Sequence[str]) -> str:
    # A null in a column stands for an absent key, so an explicit None stays here.
    rest = {key: value for key, value in metadata.items() if key not in columns or value is None}
    try:
        return json.dumps(_metadata.plain(rest), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgumentError(
            f"the metadata of document {row} is not JSON ({error}); "
            "convert the value, or declare its key in metadata_columns"
        ) from None
