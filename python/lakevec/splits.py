"""Searches that are planned in one process and run in others."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _search
from lakevec._arguments import Path
from lakevec._native import core
from lakevec.errors import UnsupportedError


def _folder(name: str, value: Path) -> str:
    """Resolved, unless it is on a store that only another engine's workers can read."""
    with suppress(UnsupportedError):
        value = check.location(name, value)
    return check.path_text(name, value)


class Split:
    """One share of a search: a bucket, as Java's PKVSPLIT, or else a segment or some rows."""

    def __init__(self, native: Any) -> None:
        self._native = native

    @classmethod
    def from_bytes(cls, data: bytes) -> "Split":
        """Raises `CorruptError`, or `UnsupportedError` for a later version."""
        return cls(core.Split.decode(check.binary("data", data)))

    def to_bytes(self) -> bytes:
        return bytes(self._native.encode())

    def to_dict(self) -> dict[str, Any]:
        """Every field, under Java's names. Bytes are in hexadecimal."""
        return dict(json.loads(self._native.json()))

    def relocated(self, old: Path, new: Path) -> "Split":
        """For a table that the planner saw in the folder `old`, and the worker sees in `new`."""
        planned = check.path_text("old", old)
        if not self._first_bucket().get("bucketPath", "").startswith(planned):
            planned = _folder("old", old)
        return Split(self._native.relocated(planned, _folder("new", new)))

    def _first_bucket(self) -> dict[str, Any]:
        fields = self.to_dict()
        return dict(fields.get("dataSplit") or next(iter(fields["dataSplits"]), {}))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Split) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        return Split.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        data = self._first_bucket()
        return f"<lakevec.Split of {data.get('bucketPath')!r} at snapshot {data.get('snapshotId')}>"


Splits = Iterable[bytes | Split]


def encoded(name: str, items: Any) -> list[bytes]:
    if isinstance(items, bytes | bytearray | memoryview | str) or not isinstance(items, Iterable):
        raise check.wrong(f"the type of {name}", type(items), "a list")
    return [
        item.to_bytes() if isinstance(item, Split) else check.binary(f"an item of {name}", item)
        for item in items
    ]


def _subject(native: Any, splits: Splits, queries: Any, request: Any) -> tuple[Any, Any, bool]:
    """The splits as bytes, the queries as an array, and whether they came as several."""
    given = encoded("splits", splits)
    return given, *_search.matrix(partial(native.read_queries, given), queries, request)


def search_splits(native: Any, splits: Splits, queries: Any, request: Any) -> pa.Table:
    return native.search(*_subject(native, splits, queries, request), request)


class Worker:
    """Searches splits, knowing only the table's place and `Table.schema_json`.

    It reads no snapshot and no manifest. Keep it between searches, since it keeps its files warm.
    Each method's other keywords are those of `Table.search`; give every step the same. `index_dir`
    is as for `open`.
    """

    def __init__(
        self,
        path: Path,
        schema_json: str,
        storage_options: Mapping[str, Any] | None = None,
        index_dir: Path | None = None,
    ) -> None:
        self._native = core.Worker(
            check.path("path", path),
            check.text("schema_json", schema_json),
            check.secrets("storage_options", storage_options),
            b"" if index_dir is None else check.path("index_dir", index_dir),
        )

    def search(self, splits: Splits, queries: Any, k: int = 10, **search: Any) -> pa.Table:
        """What `Table.search` would give if the table held only these splits."""
        return search_splits(self._native, splits, queries, _search.request(k, **search))

    def shortlist(self, splits: Splits, k: int = 10, **search: Any) -> int:
        """Given all of a search's splits, how many candidates each worker must keep for a query."""
        request = _search.request(k, **search)
        return int(self._native.shortlist(encoded("splits", splits), request))

    def candidates(
        self, splits: Splits, queries: Any, k: int = 10, *, shortlist: int, **search: Any
    ) -> bytes:
        """The best rows of some splits, for `lakevec.merge` and then `fetch`."""
        request = _search.request(k, **search)
        return bytes(
            self._native.candidates(
                *_subject(self._native, splits, queries, request)[:2],
                request,
                check.integer("shortlist", shortlist),
            )
        )

    def fetch(
        self, splits: Splits, queries: Any, candidates: bytes, k: int = 10, **search: Any
    ) -> pa.Table:
        """Reranks candidates and reads the hits' rows. Only splits with candidates are read."""
        request = _search.request(k, **search)
        return self._native.fetch(
            *_subject(self._native, splits, queries, request),
            request,
            check.binary("candidates", candidates),
        )

    def locate(
        self, splits: Splits, query: Any, candidates: bytes, k: int = 10, **search: Any
    ) -> list[bytes]:
        """As `fetch` for one query, but gives the `IndexedSplit`s from which Java reads rows."""
        request = _search.request(k, **search)
        located = self._native.locate(
            *_subject(self._native, splits, query, request)[:2],
            request,
            check.binary("candidates", candidates),
        )
        return list(located)

    def build_segment(self, split: bytes | Split) -> bytes:
        """Indexes one split of `Table.plan_index`. The result is for `Table.commit_index`."""
        return bytes(self._native.build_segment(encoded("split", [split])[0]))


def merge(candidates: Iterable[bytes]) -> bytes:
    """The best of several workers' candidates for the same queries, in any order and grouping."""
    return bytes(core.merge(encoded("candidates", candidates)))
