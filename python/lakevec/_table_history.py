"""The methods of `Table` that list, compare, restore and copy its states."""

import numbers
import os
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Self, TypeAlias

import pyarrow as pa

from lakevec import _arguments as check
from lakevec._address import Address
from lakevec._arguments import Names, Path
from lakevec._table_base import TableBase, commit_id_text, to_commit, to_stream
from lakevec.results import Commit

State: TypeAlias = int | str | datetime


def _point_in_time(name: str, state: object) -> tuple[int | None, str | None, int | None]:
    if isinstance(state, str):
        return None, check.text(name, state), None
    if isinstance(state, datetime):
        return None, None, check.instant(name, state)
    if isinstance(state, numbers.Integral):
        return check.integer(name, state), None, None
    raise check.wrong(name, state, "a snapshot's id, a tag or a datetime")


class History(TableBase):
    def history(self) -> pa.Table:
        """One row for each operation whose snapshots are retained, oldest first.

        It has the `operation`'s name, its `commit_id`, its counts, and the `snapshot_id` and `time`
        of its last snapshot.
        """
        return self._handle.history()

    def snapshots(self) -> pa.Table:
        """One row for each retained snapshot, oldest first. A write makes two."""
        return self._handle.snapshots()

    def tags(self) -> pa.Table:
        """Each tag's `name`, its snapshot's id and time, and when it `expires`, if ever."""
        return self._handle.tags()

    def create_tag(self, name: str, snapshot: int | None = None) -> int:
        """Names a snapshot, by default the latest, and keeps its files. Returns its id."""
        snapshot = check.optional_integer("snapshot", snapshot)
        return int(self._handle.create_tag(check.text("name", name), snapshot))

    def delete_tag(self, name: str) -> None:
        self._handle.delete_tag(check.text("name", name))

    def changes(
        self, since: State, until: State | None = None, columns: Names | None = None
    ) -> pa.RecordBatchReader:
        """Streams a row for each key whose row differs between two states, in no particular order.

        A state is a snapshot's id, a tag or a time. `until` is by default what the handle reads.
        `_change` is "insert" or "update" beside the row's new values, or "delete" beside its old
        ones. Given `columns`, only those are compared, and they are returned with the key.
        """
        last = (None, None, None) if until is None else _point_in_time("until", until)
        wanted = check.names("columns", columns)
        return to_stream(self._handle.changes(_point_in_time("since", since), last, wanted))

    def restore(
        self,
        snapshot: int | None = None,
        tag: str | None = None,
        as_of: datetime | None = None,
        commit_id: str | int | None = None,
    ) -> Commit:
        """Commits the rows of an earlier snapshot. The columns and the history stay.

        If the latest snapshot lacks files, as in a folder that was copied beside a writer, the
        history starts afresh. Such a table may open only at a tag, so a handle at a point in time
        can restore its own state.
        """
        at = check.point_in_time(snapshot, tag, as_of)
        return to_commit(self._handle.restore(at, commit_id_text(commit_id)))

    def copy_to(
        self,
        path: Path,
        tag: str | None = None,
        buckets: int | None = None,
        index: str | None = None,
        *,
        snapshot: int | None = None,
        as_of: datetime | None = None,
        vector: str | None = None,
        metric: str | None = None,
        index_options: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        storage_options: Mapping[str, Any] | None = None,
    ) -> Self:
        """Copies one state of the table to a new folder, and opens the copy. Writers may go on.

        The state is that at `tag`, `snapshot` or `as_of`, or by default what the handle reads. The
        copy keeps the key, the options and every index. If it fails, there is no table.

        `buckets`, `index`, `vector`, `metric`, `index_options` and `options` are as for `create`.
        Given any, the rows are loaded and indexed anew; otherwise the files are copied as they are.
        `storage_options` are for `path`, and are by default this handle's.
        """
        place = check.location("path", path)
        given = check.secrets("storage_options", storage_options)
        storage = self._storage if storage_options is None else given
        handle = self._handle.copy_to(
            os.fsencode(place),
            storage,
            check.point_in_time(snapshot, tag, as_of),
            check.optional_integer("buckets", buckets),
            *check.index(vector, metric, index, index_options),
            check.options("options", options),
        )
        return type(self)(handle, path, Address(place, storage))
