"""A LangChain `VectorStore` over a lakevec table. `import lakevec` does not load it."""

import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa

import lakevec
from lakevec import _arguments as check
from lakevec import _conditions
from lakevec._conditions import Condition
from lakevec._store import Store, share_of_best, sql
from lakevec.errors import InvalidArgumentError

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.runnables.config import run_in_executor
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"lakevec.langchain needs LangChain ({error}); run: pip install langchain-core",
        name=error.name,
    ) from None

__all__ = ["LakevecVectorStore"]

Mode: TypeAlias = Literal["vector", "keyword", "hybrid"]


def _checked_mode(mode: Mode) -> Mode:
    if mode not in get_args(Mode):
        raise check.wrong("mode", mode, '"vector", "keyword" or "hybrid"')
    return mode


class LakevecVectorStore(VectorStore):
    """Documents in a Paimon table: one that exists, or one that the first add makes.

    A new table has the columns `id`, `text`, `embedding`, one for each of `metadata_columns`, and
    `metadata`, which holds the other keys as JSON. Each add or delete is one atomic commit.

    Searches take `filter`, a dict such as {"source": "guide", "year": {"$gte": 2024}}; `where` and
    `params`, for SQL; `mode`, unless they are given a vector; and the keywords of `Table.search`,
    such as `recall`, `weights` and `group_by`. The asynchronous methods run in a thread.

    Args:
        path: The table's folder, s3://bucket/folder, or an open `Table`.
        embedding: The model, which must be the one that filled the table.
        metadata_columns: Keys that get typed columns, such as {"year": pa.int32()}. The other keys
            are kept as JSON in `json_column`. An existing table knows its own.
        text_column, vector_column: For a table that names them otherwise. The vector column is by
            default "embedding", or else the table's own.
        mode: Whether a query is searched for by its "vector", by its "keyword"s, or by both, which
            is "hybrid". In the last two, the store's first add gives the table a text index.
        language: As for `Table.add_text_index`. If it is given, a search adds the index too.
        storage_options: As for `lakevec.open`.
        metric, index, index_options, buckets, expected_rows, options: As for `lakevec.create`.
            They have no effect on an existing table.
    """

    def __init__(
        self,
        path: check.Path | lakevec.Table,
        embedding: Embeddings,
        *,
        metadata_columns: Mapping[str, pa.DataType] | None = None,
        text_column: str = "text",
        vector_column: str | None = None,
        json_column: str | None = "metadata",
        mode: Mode = "vector",
        language: str | None = None,
        storage_options: Mapping[str, Any] | None = None,
        metric: str | None = None,
        index: str | None = None,
        index_options: Mapping[str, Any] | None = None,
        buckets: int | None = None,
        expected_rows: int | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self._embedding = embedding
        self._mode = _checked_mode(mode)
        self._store = Store(
            "LangChain",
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
        )

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> "LakevecVectorStore":
        """Makes or opens a store and adds to it. `path` and other keywords are the store's."""
        store = cls(embedding=embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @property
    def table(self) -> lakevec.Table | None:
        """The table, for history, tags and SQL. None until this or another store has added."""
        return self._store.table

    def _documents(self, table: lakevec.Table, rows: pa.Table) -> list[Document]:
        return [
            Document(id=record.id, page_content=record.text, metadata=record.metadata)
            for record in self._store.records(table, rows)
        ]

    def _parse(self, table: lakevec.Table, filter: object) -> Iterator[Condition]:
        """The conditions of a `filter`, all of which must hold."""
        if not isinstance(filter, Mapping):
            raise check.wrong("filter", filter, "a dict of metadata values; SQL goes in `where`")
        for key, value in filter.items():
            if key in ("$and", "$or", "$not"):
                filters = value if isinstance(value, list | tuple) else [value]
                # An empty filter passes everything, which a deletion is unlikely to mean.
                if not filters or not all(filters):
                    raise check.wrong(key, value, "a list of filters, none of them empty")
                parts = [_conditions.all_of(self._parse(table, each)) for each in filters]
                joined = (_conditions.all_of if key == "$and" else _conditions.any_of)(parts)
                yield _conditions.negated(joined) if key == "$not" else joined
            elif check.text("a key of filter", key).startswith("$"):
                raise check.wrong("a key of filter", key, "a metadata key, $and, $or or $not")
            else:
                if not (isinstance(value, Mapping) and value):
                    value = {"$in" if isinstance(value, list | tuple | set) else "$eq": value}
                for operator, operand in value.items():
                    yield self._store.condition(table, key, operator, operand)

    def _filtered(
        self,
        table: lakevec.Table,
        filter: Mapping[str, Any] | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        **others: Any,
    ) -> dict[str, Any]:
        """The keywords, with `filter` and `where` as one condition."""
        conditions = () if filter is None else self._parse(table, filter)
        return _conditions.keywords([*sql(where, params), *conditions]) | others

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        batch_size: int | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """Adds documents, or replaces those with the same ids. One without an id gets a UUID.

        `batch_size`, which LangChain's `index` passes, has no effect. Other keywords are those of
        `Table.upsert`: `replace_where` swaps a source's old chunks for these in the same commit.
        """
        if isinstance(texts, str):
            raise check.wrong("texts", texts, "a list of texts")
        texts = list(texts)
        metadatas = metadatas or [{}] * len(texts)
        given = [uuid.uuid4() if id is None else id for id in ids or [None] * len(texts)]
        keys = [str(id) if isinstance(id, uuid.UUID) else id for id in given]
        for name, count in ("ids", len(keys)), ("metadatas", len(metadatas)):
            if count != len(texts):
                raise InvalidArgumentError(f"there are {len(texts)} texts, but {count} {name}")

        # Metadata is checked before the texts are embedded, which may cost money.
        values = self._store.metadata_values(metadatas)
        vectors = self._embedding.embed_documents(texts) if texts else []
        self._store.upsert(keys, texts, vectors, values, self._mode != "vector", kwargs)
        return keys

    def delete(
        self,
        ids: list[str] | None = None,
        *,
        filter: Mapping[str, Any] | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> bool:
        """Deletes by ids, or else by `filter` and `where`. With none of them, it refuses."""
        if (ids is None) == (not filter and where is None):
            raise InvalidArgumentError("give either ids, or a filter or where")
        if table := self.table:
            keys = None if ids is None else self._store.keys(table, ids)
            table.delete(keys, **self._filtered(table, filter, where, params, **kwargs))
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The documents that exist, in the order of the ids."""
        if (table := self.table) is None:
            return []
        rows = table.get(self._store.keys(table, ids), self._store.columns(table))
        return self._documents(table, rows)

    def _subject(self, query: str, mode: Mode | None = None, **search: Any) -> dict[str, Any]:
        """The keywords of a search, with the query's vector, its text, or both."""
        mode = _checked_mode(mode or self._mode)
        vector = None if mode == "keyword" else self._embedding.embed_query(query)
        return search | self._store.subject(vector, None if mode == "vector" else query)

    def _find(
        self, k: int, with_vectors: bool = False, /, **search: Any
    ) -> list[tuple[Document, Any]]:
        """Each hit, with its vector, or else with its distance or score."""
        if (table := self.table) is None:
            return []
        names, vector = self._store.columns(table), self._store.vector_column
        if "queries" in search:
            search.setdefault("vector", vector)
        columns = [*names, vector] if with_vectors else names
        hits = table.search(k=k, columns=columns, **self._filtered(table, **search))
        values = hits[vector if with_vectors else "_score" if "text" in search else "_distance"]
        documents = self._documents(table, hits.select(names))
        return list(zip(documents, values.to_pylist(), strict=True))

    def similarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """The score is the table's `_distance`, so less is nearer."""
        return self._find(k, queries=embedding, **kwargs)

    async def asimilarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        search = self.similarity_search_with_score_by_vector
        return await run_in_executor(None, search, embedding, k, **kwargs)

    def similarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """In the mode "vector" the score is `_distance`, so less is nearer. In the others it is
        `_score`, so more is better."""
        return self._find(k, **self._subject(query, **kwargs))

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        return [document for document, _ in self._find(k, queries=embedding, **kwargs)]

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return [document for document, _ in self.similarity_search_with_score(query, k, **kwargs)]

    def pages(self, query: str, size: int = 4, **kwargs: Any) -> Iterator[list[Document]]:
        """The hits of `similarity_search`, a page at a time. No document comes twice."""
        if (table := self.table) is None:
            return iter(())
        names = self._store.columns(table)
        search = self._filtered(table, **self._subject(query, **kwargs))
        pages = table.pages(search.pop("queries", None), size, columns=names, **search)
        return (self._documents(table, page) for page in pages)

    async def apages(
        self, query: str, size: int = 4, **kwargs: Any
    ) -> AsyncIterator[list[Document]]:
        pages = await run_in_executor(None, self.pages, query, size, **kwargs)
        while page := await run_in_executor(None, lambda: next(pages, None)):
            yield page

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        # The metric is looked up late, since it may be the search that first opens the table.
        return lambda distance: min(1.0, max(0.0, self._store.similarity(distance)))

    def _similarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """A hybrid score becomes its share of the most that the ranker can give."""
        hits = self.similarity_search_with_score(query, k, **kwargs)
        mode = kwargs.get("mode") or self._mode
        if mode == "vector":
            return [(hit, self._select_relevance_score_fn()(distance)) for hit, distance in hits]
        if mode == "keyword":
            return [(hit, score / (1 + score)) for hit, score in hits]
        return [(hit, share_of_best(score, kwargs)) for hit, score in hits]

    async def _asimilarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        search = self._similarity_search_with_relevance_scores
        return await run_in_executor(None, search, query, k, **kwargs)

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        **kwargs: Any,
    ) -> list[Document]:
        """Picks k of the `fetch_k` nearest: by cosine, near the query and far from each other."""
        hits = self._find(max(k, fetch_k), True, queries=embedding, **kwargs)
        vectors = [vector for _, vector in hits]
        picks = maximal_marginal_relevance(np.array(embedding), vectors, lambda_mult, k)
        return [hits[pick][0] for pick in picks]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        search = self._subject(query, **kwargs)
        if "text" not in search:
            vector = search.pop("queries")
            return self.max_marginal_relevance_search_by_vector(
                vector, k, fetch_k, lambda_mult, **search
            )
        hits = self._find(k, mmr=lambda_mult, candidates=max(k, fetch_k), **search)
        return [document for document, _ in hits]
