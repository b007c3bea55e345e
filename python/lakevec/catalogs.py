"""Finding tables by name, in a warehouse's folder or on a REST server."""

import os
from collections.abc import Mapping
from typing import Any

from lakevec import _arguments as check
from lakevec import opening
from lakevec._arguments import Path
from lakevec._native import core
from lakevec.table import Table


class Catalog:
    """A Paimon catalog, from `catalog`. Any number of threads may share it."""

    def __init__(self, handle: Any, location: Path, storage: Mapping[str, str]) -> None:
        self._handle = handle
        self._location = os.fsdecode(location)
        self._storage = storage  # Also used for input files and `index_dir` on S3.

    def __repr__(self) -> str:
        return f"lakevec.Catalog({self._location!r})"

    def databases(self) -> list[str]:
        """The databases' names, sorted."""
        return list(self._handle.databases())

    def tables(self, database: str) -> list[str]:
        """The names of a database's tables, sorted, and without the database."""
        return list(self._handle.tables(check.text("database", database)))

    def open(self, name: str, *arguments: Any, **keywords: Any) -> Table:
        """Opens the table "database.table". The other arguments are those of `lakevec.open`."""
        return opening.open(name, *arguments, catalog=self, **keywords)

    def create(self, name: str, data: Any, *arguments: Any, **keywords: Any) -> Table:
        """Makes the table "database.table" and loads it, as `lakevec.create` does.

        The database is made too, if it is missing.
        """
        return opening.create(name, data, *arguments, catalog=self, **keywords)


def catalog(
    uri_or_warehouse: Path,
    options: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Catalog:
    """Opens a REST catalog or a file-system catalog.

    Args:
        uri_or_warehouse: A server's http(s) URI, or a warehouse: a folder or s3://bucket/folder.
        options: Paimon's catalog options, such as {"warehouse": ..., "token": ...}.
        storage_options: For tables on S3, as for `open`.
    """
    storage = check.secrets("storage_options", storage_options)
    handle = core.catalog(
        check.path("uri_or_warehouse", uri_or_warehouse), check.secrets("options", options), storage
    )
    return Catalog(handle, uri_or_warehouse, storage)
