"""Keys that lakevec chooses, and the spellings by which one key can arrive."""

import subprocess
import sys
import uuid
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec

GUESSED = "lakevec.primary-key.guessed"
A, B = uuid.UUID("3f2b8c1e-9a47-4d10-b5e2-7c6d0a91f300"), uuid.UUID(int=7)


def with_vectors(**columns):
    count = len(next(iter(columns.values())))
    return columns | {"embedding": [[1.0, float(i)] for i in range(count)]}


def keys(table):
    return sorted(table.to_arrow()[table.primary_key[0]].to_pylist())


def program(*arguments):
    command = [Path(sys.executable).with_name("lakevec"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def csv(tmp_path):
    def save(*cells, header="id"):
        file = tmp_path / f"{uuid.uuid4().hex}.csv"
        file.write_text(f"{header},embedding\n" + "".join(f'{c},"[1,0.5]"\n' for c in cells))
        return file

    return save


def test_a_repeated_id_is_refused_at_create_unless_the_key_is_named(path):
    rows = with_vectors(tenant=["x", "y", "y"], id=[7, 2, 7])
    with pytest.raises(ValueError, match=r"'id'.*repeat, such as 7.*primary_key="):
        lakevec.create(path, rows)
    assert not path.exists()
    assert len(lakevec.create(path, rows, "id")) == 2


def test_later_writes_may_repeat_an_id(path):
    table = lakevec.create(path, with_vectors(id=[1]))
    table.upsert(with_vectors(id=[2, 2]))
    assert keys(table) == [1, 2]
    assert GUESSED not in table.schema_json


def test_no_write_may_repeat_a_guessed_key(path, csv):
    lakevec.create(path, with_vectors(sku=["a"]))
    table = lakevec.open(path)
    twice = with_vectors(sku=["a", "b", "a"])
    for write in (
        lambda: table.upsert(twice),
        lambda: table.upsert(iter([with_vectors(sku=["a"])] * 2)),
        lambda: table.upsert([csv("a", header="sku"), csv("a", header="sku")]),
        lambda: table.upsert(twice, replace_where="sku = 'b'"),
        lambda: table.update(twice),
    ):
        with pytest.raises(ValueError, match=rf"such as 'a'.*set_options\(reset=.{GUESSED}"):
            write()
    assert "such as 'c'" in program("upsert", path, csv("c", "c", header="sku")).stderr
    table.upsert(with_vectors(sku=["b", "a"]))
    assert table.get(["a", "a"])["embedding"].to_pylist() == [[1, 1]] * 2
    assert table.delete(["b", "b"]).rows == 1
    assert keys(table) == ["a"]


def test_a_repeat_is_found_among_more_keys_than_memory_holds(tmp_path):
    lakevec.configure(memory_limit="64 MiB")
    ids = np.random.default_rng(0).permutation(600_000)
    assert len(lakevec.create(tmp_path / "a", {"id": ids})) == len(ids)
    with pytest.raises(ValueError, match=f"such as {ids[5]},"):
        lakevec.create(tmp_path / "b", {"id": np.append(ids, ids[5])})


@pytest.mark.parametrize(
    "column",
    [
        {"line": ["one", "and then another"]},
        {"line": ["今天天气很好", "好"]},
        {"line": ["x" * 1000, "y"]},
        {"text": ["hello", "world"]},
        {"page_content": ["hello", "world"]},
    ],
    ids=range(5),
)
def test_free_text_is_never_guessed_as_a_key(tmp_path, path, column):
    frame = pd.DataFrame(with_vectors(**column))
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for data in (frame, pl.from_pandas(frame), tmp_path / "a.csv", tmp_path / "a.jsonl"):
        with pytest.raises(ValueError, match="free text"):
            lakevec.create(path, data)
    assert len(lakevec.create(path, frame, list(column))) == 2


@pytest.fixture
def old(tmp_path):
    rows = {"tenant": ["x", "y"], "id": [1, 1], "v": np.eye(2), "embedding": [[0.5], [1.5]]}
    return lakevec.create(tmp_path / "old", rows, ["id", "tenant"], "v", "l2")


def test_a_copy_keeps_the_key_the_vector_and_the_metric(tmp_path, old):
    pq.write_table(old.to_arrow(), tmp_path / "old.parquet")
    forms = [old.scan(), old.to_arrow(), (batch for batch in old.scan()), tmp_path / "old.parquet"]
    for number, data in enumerate(forms):
        new = lakevec.create(tmp_path / f"new{number}", data)
        assert (new.primary_key, new.info().vector, new.info().metric) == (
            ["id", "tenant"],
            "v",
            "l2",
        )
        assert len(new) == 2


def test_the_caller_outranks_what_a_copy_would_keep(tmp_path, old):
    new = lakevec.create(tmp_path / "a", old.scan(), "tenant", metric="inner_product")
    assert (new.primary_key, new.info().metric) == (["tenant"], "inner_product")
    assert lakevec.create(tmp_path / "b", old.scan(), vector="embedding").info().metric == "cosine"
    with pytest.raises(ValueError, match=r"'id'.*repeat"):
        lakevec.create(tmp_path / "c", old.scan(["id", "v"]))
    with pytest.raises(ValueError, match="such as 1, 'x'"):
        lakevec.create(tmp_path / "c", pa.concat_tables([old.to_arrow()] * 2))


def test_a_copy_of_a_guessed_key_is_still_a_guess(tmp_path):
    first = lakevec.create(tmp_path / "a", with_vectors(sku=["a"]))
    assert GUESSED in lakevec.create(tmp_path / "b", first.scan()).schema_json


def uuid_parquet(folder):
    """With Parquet's own type, and no Arrow schema."""
    duckdb.sql(f"SELECT unnest(['{A}', '{B}'])::UUID id, [1, 0.5]::FLOAT[] embedding").to_parquet(
        str(folder / "u.parquet")
    )
    return folder / "u.parquet"


UUID_FORMS = {
    "objects": lambda _: with_vectors(id=[A, B]),
    "objects and text": lambda _: with_vectors(id=[A, str(B)]),
    "pandas": lambda _: pd.DataFrame(with_vectors(id=[A, B])).set_index("id"),
    "categories": lambda _: pd.DataFrame(with_vectors(id=pd.Categorical([A, B]))),
    "polars": lambda _: pl.DataFrame(with_vectors(id=[A, B])).lazy(),
    "arrow": lambda _: pa.table(with_vectors(id=pa.array([A.bytes, B.bytes], pa.uuid()))),
    "parquet": uuid_parquet,
}


@pytest.mark.parametrize("form", UUID_FORMS)
def test_uuids_are_stored_as_their_text(tmp_path, path, form):
    assert keys(lakevec.create(path, UUID_FORMS[form](tmp_path))) == [str(B), str(A)]


@pytest.mark.parametrize("stored", [str, lambda key: key.bytes], ids=["text", "bytes"])
def test_a_uuid_is_found_by_its_text_and_by_its_object(tmp_path, path, csv, stored):
    table = lakevec.create(path, with_vectors(id=[stored(A), stored(B)]))
    for data in [*(form(tmp_path) for form in UUID_FORMS.values()), csv(A, B)]:
        table.upsert(data)
        assert keys(table) == [stored(B), stored(A)]
    found = [table.to_arrow(where=f"id = '{A}'")]
    for key in (A, str(A)):
        found += [table.get(key), table.to_arrow(where="id IN ?", params=[[key]])]
        found += [table.search(like=key, where="id <> ?", params=[B])]
        left = {"wanted": [key], "embedding": [[1.0, 0]]}
        found += [table.join(left, match={"wanted": "id"}).read_all()]
    assert [rows["id"].to_pylist() for rows in found] == [[stored(A)]] * len(found)
    assert program("delete", path, "--key", A).returncode == 0
    assert keys(table) == [stored(B)]
    assert table.delete(str(B)).rows == 1


def test_the_program_takes_a_uuid_of_bytes_as_it_prints_it(path):
    table = lakevec.create(path, with_vectors(id=[A.bytes, b"abc", B.bytes]))
    assert program("delete", path, "--key", A.hex, "--key", "abc").returncode == 0
    assert keys(table) == [B.bytes]


def test_a_filter_finds_a_uuid_whose_text_is_stored_as_bytes(path):
    table = lakevec.create(path, with_vectors(id=[str(A).encode(), str(B).encode()]))
    for where in (f"id = '{A}'", f"id IN ('{A}')", f"id <> '{B}'"):
        assert table.to_arrow(where=where)["id"].to_pylist() == [str(A).encode()]


def test_uuids_inside_other_values_are_text_too(tmp_path):
    column = pa.array([A.bytes], pa.uuid())
    arrow = {
        "l": pa.ListArray.from_arrays([0, 1], column),
        "s": pa.StructArray.from_arrays([column], ["u"]),
    }
    for name, nested in [("arrow", arrow), ("python", {"l": [[A]], "s": [{"u": A}]})]:
        table = lakevec.create(tmp_path / name, {"id": [1]} | nested)
        assert table.to_arrow().to_pylist() == [{"id": 1, "l": [str(A)], "s": {"u": str(A)}}]


@pytest.mark.parametrize(
    "first", [np.array([3], "u8"), pl.Series([3], dtype=pl.UInt64), [3, 2**64 - 1]], ids=range(3)
)
def test_unsigned_keys_have_room_and_serve_wherever_a_key_goes(path, csv, first):
    big = 2**63 + 5
    table = lakevec.create(path, with_vectors(id=first))
    table.delete(2**64 - 1)
    for key in (big, np.uint64(big), pa.scalar(big, pa.uint64())):
        table.upsert({"id": key, "embedding": [0.0, 1.0]})
        table.upsert(csv(big))
        assert keys(table) == [3, big]
        assert table.get([key, 3])["id"].to_pylist() == [big, 3]
        assert table.search(like=key, exclude=[3])["id"].to_pylist() == [big]
        assert table.search(np.eye(2), exclude=[[key], [3]])["id"].to_pylist() == [3, big]
        assert table.count("id = ? AND id IN ?", [key, [key]]) == 1
        assert table.delete(key).rows == 1
    table.upsert(with_vectors(id=[big]))
    assert program("delete", path, "--key", big).returncode == 0
    assert keys(table) == [3]


def test_the_program_prints_the_left_keys_of_a_join(tmp_path, path):
    lakevec.create(path, with_vectors(id=[1]))
    left = with_vectors(
        hash=pa.array([2**64 - 1], pa.uint64()),
        row=pa.array([7], pa.uint32()),
        name=pa.array(["a"], pa.large_string()),
        note=[None],
    )
    pq.write_table(pa.table(left), tmp_path / "left.parquet")
    printed = program("join", path, tmp_path / "left.parquet", "--format", "csv").stdout
    assert printed.splitlines()[1].startswith(f"{2**64 - 1},7,a,,")


@pytest.mark.parametrize("first", ["1", "1.0", "1.00"])
def test_a_whole_number_is_one_key_however_it_is_spelled(tmp_path, path, csv, first):
    table = lakevec.create(path, csv(first, header="doc_id"))
    (tmp_path / "a.jsonl").write_text('{"doc_id": 1.0, "embedding": [1, 2]}\n')
    for data in (
        csv("1", header="doc_id"),
        csv("1.0", header="doc_id"),
        tmp_path / "a.jsonl",
        with_vectors(doc_id=[1]),
        pd.DataFrame(with_vectors(doc_id=[1.0])),
    ):
        table.upsert(data)
    assert (keys(table), table.schema.field("doc_id").type) == ([1], pa.int64())
    assert program("delete", path, "--key", "1.0").returncode == 0
    assert keys(table) == []


def test_a_key_of_floats_takes_an_integer_but_no_other_spelling_of_a_fraction(path, csv):
    table = lakevec.create(path, csv("1.0", "2.5"))
    table.upsert(csv("1", "2.5"))
    assert keys(table) == [1, 2.5]
    with pytest.raises(ValueError, match="without changing the key"):
        table.upsert(csv("2.50"))


def test_floats_are_refused_for_a_text_key_unless_they_are_quoted(path, csv):
    table = lakevec.create(path, csv("1", "007"))
    for write in (table.upsert, table.delete):
        with pytest.raises(ValueError, match="saved as floats"):
            write(csv("1.0"))
    table.upsert(csv('"1.0"'))
    assert keys(table) == ["007", "1", "1.0"]


def test_a_float_too_large_to_be_exact_is_not_an_integer_key(path, csv):
    table = lakevec.create(path, with_vectors(id=[2**53, 2**53 + 1]))
    for data in (csv(f"{2**53}.0"), with_vectors(id=[float(2**53 + 1)])):
        with pytest.raises(ValueError, match="may have rounded"):
            table.upsert(data)
