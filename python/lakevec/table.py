"""A handle on a table, with its searches. The modules `_table_*` have its other methods."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _data, _filter, _pushdown, _routes, _search
from lakevec._arguments import Names
from lakevec._routes import Weights
from lakevec._table_alterations import Alterations
from lakevec._table_base import to_stream
from lakevec._table_history import History
from lakevec._table_reads import Reads
from lakevec._table_upkeep import Upkeep
from lakevec._table_writes import Writes
from lakevec.errors import InvalidArgumentError
from lakevec.results import Explanation, Step
from lakevec.splits import Splits, search_splits

if TYPE_CHECKING:
    import duckdb
    import polars as pl


class Table(Reads, Writes, History, Alterations, Upkeep):
    """A handle on a Paimon table, from `create` or `open`.

    Each call sees the latest commit, unless the handle was opened at a point in time. A handle
    keeps what it has read warm, and any number of threads may share it. Its pickle says how to open
    it again, and holds no credentials.
    """

    def to_polars(self) -> "pl.LazyFrame":
        """A lazy frame. Each `collect` reads the columns and rows that its query needs."""
        return _pushdown.lazy_frame(self)

    def to_duckdb(
        self, connection: "duckdb.DuckDBPyConnection | None" = None
    ) -> "duckdb.DuckDBPyRelation":
        """A relation, by default of DuckDB's default connection. Each query of it reads the columns
        and rows that it needs, whereas a query of the handle itself reads the whole table."""
        return _pushdown.relation(self, connection)

    def search(
        self,
        queries: Any = None,
        k: int = 10,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        columns: Names | None = None,
        recall: float | None = None,
        nprobe: int | None = None,
        refine: int | None = None,
        exact: bool = False,
        max_distance: float | None = None,
        group_by: str | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        like: Any = None,
        vector: Names | None = None,
        metric: str | None = None,
        exclude: Any = None,
        text: str | Iterable[str] | None = None,
        text_column: Names | None = None,
        all_words: bool = False,
        phrases: bool = False,
        ranker: str = "rrf",
        weights: Weights | None = None,
        show_routes: bool = False,
        candidates: int | None = None,
        mmr: float | None = None,
        group_size: int = 1,
    ) -> pa.Table:
        """For each query, the k best rows that pass `where`, the best first.

        A search by vectors adds `_distance`. One with `text`, or of several vector columns, adds
        `_score`. Several queries add `_query`, the query's number.

        Args:
            columns: By default all but the vector columns.
            recall: The search is wide enough for this, by default 0.95. Or give the `nprobe` lists
                to scan, or `exact`.
            refine: This many times k candidates are reranked with the stored vectors. 0 is none.
            group_by: Gives the best `group_size` hits of each of the k best values of this column.
            options: Paimon's, such as "diskann.l_search".
            like: A key or several, whose vectors take the place of `queries`.
            vector: The column to search. For a list of columns, `queries` is a list or a dict with
                the queries for each.
            metric: For a column without an index.
            exclude: The keys that one query may not return, or a list of such keys for each query.
            text: Keywords, or a list of them for several queries. Rows are ranked by BM25.
            text_column: One or several. By default, all that have a text index.
            all_words: A row must have every word of the text.
            phrases: A row must have the words between double quotes, in their order.
            ranker: How a hybrid search fuses its routes: "rrf", "weighted_score" or "mrr".
            weights: One for each vector column and then for the text, or a dict like {"text": 2}.
            show_routes: Adds each route's `_rank_<column>` and `_score_<column>`.
            candidates: The hits that each route brings, by default k, or that `mmr` chooses from.
            mmr: Varies the hits, from 0 for the most varied to 1 for the most relevant.
        """
        column, several_columns = _routes.one_or_several(vector)
        request = _search.request(
            k,
            where,
            params,
            columns,
            recall,
            nprobe,
            refine,
            exact,
            max_distance,
            group_by,
            options,
            column,
            metric,
            group_size,
            mmr,
            candidates,
        )
        call = _routes.prepare(
            self._handle,
            request,
            queries,
            like,
            exclude,
            several_columns,
            text,
            text_column,
            all_words,
            phrases,
            ranker,
            weights,
            show_routes,
        )
        return self._handle.search(*call)

    def pages(self, query: Any = None, size: int = 10, **search: Any) -> Iterator[pa.Table]:
        """One query's hits in pages of `size`, all from one snapshot. No row comes twice.

        The keywords are those of `search`. Under `group_by`, a page has `size` groups.
        """
        if "k" in search:
            raise InvalidArgumentError("pages have a size, not a k")
        if check.integer("size", size) < 1:
            raise InvalidArgumentError(f"size is {size}; it must be at least 1")
        routes, _, request = _routes.from_keywords(self._handle, query, size, search)
        return iter(self._handle.pages(routes, request).next, None)

    def explain(self, queries: Any = None, k: int = 10, **search: Any) -> Explanation:
        """Runs `search` with these arguments, and returns what it did instead of its hits."""
        report, text = self._handle.explain(
            *_routes.from_keywords(self._handle, queries, k, search)
        )
        facts = json.loads(report)
        return Explanation(**{**facts, "steps": [Step(**s) for s in facts["steps"]]}, text=text)

    def plan(
        self,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        vector: str | None = None,
        by_bucket: bool = True,
    ) -> list[bytes]:
        """The latest snapshot as splits, of the partitions that can pass `where`, for a search of
        the column `vector`. The splits do not carry the filter, so give it to their search too.

        With `by_bucket=False`, a table of many buckets gives the segments of its table-wide index,
        which are quicker to search, but which only lakevec's workers can read."""
        column = check.optional_text("vector", vector)
        return list(self._handle.plan(_filter.where(where, params), column, bool(by_bucket)))

    def search_splits(
        self, splits: Splits, queries: Any, k: int = 10, *more: Any, **search: Any
    ) -> pa.Table:
        """As `search`, over just these splits, whoever planned them. See also `Worker`."""
        request = _search.request(k, *more, **search)
        return search_splits(self._handle.worker(), splits, queries, request)

    def join(
        self,
        left: Any,
        on: str | None = None,
        k: int = 10,
        how: Literal["inner", "left"] = "inner",
        match: Mapping[str, str] | None = None,
        *,
        suffix: str = "_right",
        exclude: str | None = None,
        left_columns: Names | None = None,
        read_options: Mapping[str, Any] | None = None,
        **search: Any,
    ) -> pa.RecordBatchReader:
        """Streams each row of `left`, in order, beside each of its k nearest rows.

        `on` is the left column of vectors, if there is a choice. `match` maps left columns to
        columns of the table that must equal them. A key may end in another comparison, as in
        `{"budget >=": "price"}`. A "left" join also keeps rows without hits.
        `exclude` is a left column of lists of keys that its row may not get. `left_columns` are
        those to return, by default all; leaving out the vectors saves a copy of one in each hit.
        Other keywords are those of `search`.
        """
        if how not in ("inner", "left"):
            raise check.wrong("how", how, '"inner" or "left"')
        reading = _data.reading(self._storage, read_options=read_options)
        if reading.skips:
            raise InvalidArgumentError(
                "a join cannot skip bad rows, as it has no way to report them"
            )
        reader = self._handle.join(
            _data.rows(left, reading),
            _search.request(k, **search),
            check.optional_text("on", on) or "",
            how == "left",
            list(check.options("match", match).items()),
            check.text("suffix", suffix),
            check.optional_text("exclude", exclude),
            check.names("left_columns", left_columns),
        )
        return to_stream(reader)

    def duplicates(
        self,
        max_distance: float,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        *,
        recall: float | None = None,
        nprobe: int | None = None,
        exact: bool = False,
        options: Mapping[str, Any] | None = None,
        vector: str | None = None,
        metric: str | None = None,
    ) -> pa.Table:
        """Each pair of keys within a distance, once, nearest first. The second ends in `_right`."""
        request = _search.request(
            where=where,
            params=params,
            recall=recall,
            nprobe=nprobe,
            exact=exact,
            max_distance=max_distance,
            options=options,
            vector=vector,
            metric=metric,
        )
        return self._handle.duplicates(request)

    def recall(self, queries: Any = None, k: int = 10, **search: Any) -> float:
        """The share of an exact search's hits that `search` finds with these keywords.

        Without queries, it is the lower of the figures for about 500 of the table's rows and for
        random mixtures of them. A warning gives both.
        """
        request = _search.request(k, **search)
        array = (
            None
            if queries is None
            else _search.matrix(self._handle.read_queries, queries, request)[0]
        )
        return float(self._handle.recall(array, request))
