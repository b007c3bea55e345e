"""Text and matrix files, as programs, spreadsheets and people save them."""

import bz2
import csv
import datetime as dt
import gzip
import io
import json
import random
import re
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import lakevec

ROWS = pa.table(
    {
        "id": ["007", "7"],
        "name": ["Café", 'a, "b"; c'],
        "price": [1234.5, None],
        "day": [dt.date(2026, 1, 31), dt.date(2026, 2, 3)],
        "embedding": [[0.5, -2.0], [1.0, 0.25]],
    }
).to_pylist()
CSV = """id,name,price,day,embedding
007,Café,1234.5,2026-01-31,"[0.5, -2.0]"
7,"a, ""b""; c",,2026-02-03,"[1.0, 0.25]"
"""
GERMAN = """id;name;price;day;embedding
007;Café;1.234,5;31.01.2026;[0,5 -2,0]
7;"a, ""b""; c";;03.02.2026;[1,0 0,25]
"""
OBJECTS = json.loads(json.dumps(ROWS, default=str))
JSONL = "".join(json.dumps(row) + "\n" for row in OBJECTS)

SAME = {
    "clean": CSV,
    "mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16, big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "utf-32": CSV.encode("utf-32"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "blank rows": CSV.replace("\n", "\n\n,,,,\n"),
    "title": "Products, spring\n\n" + CSV,
    "padded title": "Products,,,,\n" + CSV,
    "semicolons": GERMAN,
    "tabs": pd.DataFrame(ROWS).to_csv(sep="\t", index=False),
    "pandas": pd.DataFrame(ROWS).to_csv(),
    "us dates": CSV.replace("2026-01-31", "1/31/2026").replace("2026-02-03", "2/3/2026"),
    "named months": CSV.replace("2026-01-31", "31 Jan 2026").replace("2026-02-03", '"Feb 3, 2026"'),
    "gzip": gzip.compress(CSV.encode()),
    "bzip2": bz2.compress(CSV.encode()),
    "zstd": pa.compress(CSV.encode(), "zstd", asbytes=True),
}


@pytest.fixture
def save(tmp_path):
    def save(contents, name="data"):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return file

    return save


def rows(table):
    return table.to_arrow().sort_by(table.primary_key[0]).to_pylist()


@pytest.mark.parametrize("form", SAME)
def test_a_saved_csv_gives_the_table_of_a_clean_one(save, path, form):
    assert rows(lakevec.create(path, save(SAME[form]))) == ROWS


@pytest.mark.parametrize(
    "contents",
    [
        JSONL,
        JSONL.replace("\n", "\r\n\r\n").encode("utf-16"),
        gzip.compress(JSONL.encode()),
        json.dumps(OBJECTS, indent=2),
        CSV.replace("id,name,price,day,embedding", " ID ,Name,PRICE,Day,Embedding"),
        pd.DataFrame(ROWS).iloc[:, ::-1].to_csv(index=False),
        GERMAN,
    ],
    ids=range(7),
)
def test_an_upsert_matches_columns_by_name_and_takes_the_tables_types(save, path, contents):
    table = lakevec.create(path, [ROWS[0] | {"name": "old"}])
    table.upsert(save(contents))
    assert rows(table) == ROWS


@pytest.mark.parametrize(
    ("encoding", "name", "line"),
    [
        ("cp1252", "Café", 2),
        ("cp1250", "Łódź", 2),
        ("utf-16le", "Café", 1),
        ("utf-16be", "Café", 1),
    ],
)
def test_an_encoding_without_a_mark_must_be_given(save, path, encoding, name, line):
    file = save(CSV.replace("Café", name).encode(encoding))
    with pytest.raises(ValueError, match=f"line {line} is not UTF-8.*read_options=.*encoding"):
        lakevec.create(path, file)
    table = lakevec.create(path, file, read_options={"encoding": encoding})
    assert rows(table) == [ROWS[0] | {"name": name}, ROWS[1]]


@pytest.mark.parametrize(
    ("cell", "option", "readings"),
    [
        ("01/02/2026", "date_order", {"dmy": dt.date(2026, 2, 1), "mdy": dt.date(2026, 1, 2)}),
        ("1,234", "decimal", {"comma": 1.234, "point": 1234}),
    ],
)
def test_an_ambiguous_value_names_the_option_that_settles_it(
    save, tmp_path, cell, option, readings
):
    file = save(f"id\tx\tembedding\n1\t{cell}\t[1]\n")
    with pytest.raises(ValueError, match=f"'x'.*read_options=..{option}"):
        lakevec.create(tmp_path / "t", file, on_bad_rows="skip")
    for choice, value in readings.items():
        table = lakevec.create(tmp_path / choice, file, read_options={option: choice})
        assert rows(table)[0]["x"] == value


