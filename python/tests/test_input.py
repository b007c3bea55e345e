"""The forms that rows, keys and queries come in, and what bad ones are told."""

import datetime as dt
import itertools
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import KEY_COLUMNS, every_type, in_order, items, table_files

MATRIX = np.array([[1, 0.5], [0, 2], [3, 4]])
COLUMNS = {"id": [5, 6, 7], "name": ["a", None, "007"], "embedding": MATRIX.tolist()}
TABLE = pa.table(COLUMNS)


def saved(write):
    def make(folder):
        write(folder / "file")
        return folder / "file"

    return make


def arrow_file(new):
    def write(file):
        with new(str(file), TABLE.schema) as writer:
            writer.write_table(TABLE, max_chunksize=2)

    return saved(write)


def spark_folder(folder):
    (folder / "parts").mkdir()
    (folder / "parts/_SUCCESS").touch()
    for part in range(3):
        pq.write_table(TABLE.slice(part, 1), folder / f"parts/{part}.parquet")
    return str(folder / "parts")


FORMS = {
    "dict": lambda _: COLUMNS,
    "matrix-column": lambda _: COLUMNS | {"embedding": np.asfortranarray(MATRIX.astype(">f2"))},
    "mixed-rows": lambda _: COLUMNS | {"embedding": [MATRIX[0].astype("f4"), [0, 2], MATRIX[2]]},
    "records": lambda _: TABLE.to_pylist(),
    "arrow": lambda _: TABLE,
    "slices": lambda _: pa.concat_tables([TABLE.slice(0, 1), TABLE.slice(1)]).to_reader(),
    "dictionary": lambda _: COLUMNS | {"name": pa.array(COLUMNS["name"]).dictionary_encode()},
    "tensor": lambda _: (
        COLUMNS | {"embedding": pa.FixedShapeTensorArray.from_numpy_ndarray(MATRIX)}
    ),
    "pandas": lambda _: TABLE.to_pandas().set_axis([9, 3, 4]),
    "pandas-index": lambda _: TABLE.to_pandas().set_index("id"),
    "polars": lambda _: pl.DataFrame(COLUMNS),
    "parquet": saved(lambda file: pq.write_table(TABLE, file)),
    "pandas-parquet": saved(lambda file: TABLE.to_pandas().set_axis([9, 3, 4]).to_parquet(file)),
    "arrow-file": arrow_file(pa.ipc.new_file),
    "arrow-stream": arrow_file(pa.ipc.new_stream),
    "folder": spark_folder,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(tmp_path, form):
    (tmp_path / "again").mkdir()
    table = lakevec.create(tmp_path / "t", FORMS[form](tmp_path))
    assert table.to_arrow().to_pydict() == COLUMNS
    assert table.info().columns["embedding"] == "VECTOR<FLOAT, 2>"
    table.delete(COLUMNS["id"])
    assert table.upsert(FORMS[form](tmp_path / "again")).rows == 3
    assert table.to_arrow().to_pydict() == COLUMNS


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2", "u1", ">i2"])
@pytest.mark.parametrize("order", "CF")
def test_npy_files_are_numbered_by_row(tmp_path, path, dtype, order):
    matrix = np.arange(12).reshape(4, 3).astype(dtype, order=order)
    np.save(tmp_path / "a.npy", matrix[:3].copy(order))
    np.save(tmp_path / "b.npy", matrix[3])
    table = lakevec.create(path, [tmp_path / "a.npy", tmp_path / "b.npy"], metric="l2")
    assert table.to_arrow().to_pydict() == {"id": [0, 1, 2, 3], "embedding": matrix.tolist()}
    assert table.search(tmp_path / "a.npy", k=1)["id"].to_pylist() == [0, 1, 2]


def test_every_column_type_comes_back_through_merges(path):
    data = every_type()
    table = lakevec.create(path, data)
    assert table.to_arrow().to_pylist() == data.to_pylist()
    assert table.schema.types == data.schema.types
    table.upsert(data.to_pylist()[1:])
    table.compact(full=True)
    assert table.get([3, 1, 2]).to_pylist() == data.take([2, 0, 1]).to_pylist()


@pytest.mark.parametrize("column", KEY_COLUMNS)
def test_every_key_type(path, column):
    data = every_type().slice(0, 2).select([column, "embedding"])
    table = lakevec.create(path, data, column, buckets=3)
    keys = data[column].to_pylist()
    assert table.get(keys[::-1]).to_pylist() == data.to_pylist()[::-1]
    assert table.delete(keys[1]).rows == 1
    assert table.to_arrow().to_pylist() == data.to_pylist()[:1]
    assert table.verify().problems == []


@pytest.mark.parametrize(
    "keys",
    [
        [7, 99, 5],
        (7, 5),
        np.array([7, 5], "u1"),
        pa.array([7, 5]),
        pa.chunked_array([[7], [5]]),
        pd.Series([7.0, 5.0]),
        pl.Series([7, 5]),
        range(7, 4, -2),
        iter([7, 5]),
        {"id": [7, 5]},
        TABLE.take([2, 0]),
        [{"id": 7}, {"id": 5}],
        [(7,), (5,)],
        np.array([[7], [5]]),
        [np.array([7]), pa.array([5])],
        TABLE.take([2, 0]).to_batches(1),
        TABLE.take([2, 0]).to_batches()[0],
        TABLE.take([2, 0]).to_struct_array(),
        TABLE.take([2, 0]).to_pandas().itertuples(),
        pl.DataFrame({"id": [7, 5]}).lazy(),
    ],
    ids=lambda keys: type(keys).__name__,
)
def test_the_forms_of_keys(path, keys):
    assert lakevec.create(path, TABLE).get(keys, "name")["name"].to_pylist() == ["007", "a"]


def test_a_row_or_a_table_serves_wherever_keys_go(path):
    table = lakevec.create(path, TABLE)
    for row in (TABLE.to_pylist()[0], TABLE.to_pandas().iloc[0]):
        assert table.get(row)["id"].to_pylist() == [5]
        assert table.search(like=row, k=1, columns="id").column_names == ["id", "_distance"]
    hits = table.search(MATRIX, 3, exclude=[TABLE.slice(1), None, TABLE.to_pandas()[:2]])
    assert hits["id"].to_pylist() == [5, 6, 7, 5, 7]
    with pytest.raises(ValueError, match="column 'id'"):
        table.delete([(5, 6)])
    assert table.delete(table.scan(where="id > 5")).rows == 2


def test_compound_keys_are_tuples_in_the_order_of_the_key(path):
    table = lakevec.create(path, TABLE.take([0, 2]), ["name", "id"])
    assert table.get([("007", 7), ("a", 7)])["id"].to_pylist() == [7]
    assert table.get(("a", 5))["id"].to_pylist() == [5]
    assert table.get(("a", 5), columns=[]).num_rows == 1
    assert table.get([]).num_rows == table.delete([]).rows == table.upsert([]).rows == 0
    with pytest.raises(ValueError, match=r"key 0 is 5; expected a tuple \(name, id\)"):
        table.get([5])


@pytest.mark.parametrize(
    "queries",
    [
        MATRIX,
        MATRIX.tolist(),
        list(MATRIX),
        MATRIX.astype(">f4"),
        TABLE["embedding"],
        TABLE,
        TABLE.to_pandas()["embedding"],
        pl.DataFrame(COLUMNS)["embedding"],
    ],
    ids=lambda queries: type(queries).__name__,
)
def test_the_forms_of_queries(path, queries):
    assert lakevec.create(path, TABLE).search(queries, 1)["id"].to_pylist() == [5, 6, 7]


def with_last(column, value):
    return COLUMNS | {column: [*COLUMNS[column][:2], value]}


BAD_ROWS = [
    (
        with_last("embedding", [1, 2, 3]),
        "row 2, column 'embedding': the vector has 3 dimensions, expected 2",
    ),
    (with_last("embedding", []), "row 2, .* has 0 dimensions"),
    (with_last("embedding", [1, np.nan]), "row 2, column 'embedding': element 1 is nan"),
    (with_last("embedding", [-np.inf, 1]), "row 2, .* element 0 is -inf"),
    (with_last("embedding", [1e300, 1]), "row 2, .* element 0 is inf"),
    (with_last("embedding", [1e20, 1]), r"row 2, .* at most 1e\+16"),
    (with_last("embedding", [1, None]), "row 2, .* element 1 is null"),
    (with_last("embedding", "text"), "row 2, column 'embedding'"),
    (with_last("id", None), "row 2, column 'id': the value is null"),
    (with_last("id", "x"), "row 2, column 'id'"),
    (with_last("id", 2**130), "row 2, column 'id'"),
    (COLUMNS | {"name": ["a"]}, "column 'name' has 1 rows, but 'id' has 3"),
    ([*TABLE.to_pylist(), {"id": 8, "embedding": [1, 1]}], "row 3 lacks column 'name'"),
    (TABLE.append_column("name", TABLE["name"]), "two columns"),
    (42, "expected an Arrow stream"),
]


@pytest.mark.parametrize(("data", "message"), BAD_ROWS)
def test_a_bad_load_leaves_no_table(path, data, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        lakevec.create(path, data)
    assert not path.exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        *BAD_ROWS,
        (COLUMNS | {"nmae": [1, 2, 3]}, "unknown column 'nmae'"),
        (TABLE.drop_columns("name"), "lacks column 'name'.*use update"),
        (TABLE.drop_columns("id"), "lacks the key column 'id'"),
        (COLUMNS | {"id": ["1", "2", "3"]}, "column 'id' is string in the data, but BIGINT"),
        (COLUMNS | {"name": [1, 2, 3]}, "column 'name' is int64 in the data, but STRING"),
        (with_last("id", 2**70), "row 2, column 'id': 1180591620717411303424 cannot be stored"),
        (
            COLUMNS | {"id": np.array([1, 2, 2**63], "u8")},
            "row 2, column 'id': 9223372036854775808 cannot be stored",
        ),
        (with_last("id", 7.5), "row 2, column 'id': 7.5 cannot be stored as BIGINT"),
    ],
)
def test_a_bad_upsert_commits_nothing(path, data, message):
    table = lakevec.create(path, TABLE.slice(0, 1))
    before = table_files(path)
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.upsert(data)
    assert table_files(path) == before


