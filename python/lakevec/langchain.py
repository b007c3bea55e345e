"""A LangChain `VectorStore` over a lakevec table. `import lakevec` does not load it."""

import json
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pyarrow as pa

import lakevec
from lakevec import _arguments as check
from lakevec.errors import AlreadyExistsError, InvalidArgumentError, NotFoundError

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

_OWN_COLUMNS = ("id", "text", "metadata", "embedding")

# Paimon's scores, which are then held to the range from 0 to 1 that LangChain expects.
_SCORES: dict[str, Callable[[float], float]] = {
    "cosine": lambda distance: 1 - distance,
    "l2": lambda distance: 1 / (1 + distance),
    "inner_product": lambda distance: -distance,
}


def _checked_mode(mode: Mode) -> Mode:
    if mode not in get_args(Mode):
        raise check.wrong("mode", mode, '"vector", "keyword" or "hybrid"')
    return mode


def _metadata_columns(table: lakevec.Table) -> list[str]:
    return [name for name in table.schema.names if name not in _OWN_COLUMNS]


def _document_columns(table: lakevec.Table) -> list[str]:
    return [name for name in table.schema.names if name != "embedding"]


def _other_metadata(row: int, metadata: Mapping[str, Any], columns: Sequence[str]) -> str:
    # A null in a column stands for an absent key, so an explicit None stays here.
    rest = {key: value for key, value in metadata.items() if key not in columns or value is None}
    try:
        return json.dumps(rest, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(
            f"the metadata of document {row} is not JSON ({error}); "
            "convert the value, or declare its key in metadata_columns"
        ) from None


def _documents(rows: pa.Table) -> list[Document]:
    documents = []
    for row in rows.to_pylist():
        id, text, rest = row.pop("id"), row.pop("text"), json.loads(row.pop("metadata") or "{}")
        metadata = rest | {key: value for key, value in row.items() if value is not None}
        documents.append(Document(id=id, page_content=text or "", metadata=metadata))
    return documents


def _predicate(
    table: lakevec.Table,
    filter: Mapping[str, Any] | None,
    where: str | None,
    params: Sequence[Any] | None,
) -> tuple[str | None, Sequence[Any] | None]:
    """`where` and `filter` as one predicate, and its params."""
    if filter is not None and not isinstance(filter, Mapping):
        raise check.wrong("filter", filter, "a dict of metadata values; SQL goes in `where`")
    if not filter:
        return where, params
    if params is not None and not isinstance(params, list | tuple):
        raise check.wrong("params", params, "a list, with one item for each ?")
    terms, values = [] if where is None else [f"({where})"], list(params or [])
    columns = _metadata_columns(table)
    for key, value in filter.items():
        if key not in columns:
            raise InvalidArgumentError(
                f"cannot filter by {key!r}: the table's metadata_columns are {columns}"
            )
        column = '"' + key.replace('"', '""') + '"'
        if value is None:
            terms.append(f"{column} IS NULL")
        else:
            terms.append(f"{column} {'IN' if isinstance(value, list | tuple | set) else '='} ?")
            values.append(value)
    return " AND ".join(terms), values


def _filtered(
    table: lakevec.Table,
    filter: Mapping[str, Any] | None = None,
    where: str | None = None,
    params: Sequence[Any] | None = None,
    **search: Any,
) -> dict[str, Any]:
    """A search's keywords, as `Table.search` takes them."""
    where, params = _predicate(table, filter, where, params)
    return {"where": where, "params": params, **search}


class LakevecVectorStore(VectorStore):
    """Documents in a Paimon table, which the first `add_texts` or `add_documents` makes.

    The table has the columns `id`, `text`, `embedding`, one for each of `metadata_columns`, and
    `metadata`, which holds the other keys as JSON. Each add or delete is one atomic commit.

    Searches take `filter`, a dict of the values that metadata columns must have (a list means any
    of its items, and None means no value); `where` and `params`, for SQL; `mode`, unless they are
    given a vector; and the keywords of `Table.search`, such as `recall`, `weights` and `group_by`.

    Args:
        path: The table's folder, or s3://bucket/folder.
        embedding: The model, which must be the one that filled the table.
        metadata_columns: The keys to filter by and their types, such as {"year": pa.int32()}.
            An existing table knows its own.
        mode: Whether a query is searched for by its "vector", by its "keyword"s, or by both, which
            is "hybrid". In the last two, the store's first add gives the table a text index.
        language: As for `Table.add_text_index`. If it is given, a search adds the index too.
        storage_options: As for `lakevec.open`.
        metric, index, index_options, buckets, expected_rows, options: As for `lakevec.create`.
            They have no effect on an existing table.
    """

    def __init__(
        self,
        path: check.Path,
        embedding: Embeddings,
        *,
        metadata_columns: Mapping[str, pa.DataType] | None = None,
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
        declared = metadata_columns or {}
        if not isinstance(declared, Mapping) or not all(
            isinstance(type, pa.DataType) for type in declared.values()
        ):
            raise check.wrong("metadata_columns", declared, 'a dict such as {"year": pa.int32()}')
        if taken := [key for key in declared if key in _OWN_COLUMNS]:
            raise InvalidArgumentError(
                f"metadata_columns has {taken[0]!r}, which is one of the store's own columns; "
                "give the key another name"
            )
        self._path = check.location("path", path)
        self._embedding = embedding
        self._declared = dict(declared)
        self._mode = _checked_mode(mode)
        self._language = language
        self._has_text_index = False
        self._storage_options = storage_options
        self._layout: dict[str, Any] = {
            "metric": metric,
            "index": index,
            "index_options": index_options,
            "buckets": buckets,
            "expected_rows": expected_rows,
            "options": options,
        }
        self._table: lakevec.Table | None = None
        self._creating = threading.Lock()
        self._metric = "cosine"
        with suppress(NotFoundError):
            self._open()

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
        if self._table is None:
            with suppress(NotFoundError):
                self._open()
        return self._table

    def _open(self) -> lakevec.Table:
        table = lakevec.open(self._path, storage_options=self._storage_options)
        names = table.schema.names
        if table.primary_key != ["id"] or not set(_OWN_COLUMNS) <= set(names):
            raise InvalidArgumentError(
                f"{table!r} is not a LangChain store: it has the columns {names} and the key "
                f"{table.primary_key}; expected {list(_OWN_COLUMNS)} and the key ['id']"
            )
        if absent := [key for key in self._declared if key not in names]:
            raise InvalidArgumentError(
                f"metadata_columns has {absent[0]!r}, which {table!r} lacks; "
                "call its add_column, and add again the documents that have the key"
            )
        self._metric = table.info().metric or "cosine"
        self._table = table
        return table

    def _create(self, dimension: int) -> lakevec.Table:
        columns = dict.fromkeys(("id", "text", "metadata"), pa.string()) | self._declared
        schema = pa.schema(columns | {"embedding": pa.list_(pa.float32(), dimension)})
        # Async adds come here together, and all but the first find that the table exists.
        with self._creating, suppress(AlreadyExistsError):
            lakevec.create(
                self._path,
                schema,
                primary_key="id",
                vector="embedding",
                storage_options=self._storage_options,
                **self._layout,
            )
        return self._open()

    def _ensure_text_index(self, table: lakevec.Table) -> None:
        with self._creating:
            if self._has_text_index:
                return
            try:
                table.add_text_index("text", self._language)
            except AlreadyExistsError:
                indexes = table.info().text_indexes
                [found] = [index.language for index in indexes if index.column == "text"]
                if self._language is not None and self._language.strip().lower() != found:
                    raise InvalidArgumentError(
                        f"language is {self._language!r}, but the table's text index is for "
                        f"{found}; change it with store.table.add_text_index, replacing it"
                    ) from None
            self._has_text_index = True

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

        table = self.table
        if not texts and not (table and kwargs):
            return []
        columns = _metadata_columns(table) if table else list(self._declared)
        # Metadata is checked before the texts are embedded, which may cost money.
        rest = [_other_metadata(row, metadata, columns) for row, metadata in enumerate(metadatas)]
        vectors = self._embedding.embed_documents(texts) if texts else []
        rows = {"id": keys, "text": texts, "metadata": rest, "embedding": vectors}
        values = {key: [metadata.get(key) for metadata in metadatas] for key in columns}
        table = table or self._create(len(vectors[0]))
        if self._mode != "vector":
            self._ensure_text_index(table)
        table.upsert(rows | values, **kwargs)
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
            where, params = _predicate(table, filter, where, params)
            table.delete(ids, where=where, params=params, **kwargs)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        """The documents that exist, in the order of the ids."""
        table = self.table
        return _documents(table.get(ids, _document_columns(table))) if table else []

    def _subject(self, query: str, mode: Mode | None = None, **search: Any) -> dict[str, Any]:
        """The keywords of a search, with the query's vector, its text, or both."""
        mode = _checked_mode(mode or self._mode)
        if mode != "keyword":
            search["queries"] = self._embedding.embed_query(query)
        if mode != "vector":
            search |= {"text": query, "text_column": "text"}
            # Without an index, the text would be read as English.
            if self._language is not None and (table := self.table):
                self._ensure_text_index(table)
        return search

    def _find(
        self, k: int, extra: str | None = None, /, **search: Any
    ) -> list[tuple[Document, Any]]:
        """Each hit, with its value of the column `extra`, or else with its distance or score."""
        if (table := self.table) is None:
            return []
        names = _document_columns(table)
        hits = table.search(
            k=k, columns=[*names, extra] if extra else names, **_filtered(table, **search)
        )
        values = hits[extra or ("_score" if "text" in search else "_distance")]
        return list(zip(_documents(hits.select(names)), values.to_pylist(), strict=True))

    def similarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """The score is the table's `_distance`, so less is nearer."""
        return self._find(k, queries=embedding, **kwargs)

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
        names, search = _document_columns(table), _filtered(table, **self._subject(query, **kwargs))
        pages = table.pages(search.pop("queries", None), size, columns=names, **search)
        return (_documents(page.select(names)) for page in pages)

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        # The metric is looked up late, since it may be the search that first opens the table.
        return lambda distance: min(1.0, max(0.0, _SCORES[self._metric](distance)))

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
        weights = kwargs.get("weights") or {}
        values = list(weights.values() if isinstance(weights, Mapping) else weights)
        most = (sum(values) + 2 - len(values)) / (61 if kwargs.get("ranker", "rrf") == "rrf" else 1)
        return [(hit, min(1.0, score / most)) for hit, score in hits]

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
        hits = self._find(max(k, fetch_k), "embedding", queries=embedding, **kwargs)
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
