"""A pickled handle opens the same state of the same table again, and holds no secret."""

import copy
import multiprocessing
import pickle
from datetime import datetime, timedelta

import fsspec
import pytest
from pyarrow import fs

import lakevec
from lakevec import _store_recipes
from lakevec._native import core
from oracle import items
from rest_gate import Gate, reply

QUERY = [1.0] * 24
SECRET = "made-up-secret-0123456789"


def again(value):
    return pickle.loads(pickle.dumps(value))


@pytest.fixture
def table(path):
    return lakevec.create(path, items(range(10)))


def test_a_handle_follows_its_table_from_any_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made = lakevec.create("t", items(range(10)))
    opened = lakevec.open("t", index_dir="side", max_staleness=0.001)
    opened.add_text_index("name")
    handles = [made, opened, made.copy_to("copy")]
    monkeypatch.chdir("/")
    made, opened, copied = map(again, map(again, handles))
    assert repr(made) == "lakevec.Table('t')"
    assert made.delete([1]).rows == 1
    assert (len(made), len(opened), len(copied)) == (9, 9, 10)
    assert opened.info().text_indexes[0].path == str(tmp_path / "side")


def test_a_spawned_process_takes_a_handle_and_returns_results(table):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(lakevec.Table.search, [table, QUERY]).equals(table.search(QUERY))
        commit = pool.apply(lakevec.Table.upsert, [table, items([9, 10, 11])])
        assert (commit.rows, commit.inserted, commit.replaced, len(table)) == (3, 2, 1, 12)
        with pytest.raises(lakevec.NotFoundError, match="no tag 'x'"):
            pool.apply(lakevec.Table.delete_tag, [table, "x"])


def test_results_are_pickled(table):
    table.add_text_index("name")
    results = [table.delete([1]), table.info(), table.verify(), table.explain(QUERY)]
    results += [table.maintain(), table.expire(), lakevec.configure(), table.history()]
    assert again(results) == results
    assert repr(again(results[3])) == repr(results[3])


def test_a_handle_at_a_point_in_time_stays_there(table, path):
    table.create_tag("kept")
    table.create_tag("moved")
    later = datetime.now() + timedelta(days=1)
    whens = [{"tag": "kept"}, {"tag": "moved"}, {"snapshot": 2}, {"as_of": later}]
    pickles = [pickle.dumps(lakevec.open(path, **when)) for when in whens]
    table.delete([1])
    table.delete_tag("moved")
    table.create_tag("moved")
    assert [len(pickle.loads(pinned)) for pinned in pickles] == [10] * 4
    table.expire(retain_last=1)
    assert len(pickle.loads(pickles[0])) == 10
    gone = pickle.loads(pickles[1])  # It fails at its first use.
    with pytest.raises(lakevec.NotFoundError, match="no snapshot 2"):
        len(gone)


def test_s3_credentials_come_from_the_new_processs_environment(s3, monkeypatch):
    table = lakevec.create(s3.table, items(range(10)), storage_options=s3.options)
    stored = pickle.dumps(table)
    keys = {name: s3.options[name] for name in ("access_key_id", "secret_access_key")}
    assert not any(value.encode() in stored for value in keys.values())
    assert len(copy.copy(table)) == len(copy.deepcopy([table])[0]) == 10
    for name, value in keys.items():
        monkeypatch.setenv(f"AWS_{name.upper()}", value)
    assert pickle.loads(stored).delete([1]).rows == 1


def test_no_spelling_of_a_secret_is_kept(table, path):
    """A local table ignores its storage options, so they need not agree with each other."""
    names = ["key", "aws_secret_access_key", "fs.s3a.session.token", "sse_customer_key"]
    options = dict.fromkeys([*names, "encryption_key", "unknown"], SECRET)
    options |= {"endpoint_url": f"http://me:{SECRET}@127.0.0.1:1/?sig={SECRET}", "s3.region": "r-1"}
    stored = pickle.dumps(lakevec.open(path, storage_options=options))
    assert SECRET.encode() not in stored
    assert b"http://127.0.0.1:1/" in stored
    assert b"r-1" in stored
    kms = {"server_side_encryption": "SSE-KMS", "encryption_key": "alias/lake"}
    assert b"alias/lake" in pickle.dumps(lakevec.open(path, storage_options=kms))