def test_a_late_error_names_the_file_and_row_and_removes_what_was_written(tmp_path, path):
    data = items(range(9000))
    data["embedding"][8765, 3] = np.nan
    pq.write_table(pa.table(data | {"embedding": list(data["embedding"])}), tmp_path / "x.parquet")
    with pytest.raises(ValueError, match=r"x\.parquet: row 8765, column 'embedding': element 3"):
        lakevec.create(path, tmp_path / "x.parquet", options={"write-buffer-size": "1 kb"})
    assert not path.exists()


@pytest.mark.parametrize(
    ("kind", "fits", "does_not"),
    [
        (pa.int8(), 127, 128),
        (pa.float32(), 0.1, 0.123456789012),
        (pa.float64(), 2**53, 2**53 + 1),
        (pa.decimal128(5, 2), 1.25, 1.255),
        (pa.decimal128(5, 2), 999, 1000),
        (pa.decimal128(5, 2), Decimal("1.5"), Decimal("1.555")),
        (pa.timestamp("ms"), dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, microsecond=1)),
        (
            pa.timestamp("us"),
            dt.datetime(2024, 1, 1),
            dt.datetime(2024, 1, 1, tzinfo=dt.UTC),
        ),
        (pa.date32(), dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12)),
        (pa.struct({"a": pa.int8()}), {"a": 1}, {"a": 1, "b": 2}),
    ],
)
def test_values_are_cast_only_without_loss(path, kind, fits, does_not):
    table = lakevec.create(path, pa.schema({"id": pa.int64(), "x": kind}))
    table.upsert([{"id": 1, "x": fits}])
    assert table.to_arrow()["x"][0].as_py() in (fits, np.float32(0.1))
    with pytest.raises(ValueError, match="column 'x'"):
        table.upsert([{"id": 1, "x": does_not}])


