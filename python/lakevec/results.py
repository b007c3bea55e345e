"""What calls return, apart from rows."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Commit:
    """The outcome of a write."""

    snapshot_id: int | None
    """A snapshot that shows the write. None if the table still has none."""
    rows: int


@dataclass(frozen=True)
class Expiry:
    """What `expire` removed."""

    snapshots: int
    files: int
    orphans: int
    """Those of the files that no snapshot named."""


@dataclass(frozen=True)
class Level:
    """One level of one bucket."""

    partition: str | None
    bucket: int
    level: int
    files: int
    rows: int
    """Stored rows, deleted ones included."""
    deleted_rows: int
    bytes: int
    index: str | None
    """What the payload really is: a small level gets `ivf-flat` whatever the table declares."""
    lists: int
    index_bytes: int


@dataclass(frozen=True)
class Info:
    """A table at one snapshot."""

    path: str
    snapshot_id: int | None
    rows: int
    columns: dict[str, str]
    """Paimon's type for each column."""
    primary_key: list[str]
    partition_by: list[str]
    buckets: int
    merge_engine: str
    vector: str | None
    dimension: int | None
    metric: str | None
    index: str | None
    indexed_rows: int
    """Live rows in files that a payload covers."""
    skipped_rows: int
    """Rows that payloads left out when they were built: deleted, null or not finite."""
    unpublished_files: int
    """Level-0 files of other writers, invisible until a write or `compact`."""
    levels: list[Level]
    tags: list[str]
    options: dict[str, str]


@dataclass(frozen=True)
class Verification:
    """What `verify` found."""

    problems: list[str]
    """Damage: a read may fail or be wrong."""
    notes: list[str]
    """Harmless, but work for `compact` or `expire`."""
    snapshots: int
    files: int
    rows: int

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class Settings:
    """The process's resources."""

    threads: int
    memory_limit: int
    simd: str
    """The kernels in use: `avx512`, `avx2` or `portable`."""
