"""The methods of `Table` that read rows, or describe the table."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from lakevec import _arguments as check
from lakevec import _data, _filter
from lakevec._arguments import Names
from lakevec._table_base import TableBase, to_stream
from lakevec.results import Info, Level, SideIndex, TextIndex

if TYPE_CHECKING:
    import pandas as pd


def _info(report: str) -> Info:
    facts = json.loads(report)
    facts["levels"] = [Level(**level) for level in facts["levels"]]
    facts["side_indexes"] = [SideIndex(**side) for side in facts["side_indexes"]]
    facts["text_indexes"] = [TextIndex(**text) for text in facts["text_indexes"]]
    return Info(**facts)


class Reads(TableBase):
    def _repr_html_(self) -> str:
        return self.info()._repr_html_()

    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Starts a new scan each time, so that Arrow's consumers can read the table repeatedly."""
        return self.scan().__arrow_c_stream__(requested_schema)

    def get(self, keys: Any, columns: Names | None = None) -> pa.Table:
        """The rows of the keys that exist, in the order of the keys."""
        wanted = _data.keys(keys, self.primary_key)
        return self._handle.get(wanted, check.names("columns", columns))

    def count(self, where: str | None = None, params: Sequence[Any] | None = None) -> int:
        """The number of rows that pass `where`."""
        return int(self._handle.count(_filter.where(where, params)))

    def scan(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        limit: int | None = None,
    ) -> pa.RecordBatchReader:
        """Streams one snapshot's rows, in no particular order. Each ? in `where` takes a param."""
        return to_stream(self._scanner(columns, where, params, limit))

    def to_arrow(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        """All that `scan` gives."""
        scanner = self._scanner(columns, where, params, limit)
        return pa.Table.from_batches(list(iter(scanner.next, None)) or [scanner.empty()])

    def to_pandas(
        self,
        columns: Names | None = None,
        where: str | None = None,
        params: Sequence[Any] | None = None,
        limit: int | None = None,
    ) -> "pd.DataFrame":
        """All that `scan` gives, with each vector as a NumPy array."""
        return self.to_arrow(columns, where, params, limit).to_pandas()

    def head(self, n: int = 5, columns: Names | None = None) -> pa.Table:
        """The first n rows of a scan."""
        return self.to_arrow(columns, limit=check.integer("n", n))

    def _scanner(
        self, columns: Names | None, where: str | None, params: object, limit: int | None
    ) -> Any:
        most = check.optional_integer("limit", limit)
        return self._handle.scan(
            check.names("columns", columns), _filter.where(where, params), most
        )

    def info(self) -> Info:
        """The table's columns, levels, index coverage and size."""
        return _info(self._handle.info())

    def _describe(self) -> Info:
        """As `info`, but without the table's size, which takes a listing of all its files."""
        return _info(self._handle.describe())