@pytest.mark.parametrize(
    "keys",
    [
        ["007", "7"],
        ["+49", "49"],
        ["1e3", "1000"],
        ["1.0", "1.00"],
        [2**63 - 1, 2**63 - 2],
        [str(2**63), str(2**63 + 1)],
        ["NA", "null"],
        ["1/2/2026", "01/02/2026"],
    ],
    ids=str,
)
def test_keys_are_never_altered(save, path, keys):
    table = lakevec.create(path, save("id,embedding\n" + "".join(f"{k},[1.5]\n" for k in keys)))
    assert set(table.to_arrow()["id"].to_pylist()) == set(keys)


@pytest.mark.parametrize("key", ["007", "1.23457E+18", "3.5"])
def test_a_key_that_an_integer_column_would_alter_is_refused(save, path, key):
    table = lakevec.create(path, {"id": [7], "embedding": [[1.0]]})
    with pytest.raises(ValueError, match="line 2, column 'id'"):
        table.upsert(save(f"id,embedding\n{key},[2]\n"))


VECTOR = np.linspace(-3, 3, 25, dtype="f4")


@pytest.mark.parametrize(
    "text",
    [
        str(VECTOR.tolist()),
        str(list(VECTOR)),
        str(VECTOR),
        repr(VECTOR),
        str(VECTOR[None]),
        f"tensor({VECTOR.tolist()}, device='cuda:0')",
        json.dumps(VECTOR.tolist(), separators=",:"),
        "{" + ",".join(map(str, VECTOR)) + "}",
        " ".join(map(str, VECTOR)),
        json.dumps(list(map(str, VECTOR))),
    ],
    ids=range(10),
)
def test_vectors_as_programs_print_them(save, tmp_path, text):
    frame = pd.DataFrame({"id": [1], "embedding": [text]})
    for name, data in [("file", save(frame.to_csv(index=False))), ("frame", frame)]:
        assert rows(lakevec.create(tmp_path / name, data))[0]["embedding"] == VECTOR.tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (str(np.zeros(2000)), r"shortened with '\.\.\.'"),
        ("[1,,2]", "element 1 is ''"),
        ("[1,2,nan]", "3 dimensions|nan"),
        ("[0.5, 0.2", "cut off"),
        ("[0.5, x]", "element 1 is 'x'"),
    ],
    ids=range(5),
)
def test_a_damaged_vector_is_refused_by_name(save, path, text, message):
    table = lakevec.create(path, {"id": [0], "embedding": [[1.0, 2.0]]})
    with pytest.raises(ValueError, match=f"line 2, column 'embedding'.*({message})"):
        table.upsert(save(f'id,embedding\n1,"{text}"\n'))


MATRIX = np.array([[1, 0, 200], [3, 4, 5]])


def vecs(dtype):
    return b"".join(struct.pack("<i", 3) + row.astype(dtype).tobytes() for row in MATRIX)


def savetxt(**how):
    text = io.StringIO()
    np.savetxt(text, MATRIX, **how)
    return text.getvalue()


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("x.fvecs", vecs("<f4")),
        ("x.bvecs", vecs("u1")),
        ("x.bvecs.gz", gzip.compress(vecs("u1"))),
        ("x.txt", savetxt()),
        ("x.csv", savetxt(delimiter=",")),
        ("x.csv", pd.DataFrame(MATRIX.astype(float)).to_csv()),
        ("x.json", json.dumps(MATRIX.tolist())),
    ],
    ids=range(7),
)
def test_a_bare_matrix_is_numbered_across_its_files(save, path, name, contents):
    table = lakevec.create(path, [save(contents, name)] * 2)
    assert rows(table) == [{"id": i, "embedding": list(MATRIX[i % 2])} for i in range(4)]


def test_a_cut_matrix_is_refused(save, path):
    with pytest.raises(ValueError, match=r"x\.fvecs"):
        lakevec.create(path, save(vecs("<f4")[:-1], "x.fvecs"))


def test_folders_and_patterns(save, tmp_path):
    save("id,n,embedding\n1,5,[1]\n", "in/a.csv")
    save("id,n,embedding\n2,0.5,[2]\n", "in/b.csv")
    save("", "in/_SUCCESS")
    for number, data in enumerate(["in", "in/*.csv", "**/?.csv"]):
        table = lakevec.create(tmp_path / f"t{number}", tmp_path / data)
        assert [row["n"] for row in rows(table)] == [5, 0.5]
    with pytest.raises(FileNotFoundError, match="no file matches"):
        table.upsert(tmp_path / "in/*.tsv")


