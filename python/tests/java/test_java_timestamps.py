"""Java writes INT96 for more than six digits, in any year."""

from datetime import datetime

import pyarrow as pa
import pytest

import lakevec
from oracle import in_order, set_options

FAR = ["9999-12-31 23:59:59.999999", "0001-01-01 00:00:01", "1600-02-29 12:00:00.5"]
FINE = ["9999-12-31 23:59:59.999999999", "2024-01-31 00:00:00.000000001"]


def test_far_years_and_nanoseconds_survive_our_compaction(path, java):
    nanos = pa.timestamp("ns")
    columns = {"id": pa.int64(), "at": nanos, "all": pa.list_(nanos)}
    table = lakevec.create(path, pa.schema(columns))
    moments = enumerate(FAR + FINE)
    java("write", rows=[{"id": i, "at": at, "all": f'["{at}"]'} for i, at in moments])
    table.maintain()
    written = java("read")
    assert max(row["at"] for row in written) == 253_402_300_799_999_999_999

    def check():
        rows = table.to_arrow(where="id < 3").sort_by("id")
        assert rows["at"].to_pylist() == [datetime.fromisoformat(at) for at in FAR]
        assert rows["all"].to_pylist() == [[datetime.fromisoformat(at)] for at in FAR]
        assert table.to_arrow("id", "at = ?", FINE[:1])["id"].to_pylist() == [3]
        with pytest.raises(lakevec.UnsupportedError, match=FINE[0]):
            table.get([3])

    check()
    table.delete([4])
    table.compact(full=True)
    check()
    assert in_order(java("read")) == in_order(row for row in written if row["id"] != 4)


def test_a_far_year_in_an_orc_file_is_refused(path, java):
    table = lakevec.create(path, pa.schema({"id": pa.int64(), "at": pa.timestamp("us")}))
    table.release()
    set_options(path, {"file.format": "orc"})
    java("write", rows=[{"id": 1, "at": FAR[0]}])
    with pytest.raises(lakevec.UnsupportedError, match=r"ORC timestamp .* out of range"):
        table.to_arrow()
