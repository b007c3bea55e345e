"""A LlamaIndex vector store over a lakevec table. `import lakevec` does not load it."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

import lakevec
from lakevec import _arguments as check
from lakevec import _conditions, _metadata
from lakevec._conditions import Condition
from lakevec._store import Record, Store, share_of_best, sql
from lakevec.errors import InvalidArgumentError

try:
    from llama_index.core.bridge.pydantic import PrivateAttr
    from llama_index.core.schema import BaseNode, MetadataMode, TextNode
    from llama_index.core.vector_stores.types import (
        BasePydanticVectorStore,
        FilterCondition,
        FilterOperator,
        MetadataFilter,
        MetadataFilters,
        VectorStoreQuery,
        VectorStoreQueryMode,
        VectorStoreQueryResult,
    )
    from llama_index.core.vector_stores.utils import metadata_dict_to_node, node_to_metadata_dict
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"lakevec.llama_index needs LlamaIndex ({error}); run: pip install llama-index-core",
        name=error.name,
    ) from None

__all__ = ["LakevecVectorStore"]

# The columns for a node's source document, and for all else that a node has, such as its links.
_SOURCE, _NODE = "ref_doc_id", "node_json"
# In a filter, these keys also mean the source document, unless a node has metadata of that name.
_SOURCE_ALIASES = ("doc_id", "document_id")

_OPERATORS = {
    "==": "$eq",
    "!=": "$ne",
    "<": "$lt",
    "<=": "$lte",
    ">": "$gt",
    ">=": "$gte",
    "in": "$in",
    "nin": "$nin",
    "any": "$any",
    "all": "$all",
    "contains": "$contains",
    "text_match": "$text",
    "text_match_insensitive": "$itext",
    "is_empty": "$empty",
}


def _node_json(node: BaseNode) -> str:
    """The node without its text, metadata and vector, which have columns."""
    bare = node.model_copy(update={"metadata": {}, "embedding": None})
    for name, related in (links := dict(node.relationships)).items():
        # A link repeats its target's metadata, which may hold what LlamaIndex cannot serialize.
        cleaned = [
            each.model_copy(update={"metadata": _metadata.plain(each.metadata)})
            for each in (related if isinstance(related, list) else [related])
        ]
        links[name] = cleaned if isinstance(related, list) else cleaned[0]
    bare.relationships = links
    parts = node_to_metadata_dict(bare, remove_text=isinstance(node, TextNode))
    return json.dumps({key: parts[key] for key in ("_node_type", "_node_content")})


def _has_empty_group(filters: MetadataFilters | MetadataFilter) -> bool:
    """An empty group passes every node, which a deletion is unlikely to mean."""
    return isinstance(filters, MetadataFilters) and (
        not filters.filters or any(map(_has_empty_group, filters.filters))
    )


def _node(record: Record) -> BaseNode:
    stored = record.others.get(_NODE)
    node = metadata_dict_to_node(json.loads(stored)) if stored else TextNode(id_=record.id)
    if isinstance(node, TextNode):
        node.set_content(record.text)
    node.metadata = record.metadata
    return node


class LakevecVectorStore(BasePydanticVectorStore):
    """Nodes in a Paimon table: one that exists, or one that the first `add` makes.

    Each add or delete is one atomic commit. The asynchronous methods run in a thread.

    Args:
        path: The table's folder, s3://bucket/folder, or an open `Table`.
        metadata_columns: Keys that get typed columns, such as {"year": pa.int32()}. The other keys
            are kept as JSON in `json_column`. An existing table knows its own.
        text_column, vector_column: For a table that names them otherwise. The vector column is by
            default "embedding", or else the table's own.
        text_index: Whether `add` gives the table a text index, which speeds up keyword searches.
        language: As for `Table.add_text_index`. If it is given, a search adds the index too.
        storage_options: As for `lakevec.open`.
        metric, index, index_options, buckets, expected_rows, options: As for `lakevec.create`.
            They have no effect on an existing table.
    """

    stores_text: bool = True
    # Being private keeps the storage options out of the model's repr and JSON.
    _store: Store = PrivateAttr()
    _text_index: bool = PrivateAttr()

    def __init__(
        self,
        path: check.Path | lakevec.Table,
        *,
        metadata_columns: Mapping[str, pa.DataType] | None = None,
        text_column: str = "text",
        vector_column: str | None = None,
        json_column: str | None = "metadata",
        text_index: bool = False,
        language: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        metric: str | None = None,
        index: str | None = None,
        index_options: Mapping[str, Any] | None = None,
        buckets: int | None = None,
        expected_rows: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(stores_text=True)
        self._text_index = text_index
        self._store = Store(
            "LlamaIndex",
            path,
            metadata_columns=metadata_columns,
            text_column=text_column,
            vector_column=vector_column,
            json_column=json_column,
            language=language,
            storage_options=storage_options,
            layout={
                "metric": metric,
                "index": index,
                "index_options": index_options,
                "buckets": buckets,
                "expected_rows": expected_rows,
                "options": options,
            },
            private_columns=(_SOURCE, _NODE),
        )

    @classmethod
    def class_name(cls) -> str:
        return "LakevecVectorStore"

    @property
    def table(self) -> lakevec.Table | None:
        """The table, for history, tags and SQL. None until this or another store has added."""
        return self._store.table

    @property
    def client(self) -> lakevec.Table | None:
        return self.table

    def add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        """Adds nodes, or replaces those with the same ids. It takes `commit_id`, `missing`,
        `replace_where` and `params` as `Table.upsert` does. LlamaIndex also passes on keywords
        that are meant for its other parts, so the rest have no effect."""
        if bare := [node.node_id for node in nodes if node.embedding is None]:
            raise InvalidArgumentError(f"the node {bare[0]!r} has no embedding")
        if (table := self.table) and not {_SOURCE, _NODE} <= set(table.schema.names):
            raise InvalidArgumentError(
                f"{table!r} needs the text columns {_SOURCE!r} and {_NODE!r} to take nodes; "
                "call its add_column for each"
            )
        ids = [node.node_id for node in nodes]
        values = self._store.metadata_values([node.metadata for node in nodes])
        values[_SOURCE] = [node.ref_doc_id for node in nodes]
        values[_NODE] = [_node_json(node) for node in nodes]
        texts = [node.get_content(MetadataMode.NONE) for node in nodes]
        vectors = [node.get_embedding() for node in nodes]
        known = kwargs.keys() & {"commit_id", "missing", "replace_where", "params"}
        keywords = {name: kwargs[name] for name in known}
        self._store.upsert(ids, texts, vectors, values, self._text_index, keywords)
        return ids

    def _condition(self, table: lakevec.Table, key: str, operator: str, value: Any) -> Condition:
        own = self._store.condition(table, key, operator, value)
        values = value if isinstance(value, list) else [value]
        if key not in _SOURCE_ALIASES or not all(isinstance(each, str) for each in values):
            return own
        lacks_key = self._store.condition(table, key, "$eq", None)
        by_source = self._store.condition(table, _SOURCE, operator, value)
        cases = [[lacks_key, by_source], [_conditions.negated(lacks_key), own]]
        return _conditions.any_of(map(_conditions.all_of, cases))

    def _filter(self, table: lakevec.Table, filter: MetadataFilters | MetadataFilter) -> Condition:
        if isinstance(filter, MetadataFilter):
            value = True if filter.operator == FilterOperator.IS_EMPTY else filter.value
            operator = _OPERATORS.get(filter.operator.value, filter.operator.value)
            return self._condition(table, filter.key, operator, value)
        parts = [self._filter(table, part) for part in filter.filters]
        if filter.condition == FilterCondition.NOT:
            return _conditions.negated(_conditions.any_of(parts))
        if filter.condition == FilterCondition.OR and parts:
            return _conditions.any_of(parts)
        return _conditions.all_of(parts)

    def _selection(
        self, table: lakevec.Table, node_ids: list[str] | None, filters: MetadataFilters | None
    ) -> list[Condition]:
        conditions = [self._filter(table, filters)] if filters and filters.filters else []
        if node_ids is not None:
            key = _conditions.quoted(self._store.key_column)
            conditions.append(Condition(f"{key} IN ?", (self._store.keys(table, node_ids),)))
        return conditions

    def get_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        """The nodes that have one of the ids and pass the filters, with their embeddings."""
        if (table := self.table) is None:
            return []
        vector = self._store.vector_column
        selection = _conditions.keywords(self._selection(table, node_ids, filters))
        rows = table.to_arrow([*self._store.columns(table), vector], **selection)
        nodes = {}
        for record in self._store.records(table, rows):
            nodes[record.id] = _node(record)
            nodes[record.id].embedding = record.others[vector]
        return [nodes[id] for id in (nodes if node_ids is None else node_ids) if id in nodes]

    def delete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        """Deletes the nodes that came from this document."""
        if table := self.table:
            table.delete(where=f"{_SOURCE} = ?", params=[ref_doc_id])

    def delete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        """Deletes the nodes that have one of the ids and pass the filters."""
        if node_ids is None and not (filters and filters.filters):
            raise InvalidArgumentError("give node_ids or filters; to delete all nodes, call clear")
        if filters and any(map(_has_empty_group, filters.filters)):
            raise InvalidArgumentError("the filters have an empty group, which passes every node")
        if table := self.table:
            table.delete(**_conditions.keywords(self._selection(table, node_ids, filters)))

    def clear(self) -> None:
        """Deletes every node. The table and its history stay."""
        if table := self.table:
            table.delete(where="TRUE")

    def _search(self, query: VectorStoreQuery, mmr_threshold: float | None) -> dict[str, Any]:
        """The keywords of `Table.search` for the query's mode."""
        mode, k = VectorStoreQueryMode(query.mode).value, query.similarity_top_k
        search: dict[str, Any] = {"k": k}
        by_vector, by_text = mode in ("default", "mmr"), mode in ("sparse", "text_search")
        if mode == "hybrid":
            alpha = 0.5 if query.alpha is None else query.alpha
            if not 0 <= alpha <= 1:
                raise check.wrong("alpha", alpha, "from 0, for keywords, to 1, for vectors")
            by_vector, by_text = alpha > 0, alpha < 1
            search["k"] = query.hybrid_top_k or k
            if by_vector and by_text:
                search["weights"] = [alpha, 1 - alpha]
                search["candidates"] = max(k, search["k"], query.sparse_top_k or 0)
        elif mode == "mmr":
            given = query.mmr_threshold if mmr_threshold is None else mmr_threshold
            search["mmr"] = 0.5 if given is None else given
        elif by_text:
            search["k"] = query.sparse_top_k or k
        elif not by_vector:
            raise check.wrong("the mode", mode, "default, hybrid, sparse, text_search or mmr")
        if by_vector and query.query_embedding is None:
            raise InvalidArgumentError(f"a query in the mode {mode} needs query_embedding")
        if by_text and query.query_str is None:
            raise InvalidArgumentError(f"a query in the mode {mode} needs query_str")
        vector = query.query_embedding if by_vector else None
        return search | self._store.subject(vector, query.query_str if by_text else None)

    def query(
        self,
        query: VectorStoreQuery,
        *,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        mmr_threshold: float | None = None,
        **kwargs: Any,
    ) -> VectorStoreQueryResult:
        """The best nodes, with similarities by which more is better.

        A retriever's `vector_store_kwargs` arrive here: `where` and `params` for SQL, and the
        keywords of `Table.search`, such as `recall` and `ranker`.
        """
        search = self._search(query, mmr_threshold) | kwargs
        if (table := self.table) is None:
            return VectorStoreQueryResult([], [], [])
        # An index's retriever passes an empty list of ids to mean all nodes.
        conditions = self._selection(table, query.node_ids or None, query.filters)
        if query.doc_ids:
            conditions.append(Condition(f"{_SOURCE} IN ?", (query.doc_ids,)))
        selection = _conditions.keywords(sql(where, params) + conditions)
        hits = table.search(columns=self._store.columns(table), **selection, **search)
        if "text" not in search:
            scores = [self._store.similarity(each) for each in hits["_distance"].to_pylist()]
        elif "queries" in search:
            scores = [share_of_best(each, search) for each in hits["_score"].to_pylist()]
        else:
            scores = hits["_score"].to_pylist()
        records = self._store.records(table, hits)
        return VectorStoreQueryResult(list(map(_node, records)), scores, [r.id for r in records])

    async def async_add(self, nodes: Sequence[BaseNode], **kwargs: Any) -> list[str]:
        return await asyncio.to_thread(self.add, nodes, **kwargs)

    async def aget_nodes(
        self, node_ids: list[str] | None = None, filters: MetadataFilters | None = None
    ) -> list[BaseNode]:
        return await asyncio.to_thread(self.get_nodes, node_ids, filters)

    async def adelete(self, ref_doc_id: str, **delete_kwargs: Any) -> None:
        await asyncio.to_thread(self.delete, ref_doc_id, **delete_kwargs)

    async def adelete_nodes(
        self,
        node_ids: list[str] | None = None,
        filters: MetadataFilters | None = None,
        **delete_kwargs: Any,
    ) -> None:
        await asyncio.to_thread(self.delete_nodes, node_ids, filters, **delete_kwargs)

    async def aclear(self) -> None:
        await asyncio.to_thread(self.clear)

    async def aquery(self, query: VectorStoreQuery, **kwargs: Any) -> VectorStoreQueryResult:
        return await asyncio.to_thread(self.query, query, **kwargs)
