"""Damaged and hostile tables: an error that names the file, or else the right rows."""

import os
import random
import re
import shutil
from datetime import timedelta

import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import KEEP_LEVELS, clustered, in_order, items, set_options, table_files

QUERIES = clustered(8, dim=8, seed=3)


def read_all(path):
    table = lakevec.open(path)
    return in_order(table.to_arrow()), table.search(QUERIES, nprobe=999)


@pytest.fixture
def table(path):
    """With one snapshot, whose every file is needed."""
    table = lakevec.create(path, items(range(1100), dim=8), options=KEEP_LEVELS)
    table.add_column("price", "DOUBLE")
    table.upsert(items(range(5, 25), dim=8, seed=1), missing="null")
    table.expire(retain_last=1)
    return table


def needed_files(path):
    return [path / file for file in sorted(table_files(path)) if not file.name.isupper()]


def test_a_file_that_is_missing_or_cut_short_is_named(path, table):
    for file in needed_files(path):
        whole = file.read_bytes()
        marker = whole.index(whole[-16:]) + 16  # In Avro, where the header ends.
        for size in {None, 0, 5, len(whole) // 2, len(whole) - 1, marker} - {len(whole)}:
            file.unlink() if size is None else file.write_bytes(whole[:size])
            with pytest.raises(lakevec.Error, match=re.escape(file.name)):
                read_all(path)
            file.write_bytes(whole)


def test_an_altered_byte_never_crashes_and_checksums_catch_it(path, table):
    rows, chance = read_all(path)[0], random.Random(0)
    for file in needed_files(path):
        whole = file.read_bytes()
        covered = range(0)
        if file.suffix == ".parquet":  # Its pages.
            last = pq.read_metadata(file).row_group(0).column(5)
            covered = range(
                last.data_page_offset + 64, last.data_page_offset + last.total_compressed_size
            )
        elif whole.startswith(b"Obj"):  # Its blocks.
            covered = range(whole.index(whole[-16:]) + 16, len(whole))
        elif whole.startswith(b"\x01"):  # Deletion vectors.
            covered = range(len(whole))
        for place in chance.choices(range(len(whole)), k=15) + chance.choices(
            range(len(whole))[-2000:], k=25
        ):
            altered = bytearray(whole)
            altered[place] ^= 1 << chance.randrange(8)
            file.write_bytes(altered)
            try:
                found, message = read_all(path)[0], ""
            except lakevec.Error as error:
                found, message = None, str(error)
            if place in covered:
                assert found == rows or file.name in message, (file, place)
        file.write_bytes(whole)


def test_verify_reads_the_deletion_vectors_that_its_handle_wrote(path, table):
    [file] = (file for file in needed_files(path) if file.read_bytes().startswith(b"\x01"))
    assert table.verify().problems == []
    file.write_bytes(file.read_bytes()[:-6] + bytes(6))
    assert any(file.name in problem for problem in table.verify().problems)


def test_the_latest_snapshot_is_missed(path):
    lakevec.create(path, items(range(5))).upsert(items([7]))
    (path / "snapshot/snapshot-4").unlink()
    with pytest.raises(lakevec.CorruptError, match="snapshot-4 is missing; to go on without it"):
        lakevec.open(path)
    (path / "snapshot/LATEST").unlink()
    assert lakevec.open(path).compact().snapshot_id == 4


def test_a_pipe_in_the_place_of_a_file_is_no_hang(path, table):
    file = next(path.glob("bucket-0/*"))
    file.unlink()
    os.mkfifo(file)
    with pytest.raises(lakevec.StorageError, match=file.name):
        read_all(path)


@pytest.mark.parametrize("lost", ["snapshot/snapshot-3", "manifest/index-manifest-*", "tag/*"])
def test_upkeep_removes_no_orphan_while_its_view_is_incomplete(path, lost):
    table = lakevec.create(path, items(range(5)))
    table.create_tag("first")
    table.upsert(items(range(5), seed=1))
    file = min(path.glob(lost), key=os.path.getmtime)
    file.write_text("{") if lost == "tag/*" else file.unlink()
    before = table_files(path)
    with pytest.raises(lakevec.Error, match=file.name):
        table.expire(orphans_older_than=timedelta(0))
    assert table_files(path) == before


@pytest.mark.parametrize("option", ["data-file.path-directory", "data-file.prefix"])
def test_no_option_leads_out_of_the_table(path, option):
    with pytest.raises(lakevec.InvalidArgumentError, match=option):
        lakevec.create(path, items(range(5)), options={option: "../out"})
    table = lakevec.create(path, items(range(5)))
    shutil.copytree(path / "bucket-0", path.parent / "out/bucket-0")
    (path.parent / "out/bucket-0/data-theirs").touch()
    outside = table_files(path.parent / "out")
    set_options(path, {option: "../out"})
    with pytest.raises(lakevec.InvalidArgumentError, match=option):
        table.upsert(items([1]))
    table.expire(retain_last=1, orphans_older_than=timedelta(0))
    assert table_files(path.parent / "out") == outside


def test_no_partition_value_leads_out_of_the_table(tmp_path, path):
    values = ["..", "../../x", "/etc", "a/../..", "\\..", "\0", "."]
    rows = {"id": range(len(values)), "..": values}
    table = lakevec.create(path, rows, ["id", ".."], partition_by="..")
    assert sorted(table.to_arrow()[".."].to_pylist()) == sorted(values)
    assert len(table_files(tmp_path)) == len(table_files(path))
