"""A pandas index, in each form in which pandas holds or saves it."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakevec

VECTORS = [[1.0, 0.5], [0.25, 2.0], [3.0, 4.5]]
WORDS = ["cat", 'dog,"big"', "007"]

ARROW_FORMS = ["frame", "chunks", "arrow", "batches", "parquet", "feather"]
CSV_FORMS = ["csv", "tsv", "csv twice"]
JSON_FORMS = ["columns", "index", "split", "table"]
FORMS = ARROW_FORMS + CSV_FORMS + JSON_FORMS


@pytest.fixture
def saved(tmp_path):
    files = (tmp_path / f"input{number}" for number in itertools.count())

    def save(frame, form):
        file = next(files)
        if form == "frame":
            return frame
        if form == "chunks":
            return (frame.iloc[start : start + 2] for start in range(0, len(frame), 2))
        if form in ("arrow", "batches"):
            table = pa.Table.from_pandas(frame)
            return table if form == "arrow" else table.to_batches(2)
        if form in ("parquet", "feather"):
            getattr(frame, f"to_{form}")(file)
        elif form in CSV_FORMS:
            frame.to_csv(file, sep="\t" if form == "tsv" else ",")
            if form == "csv twice":
                pd.read_csv(file).to_csv(file)
        else:
            frame.to_json(file, orient=form)
        return file

    return save


def frame_of(index, **columns):
    return pd.DataFrame(columns | {"embedding": VECTORS[: len(index)]}, index=index)


def by_key(table, column="embedding"):
    rows = table.to_arrow().to_pydict()
    return dict(zip(rows[table.primary_key[0]], rows[column], strict=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("index", [WORDS, [30, 10, 20], range(9, 3, -2)], ids=str)
def test_an_unnamed_index_is_the_key_of_a_frame_that_has_no_other(path, saved, form, index):
    frame = frame_of(index, text=["a b", "c d", "e f"])
    table = lakevec.create(path, saved(frame, form))
    assert table.schema.names == ["index", "text", "embedding"]
    assert by_key(table) == dict(zip(index, VECTORS, strict=True))

    table.upsert(saved(frame.iloc[1:].assign(text="new"), form))
    table.update(saved(frame.iloc[:2].assign(text="newer")[["text", "embedding"]], form))
    assert by_key(table, "text") == dict(zip(index, ["newer", "newer", "new"], strict=True))
    assert table.get(saved(frame.iloc[1:], form))["index"].to_pylist() == list(index[1:])
    joined = table.join(saved(frame, form), k=1).read_all()
    assert joined["index"].to_pylist() == joined["index_right"].to_pylist() == list(index)
    assert table.delete(saved(frame.iloc[:2], form)).rows == 2
    assert list(by_key(table)) == [index[2]]


@pytest.mark.parametrize("form", [*ARROW_FORMS, "csv", "table"])
@pytest.mark.parametrize("index", [range(3), range(5, 8), WORDS], ids=str)
def test_a_named_index_is_a_column(path, saved, form, index):
    table = lakevec.create(path, saved(frame_of(index, n=[7, 8, 9]).rename_axis("id"), form))
    assert by_key(table, "n") == dict(zip(index, [7, 8, 9], strict=True))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("index", [range(3), range(5, 8), [9, 3, 4]], ids=str)
def test_row_numbers_beside_a_key_are_dropped(path, saved, form, index):
    frame = frame_of(index, id=[7, 8, 9])
    table = lakevec.create(path, saved(frame, form))
    table.upsert(saved(frame, form))
    assert table.to_arrow().to_pydict() == {"id": [7, 8, 9], "embedding": VECTORS}


@pytest.mark.parametrize("form", FORMS)
def test_labels_beside_a_key_are_kept_or_refused(tmp_path, saved, form):
    frame = frame_of(WORDS, id=[7, 8, 9])
    table = lakevec.create(tmp_path / "a", saved(frame, form))
    assert by_key(table, "index") == dict(zip([7, 8, 9], WORDS, strict=True))
    without = lakevec.create(tmp_path / "b", frame.reset_index(drop=True))
    with pytest.raises(ValueError, match="labels in an unnamed index"):
        without.upsert(saved(frame, form))


@pytest.mark.parametrize("form", ["frame", "parquet"])
def test_an_index_that_repeats_a_column_adds_nothing(path, saved, form):
    frame = frame_of(range(3), sku=WORDS).set_index("sku", drop=False)
    table = lakevec.create(path, saved(frame, form))
    table.upsert(saved(frame.rename_axis(None), form))
    assert table.schema.names == ["sku", "embedding"]


@pytest.mark.parametrize("form", FORMS)
def test_integers_that_may_be_row_numbers_are_not_taken_for_keys_unasked(tmp_path, saved, form):
    frame = frame_of([2, 1], word=["a", "b"])
    with pytest.raises(ValueError, match=r"keys or only row numbers.*index, word"):
        lakevec.create(tmp_path / "a", saved(frame, form))
    assert by_key(lakevec.create(tmp_path / "a", saved(frame, form), "index"), "word") == {
        2: "a",
        1: "b",
    }
    table = lakevec.create(tmp_path / "b", frame.assign(id=[1, 2]))
    with pytest.raises(ValueError, match=r"lacks the key column 'id'.*rename_axis"):
        table.update(saved(frame, form))


@pytest.mark.parametrize("form", FORMS)
def test_text_labels_supply_a_missing_key(path, saved, form):
    table = lakevec.create(path, frame_of(range(3), sku=WORDS, n=[0, 0, 0]))
    table.update(saved(frame_of(WORDS[:2], n=[1, 2]), form))
    assert by_key(table, "n") == dict(zip(WORDS, [1, 2, 0], strict=True))


@pytest.mark.parametrize("form", [*ARROW_FORMS, "csv", "split", "table"])
def test_an_unnamed_multi_index_is_a_compound_key(path, saved, form):
    index = pd.MultiIndex.from_tuples([("a", 0), ("a", 1), ("b", 0)])
    table = lakevec.create(path, saved(frame_of(index), form))
    assert table.primary_key == ["level_0", "level_1"]
    assert table.get(index[::-1])["embedding"].to_pylist() == VECTORS[::-1]


def test_the_levels_of_keys_are_matched_by_name(path):
    table = lakevec.create(path, frame_of(range(2), a=[1, 2], b=[2, 1]), ["a", "b"])
    assert table.get(pd.MultiIndex.from_tuples([(1, 2)], names=["b", "a"]))["a"].to_pylist() == [2]


@pytest.mark.parametrize("form", [*ARROW_FORMS, "csv", "table"])
def test_a_datetime_index_is_kept(path, saved, form):
    index = pd.date_range("2026-01-31 12:00", periods=3, tz="UTC")
    table = lakevec.create(path, saved(frame_of(index), form))
    assert by_key(table) == dict(zip(index, VECTORS, strict=True))


@pytest.mark.parametrize("form", [*ARROW_FORMS, "csv", "tsv", *JSON_FORMS])
@pytest.mark.parametrize("index", [WORDS, [30, 10, 20], range(5, 8)], ids=str)
def test_the_labels_of_a_matrix_are_its_keys(path, saved, form, index):
    matrix = pd.DataFrame(VECTORS, index=index)
    table = lakevec.create(path, saved(matrix, form))
    table.upsert(saved(matrix.iloc[1:] * 2.5, form))
    assert table.schema.names == ["id", "embedding"]
    expected = [VECTORS[0], *(np.array(VECTORS[1:]) * 2.5).tolist()]
    assert by_key(table) == dict(zip(index, expected, strict=True))


@pytest.mark.parametrize("form", ["frame", "parquet", "csv", "table"])
def test_a_matrix_keeps_the_name_of_its_index(path, saved, form):
    table = lakevec.create(path, saved(pd.DataFrame(VECTORS, pd.Index(WORDS, name="word")), form))
    assert table.schema.names == ["word", "embedding"]
    assert by_key(table) == dict(zip(WORDS, VECTORS, strict=True))


@pytest.mark.parametrize("form", ["frame", "parquet", "csv", "split"])
def test_the_parts_of_a_matrix_may_come_in_any_order(path, saved, form):
    matrix = pd.DataFrame(VECTORS)
    table = lakevec.create(path, [saved(matrix.iloc[2:], form), saved(matrix.iloc[:2], form)])
    assert by_key(table) == dict(enumerate(VECTORS))


def test_a_matrix_in_json_whose_rows_could_be_its_columns_is_refused(path, saved):
    with pytest.raises(ValueError, match='orient="split"'):
        lakevec.create(path, saved(pd.DataFrame(VECTORS), "index"))


@pytest.mark.parametrize("form", ["frame", "chunks", "csv", "index", "split", "table"])
@pytest.mark.parametrize("name", [None, "embedding"])
def test_a_series_of_vectors_has_its_index_for_keys(path, saved, form, name):
    series = pd.Series(list(np.array(VECTORS)), WORDS, name=name)
    table = lakevec.create(path, saved(series, form))
    assert by_key(table, table.info().vector) == dict(zip(WORDS, VECTORS, strict=True))


def test_a_frame_with_only_an_index_names_keys(path):
    frame = frame_of(range(5, 8))
    assert lakevec.create(path, frame).delete(frame.iloc[1:][[]]).rows == 2


def test_a_range_that_an_arrow_table_has_outlived_is_never_used(tmp_path):
    frame = frame_of(range(5, 8), sku=WORDS)
    assert len(lakevec.create(tmp_path / "a", pa.Table.from_pandas(frame).slice(1))) == 2
    with pytest.raises(ValueError, match="preserve_index=True"):
        lakevec.create(tmp_path / "b", pa.Table.from_pandas(frame.rename_axis("id")).slice(1))
