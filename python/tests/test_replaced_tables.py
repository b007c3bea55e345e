"""A write whose table is replaced at its path fails, and leaves the new table alone."""

import shutil
import threading

import pytest

import lakevec
from oracle import in_order, items, table_files


def contents(path):
    return {file: (path / file).read_bytes() for file in table_files(path)}


def make_again(path):
    shutil.rmtree(path)
    lakevec.create(path, items(range(5), seed=7))


def rename_into_place(path):
    lakevec.create(path.with_name("new"), items(range(5), seed=7))
    path.rename(path.with_name("old"))
    path.with_name("new").rename(path)


WRITES = {
    "upsert": lambda table, rows: table.upsert(rows),
    "update": lambda table, rows: table.update(rows),
    "replace": lambda table, rows: table.upsert(rows, replace_where="id < 3"),
}


@pytest.mark.parametrize("options", [{}, {"write-buffer-size": "16 kb"}], ids=str)
@pytest.mark.parametrize("replace", [make_again, rename_into_place])
@pytest.mark.parametrize("write", WRITES)
def test_a_table_that_is_replaced_while_input_is_read(path, write, replace, options):
    table = lakevec.create(path, items(range(5)), options=options)
    successor = {}

    def batches():
        yield from (items(range(start, start + 500)) for start in (0, 500, 1000))
        replace(path)
        successor.update(contents(path))
        yield items(range(1500, 2000))

    with pytest.raises(lakevec.ConflictError, match="removed or replaced during the write"):
        WRITES[write](table, batches())
    assert contents(path) == successor
    table.upsert(items([9]))  # A later write is meant for the table that is there now.
    assert (len(table), table.verify().problems) == (6, [])


def test_a_table_that_is_removed_is_not_made_again(path):
    table = lakevec.create(path, items(range(5)))

    def batches():
        yield from (items([5]), items([6]))
        shutil.rmtree(path)

    with pytest.raises(lakevec.ConflictError, match="removed or replaced"):
        table.upsert(batches())
    assert not path.exists()


def test_a_table_that_is_replaced_on_s3(s3):
    table = lakevec.create(s3.table, items(range(5)), storage_options=s3.options)

    def batches():
        yield from (items([5]), items([6]))
        for key in s3.keys(s3.folder):
            s3.call("DELETE", f"/lake/{key}")
        lakevec.create(s3.table, {"id": ["x"]}, storage_options=s3.options)

    with pytest.raises(lakevec.ConflictError, match="removed or replaced"):
        table.upsert(batches())
    assert table.to_arrow().to_pylist() == [{"id": "x"}]


def test_swaps_beside_a_busy_writer_leave_each_table_sound(path):
    lakevec.create(path, items(range(200)))
    table, stop, written = lakevec.open(path), threading.Event(), threading.Semaphore(0)

    def write():
        while not stop.is_set():
            try:
                table.upsert(items(range(50), seed=1))
                written.release()
            except (lakevec.ConflictError, lakevec.NotFoundError, lakevec.OutcomeUnknownError):
                pass

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for number in range(20):
            lakevec.create(path.with_name("new"), items(range(200)))
            assert written.acquire(timeout=60)
            path.rename(path.with_name(f"old-{number}"))
            path.with_name("new").rename(path)
    finally:
        stop.set()
        writer.join()
    for folder in path.parent.iterdir():
        swapped = lakevec.open(folder)
        swapped.upsert(items(range(200), seed=2))
        assert swapped.verify().problems == []
        assert in_order(swapped.to_arrow("name")) == in_order(
            {"name": f"2/{i}"} for i in range(200)
        )