def test_missing_columns_can_be_null(path):
    table = lakevec.create(path, TABLE)
    table.upsert([{"id": 5}, {"id": 6, "name": "b"}], missing="null")
    assert in_order(table.get([5, 6])) == in_order(
        [{"id": 5, "name": None, "embedding": None}, {"id": 6, "name": "b", "embedding": None}]
    )


def test_rows_with_required_columns_can_be_deleted(path):
    data = every_type().slice(0, 2)
    table = lakevec.create(path, data.cast(pa.schema(f.with_nullable(False) for f in data.schema)))
    table.delete([1])
    assert table.to_arrow().to_pylist() == data.to_pylist()[1:]


def test_damaged_files_are_refused_by_name(tmp_path, path):
    np.save(tmp_path / "whole.npy", MATRIX)
    pq.write_table(TABLE, tmp_path / "whole.parquet")
    for whole in (
        tmp_path / "whole.npy",
        tmp_path / "whole.parquet",
        FORMS["arrow-file"](tmp_path),
    ):
        contents = whole.read_bytes()
        for size in range(0, len(contents), 7):
            (tmp_path / "cut").write_bytes(contents[:size])
            with pytest.raises(lakevec.InvalidArgumentError, match="cut: "):
                lakevec.create(path, tmp_path / "cut")
    for array, message in [
        (np.ones((2, 2, 2)), "shape"),
        (np.array([[{}]]), "dtype"),
        (np.ones(2, "i4,f4"), "structured"),
    ]:
        np.save(tmp_path / "odd.npy", array)
        with pytest.raises(ValueError, match=message):
            lakevec.create(path, tmp_path / "odd.npy")


