"""What the parts of `Table` share: the engine's handle, and the conversion of its results."""

import os
import pickle
from functools import cached_property, lru_cache, partial
from typing import Any, Self

import pyarrow as pa

from lakevec import _arguments as check
from lakevec._address import Address
from lakevec._arguments import Path
from lakevec._native import core
from lakevec.results import Commit


def to_commit(outcome: tuple[int, ...]) -> Commit:
    snapshot_id, *counts = outcome
    return Commit(snapshot_id or None, *counts)


def commit_id_text(commit_id: str | int | None) -> str | None:
    return str(commit_id) if type(commit_id) is int else check.optional_text("commit_id", commit_id)


def to_stream(reader: Any) -> pa.RecordBatchReader:
    batches = iter(partial(core.call_or_park, reader.next), None)
    return pa.RecordBatchReader.from_batches(reader.schema(), batches)


@lru_cache(maxsize=8)
def _reopen(address: bytes) -> Any:
    """A pool unpickles its table for each task. Sharing the handle keeps what it has cached."""
    return pickle.loads(address).reopen()


class TableBase:
    def __init__(self, handle: Any, path: Path, address: Address) -> None:
        if handle is not None:
            self._handle = handle
        self._path = os.fsdecode(path)
        self._address = address
        self._storage = address.storage  # Also used to read input files on S3.

    @cached_property
    def _handle(self) -> Any:
        """An unpickled table opens at its first use, since a worker of a process pool cannot report
        a failure while it unpickles."""
        if self._address.snapshot is not None:  # A shared one might be of a table since replaced.
            return self._address.reopen()
        return _reopen(pickle.dumps(self._address))

    def __repr__(self) -> str:
        return f"lakevec.Table({self._path!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[None, str, Address]]:
        return type(self), (None, self._path, self._address.without_secrets())

    # A copy within the process keeps the credentials, which a pickle would lose.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def schema(self) -> pa.Schema:
        return self._handle.schema()

    @property
    def primary_key(self) -> list[str]:
        return list(self._handle.primary_key())

    @property
    def schema_json(self) -> str:
        """Paimon's form of the schema, with the table's options, for a `Worker`."""
        return str(self._handle.schema_json())
