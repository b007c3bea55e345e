"""A handle on a table, and everything that it does."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _data, _filter, _pushdown, _routes, _search
from lakevec._arguments import Names, Path
from lakevec._native import core
from lakevec._routes import Weights
from lakevec.errors import InvalidArgumentError
from lakevec.results import (
    Commit,
    Expiry,
    Explanation,
    Info,
    Level,
    Maintenance,
    SideIndex,
    Step,
    TextIndex,
    Verification,
)
from lakevec.splits import Splits, encoded, search_splits

if TYPE_CHECKING:
    import duckdb
    import pandas as pd
    import polars as pl

BadRows: TypeAlias = Literal["error", "skip"]


def _commit(outcome: tuple[int, int, int]) -> Commit:
    snapshot_id, rows, skipped = outcome
    return Commit(snapshot_id or None, rows, skipped)


def _info(report: str) -> Info:
    facts = json.loads(report)
    facts["levels"] = [Level(**level) for level in facts["levels"]]
    facts["side_indexes"] = [SideIndex(**side) for side in facts["side_indexes"]]
    facts["text_indexes"] = [TextIndex(**text) for text in facts["text_indexes"]]
    return Info(**facts)


def _id(commit_id: str | int | None) -> str | None:
    return str(commit_id) if type(commit_id) is int else check.optional_text("commit_id", commit_id)


def _to_stream(reader: Any) -> pa.RecordBatchReader:
    def read() -> pa.RecordBatch | None:
        batch = reader.next()
        return None if batch is None else pa.record_batch(batch)

    batches = iter(partial(core.call_or_park, read), None)
    return pa.RecordBatchReader.from_batches(pa.record_batch(reader.empty()).schema, batches)


class Table:
    """A handle on a Paimon table, from `create` or `open`.

    Each call sees the latest commit, unless the handle was opened at a point in time. A handle
    keeps what it has read warm, and any number of threads may share it.
    """

    def __init__(self, handle: Any, path: Path, storage: Mapping[str, str] | None = None) -> None:
        self._handle = handle
        self._storage = storage or {}  # Also used to read input files on S3.
        self._path = os.fsdecode(path)

    def __repr__(self) -> str:
        return f"lakevec.Table({self._path!r})"

    def _repr_html_(self) -> str:
        return self.info()._repr_html_()

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Starts a new scan each time, so that Arrow's consumers can read the table repeatedly."""
        return self.scan().__arrow_c_stream__(requested_schema)

    @property
    def schema(self) -> pa.Schema:
        return pa.record_batch(self._handle.schema()[0]).schema

    @property
    def primary_key(self) -> list[str]:
        return list(self._handle.schema()[1])

    @property
    def schema_json(self) -> str:
        """Paimon's form of the schema, with the table's options, for a `Worker`."""
        return str(self._handle.schema_json())

    def upsert(
        self,
        data: Any,
        commit_id: str | int | None = None,
        *,
        missing: Literal["error", "null"] = "error",
        replace_where: str | None = None,
        params: Sequence[Any] | None = None,
        on_bad_rows: BadRows = "error",
        read_options: Mapping[str, Any] | None = None,
    ) -> Commit:
        """Inserts rows, or merges them into those with the same keys, in one atomic commit.

        Columns are matched by name. Where rows replace whole rows, leaving a column out is an
        error, unless `missing` is "null". The same commit deletes the rows that pass
        `replace_where` and are not in `data`, which swaps a document's chunks for new ones.

        Every write takes a `commit_id`. For a week, a write with that id is not applied
        again, so one that failed or was never acknowledged can simply be repeated.

        `data`, `on_bad_rows` and `read_options` are as for `create`.
        """
        if missing not in ("error", "null"):
            raise check.wrong("missing", missing, '"error" or "null"')
        gaps = missing == "null"
        replace = _filter.where(replace_where, params)
        reading = _data.reading(self._storage, on_bad_rows, read_options)
        rows = _data.rows(data, reading, self.schema, gaps)
        return _commit(self._handle.upsert(rows, gaps, replace, _id(commit_id)))

    def update(
        self,
        data: Any = None,
        commit_id: str | int | None = None,
        *,
        set: Mapping[str, Any] | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        on_bad_rows: BadRows = "error",
        read_options: Mapping[str, Any] | None = None,
    ) -> Commit:
        """Changes some columns of existing rows, in one atomic commit.

        `data` has keys and their new values. Keys that are absent are skipped, and not counted.

        Or `set` changes the rows that pass `where`, by default all. It maps each column to SQL over
        the row as it was, such as "price * 0.9", or to a value that is not a string. The ? marks of
        `set`, and then those of `where`, take `params` in order.
        """
        if (data is None) == (set is None) or (set is None and (where is not None or params)):
            raise InvalidArgumentError("give either data, or else set and perhaps where")
        if set is not None:
            matching = _filter.where("TRUE" if where is None else where, params)
            values = _filter.assignments(set)
            return _commit(self._handle.update_where(values, matching, _id(commit_id)))
        reading = _data.reading(self._storage, on_bad_rows, read_options)
        rows = _data.rows(data, reading, self.schema)
        return _commit(self._handle.update(rows, _id(commit_id)))

    def delete(
        self,
        keys: Any = None,
        *,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        commit_id: str | int | None = None,
    ) -> Commit:
        """Deletes rows by key, or by a filter. The result counts those that were there."""
        if (keys is None) == (where is None):
            raise InvalidArgumentError("give either keys or where")
        if matching := _filter.where(where, params):
            return _commit(self._handle.delete_where(matching, _id(commit_id)))
        return _commit(self._handle.delete(_data.keys(keys, self.primary_key), _id(commit_id)))

    def get(self, keys: Any, columns: Names | None = None) -> pa.Table:
        """The rows of the keys that exist, in the order of the keys."""
        wanted = _data.keys(keys, self.primary_key)
        return _search.to_table(self._handle.get(wanted, check.names("columns", columns)))

    def count(self, where: str | None = None, params: Sequence[Any] | None = None) -> int:
        """The number of rows that pass `where`."""
        return int(self._handle.count(_filter.where(where, params)))

    def scan(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        limit: int | None = None,
    ) -> pa.RecordBatchReader:
        """Streams one snapshot's rows, in no particular order. Each ? in `where` takes a param."""
        return _to_stream(self._scanner(columns, where, params, limit))

    def to_arrow(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        """All that `scan` gives."""
        scanner = self._scanner(columns, where, params, limit)
        return _search.to_table(list(iter(scanner.next, None)) or [scanner.empty()])

    def to_pandas(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        limit: int | None = None,
    ) -> "pd.DataFrame":
        """All that `scan` gives, with each vector as a NumPy array."""
        return self.to_arrow(columns, where, params, limit).to_pandas()

    def to_polars(self) -> "pl.LazyFrame":
        """A lazy frame. Each `collect` reads the columns and rows that its query needs."""
        return _pushdown.lazy_frame(self)

    def to_duckdb(
        self, connection: "duckdb.DuckDBPyConnection | None" = None
    ) -> "duckdb.DuckDBPyRelation":
        """A relation, by default of DuckDB's default connection. Each query of it reads the columns
        and rows that it needs, whereas a query of the handle itself reads the whole table."""
        return _pushdown.relation(self, connection)

    def head(self, n: int = 5, columns: Names | None = None) -> pa.Table:
        """The first n rows of a scan."""
        return self.to_arrow(columns, limit=check.integer("n", n))

    def _scanner(
        self, columns: Names | None, where: str | None, params: object, limit: int | None
    ) -> Any:
        most = check.optional_integer("limit", limit)
        return self._handle.scan(
            check.names("columns", columns), _filter.where(where, params), most
        )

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
        return _search.to_table(self._handle.search(*call))

    def pages(self, query: Any = None, size: int = 10, **search: Any) -> Iterator[pa.Table]:
        """One query's hits in pages of `size`, all from one snapshot. No row comes twice.

        The keywords are those of `search`. Under `group_by`, a page has `size` groups.
        """
        if "k" in search:
            raise InvalidArgumentError("pages have a size, not a k")
        if check.integer("size", size) < 1:
            raise InvalidArgumentError(f"size is {size}; it must be at least 1")
        routes, _, request = _routes.from_keywords(self._handle, query, size, search)
        return map(_search.to_table, iter(self._handle.pages(routes, request).next, None))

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
        read_options: Mapping[str, Any] | None = None,
        **search: Any,
    ) -> pa.RecordBatchReader:
        """Streams each row of `left`, in order, beside each of its k nearest rows.

        `on` is the left column of vectors, if there is a choice. `match` maps left columns to
        columns of the table that must equal them. A "left" join also keeps rows without hits.
        `exclude` is a left column of lists of keys that its row may not get. Other keywords are
        those of `search`.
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
        )
        return _to_stream(reader)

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
        return _search.to_table(self._handle.duplicates(request))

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

    def info(self) -> Info:
        """The table's columns, levels, index coverage and size."""
        return _info(self._handle.info())

    def _describe(self) -> Info:
        """As `info`, but without the table's size, which takes a listing of all its files."""
        return _info(self._handle.describe())

    def history(self) -> pa.Table:
        """One row for each retained snapshot, oldest first. A write makes two."""
        return _search.to_table(self._handle.history())

    def warm(self) -> None:
        """Loads what searches read, as far as the memory limit and the disk cache allow."""
        self._handle.warm()

    def verify(self) -> Verification:
        """Reads every file, and checks keys, deletion vectors and the index."""
        return Verification(*self._handle.verify())

    def compact(self, full: bool = False) -> Commit:
        """Publishes other writers' rows and builds missing payloads.

        lakevec's own writes need no such call. `full` also merges each bucket into one level.
        """
        return _commit(self._handle.compact(bool(full)))

    def maintain(self) -> Maintenance:
        """Publishes and indexes other engines' commits, makes automatic tags, and expires tags,
        partitions, consumers and snapshots. It also refreshes the side index, which is all that it
        does for a table that lakevec does not own.
        """
        snapshot_id, *counts = self._handle.maintain()
        return Maintenance(snapshot_id or None, *counts)

    def claim(self) -> Commit:
        """Makes lakevec the table's one compactor, which it must be to change the table.

        Stop the table's other jobs first. Once restarted they only append, and `maintain` publishes
        their rows. If another engine has compacted an owned table, this undoes that.
        """
        return _commit(self._handle.claim())

    def release(self, keep_index: bool = False) -> Commit:
        """Hands compaction back to other engines. lakevec then only reads the table.

        A vector index that lakevec declared is dropped, since a Java job could otherwise write only
        with Paimon's vector module. If yours have that, pass `keep_index`.
        """
        return _commit(self._handle.release(bool(keep_index)))

    def expire(
        self,
        *,
        retain_last: int | None = None,
        older_than: timedelta | str | None = None,
        orphans_older_than: timedelta | str = timedelta(days=1),
    ) -> Expiry:
        """Removes old snapshots, by default under the table's options, and orphaned files.

        `orphans_older_than` must be longer than any write that may be under way.
        """
        return Expiry(
            *self._handle.expire(
                check.optional_integer("retain_last", retain_last),
                None if older_than is None else check.age("older_than", older_than),
                check.age("orphans_older_than", orphans_older_than),
            )
        )

    def create_tag(self, name: str, snapshot: int | None = None) -> int:
        """Names a snapshot, by default the latest, and keeps its files. Returns its id."""
        snapshot = check.optional_integer("snapshot", snapshot)
        return int(self._handle.create_tag(check.text("name", name), snapshot))

    def delete_tag(self, name: str) -> None:
        self._handle.delete_tag(check.text("name", name))

    def restore(
        self,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: datetime | None = None,
        commit_id: str | int | None = None,
    ) -> Commit:
        """Commits the rows of an earlier snapshot. The columns and the history stay."""
        return _commit(
            self._handle.restore(*check.point_in_time(snapshot, tag, as_of), _id(commit_id))
        )

    def add_index(
        self,
        vector: str | None = None,
        metric: str | None = None,
        index: str | None = None,
        index_options: Mapping[str, Any] | None = None,
        replace: bool = False,
        side: bool | None = None,
    ) -> Commit:
        """Builds a vector index. If that fails, the table is as it was.

        The arguments are `create`'s. With `replace`, an existing index gives way while searches go
        on, and keeps its column, metric, type and options unless others are given. By default it
        is Paimon's own index where lakevec may commit one, and otherwise a `side` index, which
        leaves the table unchanged.
        """
        request = check.index(vector, metric, index, index_options)
        kind = None if side is None else bool(side)
        return _commit(self._handle.add_index(*request, bool(replace), kind))

    def add_text_index(
        self, column: Names, language: str | None = None, replace: bool = False
    ) -> Commit:
        """Builds a keyword index of a text column, or one of each of several, in the side index.

        `language` chooses the stemmer: "english" (the default), another of Snowball's, or "none".
        With `replace`, an existing index gives way, and keeps its language unless one is given.
        """
        columns = check.names("column", column) or []
        spoken = check.optional_text("language", language)
        return _commit(self._handle.add_text_index(columns, spoken, bool(replace)))

    def plan_index(
        self,
        vector: str | None = None,
        metric: str | None = None,
        index: str | None = None,
        index_options: Mapping[str, Any] | None = None,
        replace: bool = False,
        segment_rows: int | None = None,
    ) -> list[bytes]:
        """Divides the building of a side index into splits for `Worker.build_segment`.

        Without `replace`, a side index that the column has is brought up to date. A split has at
        most `segment_rows` rows, by default 2**22, unless one file has more.
        """
        rows = None if segment_rows is None else check.integer("segment_rows", segment_rows)
        request = check.index(vector, metric, index, index_options)
        return list(self._handle.plan_index(*request, bool(replace), rows))

    def commit_index(
        self,
        segments: Iterable[bytes],
        vector: str | None = None,
        metric: str | None = None,
        index: str | None = None,
        index_options: Mapping[str, Any] | None = None,
        replace: bool = False,
    ) -> None:
        """Puts in use the segments that workers built. The other arguments are `plan_index`'s."""
        request = check.index(vector, metric, index, index_options)
        self._handle.commit_index(*request, bool(replace), encoded("segments", segments))

    def drop_index(self, column: str | None = None) -> Commit:
        """Removes a column's vector or text index. Searches then scan, under the same metric."""
        return _commit(self._handle.drop_index(check.optional_text("column", column) or ""))

    def set_options(
        self, options: Mapping[str, Any] | None = None, reset: Names | None = None
    ) -> None:
        """Sets table options, and removes those in `reset`: all of them, or after an error none.

        Options that decide where rows lie, such as `bucket` and `merge-engine`, cannot change.
        """
        self._handle.set_options(
            check.options("options", options), check.names("reset", reset) or []
        )

    def add_column(self, name: str, type: pa.DataType | str) -> None:
        """Adds a column, null in existing rows. `type` is Arrow's, or SQL such as "DOUBLE"."""
        self._handle.add_column(check.text("name", name), check.data_type("type", type))

    def rename_column(self, name: str, new_name: str) -> None:
        self._handle.rename_column(check.text("name", name), check.text("new_name", new_name))

    def drop_column(self, name: str) -> None:
        self._handle.drop_column(check.text("name", name))
