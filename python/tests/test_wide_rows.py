"""Wide rows and many columns, which are read by pages and handled in batches of limited bytes."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import clustered

COUNT = 1500


def wide(count=COUNT):
    """Columns whose pages end at different rows: unique, repeated, skewed, null and nested."""
    random = np.random.default_rng(0)
    pool = random.bytes(100_000).hex()
    text = [
        None if i % 11 == 0 else pool[i : i + (60_000 if i % 200 == 1 else random.integers(4000))]
        for i in range(count)
    ]
    return pa.table(
        {
            "id": np.arange(count),
            "text": text,
            "repeated": [pool[i % 5 : 3000] if i < count * 0.8 else text[i] for i in range(count)],
            "pieces": [None if i % 7 == 0 else [text[i], "x"][: i % 3] for i in range(count)],
            "record": [{"n": i, "text": text[-i]} for i in range(count)],
            "embedding": pa.FixedSizeListArray.from_arrays(clustered(count, 4).ravel(), 4),
        }
    )


def assert_reads(table, rows):
    expected = rows.to_pylist()
    keys = np.random.default_rng(1).permutation(len(rows))[:300].tolist()
    assert table.get(keys).to_pylist() == [expected[key] for key in keys]
    assert table.to_arrow().sort_by("id").to_pylist() == expected
    found = table.to_arrow(where="length(text) + id > length(repeated)", columns=["id"])
    assert sorted(found["id"].to_pylist()) == [
        row["id"]
        for row in expected
        if None not in (row["text"], row["repeated"])
        and len(row["text"]) + row["id"] > len(row["repeated"])
    ]
    assert table.verify().problems == []


def rewrite(file, **options):
    """Writes the file again with pyarrow, padded to the size that its manifest records."""
    rows, size = pq.ParquetFile(file).read(), file.stat().st_size
    pq.write_table(rows, file, compression="zstd", **options)
    stored = file.read_bytes()
    footer = len(stored) - 8 - int.from_bytes(stored[-8:-4], "little")
    file.write_bytes(stored[:footer] + bytes(size - len(stored)) + stored[footer:])


@pytest.mark.parametrize("limit", ["16 MiB", "4 GiB"])
def test_reads_give_what_was_written(path, limit):
    lakevec.create(path, wide())
    lakevec.configure(memory_limit=limit)
    assert_reads(lakevec.open(path), wide())


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize(
    "options",
    [
        {"write_page_index": True, "dictionary_pagesize_limit": 50_000},
        {"write_page_index": True, "use_dictionary": False, "row_group_size": 700},
        {"write_page_index": False},
    ],
)
def test_the_pages_of_another_writer(path, options, version):
    lakevec.create(path, wide(), options={"file.compression": "none"})
    for file in path.glob("bucket-*/data-*"):
        rewrite(
            file, data_page_size=20_000, write_batch_size=9, data_page_version=version, **options
        )
    lakevec.configure(memory_limit="32 MiB")
    assert_reads(lakevec.open(path), wide())


def test_a_row_costs_its_pages_and_not_its_row_group(s3):
    texts = [np.random.default_rng(i).bytes(10_000).hex() for i in range(1000)]
    rows = {"id": range(1000), "text": texts, "embedding": clustered(1000, 4)}
    lakevec.create(s3.table, rows, storage_options=s3.options)
    table = lakevec.open(s3.table, storage_options=s3.options)
    assert table.get([500], columns=["text"])["text"].to_pylist() == [texts[500]]
    s3.log.clear()
    assert table.get([501], columns=["text"])["text"].to_pylist() == [texts[501]]
    assert not [request for request in s3.log if "/data-" in request.target]
    assert table.get([900], columns=["text"])["text"].to_pylist() == [texts[900]]
    assert len([request for request in s3.log if "/data-" in request.target]) == 1


def test_writes_under_a_limit_far_below_the_rows(path):
    lakevec.configure(memory_limit="32 MiB")
    table = lakevec.create(path, wide().to_reader(50))
    table.add_column("n", "BIGINT")
    assert table.update({"id": np.arange(COUNT)[::-1], "n": np.arange(COUNT)}).rows == COUNT
    assert table.update(set={"n": "n + 2 * id"}, where="id >= 0").rows == COUNT
    table.compact(full=True)
    assert_reads(table, wide().append_column("n", pa.array(np.arange(COUNT) + COUNT - 1)))


def test_an_update_of_more_rows_than_one_pass_can_list(path):
    count = 100_000
    table = lakevec.create(
        path, {"id": range(count), "n": [0] * count, "embedding": clustered(count, 2)}, index="none"
    )
    keys = np.random.default_rng(2).integers(count + 100, size=2 * count)
    expected = dict.fromkeys(range(count), 0)
    expected.update((key, n) for n, key in enumerate(keys.tolist()) if key < count)
    lakevec.configure(memory_limit="16 MiB")
    patches = pa.table({"id": keys, "n": np.arange(len(keys))})
    assert table.update(patches.to_reader(5000)).rows == len(set(keys[keys < count]))
    found = table.to_arrow(columns=["id", "n"]).to_pydict()
    assert dict(zip(found["id"], found["n"], strict=True)) == expected


def test_many_columns_in_many_files(path):
    count, random = 4000, np.random.default_rng(3)
    numbers = {f"c{c}": random.integers(10**9, size=count) for c in range(300)}
    rows = pa.table({"id": np.arange(count), **numbers, "embedding": list(clustered(count, 4))})
    lakevec.configure(memory_limit="16 MiB")
    table = lakevec.create(path, rows.to_reader(100), index="none")
    keys = random.permutation(count)[:50]
    assert table.get(keys, columns=list(numbers)).to_pydict() == {
        name: values[keys].tolist() for name, values in numbers.items()
    }


@pytest.mark.parametrize("how", ["inner", "left"])
def test_a_join_comes_in_batches_of_limited_bytes(path, how):
    texts = [f"{i}" + "x" * 50_000 for i in range(20)]
    table = lakevec.create(path, {"id": range(20), "text": texts, "embedding": clustered(20, 4)})
    vectors = [None if i % 9 == 0 else v for i, v in enumerate(clustered(100, 4, 1).tolist())]
    left = pa.table({"n": range(100), "v": vectors})
    whole = list(table.join(left, on="v", k=3, how=how))
    lakevec.configure(memory_limit="16 MiB")
    batches = list(table.join(left, on="v", k=3, how=how))
    assert len(whole) == 1
    assert max(batch.nbytes for batch in batches) < 1 << 20
    assert pa.Table.from_batches(batches).to_pylist() == whole[0].to_pylist()
    assert whole[0]["text"].to_pylist() == [
        None if key is None else texts[key] for key in whole[0]["id"].to_pylist()
    ]


def test_duplicates_are_refused_as_soon_as_they_outgrow_the_limit(path):
    table = lakevec.create(path, {"id": range(2000), "embedding": np.ones((2000, 2), "f4")})
    lakevec.configure(memory_limit="8 MiB")
    with pytest.raises(lakevec.OutOfMemoryError, match=r"pairs needs 8\.\d MiB"):
        table.duplicates(1e-5)