@pytest.mark.parametrize("threads", [1, 2, 5])
@pytest.mark.parametrize(
    "settings",
    [
        {"use_dictionary": False},
        {"dictionary_pagesize_limit": 4096},
        {"compression": "zstd", "data_page_version": "2.0"},
        {"row_group_size": 700, "write_page_checksum": True},
    ],
    ids=["plain", "dictionary-overflows", "v2", "two-groups"],
)
def test_parquet_pages_that_threads_share_keep_their_order(path, tmp_path, threads, settings):
    vectors = np.random.default_rng(0).integers(0, 3000, (1000, 24)).astype(np.float32).tolist()
    rows = pa.table(
        {
            "id": range(1000),
            "tags": [[f"tag {i}"] * (i % 3) for i in range(1000)],
            "embedding": pa.array(vectors, pa.list_(pa.float32()), np.arange(1000) % 11 == 5),
        }
    )
    file = tmp_path / "rows.parquet"
    pq.write_table(rows, file, data_page_size=512, write_batch_size=100, **settings)
    lakevec.configure(threads=threads)
    assert lakevec.create(path, file).to_arrow().to_pylist() == rows.to_pylist()


def test_a_damaged_parquet_page_is_refused_whichever_thread_has_it(path, tmp_path):
    rows = pa.table(
        {"id": range(200), "embedding": list(np.random.default_rng(0).random((200, 8)))}
    )
    file = tmp_path / "rows.parquet"
    settings = {"data_page_size": 512, "write_batch_size": 100, "use_dictionary": False}
    pq.write_table(rows, file, write_page_checksum=True, **settings)
    whole = file.read_bytes()
    lakevec.configure(threads=3)
    for vector in rows["embedding"].to_pylist()[::13]:
        file.write_bytes(whole.replace(np.float64(vector[3]).tobytes(), bytes(8)))
        with pytest.raises(lakevec.InvalidArgumentError, match=r"rows\.parquet: .*checksum"):
            lakevec.create(path, file)


@pytest.mark.parametrize("threads", [1, 3])
def test_parquet_row_groups_that_are_decoded_together_keep_their_order(path, tmp_path, threads):
    rows = pa.table({"id": np.arange(30000) % 777, "turn": np.arange(30000)})
    with pq.ParquetWriter(tmp_path / "rows.parquet", rows.schema) as writer:
        for first, last in itertools.pairwise([0, 1, 1, 9000, 9001, 29000, 29500, 30000]):
            writer.write_table(rows[first:last])
    lakevec.configure(threads=threads)
    table = lakevec.create(path, tmp_path / "rows.parquet", "id")
    assert sorted(table.to_arrow()["turn"].to_pylist()) == list(range(30000 - 777, 30000))
