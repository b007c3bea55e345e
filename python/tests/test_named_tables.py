"""The file-system catalog, and the REST client against scripted servers.

java/test_java_catalogs.py has the tests against Paimon's own server.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import pytest

import lakevec
from oracle import items
from rest_gate import HANG_UP, Gate, reply

SECRET = "made-up-7f3a9c1e"


@pytest.fixture
def gate(monkeypatch):
    """It has the configuration, and no database."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Gate(lambda request: reply({"defaults": {"prefix": "p"}, "databases": []})) as gate:
        yield gate


def run(*arguments, status=0, **environment):
    command = [Path(sys.executable).with_name("lakevec"), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def test_a_warehouse(tmp_path):
    catalog = lakevec.catalog(tmp_path)
    assert catalog.databases() == []
    catalog.create("db.t", items(range(5)), "id", metric="l2")
    lakevec.create(tmp_path / "db.db/a.b", items([1]))
    for stray in ["empty.db", "db.db/no-table", "no-database"]:
        (tmp_path / stray).mkdir()
    for stray in ["file.db", "db.db/file"]:
        (tmp_path / stray).touch()

    assert catalog.databases() == ["db", "empty"]
    assert (catalog.tables("db"), catalog.tables("empty")) == (["a.b", "t"], [])
    assert len(catalog.open("db.a.b")) == 1
    lakevec.open(tmp_path / "db.db/t").delete([0])
    assert len(catalog.open("db.t")) == 4
    assert len(catalog.open("db.t", snapshot=2)) == 5
    with pytest.raises(lakevec.AlreadyExistsError):
        catalog.create("db.t", items([1]))
    with pytest.raises(lakevec.NotFoundError, match=r"no table 'db\.no-table'"):
        catalog.open("db.no-table")
    with pytest.raises(lakevec.NotFoundError, match="no database 'other'"):
        catalog.tables("other")


def test_a_warehouse_on_s3_takes_paimons_options(s3):
    options = {f"s3.{key}": value for key, value in s3.options.items()}
    catalog = lakevec.catalog(s3.table, options | {"fs.s3a.threads.max": 4})
    catalog.create("db.t", items(range(5)))
    assert (catalog.databases(), catalog.tables("db")) == (["db"], ["t"])
    assert len(lakevec.open(f"{s3.table}/db.db/t", storage_options=s3.options)) == 5


def test_table_defaults_yield_to_the_request(tmp_path):
    defaults = {"table-default.bucket": 3, "table-default.snapshot.time-retained": "2 h"}
    catalog = lakevec.catalog(tmp_path, defaults)
    plain = catalog.create("db.a", items([1])).info()
    own = catalog.create("db.b", items([1]), buckets=2, options={"snapshot.time-retained": "5 h"})
    assert (plain.buckets, plain.options["snapshot.time-retained"]) == (3, "2 h")
    assert (own.info().buckets, own.info().options["snapshot.time-retained"]) == (2, "5 h")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("t", "has no database"),
        ("db.../t", "not by a path"),
        ("db...", "cannot name a table"),
        ("db.t$snapshots", "branch or a system table"),
        ("sys.all_tables", "system database"),
    ],
)
def test_bad_names(tmp_path, name, message):
    with pytest.raises(lakevec.Error, match=message):
        lakevec.catalog(tmp_path).create(name, items([1]))
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("location", "options", "message"),
    [
        ("{folder}", {"metastore": "hive"}, "metastore=hive"),
        ("thrift://{host}", {}, "metastore=hive"),
        (f"jdbc:mysql://{{host}}/db?password={SECRET}", {}, "metastore=jdbc"),
        ("{folder}", {"lock.type": "custom"}, r"lock\.type"),
        ("http://{host}", {"token.provider": "dlf"}, "provider=dlf"),
        ("http://{host}", {"dlf.access-key-secret": SECRET}, "provider=dlf"),
        ("http://{host}", {"token.provider": "bear"}, "needs the option token"),
        (f"http://me:{SECRET}@{{host}}", {}, "without a user"),
        ("http://{host}", {"token": f"{SECRET}\nX: y"}, "control character"),
        ("http://{host}", {f"header.X: {SECRET}": "y"}, "no header can have"),
        ("http://{host}", {"token": [SECRET]}, "must be text"),
        ("http://{host}", {"rest.max-attempts": 0}, "from 1 to 100"),
    ],
)
def test_refusals_send_and_show_nothing(gate, tmp_path, location, options, message):
    location = location.format(folder=tmp_path, host=gate.uri.removeprefix("http://"))
    with pytest.raises(lakevec.Error, match=message) as failure:
        lakevec.catalog(location, options)
    assert SECRET not in str(failure.value)
    assert gate.log == []


