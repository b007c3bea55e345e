"""Data that arrives piece by piece, or in other libraries' containers."""

import dataclasses
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import lakevec

MATRIX = np.array([[1, 0.5], [0, 2], [3, 4]], "f4")
TABLE = pa.table({"id": [0, 1, 2], "embedding": MATRIX.tolist()})
RECORDS = TABLE.to_pylist()
SQL = "SELECT * FROM (VALUES (0, [1, 0.5]::FLOAT[2]), (1, [0, 2]), (2, [3, 4])) t(id, embedding)"


class Tensor:
    """Refuses what PyTorch's does. PyTorch itself is gigabytes to install."""

    def __init__(self, array, faults=frozenset({"gradient", "device", "bfloat16"})):
        self._array, self._faults = array, faults
        self.ndim = array.ndim
        self.dtype = "torch.bfloat16" if "bfloat16" in faults else "torch.float32"

    def __iter__(self):
        return (Tensor(row, self._faults) for row in self._array)

    def detach(self):
        return Tensor(self._array, self._faults - {"gradient"})

    def cpu(self):
        return Tensor(self._array, self._faults - {"device"})

    def float(self):
        return Tensor(self._array, self._faults - {"bfloat16"})

    def numpy(self):
        if self._faults:
            raise TypeError(f"cannot convert a tensor with {set(self._faults)}")
        return self._array


class WithArrayMethod:
    def __init__(self, values):
        self._array = np.asarray(values)

    def __array__(self, dtype=None, copy=None):
        return self._array


class WithDLPack:
    def __init__(self, values):
        self._array = np.asarray(values)

    def __dlpack__(self, **how):
        return self._array.__dlpack__(**how)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@dataclasses.dataclass
class Row:
    id: int
    embedding: list


