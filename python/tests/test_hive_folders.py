"""Columns that are in the names of a data set's folders."""

import datetime as dt

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec

ROWS = pa.table(
    {
        "id": [1, 2, 3, 4],
        "embedding": [[1.0, 0.5]] * 4,
        "place": ["São Paulo", "a/b=c%20+", None, "de"],
        "zip": ["007", "7", "7", "10"],
        "year": [2026, None, -1, 2026],
        "day": [dt.date(2026, 1, 31)] * 4,
    }
)
PARTITIONS = ["place", "zip", "year", "day"]


def rows(table):
    return table.to_arrow().sort_by("id").to_pylist()


def write_with_pyarrow(folder):
    pq.write_to_dataset(ROWS, folder, PARTITIONS)


def write_csv_with_duckdb(folder):
    duckdb.from_arrow(ROWS).write_csv(str(folder), partition_by=PARTITIONS)


@pytest.mark.parametrize("write", [write_with_pyarrow, write_csv_with_duckdb])
@pytest.mark.parametrize("given", ["folder", "pattern", "list"])
def test_the_folders_give_their_columns(tmp_path, path, write, given):
    folder = tmp_path / "in"
    write(folder)
    files = [file for file in folder.rglob("*") if file.is_file()]
    (folder / "_SUCCESS").touch()
    files[0].with_name(f".{files[0].name}.crc").write_bytes(b"crc\0")
    data = {"folder": folder, "pattern": folder / "**/*", "list": files}[given]
    table = lakevec.create(path, data)
    assert rows(table) == ROWS.to_pylist()
    assert table.delete(data).rows == table.upsert(data).rows == 4
    assert rows(table) == ROWS.to_pylist()
    joined = table.join(data, k=1, columns=[]).read_all()
    assert joined.select(ROWS.column_names).sort_by("id").to_pylist() == ROWS.to_pylist()


@pytest.fixture
def languages(tmp_path):
    data = pa.table({"id": [1, 1], "_lang": ["1", "2"], "embedding": [[1.0, 0.5]] * 2})
    pq.write_to_dataset(data, tmp_path / "seed=7/in", ["_lang"])
    return tmp_path / "seed=7/in"


def test_rows_that_differ_only_in_their_folder_do_not_merge(path, languages):
    with pytest.raises(ValueError, match="repeat"):
        lakevec.create(path, languages)
    table = lakevec.create(path, languages / "_lang=1", ["id", "_lang"], types={"_lang": "STRING"})
    table.upsert(languages / "_lang=2")
    assert table.schema.names == ["id", "embedding", "_lang"]
    assert sorted(table.to_arrow()["_lang"].to_pylist()) == ["1", "2"]


def test_a_table_without_the_column_takes_only_one_named_partition(path, languages):
    table = lakevec.create(path, {"id": [0], "embedding": [[1.0, 0.0]]})
    for data in (languages, languages / "*/*.parquet", list(languages.iterdir())):
        with pytest.raises(ValueError, match="unknown column '_lang'"):
            table.upsert(data)
    assert table.upsert(languages / "_lang=1").rows == 1


def test_a_delta_table_is_not_read_as_a_folder(path, languages):
    (languages / "_delta_log").mkdir()
    unpartitioned = next(languages.rglob("*.parquet")).parent
    (unpartitioned / "_delta_log").mkdir()
    for folder in languages, unpartitioned:
        with pytest.raises(ValueError, match="Delta"):
            lakevec.create(path, folder)
