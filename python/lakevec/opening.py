"""Making and opening tables."""

import os
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _data
from lakevec._address import Address
from lakevec._arguments import Names, Path
from lakevec._native import core
from lakevec._table_writes import BadRows
from lakevec.table import Table

if TYPE_CHECKING:
    from lakevec.catalogs import Catalog


def _storage(storage_options: object, catalog: "Catalog | None") -> dict[str, str]:
    given = check.secrets("storage_options", storage_options)
    if catalog is None:
        return given
    if not isinstance(getattr(catalog, "_handle", None), core.Catalog):
        raise check.wrong("the type of catalog", type(catalog), "what lakevec.catalog returns")
    return given or dict(catalog._storage)


def create(
    path: Path,
    data: Any,
    primary_key: Names | None = None,
    vector: str | None = None,
    metric: str | None = None,
    index: str | None = None,
    index_options: Mapping[str, Any] | None = None,
    buckets: int | None = None,
    expected_rows: int | None = None,
    partition_by: Names | None = None,
    options: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    *,
    types: Mapping[str, pa.DataType | str] | None = None,
    on_bad_rows: BadRows = "error",
    read_options: Mapping[str, Any] | None = None,
    catalog: "Catalog | None" = None,
) -> Table:
    """Makes a table and loads `data` into it. If that fails, there is no table.

    Args:
        path: The table's folder, or s3://bucket/folder.
        data: An Arrow stream, a data frame, a dict of columns, a matrix, a list or iterator of
            dicts or of such batches, or the path of a file, folder or pattern; or a
            `pyarrow.Schema`, for an empty table.
        primary_key: By default "id", or else the only column that could be.
        vector: By default "embedding", or else the only column that holds lists of floats.
        metric: "cosine" (the default), "l2" or "inner_product".
        index: "ivf-sq" (the default), "ivf-flat", "ivf-pq", "ivf-rq", "diskann" or "none".
        index_options: Such as {"nlist": 1024, "pq.m": 32}.
        buckets: The number in each partition, fixed for the table's life.
        expected_rows: The rows to expect in a partition, from which `buckets` is chosen.
        partition_by: Columns of the primary key.
        options: Any Paimon table options.
        storage_options: For S3, such as {"endpoint": ..., "region": ...}, over the AWS_* variables.
        types: For columns whose type is not to be inferred, such as {"zip": "STRING"}.
        on_bad_rows: "skip" leaves such rows out, and lists them in a warning.
        read_options: For text files, such as {"encoding": "cp1250", "date_order": "dmy"}.
        catalog: Given one, `path` is a name in it: "database.table".
    """
    storage = _storage(storage_options, catalog)
    # A path is resolved first, since reading `data` runs the caller's code.
    place = check.path_text("name", path) if catalog else check.location("path", path)
    reading = _data.reading(storage, on_bad_rows, read_options, types)
    key = check.names("primary_key", primary_key) or []
    handle = core.create(
        os.fsencode(place),
        _data.rows(data, reading, named=[*key, *(types or ())]),
        key,
        *check.index(vector, metric, index, index_options),
        check.optional_integer("buckets", buckets),
        check.optional_integer("expected_rows", expected_rows),
        check.names("partition_by", partition_by) or [],
        check.options("options", options),
        storage,
        catalog._handle if catalog else None,
    )
    return Table(handle, path, Address(place, storage, catalog))


def open(
    path: Path,
    snapshot: int | None = None,
    tag: str | None = None,
    as_of: datetime | None = None,
    storage_options: Mapping[str, Any] | None = None,
    max_staleness: timedelta | float | str | None = None,
    index_dir: Path | None = None,
    filesystem: Any = None,
    *,
    catalog: "Catalog | None" = None,
) -> Table:
    """Opens a table. Given a snapshot, a tag or a time, the handle stays there and cannot write.

    With `max_staleness` (a timedelta, or seconds), reads may be that far behind other handles'
    commits. A thread looks for those, and warms each new snapshot before reads get it.
    `index_dir` is the side index's folder, by default `lakevec-index` in the table's.
    `filesystem`, from pyarrow.fs or fsspec, reads the table. So does pyarrow's own for a gs://,
    abfs:// or hdfs:// `path`. Given a `catalog`, `path` is a name in it: "database.table".
    """
    storage = _storage(storage_options, catalog)
    staleness = 0 if max_staleness is None else check.duration("max_staleness", max_staleness)
    address = Address(path, storage, catalog, staleness, index_dir, filesystem)
    return Table(*address.open(check.point_in_time(snapshot, tag, as_of)))