def test_the_servers_configuration_surrounds_the_callers(gate):
    config = {
        "defaults": {"prefix": "unused", "header.A": "default", "header.B": "default"},
        "overrides": {"prefix": "a b", "header.C": "override"},
    }
    gate.script("GET", "/v1/config?warehouse=w%26x", reply(config))
    options = {"uri": gate.uri + "/", "token": SECRET, "header.B": "own", "header.C": "own"}
    lakevec.catalog("w&x", options).databases()
    _, listing = gate.log
    assert listing.target == "/v1/a%20b/databases"
    assert [listing.headers[name] for name in "abc"] == ["default", "own", "override"]
    assert {request.headers["authorization"] for request in gate.log} == {f"Bearer {SECRET}"}


def test_paging(gate):
    catalog = lakevec.catalog(gate.uri)
    pages = [(["c", "a"], "a&="), (["b"], "b"), ([], "ignored")]
    gate.script("GET", "", *(reply({"tables": page, "nextPageToken": to}) for page, to in pages))
    assert catalog.tables("d b") == ["a", "b", "c"]
    assert [request.target for request in gate.log[1:]] == [
        "/v1/p/databases/d%20b/tables" + query
        for query in ["", "?pageToken=a%26%3D", "?pageToken=b"]
    ]
    gate.answer = lambda request: reply({"tables": ["a"], "nextPageToken": "again"})
    with pytest.raises(lakevec.StorageError, match="not that of a Paimon REST catalog"):
        catalog.tables("db")


def test_retries(gate):
    catalog = lakevec.catalog(gate.uri, {"rest.max-attempts": 4})
    faults = [reply({}, 503), reply({}, 429, {"Retry-After": "1"}), HANG_UP]
    gate.script("GET", "/databases", *faults, reply({"databases": ["db"]}))
    start = time.monotonic()
    assert catalog.databases() == ["db"]
    assert time.monotonic() - start > 1

    left = gate.script("GET", "/databases", *[reply({"message": "busy"}, 503)] * 5)
    with pytest.raises(lakevec.StorageError, match=r"HTTP 503, busy \(4 attempts\)"):
        catalog.databases()
    assert len(left) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (reply({"message": f"bad token {SECRET}"}, 401), "the token was refused"),
        (reply({"message": f"bad token {SECRET[:10]}..."}, 403), "access is denied"),
        (reply({"message": "no key-of-the-gateway"}, 400), "HTTP 400"),
        ((302, {"Location": "/elsewhere"}, b""), "HTTP 302"),
        ((200, {}, f'{{"databases": ["{SECRET}'.encode()), "not that of a Paimon REST catalog"),
        (reply({"databases": SECRET}), "not that of a Paimon REST catalog"),
    ],
)
def test_failures_show_no_secret(gate, answer, message):
    catalog = lakevec.catalog(gate.uri, {"token": SECRET, "header.Key": "Key key-of-the-gateway"})
    gate.script("GET", "/databases", answer)
    with pytest.raises(lakevec.Error, match=message) as failure:
        catalog.databases()
    assert len(gate.log) == 2
    for secret in [SECRET[:8], "key-of"]:
        assert secret not in f"{failure.value} {catalog!r}"
        assert secret.encode() not in pickle.dumps(catalog)


