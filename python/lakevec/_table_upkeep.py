"""The methods of `Table` that look after its files and its ownership."""

from datetime import timedelta

from lakevec import _arguments as check
from lakevec._table_base import TableBase, to_commit
from lakevec.results import Commit, Expiry, Maintenance, Verification


class Upkeep(TableBase):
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
        return to_commit(self._handle.compact(bool(full)))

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
        return to_commit(self._handle.claim())

    def release(self, keep_index: bool = False) -> Commit:
        """Hands compaction back to other engines. lakevec then only reads the table.

        A vector index that lakevec declared is dropped, since a Java job could otherwise write only
        with Paimon's vector module. If yours have that, pass `keep_index`.
        """
        return to_commit(self._handle.release(bool(keep_index)))

    def expire(
        self,
        *,
        retain_last: int | None = None,
        older_than: timedelta | str | None = None,
        orphans_older_than: timedelta | str = timedelta(days=1),
        dry_run: bool = False,
    ) -> Expiry:
        """Removes old snapshots, by default under the table's options, and orphaned files.

        `orphans_older_than` must be longer than any write that may be under way. A `dry_run`
        only counts what would be removed.
        """
        return Expiry(
            *self._handle.expire(
                check.optional_integer("retain_last", retain_last),
                None if older_than is None else check.age("older_than", older_than),
                check.age("orphans_older_than", orphans_older_than),
                bool(dry_run),
            )
        )
