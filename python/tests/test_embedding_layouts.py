"""Word vectors, objects from key to vector, a column for each dimension, and saved datasets."""

import gzip
import json
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakevec

WORDS = ["[PAD]", "the", ",", '"', "#", "id", "vector", "nan", "007", "New York", "東京都千代田区"]
MATRIX = np.random.default_rng(0).normal(size=(len(WORDS), 12)).astype("f4").astype("f8")
MATRIX[0] = 0
VECTORS = dict(zip(WORDS, MATRIX.tolist(), strict=True))
WIDE = pd.DataFrame(MATRIX)


def lines(gap=" ", end="\n"):
    return "".join(gap.join([word, *map(str, vector)]) + end for word, vector in VECTORS.items())


def by_key(table):
    rows = table.to_arrow().to_pydict()
    return dict(zip(rows[table.primary_key[0]], rows[table.info().vector], strict=True))


@pytest.fixture
def save(tmp_path):
    def save(contents):
        file = tmp_path / uuid.uuid4().hex
        file.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return file

    return save


LAYOUTS = {
    "glove": lines(),
    "word2vec": f"{len(WORDS)} 12\n" + lines(),
    "fasttext": gzip.compress((f"{len(WORDS)} 12\n" + lines(end=" \n")).encode()),
    "tabs": lines("\t", "\r\n"),
    "json": json.dumps(VECTORS | {"[PAD]": [0] * 12}, indent=1),
    "dict": VECTORS,
    "dict of arrays": dict(zip(WORDS, MATRIX, strict=True)),
    "csv": WIDE.set_axis(pd.Index(WORDS, name="id")).to_csv(),
    "csv, key last": WIDE.assign(id=WORDS).to_csv(index=False),
    "csv of r": WIDE.rename(columns=lambda i: f"V{i + 1}").assign(id=WORDS).to_csv(index=False),
    "csv, german": WIDE.add_prefix("d").assign(id=WORDS).to_csv(sep=";", decimal=",", index=False),
    "json lines": "\n".join(map(json.dumps, WIDE.assign(id=WORDS).to_dict("records"))),
    "parquet, sorted names": WIDE.add_prefix("e_").assign(id=WORDS).sort_index(axis=1).to_parquet(),
    "pandas": WIDE.assign(id=WORDS),
    "polars": pl.DataFrame(MATRIX).with_columns(id=pl.Series(WORDS)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_creates_upserts_and_searches(save, path, layout):
    data = LAYOUTS[layout]
    data = save(data) if isinstance(data, str | bytes) else data
    table = lakevec.create(path, data, metric="l2")
    assert (table.schema.names, by_key(table)) == (["id", "embedding"], VECTORS)
    table.delete(WORDS)
    table.upsert(data)
    assert by_key(table) == VECTORS
    if not isinstance(data, dict):
        assert table.search(data, k=1)["id"].to_pylist() == WORDS


def test_the_key_and_the_vector_take_the_callers_names(save, tmp_path):
    for number, data in enumerate([save(lines()), save(json.dumps(VECTORS)), VECTORS]):
        table = lakevec.create(tmp_path / str(number), data, "word", "v")
        table.upsert({"owl": [1] * 12})
        assert (table.schema.names, by_key(table)) == (["word", "v"], VECTORS | {"owl": [1] * 12})


def test_integer_keys_need_the_counts_or_the_format(save, tmp_path):
    text, expected = "7 0.5 1.5\n3 2.5 1\n", {7: [0.5, 1.5], 3: [2.5, 1]}
    with pytest.raises(ValueError, match=r'may be keys.*"input_format": "words"'):
        lakevec.create(tmp_path / "a", save(text))
    told = lakevec.create(tmp_path / "a", save(text), read_options={"input_format": "words"})
    assert by_key(told) == by_key(lakevec.create(tmp_path / "b", save("2 2\n" + text))) == expected
    assert by_key(lakevec.create(tmp_path / "c", expected)) == expected


def test_damaged_word_vectors_are_reported(save, path):
    for line in ("fox 1 2 3", "fox 1", "fox 1 x", "fox"):
        with pytest.raises(ValueError, match="line 3"):
            lakevec.create(path, save(f"cat 0.5 1\ndog 1 0.5\n{line}\n"))
    with pytest.raises(ValueError, match="element 0 is nan"):
        lakevec.create(path, save('{"cat": [NaN, 0.5], "dog": [0.5, 1]}'))
    with pytest.warns(lakevec.LakevecWarning, match="has 1 vector, but its first line promises 5"):
        lakevec.create(path, save("5 2\ncat 0.5 1\n"))


def test_numbers_that_may_be_columns_or_vectors_are_not_guessed_at(save, tmp_path):
    either = {"user": [1, 2], "score": [0.5, 1.5]}
    for number, data in enumerate([either, save(json.dumps(either))]):
        with pytest.raises(ValueError, match="may be columns, or keys with their vectors"):
            lakevec.create(tmp_path / str(number), data, index="none")
        table = lakevec.create(tmp_path / str(number), data, "user", index="none")
        table.upsert({"user": [1.0, 2.0], "score": [0.5, 1.5]})
        assert table.to_arrow().to_pydict() == either


def test_numbered_columns_stay_columns_unless_they_sound_like_dimensions(tmp_path):
    answers = {"id": [1], "q1": [4], "q2": [5]}
    with pytest.warns(lakevec.LakevecWarning, match="'q1' to 'q2'.*vector=\"q\""):
        assert lakevec.create(tmp_path / "a", answers).to_arrow().to_pydict() == answers
    table = lakevec.create(tmp_path / "b", answers, vector="q")
    table.upsert(answers | {"id": [2]})
    assert by_key(table) == {1: [4, 5], 2: [4, 5]}
    with pytest.raises(ValueError, match="unknown column 'score1'"):
        table.update({"id": [1], "score1": [0], "score2": [0]})
    names = ["id", "image_emb_0", "image_emb_1", "text_emb_0", "text_emb_1"]
    with pytest.raises(ValueError, match="choices are image_emb, text_emb"):
        lakevec.create(tmp_path / "c", pd.DataFrame([range(5)], columns=names))


@pytest.mark.parametrize(
    ("columns", "types"),
    [
        ({"d0": [0.5], "d1": [1.5], "v": [[1.0]]}, None),
        ({"d0": [0.5], "d1": [1.5]}, {"d0": "DOUBLE"}),
        ({"v1": ["ham"], "v2": ["spam"]}, None),
        ({"x1": [0], "y1": [1], "x2": [2], "y2": [3]}, None),
    ],
    ids=range(4),
)
def test_columns_that_are_no_dimensions_are_kept(path, columns, types):
    rows = {"id": [1]} | columns
    table = lakevec.create(path, rows, index="none", types=types)
    table.upsert(rows)
    assert table.to_arrow().to_pydict() == rows


def test_a_row_lacks_all_of_its_dimensions_or_none(save, tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "d0": [0.5, None], "d1": [1.5, None]})
    for number, form in enumerate([lambda f: f, lambda f: save(f.to_csv()), pl.from_pandas]):
        table = lakevec.create(tmp_path / str(number), form(frame))
        assert by_key(table) == {1: [0.5, 1.5], 2: None}
        with pytest.raises(ValueError, match="column 'embedding': element 1"):
            table.upsert(form(frame.fillna({"d0": 1})))


@pytest.mark.parametrize("header", ["id,d0,d1", "id,0,1", "id,\uff10,1"])
def test_sums_of_the_dimensions_are_no_vector(save, path, header):
    text = f"{header}\ntotal,0.5,1\ncat,1,1.5\n"
    with pytest.raises(ValueError, match=r"line 4.*totals"):
        lakevec.create(path, save(text + "Total,1.5,2.5\n"))
    assert by_key(lakevec.create(path, save(text))) == {"total": [0.5, 1], "cat": [1, 1.5]}


def test_a_late_damaged_dimension_is_found(save, path):
    header = ",".join(["id", *(f"z{i}" for i in range(32))])
    text = header + "".join(f"\n{row}" + ",0.5" * 32 for row in range(1500))
    with pytest.raises(ValueError, match=r"line 1501, .* element 31 is '0\.5x'"):
        lakevec.create(path, save(text + "x"))


def save_dataset(folder, *shards):
    """As Hugging Face's save_to_disk does, and then a map over the result."""
    folder.mkdir(parents=True)
    names = [f"data-{i:05}-of-{len(shards):05}.arrow" for i in range(len(shards))]
    for name, keys in zip([*names, "cache-1f.arrow"], [*shards, [99]], strict=True):
        rows = pa.table({"id": keys, "embedding": [[1.0, key] for key in keys]})
        with pa.ipc.new_stream(str(folder / name), rows.schema) as out:
            out.write(rows)
    (folder / "dataset_info.json").write_text('{"citation": ""}')
    state = {"_data_files": [{"filename": name} for name in names], "_split": None}
    (folder / "state.json").write_text(json.dumps(state, indent=2))


def test_a_saved_hugging_face_folder_gives_its_rows_and_not_its_caches(tmp_path, path):
    saved = tmp_path / "saved"
    save_dataset(saved / "train", [1, 2], [3])
    save_dataset(saved / "test", [1])
    (saved / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    with pytest.raises(ValueError, match="holds the splits train, test"):
        lakevec.create(path, saved)
    table = lakevec.create(path, saved / "train")
    assert by_key(table) == {key: [1, key] for key in (1, 2, 3)}
    (saved / "dataset_dict.json").write_text('{"splits": ["train"]}')
    assert table.upsert(saved).rows == 3
    (saved / "train/data-00001-of-00002.arrow").unlink()
    with pytest.raises(ValueError, match="lacks 'data-00001"):
        table.upsert(saved)


@pytest.mark.parametrize(
    ("names", "damaged"),
    [
        ("about 0,1,2", "about 0"),
        ("O,1,2", "O"),
        ("0,1,n/a", "n/a"),
        ("0,1,#REF!", "#REF!"),
        ("dO,d1,d2", "dO"),
        ("d0,d1,d2x", "d2x"),
    ],
)
def test_a_damaged_name_does_not_shorten_the_vector(save, tmp_path, names, damaged):
    file = save(f"id,{names}\ncat,0.5,0.5,0.5\n")
    for data in (file, pd.read_csv(file)):
        with pytest.raises(ValueError, match=f"'{damaged}' may be one more dimension"):
            lakevec.create(tmp_path / "a", data)
    told = lakevec.create(tmp_path / "a", file, types={damaged: "DOUBLE"})
    assert by_key(told) == {"cat": [0.5, 0.5]}
    with pytest.raises(ValueError, match=f"unknown column '{damaged}'"):
        lakevec.create(tmp_path / "b", {"cat": [1.0, 2.0, 3.0], "dog": [1.5] * 3}).upsert(file)


@pytest.mark.parametrize("names", ["price,0,1,y", "Time,V1,V2,Amount", "pm10,V1,V2,rate_2030"])
def test_other_numbers_may_stand_beside_the_dimensions(save, path, names):
    table = lakevec.create(path, save(f"id,{names}\ncat,0.5,1.5,2.5,3.5\n"))
    assert by_key(table) == {"cat": [1.5, 2.5]}