def test_the_key_and_the_vector_are_inferred_only_without_a_choice(save, tmp_path):
    table = lakevec.create(tmp_path / "a", save('doc_id,text,v\n1,x,"[0.5,1]"\n'))
    assert (table.primary_key, table.info().vector) == (["doc_id"], "v")
    for contents, message in [
        ("a,b,v\nx,y,[0.5]\n", "primary_key=.*a, b"),
        ("id,u,v\n1,[0.5],[0.5]\n", "vector=.*u, v"),
        ("word,v\nx,[0.5]\nx,[1.5]\n", "its values repeat"),
    ]:
        with pytest.raises(ValueError, match=message):
            lakevec.create(tmp_path / "b", save(contents))
    with pytest.warns(lakevec.LakevecWarning, match="no column holds vectors"):
        lakevec.create(tmp_path / "b", save("id,width,height\n1,0.5,0.5\n"))


def test_a_type_is_found_from_every_row_and_can_be_given(save, tmp_path):
    file = save("id,n,embedding\n" + "".join(f"{i},{i},[1]\n" for i in range(300_000)) + "-1,x,[1]")
    with pytest.warns(lakevec.LakevecWarning, match="column 'n' is read as text, since 'x'"):
        table = lakevec.create(tmp_path / "a", file, index="none", types={"id": "INT"})
    assert table.get([-1, 5])["n"].to_pylist() == ["x", "5"]
    assert table.schema.field("id").type == pa.int32()
    with pytest.raises(ValueError, match="line 300002, column 'n'"):
        lakevec.create(tmp_path / "b", file, types={"n": pa.int64()})


@pytest.mark.parametrize(
    ("contents", "lines"),
    [
        ("id,n,embedding\n1,1,[1]\n2,x,[1]\n3,1\n4,1,[1 2]\n5,1,[1]\nTotal,5,\n", [3, 4, 5, 7]),
        (
            '// exported\n{"id":1,"n":1,"embedding":[1]}\n{"id":2,"n":\n{"id":3,"embedding":[1]}\n'
            '{"id":5,"n":1,"embedding":[1]}\n{"id":6,"n":1,"embe',
            [1, 3, 4, 6],
        ),
    ],
    ids=["csv", "jsonl"],
)
def test_bad_rows_commit_nothing_unless_skipped_and_are_then_listed(save, path, contents, lines):
    table = lakevec.create(path, {"id": [0], "n": [0], "embedding": [[1.0]]})
    with pytest.raises(ValueError, match=r"data: line \d"):
        table.upsert(save(contents))
    assert len(table) == 1
    with pytest.warns(lakevec.LakevecWarning) as warned:
        commit = table.upsert(save(contents), on_bad_rows="skip")
    assert (commit.rows, commit.skipped) == (2, 4)
    listed = str(warned[0].message).splitlines()[:-1]
    assert [int(line.split("line ")[1][0]) for line in listed] == lines
    assert [row["id"] for row in rows(table)] == [0, 1, 5]


@pytest.mark.parametrize(
    "cells",
    [
        ["$12.5", "-$1,200.00"],
        ["12,50 €", "-1.200,00\u00a0€"],
        ["\uff11\uff12\uff0e\uff15", "-1200"],
    ],
    ids=range(3),
)
def test_amounts_and_full_width_digits_are_numbers(save, path, cells):
    file = save("id\tx\tembedding\n" + "".join(f"{i}\t{c}\t[1]\n" for i, c in enumerate(cells)))
    table = lakevec.create(path, file)
    table.upsert(file)
    assert [row["x"] for row in rows(table)] == [12.5, -1200]


@pytest.mark.parametrize("odd", ["€3", "(3.5)", "3.5-", "3 kg", "3%", "#DIV/0!"])
def test_numbers_do_not_become_text_without_a_warning(save, tmp_path, odd):
    file = save(f"id,x,embedding\n1,$1,[1]\n2,$2,[1]\n3,{odd},[1]\n")
    with pytest.warns(lakevec.LakevecWarning, match=f"column 'x' .* since '{re.escape(odd)}'"):
        guessed = lakevec.create(tmp_path / "a", file)
    told = lakevec.create(tmp_path / "b", file, types={"x": "STRING"})
    assert [row["x"] for row in rows(guessed)] == ["$1", "$2", odd]
    assert rows(told) == rows(guessed)


