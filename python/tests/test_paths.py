"""Every place that takes a path gives it one meaning."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

import lakevec
from lakevec.langchain import LakevecVectorStore
from s3_server import KEY_ID, SECRET

PROGRAM = Path(sys.executable).with_name("lakevec")
ROWS = pa.table({"id": [1, 2], "embedding": [[1.0, 0.0], [0.0, 1.0]]})

SPELLINGS = {
    "tilde": lambda path: f"~/{path.relative_to(Path.home())}",
    "relative": os.path.relpath,
    "uri": Path.as_uri,
    "uri through pathlib": lambda path: Path(path.as_uri()),
    "uri with a host": lambda path: path.as_uri().replace("file://", "FILE://localhost"),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Its name, and the working directory's, hold wildcards and what a URI must escape."""
    home, here = tmp_path / "größe [1] 100%41 #+", tmp_path / "here [2]"
    home.mkdir()
    here.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(here)
    yield home
    assert list(here.iterdir()) == []


@pytest.fixture(params=SPELLINGS)
def spell(request, home):
    return lambda name: SPELLINGS[request.param](home / name)


def test_tables_inputs_and_the_cache(home, spell):
    pq.write_table(ROWS, home / "a b.parquet")
    lakevec.create(spell("t"), spell("a b.parquet"))
    table = lakevec.open(spell("t"))
    assert table.upsert(spell("*.parquet")).rows == 2
    assert lakevec.configure(cache_dir=spell("cache")).cache_dir is not None
    assert sorted(os.listdir(home)) == ["a b.parquet", "cache", "t"]
    assert len(lakevec.open(home / "t")) == 2


def test_the_command_line(home, spell):
    def run(*arguments):
        return subprocess.check_output([PROGRAM, *arguments], text=True)

    pq.write_table(ROWS, home / "a.parquet")
    run("create", spell("t"), spell("a.parquet"))
    run("scan", spell("t"), "--columns=id", f"--output={spell('ids.csv')}")
    assert (home / "ids.csv").read_text().split() == ["id", "1", "2"]
    run("plan", spell("t"), f"--output={spell('plan')}")
    assert json.loads(run("split", spell("plan/00000.pkvsplit")))["dataSplit"]["bucket"] == 0


def test_splits_are_relocated_between_any_spellings(home, spell):
    table = lakevec.create(spell("t"), ROWS)
    splits = [lakevec.Split.from_bytes(split) for split in table.plan()]
    schema = table.schema_json
    (home / "t").rename(home / "moved")
    splits = [split.relocated(spell("t"), spell("moved")) for split in splits]
    assert lakevec.Worker(spell("moved"), schema).search(splits, [0, 1], 1)["id"][0].as_py() == 2
    (elsewhere,) = [split.relocated(spell("moved"), "hdfs://lake/t") for split in splits]
    assert elsewhere.to_dict()["dataSplit"]["bucketPath"] == "hdfs://lake/t/bucket-0"


def test_a_splits_file_uri_is_not_unescaped(tmp_path):
    """Paimon names this partition's folder at=12%3A30, and Java puts "file:" before the path."""
    rows = ROWS.append_column("at", [["12:30"] * 2])
    table = lakevec.create(tmp_path / "t", rows, ["id", "at"], partition_by="at")
    (split,) = map(lakevec.Split.from_bytes, table.plan())
    for prefix in ("file:", "file://"):
        as_java = split._native.relocated(str(tmp_path), f"{prefix}{tmp_path}").encode()
        assert b"at=12%3A30" in as_java
        assert table.search_splits([as_java], [0, 1]) == table.search([0, 1])


@pytest.mark.parametrize("place", ["oss://lake/t", Path("oss://lake/t"), "OSS://lake/t"])
def test_an_unknown_scheme_never_becomes_a_folder(home, place):
    lakevec.create("~/t", ROWS)
    for call in (
        lambda: lakevec.create(place, ROWS),
        lambda: lakevec.open(place),
        lambda: lakevec.create("~/u", place),
        lambda: lakevec.create("~/u", f"{place}/*.csv"),
        lambda: lakevec.configure(cache_dir=place),
    ):
        with pytest.raises(lakevec.UnsupportedError, match="oss:// locations"):
            call()
    command = [PROGRAM, "scan", "~/t", f"--output={place}.csv"]
    assert "oss:// locations" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_relative_path_keeps_its_meaning_after_a_chdir(tmp_path, monkeypatch):
    def batches():
        os.chdir(tmp_path / "later")
        yield ROWS

    (tmp_path / "later").mkdir()
    monkeypatch.chdir(tmp_path)
    store = LakevecVectorStore("store", DeterministicFakeEmbedding(size=4))
    table = lakevec.create("t", batches())
    table.delete([1])
    store.add_texts(["a"])
    assert [len(lakevec.open(tmp_path / name)) for name in ("t", "store")] == [1, 1]
    assert os.listdir() == []


@pytest.mark.parametrize("start", ["S3://", "s3a://", "s3n://", "s3:/"])
def test_the_spellings_of_s3(s3, home, start):
    place = f"{start}lake/{s3.folder}"
    pq.write_table(ROWS, home / "a.parquet")
    s3.call("PUT", f"/lake/{s3.folder}/a.parquet", (home / "a.parquet").read_bytes())
    lakevec.create(f"{place}/t", f"{place}/*.parquet", storage_options=s3.options)
    assert len(lakevec.open(f"{s3.table}/t", storage_options=s3.options)) == 2


def test_a_credentials_file(s3, home, spell, monkeypatch):
    (home / "keys").write_text(
        f"[default]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\n"
    )
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(spell("keys")))
    options = {name: s3.options[name] for name in ("endpoint", "region")}
    assert len(lakevec.create(s3.table, ROWS, storage_options=options)) == 2
