"""The methods of `Table` that change its indexes, options and columns."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from lakevec import _arguments as check
from lakevec._arguments import Names
from lakevec._table_base import TableBase, to_commit
from lakevec.results import Commit
from lakevec.splits import encoded


class Alterations(TableBase):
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
        return to_commit(self._handle.add_index(*request, bool(replace), kind))

    def add_text_index(
        self, column: Names, language: str | None = None, replace: bool = False
    ) -> Commit:
        """Builds a keyword index of a text column, or one of each of several, in the side index.

        `language` chooses the stemmer: "english" (the default), another of Snowball's, or "none".
        With `replace`, an existing index gives way, and keeps its language unless one is given.
        """
        columns = check.names("column", column) or []
        spoken = check.optional_text("language", language)
        return to_commit(self._handle.add_text_index(columns, spoken, bool(replace)))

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
        return to_commit(self._handle.drop_index(check.optional_text("column", column) or ""))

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
