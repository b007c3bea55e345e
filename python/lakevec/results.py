"""What calls return, apart from rows."""

import html
from collections.abc import Mapping
from dataclasses import dataclass, field


def _html(facts: Mapping[str, object]) -> str:
    cell = '<{0} style="text-align: left">{1}</{0}>'.format
    rows = (
        f"<tr>{cell('th', html.escape(name))}{cell('td', html.escape(str(value or 'none')))}</tr>"
        for name, value in facts.items()
    )
    return f"<table>{''.join(rows)}</table>"


@dataclass(frozen=True)
class Commit:
    """The outcome of a write."""

    snapshot_id: int | None
    """A snapshot that shows the write. None if the table still has none."""
    rows: int
    skipped: int = 0
    """Bad rows that were left out."""
    # These do not take part in ==, so that a repeated write equals the one that it repeats.
    inserted: int = field(default=0, compare=False)
    """The keys of an upsert that had no row. 0 for other writes, and for a repeated commit id."""
    replaced: int = field(default=0, compare=False)
    """Likewise, the keys that had one."""
    deleted: int = field(default=0, compare=False)
    """Likewise, the other rows that `replace_where` removed."""


@dataclass(frozen=True)
class Expiry:
    """What `expire` removed, or in a dry run would remove."""

    snapshots: int
    files: int
    orphans: int
    """Those of the files that no snapshot named."""
    bytes: int = 0
    """The size of the files, and of the snapshots' own."""


@dataclass(frozen=True)
class Maintenance:
    """What `maintain` did."""

    snapshot_id: int | None
    """The table's latest, afterwards."""
    recovered_commits: int
    """Other engines' commits that had been lost in a race, and were put back."""
    published_files: int
    built_payloads: int
    created_tags: int
    expired_tags: int
    expired_partitions: int
    expired_consumers: int
    expired_snapshots: int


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
    code_bits: int
    """The width of the codes that a search of an IVF index scans: 1 bit or 8, or else 0."""
    index_bytes: int


@dataclass(frozen=True)
class SideIndex:
    """The side index of one vector column."""

    column: str
    metric: str
    index: str
    path: str
    segments: int
    bytes: int
    indexed_rows: int
    skipped_rows: int
    table_wide: bool
    """Whether lakevec keeps it unasked, beside Paimon's index."""


@dataclass(frozen=True)
class TextIndex:
    """The keyword index of one column."""

    column: str
    language: str
    path: str
    segments: int
    bytes: int
    indexed_rows: int
    """The live rows that its segments cover. A search indexes the others in memory."""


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
    owned: bool
    """Whether the schema names lakevec as the table's compactor."""
    vector: str | None
    dimension: int | None
    metric: str | None
    index: str | None
    indexed_rows: int
    """Live rows in files that a payload covers."""
    skipped_rows: int
    """Rows that payloads left out when they were built: deleted, null, not finite or misshapen."""
    unpublished_files: int
    """Level-0 files of other writers, invisible until a write or `maintain`."""
    total_bytes: int | None
    """All files in the table's folder now. None, with a warning, if they could not be measured."""
    reclaimable_bytes: int | None
    """Those that neither the latest snapshot nor a tag or branch needs, and `expire` can free."""
    levels: list[Level]
    side_indexes: list[SideIndex]
    text_indexes: list[TextIndex]
    tags: list[str]
    options: dict[str, str]
    index_coverage: float
    """The share of the live rows that payloads cover."""
    deleted_share: float
    """The share of the stored rows that are deleted."""

    def _repr_html_(self) -> str:
        facts = {
            "table": self.path,
            "rows": f"{self.rows:,}, and {self.deleted_share:.1%} of those stored are deleted",
            "snapshot": self.snapshot_id or "none",
            "primary key": ", ".join(self.primary_key),
            "vector": self.vector and f"{self.vector}, {self.dimension} dimensions, {self.metric}",
            "index": self.index and f"{self.index}, covering {self.index_coverage:.1%}",
        }
        return _html(facts) + _html(self.columns)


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
class Step:
    """One step of a search. Its counts are summed over the queries."""

    stage: str
    """`plan`, `prefetch`, `search`, `rerank` or `fetch`."""
    partition: str | None
    bucket: int | None
    level: int | None
    """None for the files that no payload covers."""
    method: str | None
    """The payload's type, or `exact`."""
    live_rows: int
    """After deletions and the filter."""
    width: int
    """The most lists that a query probed, or the widest beam of a graph search."""
    stopped: dict[str, int]
    """How many queries stopped for each reason: `confident`, `given width`, `exhausted` or
    `scan cheaper`."""
    lists_probed: int
    nodes_expanded: int
    rows_scanned: int
    requests: int
    """Ranged reads, and stored vectors that were read in place. What was cached costs none."""
    bytes: int
    seconds: float
    cache_hits: int
    cache_misses: int


@dataclass(frozen=True)
class Explanation:
    """What a search did. It prints as a table."""

    snapshot_id: int | None
    queries: int
    shortlist: int
    """The candidates kept for each query."""
    hits: int
    live_rows: int
    rows_left_out: int
    """By `vector-index.search-mode=fast`."""
    steps: list[Step]
    text: str = field(compare=False)

    def __repr__(self) -> str:
        return self.text.rstrip()


@dataclass(frozen=True)
class Settings:
    """The process's resources."""

    threads: int
    memory_limit: int
    simd: str
    """The kernels in use: `avx512`, `avx512bw`, `avx2`, `neon` or `portable`."""
    cache_dir: str | None
    cache_size: int
