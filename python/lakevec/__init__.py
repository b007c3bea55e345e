"""Upsert, index and search Apache Paimon primary-key vector tables where they lie."""

from lakevec._native import core as _core
from lakevec.catalogs import Catalog, catalog
from lakevec.errors import (
    AlreadyExistsError,
    CancelledError,
    ConflictError,
    CorruptError,
    Error,
    InvalidArgumentError,
    LakevecWarning,
    NotFoundError,
    OutcomeUnknownError,
    OutOfMemoryError,
    StorageError,
    UnsupportedError,
)
from lakevec.opening import create, open
from lakevec.results import (
    Commit,
    Expiry,
    Explanation,
    Info,
    Level,
    Maintenance,
    Settings,
    SideIndex,
    Step,
    TextIndex,
    Verification,
)
from lakevec.runtime import configure, counters
from lakevec.splits import Split, Worker, merge
from lakevec.table import Table

__version__: str = _core.__version__

__all__ = [
    "AlreadyExistsError",
    "CancelledError",
    "Catalog",
    "Commit",
    "ConflictError",
    "CorruptError",
    "Error",
    "Expiry",
    "Explanation",
    "Info",
    "InvalidArgumentError",
    "LakevecWarning",
    "Level",
    "Maintenance",
    "NotFoundError",
    "OutOfMemoryError",
    "OutcomeUnknownError",
    "Settings",
    "SideIndex",
    "Split",
    "Step",
    "StorageError",
    "Table",
    "TextIndex",
    "UnsupportedError",
    "Verification",
    "Worker",
    "catalog",
    "configure",
    "counters",
    "create",
    "merge",
    "open",
]