FORMS = {
    "dataclasses": lambda: [Row(**record) for record in RECORDS],
    "named tuples": lambda: TABLE.to_pandas().itertuples(index=False),
    "pandas rows": lambda: (row for _, row in TABLE.to_pandas().iterrows()),
    "pairs": lambda: enumerate(MATRIX),
    "arrow column": lambda: TABLE["embedding"],
    "polars column": lambda: pl.from_arrow(TABLE)["embedding"],
    "pandas values": lambda: TABLE.to_pandas()["embedding"].to_numpy(),
    "relation": lambda: duckdb.connect().sql(SQL),
    "cursor": lambda: duckdb.connect().execute(SQL),
    "lazy frame": lambda: pl.from_arrow(TABLE).lazy(),
    "dataset": lambda: ds.dataset(TABLE),
    "tensor": lambda: Tensor(MATRIX),
    "tensor column": lambda: {"id": range(3), "embedding": Tensor(MATRIX)},
    "tensors in dicts": lambda: [{"id": i, "embedding": v} for i, v in enumerate(Tensor(MATRIX))],
    "tensors": lambda: list(Tensor(MATRIX)),
    "lists": lambda: MATRIX.tolist(),
    "vectors": lambda: iter(MATRIX),
    "matrices": lambda: (MATRIX[i : i + 2] for i in (0, 2)),
    "dicts": lambda: iter(RECORDS),
    "list of batches": lambda: TABLE.to_batches(2),
    "mixed batches": lambda: iter(
        [
            pd.DataFrame(RECORDS[:1]),
            {"embedding": MATRIX[1:2].astype("f2"), "id": np.array([1], "i1")},
            [],
            RECORDS[2:],
        ]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_creates_and_upserts(path, form):
    table = lakevec.create(path, FORMS[form]())
    assert table.to_arrow().to_pylist() == RECORDS
    table.delete([0, 1, 2])
    assert table.upsert(FORMS[form]()).rows == 3
    assert table.to_arrow().to_pylist() == RECORDS


@pytest.mark.parametrize("wrap", [WithArrayMethod, WithDLPack])
def test_any_array_serves_as_data_columns_queries_and_keys(path, wrap):
    table = lakevec.create(path, wrap(MATRIX))
    for data in (
        [wrap(vector) for vector in MATRIX],
        iter([wrap(MATRIX[:2]), wrap(MATRIX[2:])]),
        {"id": wrap([0, 1, 2]), "embedding": wrap(MATRIX)},
        [{"id": wrap(i), "embedding": wrap(vector)} for i, vector in enumerate(MATRIX)],
    ):
        assert table.delete(wrap([0, 1, 2])).rows == 3
        table.upsert(data)
        assert table.to_arrow().to_pylist() == RECORDS
    assert table.search(wrap(MATRIX), k=1)["id"].to_pylist() == [0, 1, 2]
    assert table.search(wrap(MATRIX[1]), exclude=wrap([1, 2]))["id"].to_pylist() == [0]
    assert table.search(like=wrap(2), k=1)["id"].to_pylist() == [2]
    assert table.count("id IN ?", [wrap([0, 2])]) == 2


def test_one_row_is_a_dict(path):
    table = lakevec.create(path, {"id": 1, "tags": ["a", "b"], "embedding": [1.0, 2.0]})
    table.upsert({"id": 2, "tags": [], "embedding": MATRIX[0]})
    table.update({"id": 1, "tags": ["c"]})
    assert table.get([1, 2]).to_pydict() == {
        "id": [1, 2],
        "tags": [["c"], []],
        "embedding": [[1, 2], [1, 0.5]],
    }
    with pytest.raises(ValueError, match="column 'tags': expected a sequence"):
        table.upsert({"id": [1, 2], "tags": None, "embedding": MATRIX[:2]})


def test_tensors_serve_as_queries_keys_and_params(path):
    table = lakevec.create(path, TABLE)
    for queries in (Tensor(MATRIX), list(Tensor(MATRIX))):
        assert table.search(queries, k=1)["id"].to_pylist() == [0, 1, 2]
    assert table.get(Tensor(np.array([2, 0])))["id"].to_pylist() == [2, 0]
    assert table.search(like=Tensor(np.array(2)), k=1).column_names == ["id", "_distance"]
    params = [Tensor(np.array([0, 2])), Tensor(np.array(0)), np.array(9)]
    passing = table.to_arrow(where="id IN ? AND id > ? AND id < ?", params=params)
    assert passing["id"].to_pylist() == [2]


def test_a_tensor_that_is_no_matrix_of_numbers_is_refused_with_the_cause(path):
    with pytest.raises(lakevec.InvalidArgumentError, match=r"shape of data is \(4, 3, 2\)"):
        lakevec.create(path, Tensor(np.zeros((4, 3, 2))))
    with pytest.raises(lakevec.InvalidArgumentError, match=r"cannot read the tensor.*sparse"):
        lakevec.create(path, TABLE).search(Tensor(MATRIX, {"sparse"}))


def test_a_generator_runs_on_the_callers_thread_and_may_use_the_table(path):
    table = lakevec.create(path, TABLE)
    cursor = sqlite3.connect(":memory:").execute(  # It refuses any other thread.
        "WITH RECURSIVE n(i) AS (SELECT 3 UNION SELECT i + 1 FROM n WHERE i < 9999) SELECT i FROM n"
    )
    table.upsert({"id": i, "embedding": [i, len(table) if i % 999 == 0 else 1]} for (i,) in cursor)
    assert len(table) == 10_000
    assert table.get(8991)["embedding"].to_pylist() == [[8991, 3]]


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_a_generators_own_exception_comes_back_and_nothing_is_committed(path, error):
    def batches():
        yield TABLE
        raise error

    with pytest.raises(type(error)) as raised:
        lakevec.create(path, batches())
    assert raised.value is error
    assert not path.exists()


@pytest.mark.parametrize("vector", ["text", [1.0, 2, 3]])
def test_rows_are_counted_across_batches(path, vector):
    rows = ({"id": i, "embedding": vector if i == 5000 else [1.0, 2]} for i in range(6000))
    with pytest.raises(ValueError, match="row 5000, column 'embedding'"):
        lakevec.create(path, rows)


def test_bad_rows_in_memory_can_be_skipped(path):
    table = lakevec.create(path, TABLE)
    rows = [
        {"id": "x", "embedding": [1, 1]},
        {"id": 4, "embedding": [1, 1]},
        {"id": 5},
        {"id": 6, "embedding": [1, 1, 1]},
        {"id": 2**70, "embedding": [1, 1]},
        {"id": 8, "embedding": [1, "a"]},
        {"id": 9, "embedding": np.ones(2)},
    ]
    with pytest.warns(lakevec.LakevecWarning) as warned:
        commit = table.upsert(rows, on_bad_rows="skip")
    assert (commit.rows, commit.skipped) == (2, 5)
    assert [line[12] for line in str(warned[0].message).splitlines()[:-1]] == list("02345")
    assert warned[0].filename == __file__
    assert sorted(table.to_arrow()["id"].to_pylist()) == [0, 1, 2, 4, 9]


def test_a_notebook_shows_the_table_and_no_markup_of_its_columns(path):
    table = lakevec.create(path, {"id": range(10), "<b>": [0] * 10, "embedding": np.ones((10, 2))})
    table.delete([0])
    info = table.info()
    assert (info.deleted_share, info.index_coverage) == (0.1, 1)
    page = table._repr_html_()
    assert "&lt;b&gt;" in page
    assert "10.0% of those stored are deleted" in page


def test_pandas_missing_values_are_null_in_params(path):
    table = lakevec.create(path, {"id": [1, 2], "name": ["a", None]})
    for missing in pd.NA, pd.NaT:
        assert table.count("name IN ?", [["a", missing]]) == 1
        assert table.count("name NOT IN ?", [["b", missing]]) == 0


def test_columns_stay_columns_where_the_arguments_say_so(tmp_path):
    rows = {"id": [1], "c1": [123456789], "c2": [5]}
    assert lakevec.create(tmp_path / "a", rows, index="none").to_arrow().to_pydict() == rows
    with pytest.raises(lakevec.InvalidArgumentError, match="embeding"):
        lakevec.create(tmp_path / "b", rows | {"embedding": [[1.0, 2.0]]}, vector="embeding")
    rows = {"n": [0], "score": [1.5]}
    assert lakevec.create(tmp_path / "c", rows, primary_key="n").to_arrow().to_pydict() == rows
    words = lakevec.create(tmp_path / "d", {"word": [0.1, 0.2], "cat": [0.3, 0.4]}, "word")
    assert sorted(words.to_arrow()["word"].to_pylist()) == ["cat", "word"]