def test_quoted_numbers_are_a_vector_only_under_a_vectors_name(save, path):
    table = lakevec.create(path, save('{"id": 1, "versions": ["1.0", "2.5"], "vec": ["0.5", "2"]}'))
    assert rows(table) == [{"id": 1, "versions": ["1.0", "2.5"], "vec": [0.5, 2]}]


def test_a_row_of_totals_is_not_taken_for_data(save, path):
    with pytest.raises(ValueError, match=r"line 4.*totals"):
        lakevec.create(path, save(CSV + "Total,,1234.5,,\n"))
    assert len(lakevec.create(path, save(CSV + '"Total",,1234.5,,\n'))) == 3


@pytest.mark.parametrize("seed", range(30))
def test_random_text_comes_back_as_pythons_writers_saved_it(save, path, seed):
    rng = random.Random(seed)
    pieces = [*"ab ,;\t\"'\\[]{}é😀#=", "\n", "\r\n", '""']
    expected = [
        {"id": i, "text": f"<{''.join(rng.choices(pieces, k=9))}>", "embedding": [i + 0.5, -1.0]}
        for i in range(rng.randrange(1, 80))
    ]
    text = io.StringIO()
    if seed % 3 == 0:
        text.writelines(json.dumps(row, ensure_ascii=seed % 2 == 0) + "\n" for row in expected)
    else:
        quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
        writer = csv.DictWriter(text, expected[0], delimiter=rng.choice(",;\t|"), quoting=quoting)
        writer.writeheader()
        writer.writerows(expected)
    assert rows(lakevec.create(path, save(text.getvalue()))) == expected


def test_a_join_reads_text(save, path):
    table = lakevec.create(path, save(CSV))
    joined = table.join(save("user;taste\n01;[1, 0.25]\n"), k=1, columns="id").read_all()
    assert joined.select(["user", "id"]).to_pylist() == [{"user": "01", "id": "7"}]


def test_files_on_s3_are_read_with_the_tables_options(s3, save, path):
    source = lakevec.create(s3.table, save(CSV), storage_options=s3.options)
    s3.call("PUT", f"/lake/{s3.folder}-in/a.csv", CSV.replace("007", "8").encode())
    source.upsert(f"{s3.table}-in/*.csv")
    assert [row["id"] for row in rows(source)] == ["007", "7", "8"]


@pytest.mark.parametrize(("cell", "kind"), [("46056", "BIGINT"), ("46056.75", "DOUBLE")])
def test_serial_dates_are_neither_guessed_at_nor_passed_over(save, tmp_path, cell, kind):
    file = save(f"id,salary,created_at,embedding\n1,{cell},{cell},[1]\n")
    with pytest.warns(lakevec.LakevecWarning, match="'created_at' .* spreadsheet's dates"):
        guessed = lakevec.create(tmp_path / "a", file)
    assert rows(guessed) == rows(lakevec.create(tmp_path / "b", file, types={"created_at": kind}))
    assert rows(guessed)[0]["created_at"] == float(cell)
    for dates in ("DATE", "TIMESTAMP(6)"):
        with pytest.raises(ValueError, match=r"line 2, column 'created_at'.*serial date"):
            lakevec.create(tmp_path / "c", file, types={"created_at": dates})


@pytest.mark.parametrize("name", ["shipped", "Lieferung", "x"])
def test_serial_dates_are_noticed_whatever_their_column_is_called(save, tmp_path, name):
    file = save(
        f"id,zip,{name},stock,embedding\n46001,46002,46053,46004,[1]\n46005,46006,46060,7,[2]\n"
    )
    with pytest.warns(lakevec.LakevecWarning, match="spreadsheet's dates") as warned:
        lakevec.create(tmp_path / "a", file)
    assert [str(warning.message).split("'")[1] for warning in warned] == [name]


def test_quoted_json_integers_are_text_with_a_warning_unless_they_name_something(save, tmp_path):
    row = {"id": "1", "user_id": "2", "zip": "007", "stock": "5", "embedding": [1.0]}
    file = save(json.dumps(row))
    with pytest.warns(lakevec.LakevecWarning, match="^column 'stock' .* in quotes[^\n]*$"):
        assert rows(lakevec.create(tmp_path / "a", file)) == [row]
    clean = row | {"id": 1, "stock": 5}
    table = lakevec.create(tmp_path / "b", [clean | {"stock": 0}])
    table.upsert(file)
    assert rows(table) == [clean]
