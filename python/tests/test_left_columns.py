"""A join that returns only some of its left columns."""

import pyarrow as pa
import pytest

import lakevec

LEFT = {"id": [7, 8], "embedding": [[1.0, 0.0], [0.0, 1.0]], "shop": [1, 1], "seen": [[1], []]}


@pytest.fixture
def table(path):
    vectors = [[1.0, 0.0], [1.0, 1.0], [0.0, 1.0]]
    return lakevec.create(path, {"id": [1, 2, 3], "shop": [1, 1, 2], "embedding": vectors})


def test_columns_that_are_left_out_still_serve_the_search(table):
    def join(left_columns):
        keywords = {"match": {"shop": "shop"}, "exclude": "seen", "columns": "id"}
        return table.join(LEFT, k=1, left_columns=left_columns, **keywords).read_all()

    whole = join(None)
    assert whole["id_right"].to_pylist() == [2, 2]
    assert join(["shop", "id"]) == whole.select(["shop", "id", "id_right", "_distance"])
    assert join([]) == pa.table(
        {"id": whole["id_right"], "_distance": whole["_distance"]}, join([]).schema
    )


def test_vectors_in_a_text_file_are_left_out(table, tmp_path):
    (tmp_path / "left.csv").write_text('n,embedding\n7,"[0,1]"\n')
    joined = table.join(tmp_path / "left.csv", k=1, left_columns="n", columns="id").read_all()
    assert joined.to_pylist() == [{"n": 7, "id": 3, "_distance": 0}]


@pytest.mark.parametrize(
    ("names", "message"), [(["sheen"], "did you mean 'seen'"), (["id", "id"], "named twice")]
)
def test_a_wrong_name_is_refused(table, names, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.join(LEFT, "embedding", left_columns=names)