class TokenServer:
    """Serves the table at `s3.table`, and has S3 accept only the tokens in `expiries`."""

    def __init__(self, s3):
        self.s3, self.expiries, self.external = s3, {}, False
        self.lifetime, self.issued = 1, 0
        self.latest = self.read("snapshot/snapshot-2")

    def read(self, name):
        return json.loads(self.s3.call("GET", f"/lake/{self.s3.folder}/{name}")[2])

    def check(self, request):
        is_valid = request.headers.get("x-amz-security-token") in self.expiries
        return None if is_valid else (403, {}, b"")

    def __call__(self, request):
        match request.target.rpartition("/")[2]:
            case "config":
                return reply({"overrides": {"data-token.enabled": "true"}})
            case "t":
                table = {"id": "1", "path": self.s3.table, "isExternal": self.external}
                return reply(table | {"schemaId": 0, "schema": self.read("schema/schema-0")})
            case "snapshot":
                return reply({"snapshot": {"snapshot": self.latest}})
            case "token":
                self.issued += 1
                name, expiry = f"session-{self.issued}", time.time() + self.lifetime
                self.expiries[name] = expiry
                token = {f"fs.s3a.{key}": value for key, value in self.s3.options.items()}
                token |= {"fs.s3a.session.token": name, "fs.s3a.threads.max": "4"}
                return reply({"token": token, "expiresAtMillis": int(1000 * expiry)})
            case "commit":
                # As a server from before snapshots had a uuid does, it drops that key.
                snapshot = json.loads(request.body)["snapshot"]
                del snapshot["uuid"]
                path = f"/lake/{self.s3.folder}/snapshot/snapshot-{snapshot['id']}"
                self.s3.call("PUT", path, json.dumps(snapshot).encode())
                self.latest = snapshot
                return reply({"success": True})


@pytest.fixture
def tokens(s3, gate):
    lakevec.create(s3.table, items(range(4000)), index="none", storage_options=s3.options)
    gate.answer = server = TokenServer(s3)
    schema = server.read("schema/schema-0")
    schema["options"]["lakevec.catalog"] = gate.uri
    s3.call("PUT", f"/lake/{s3.folder}/schema/schema-0", json.dumps(schema).encode())
    return server


def test_data_tokens_are_renewed_under_open_files(s3, gate, tokens):
    s3.meddle = tokens.check
    own = s3.options | {"access_key_id": "UNUSED", "session_token": "unused"}
    table = lakevec.catalog(gate.uri, storage_options=own).open("db.t")
    assert table.get([7], columns=["name"]).to_pylist() == [{"name": "0/7"}]
    time.sleep(tokens.lifetime)
    tokens.expiries.clear()
    s3.log.clear()
    # The data file is already open, but its vectors have not been read.
    assert table.search(items(range(4000))["embedding"][9], k=1)["id"].to_pylist() == [9]
    assert any("/data-" in request.target for request in s3.log)

    assert table.upsert(items([5000])).snapshot_id == tokens.latest["id"] == 4
    assert len(table) == 4001


def test_a_data_token_serves_until_it_expires_if_none_follows(s3, gate, tokens):
    s3.meddle, tokens.lifetime = tokens.check, 5
    table = lakevec.catalog(gate.uri).open("db.t")
    expiry = tokens.expiries["session-1"]
    left = gate.script("GET", "/token", *[reply({}, 403)] * 100)
    time.sleep(max(0, expiry - 2.2 - time.time()))
    assert len(table.snapshots()) == 2
    assert len(left) == 99
    time.sleep(max(0, expiry - time.time()))
    with pytest.raises(lakevec.StorageError, match=r"data token for the table 'db\.t'.*403"):
        table.snapshots()


def test_an_external_table_gets_no_data_token(s3, gate, tokens):
    tokens.external = True
    table = lakevec.catalog(gate.uri, storage_options=s3.options).open("db.t")
    assert table.upsert(items([5000])).snapshot_id == 4
    assert {request.target.rpartition("/")[2] for request in gate.log} == {"config", "t"}


def test_the_command_line(tmp_path, gate):
    (tmp_path / "rows.csv").write_text("id,name\n1,a\n2,b\n")
    catalog = ["--catalog", tmp_path / "warehouse"]
    defaults = ["--catalog-option", "table-default.bucket=2"]
    run("create", "db.t", tmp_path / "rows.csv", *catalog, *defaults)
    run(*catalog, "delete", "db.t", "--key", 1)
    assert (run("databases", *catalog), run("tables", "db", *catalog)) == ("db\n", "t\n")
    info = lakevec.open(tmp_path / "warehouse/db.db/t").info()
    assert (info.rows, info.buckets) == (1, 2)

    assert "--catalog" in run("databases", status=1)
    assert "--catalog" in run("count", "db.t", *defaults, status=2)
    assert SECRET not in run("databases", *catalog, "--catalog-option", SECRET, status=2)
    run("databases", "--catalog", gate.uri, LAKEVEC_CATALOG_TOKEN=SECRET)
    assert gate.log[-1].headers["authorization"] == f"Bearer {SECRET}"
