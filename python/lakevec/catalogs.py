"""Finding tables by name, in a warehouse's folder or on a REST server."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

from lakevec import _arguments as check
from lakevec import opening
from lakevec._arguments import Path
from lakevec._native import core
from lakevec.table import Table


class Catalog:
    """A Paimon catalog, from `catalog`. Any number of threads may share it.

    Its pickle holds no credentials. It opens again with the token in LAKEVEC_CATALOG_TOKEN, if any.
    """

    def __init__(
        self, handle: Any, location: str, options: Mapping[str, str], storage: Mapping[str, str]
    ) -> None:
        if handle is not None:
            self._handle = handle
        self._location = location
        self._options = options
        self._storage = storage  # Also used for input files and `index_dir` on S3.

    @cached_property
    def _handle(self) -> Any:
        """Like a table, an unpickled catalog opens at its first use."""
        token = os.environ.get("LAKEVEC_CATALOG_TOKEN")
        options = {**self._options, **({"token": token} if token else {})}
        return core.catalog(os.fsencode(self._location), options, self._storage)

    def __repr__(self) -> str:
        return f"lakevec.Catalog({self._location!r})"

    def __reduce__(self) -> tuple[type[Self], tuple[None, str, dict[str, str], dict[str, str]]]:
        options = core.public_catalog_options(self._options)
        return type(self), (
            None,
            self._location,
            options,
            core.public_storage_options(self._storage),
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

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
    given = check.secrets("options", options)
    location = os.fsdecode(check.path("uri_or_warehouse", uri_or_warehouse))
    handle = core.catalog(os.fsencode(location), given, storage)
    if location.lower().startswith(("http://", "https://")):
        location = core.public_location(location)
    elif "uri" not in given:  # Beside that option, the location names a server's warehouse.
        location = check.location("uri_or_warehouse", location)
    return Catalog(handle, location, given, storage)
