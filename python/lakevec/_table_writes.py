"""The methods of `Table` that change rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from lakevec import _arguments as check
from lakevec import _data, _filter
from lakevec._table_base import TableBase, commit_id_text, to_commit
from lakevec.errors import InvalidArgumentError
from lakevec.results import Commit

BadRows: TypeAlias = Literal["error", "skip"]


class Writes(TableBase):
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
        return to_commit(self._handle.upsert(rows, gaps, replace, commit_id_text(commit_id)))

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
            return to_commit(self._handle.update_where(values, matching, commit_id_text(commit_id)))
        reading = _data.reading(self._storage, on_bad_rows, read_options)
        rows = _data.rows(data, reading, self.schema)
        return to_commit(self._handle.update(rows, commit_id_text(commit_id)))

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
            return to_commit(self._handle.delete_where(matching, commit_id_text(commit_id)))
        try:
            wanted = _data.keys(keys, self.primary_key)
            return to_commit(self._handle.delete(wanted, commit_id_text(commit_id)))
        except InvalidArgumentError as error:
            if not isinstance(keys, str):
                raise
            raise InvalidArgumentError(f"{error}. To delete by a filter, pass where=") from None