def test_a_catalog_and_its_tables_are_pickled(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = dict.fromkeys(["token", "header.X-Key", "s3.secret-key"], SECRET)
    catalog = lakevec.catalog(".", options)
    table.create_tag("start")
    handles = [catalog.open("db.t", tag="start"), catalog.create("db.u", items([1])), catalog]
    table.delete([1])
    stored = pickle.dumps(handles)
    assert SECRET.encode() not in stored
    monkeypatch.chdir("/")
    tagged, made, catalog = pickle.loads(stored)
    assert (len(tagged), len(made), catalog.tables("db")) == (10, 1, ["t", "u"])


def test_a_rest_catalog_takes_its_token_from_the_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Gate(lambda request: reply({"defaults": {}, "databases": ["db"]})) as gate:
        stored = pickle.dumps(lakevec.catalog("lake", {"uri": gate.uri, "token": SECRET}))
        assert SECRET.encode() not in stored
        monkeypatch.setenv("LAKEVEC_CATALOG_TOKEN", "another")
        assert pickle.loads(stored).databases() == ["db"]
        assert gate.log[-2].target.endswith("warehouse=lake")
        assert gate.log[-1].headers["authorization"] == "Bearer another"


def test_a_file_system_is_made_again(table, path):
    local = fsspec.filesystem("file", client_kwargs={"aws_secret_access_key": SECRET}, token=SECRET)
    for filesystem, place in [
        (fs.LocalFileSystem(), path),
        (fs.SubTreeFileSystem(str(path.parent), fs.LocalFileSystem()), path.name),
        (local, path),
        (fs.PyFileSystem(fs.FSSpecHandler(local)), path),
        (fsspec.get_filesystem_class("dir")(str(path.parent), local), path.name),
    ]:
        stored = pickle.dumps(lakevec.open(place, filesystem=filesystem))
        assert SECRET.encode() not in stored
        assert len(again(pickle.loads(stored))) == 10


def test_a_setting_that_may_be_a_secret_is_refused(table, path):
    opened = lakevec.open(path, filesystem=fsspec.filesystem("file", magic_word=SECRET))
    with pytest.raises(lakevec.UnsupportedError, match="'magic_word' may be a secret") as caught:
        pickle.dumps(opened)
    assert SECRET not in str(caught.value)


def test_a_store_in_the_cloud_keeps_its_endpoint_and_loses_its_keys(s3):
    key, secret = s3.options["access_key_id"], s3.options["secret_access_key"]
    files = fs.S3FileSystem(
        access_key=key,
        secret_key=secret,
        region="us-east-1",
        endpoint_override=s3.options["endpoint"],
    )
    made = _store_recipes.recipe(files)
    assert not {key, secret} & set(map(str, made.settings.values()))
    assert made.settings["endpoint_override"] == s3.options["endpoint"]
    assert isinstance(_store_recipes.build(again(made)), fs.S3FileSystem)

    uri = f"abfs://:{SECRET}@account/lake/t?sig={SECRET}&enable_tls=false"
    assert _store_recipes.public_uri(uri) == "abfs://account/lake/t?enable_tls=false"
    assert _store_recipes.public_uri("abfs://lake@account/t") == "abfs://lake@account/t"


def test_a_table_is_opened_once_however_often_it_is_unpickled(table, monkeypatch):
    pickled = pickle.dumps(table)
    rows = len(pickle.loads(pickled))
    monkeypatch.setattr(core, "open", None)
    table.delete(table.head(1))
    assert len(pickle.loads(pickled)) == rows - 1
