"""Where a table is and how it is reached: enough to open it, here or in another process."""

import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from lakevec import _arguments as check
from lakevec import _store_recipes, _stores
from lakevec._arguments import Path
from lakevec._native import core
from lakevec.errors import NotFoundError, UnsupportedError

if TYPE_CHECKING:
    from lakevec.catalogs import Catalog

# A snapshot's id, a tag and a time, of which at most one is set.
PointInTime: TypeAlias = tuple[int | None, str | None, int | None]


@dataclass(frozen=True, repr=False)  # A repr would show the credentials.
class Address:
    path: Path
    storage: Mapping[str, str]
    catalog: "Catalog | None" = None
    staleness_millis: int = 0
    index_dir: Path | None = None
    filesystem: Any = None
    """In a pickle, a `Recipe` takes the place of the caller's object."""
    snapshot: int | None = None
    """The one at which the handle is fixed."""
    tag: str | None = None
    opening: uuid.UUID = field(default_factory=uuid.uuid4)
    """Only the pickles of one handle share a handle, so opening a table again renews theirs too."""

    def open(self, at: PointInTime) -> tuple[Any, Path, "Address"]:
        """The engine's handle, the path to show, and an address that means the same from any
        working directory and at any later time."""
        filesystem = _store_recipes.build(self.filesystem)
        store, path = _stores.choose(self.path, filesystem)
        if store is not None and self.staleness_millis:
            raise UnsupportedError("max_staleness needs a table on a local disk or S3")
        index_dir, is_index_in_store = self.index_dir, False
        if store is not None and index_dir is not None and _stores.is_foreign(index_dir):
            index_dir, is_index_in_store = _stores.without_secrets(index_dir), True
        handle = core.open(
            check.path("path", path),
            at,
            self.storage,
            self.staleness_millis,
            b"" if index_dir is None else check.path("index_dir", index_dir),
            self.catalog._handle if self.catalog else None,
            store,
            is_index_in_store,
        )
        if index_dir and not is_index_in_store:
            index_dir = check.location("index_dir", index_dir)
        if self.catalog or filesystem is not None:
            place = os.fsdecode(path)
        elif store is not None:
            place = _store_recipes.public_uri(os.fsdecode(self.path))
        else:
            place = check.location("path", path)
        snapshot = None if at == (None, None, None) else handle.snapshot_id()
        settled = replace(self, path=place, index_dir=index_dir, snapshot=snapshot, tag=at[1])
        return handle, path, settled

    def reopen(self) -> Any:
        """A tag comes first, as it outlives its snapshot. But it may have been moved or deleted."""
        if self.tag is not None:
            with suppress(NotFoundError):
                handle = self.open((None, self.tag, None))[0]
                if handle.snapshot_id() == self.snapshot:
                    return handle
        return self.open((self.snapshot, None, None))[0]

    def without_secrets(self) -> "Address":
        """The catalog leaves out its own when it is pickled."""
        return replace(
            self,
            storage=core.public_storage_options(self.storage),
            filesystem=None if self.filesystem is None else _store_recipes.recipe(self.filesystem),
        )
