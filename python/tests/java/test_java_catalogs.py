"""lakevec and Java as clients of Paimon's own REST server, and of one warehouse."""

import json
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pyarrow as pa
import pytest

import lakevec
from jvms import interop_command
from rest_gate import HANG_UP, LOSE_REPLY, Gate, forward_to, reply

OPTIONS = {"warehouse": "the lake", "token.provider": "bear", "token": "made-up-token"}
FIELDS = [{"id": 0, "name": "id", "type": "BIGINT NOT NULL"}, {"id": 1, "name": "n", "type": "INT"}]


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rest")
    command = interop_command("RestDriver")
    command += [f"file:{folder}", OPTIONS["warehouse"], OPTIONS["token"]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        uri = process.stdout.readline().decode().strip()
        yield SimpleNamespace(process=process, uri=uri, folder=folder)


@pytest.fixture
def name():
    return f"db{uuid.uuid4().hex}.a table"


@pytest.fixture
def folder(server, name):
    return server.folder / name.replace(".", ".db/")


@pytest.fixture
def java(server, name):
    def ask(action, **more):
        request = {"action": action, "table": name} | more
        server.process.stdin.write(json.dumps(request, default=str).encode() + b"\n")
        server.process.stdin.flush()
        answer = json.loads(server.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["value"]

    return ask


@pytest.fixture
def gate(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    with Gate(forward_to(server.uri)) as gate:
        yield gate


@pytest.fixture
def catalog(gate):
    return lakevec.catalog(gate.uri, OPTIONS | {"rest.max-attempts": 3})


@pytest.fixture
def sums(catalog, name):
    """A table in which a write that lands twice shows."""
    options = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    return catalog.create(name, rows({1: 1}), options=options)


def rows(values):
    return [{"id": key, "n": n} for key, n in values.items()]


def values(table_rows, column="n"):
    found = table_rows.to_arrow().to_pylist() if hasattr(table_rows, "to_arrow") else table_rows
    assert len({row["id"] for row in found}) == len(found)
    return {row["id"]: row[column] for row in found}


def java_schema(**options):
    options = {"bucket": "2"} | options
    return {"fields": FIELDS, "primaryKeys": ["id"], "partitionKeys": [], "options": options}


def assert_sound(table, java, expected):
    assert values(table) == values(java("read")) == expected
    found = table.verify()
    assert (found.problems, found.notes) == ([], [])


def test_a_table_from_creation_to_expiry(gate, name, java):
    options = OPTIONS | {"table-default.bucket": 2}
    catalog = lakevec.catalog(gate.uri, options)
    data = [{"id": i, "n": i, "embedding": [float(i), 1.0]} for i in range(300)]
    table = catalog.create(name, data, metric="l2")
    database = name.partition(".")[0]
    assert database in catalog.databases()
    assert catalog.tables(database) == java("tables") == ["a table"]
    assert java("describe")["options"]["bucket"] == "2"
    reader = catalog.open(name)

    table.create_tag("first")
    table.delete(where="id >= 2")
    java("write", rows=[{"id": 500, "n": 5, "embedding": [500.0, 1.0]}])
    assert table.maintain().published_files == 1
    assert reader.search([490, 1], k=1)["id"].to_pylist() == [500]
    assert_sound(reader, java, {0: 0, 1: 1, 500: 5})

    table.add_index(index="ivf-flat", replace=True)
    assert "ivf-flat" in java("describe")["options"].values()
    assert table.expire(retain_last=1).snapshots > 0
    assert java("tags") == ["first"]
    assert len(catalog.open(name, tag="first")) == 300
    table.restore(tag="first")
    table.delete_tag("first")
    assert java("tags") == []
    assert_sound(reader, java, {i: i for i in range(300)})

    with pytest.warns(lakevec.LakevecWarning, match="index was dropped"):
        table.release()
    java("write", rows=[{"id": 0, "n": 9, "embedding": [0.0, 1.0]}])
    assert values(reader)[0] == 9


def test_without_a_proxy(server, gate, name, java, sums):
    table = lakevec.catalog(server.uri, OPTIONS).open(name)
    table.upsert(rows({1: 10}))
    assert values(java("read")) == {1: 11}


def test_few_requests(gate, sums):
    gate.log.clear()
    sums.upsert(rows({1: 10}))
    assert len(gate.log) <= 35
    sums.count()
    gate.log.clear()
    assert sums.count() == 1
    assert [request.target.rpartition("/")[2] for request in gate.log] == ["snapshot"]


def test_errors(catalog, gate, name, sums):
    with pytest.raises(lakevec.StorageError, match="401, the token was refused"):
        lakevec.catalog(gate.uri, OPTIONS | {"token": "wrong"})
    with pytest.raises(lakevec.NotFoundError, match="cannot open the table"):
        catalog.open(name + "2")
    with pytest.raises(lakevec.NotFoundError, match="cannot list the tables of 'none'"):
        catalog.tables("none")
    with pytest.raises(lakevec.AlreadyExistsError, match="already has the table"):
        catalog.create(name, rows({1: 1}))
    with pytest.raises(lakevec.UnsupportedError, match="external table"):
        catalog.create(name + "2", rows({1: 1}), options={"path": "elsewhere"})
    assert values(sums) == {1: 1}


def test_a_failed_load_leaves_no_table(catalog, name, java, folder):
    with pytest.raises(lakevec.InvalidArgumentError, match="null"):
        catalog.create(name, {"id": [1, None], "n": [1, 2]})
    assert java("tables") == []
    assert not folder.exists()
    empty = catalog.create(name, pa.schema({"id": pa.int64(), "n": pa.int32()}))
    assert_sound(empty, java, {})


def test_the_servers_pages(catalog, gate, name):
    for suffix in "cabde":
        catalog.create(name + suffix, pa.schema({"id": pa.int64()}))

    def two_at_a_time(request):
        request.target += ("&" if "?" in request.target else "?") + "maxResults=2"

    gate.log.clear()
    gate.meddle = two_at_a_time
    assert catalog.tables(name.partition(".")[0]) == [f"a table{suffix}" for suffix in "abcde"]
    assert len(gate.log) == 3


@pytest.mark.parametrize(
    ("key", "value"), [("query-auth.enabled", "true"), ("type", "object-table")]
)
def test_what_only_the_server_knows_is_refused(catalog, gate, name, sums, key, value):
    def add_option(request):
        table = json.loads(gate.answer(request)[2])
        table["schema"]["options"][key] = value
        return reply(table)

    gate.script("GET", "table", add_option)
    with pytest.raises(lakevec.UnsupportedError, match=f"{key}={value}"):
        catalog.open(name)


def test_rivals(catalog, name, java, sums):
    def upsert():
        table = catalog.open(name)
        for _ in range(10):
            table.upsert(rows({1: 1, 2: 1}))

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(upsert) for _ in range(2)]
        for _ in range(10):
            java("write", rows=rows({1: 100, 3: 1}))
        for writer in writers:
            writer.result()
    sums.maintain()
    assert values(sums) == values(java("read")) == {1: 1021, 2: 20, 3: 10}
    assert sums.verify().problems == []  # It notes the manifests of the races that Java lost.


def test_a_race_that_java_wins_at_the_last_moment(gate, java, sums):
    def java_first(request):
        java("write", rows=rows({1: 100}))

    left = gate.script("POST", "/commit", java_first, None, java_first)
    sums.upsert(rows({1: 10}))
    assert left == []
    sums.maintain()
    assert_sound(sums, java, {1: 211})


@pytest.mark.parametrize(
    "faults",
    [
        [LOSE_REPLY],
        [None, LOSE_REPLY],
        [LOSE_REPLY, HANG_UP, HANG_UP],
        [HANG_UP, reply({}, 429), None, reply({}, 503)],
    ],
)
def test_a_commit_lands_once(gate, java, sums, faults):
    left = gate.script("POST", "/commit", *faults)
    assert sums.upsert(rows({1: 10})).snapshot_id == 4
    assert left == []
    assert_sound(sums, java, {1: 11})


@pytest.mark.parametrize("answer", [reply({}, 500), reply({}, 503), (200, {}, b"<html>")])
def test_a_landed_commit_is_found_under_a_rivals(gate, java, sums, answer):
    def land_and_fail(request):
        gate.answer(request)
        java("write", rows=rows({1: 100}))
        return answer

    gate.script("POST", "/commit", land_and_fail)
    sums.upsert(rows({1: 10}))
    sums.maintain()
    assert_sound(sums, java, {1: 111})


def test_a_commit_that_arrives_late_has_its_files(gate, java, sums):
    gate.script("POST", "/commit", *[HANG_UP] * 3)
    with pytest.raises(lakevec.OutcomeUnknownError):
        sums.upsert(rows({1: 10}), commit_id="once")
    late = [request for request in gate.log if request.target.endswith("/commit")][-1]
    assert json.loads(gate.answer(late)[2]) == {"success": True}
    sums.upsert(rows({1: 10}), commit_id="once")
    assert values(sums) == values(java("read")) == {1: 11}


def test_a_refused_commit_leaves_nothing(gate, java, sums):
    gate.script("POST", "/commit", reply({"message": "read only"}, 403))
    with pytest.raises(lakevec.StorageError, match="access is denied, read only"):
        sums.upsert(rows({1: 10}))
    assert_sound(sums, java, {1: 1})


def test_lost_replies_to_create_and_alter(catalog, gate, name, java):
    left = gate.script("POST", "/tables", None, LOSE_REPLY)  # The first finds no database.
    table = catalog.create(name, rows({1: 1}))
    assert left == []
    left = gate.script("POST", "table", LOSE_REPLY)
    table.rename_column("n", "m")
    assert left == []
    assert values(java("read"), "m") == {1: 1}

    gate.script("POST", "table", *[HANG_UP] * 3)
    with pytest.raises(lakevec.OutcomeUnknownError, match="schema may or may not"):
        table.add_column("x", "INT")
    gate.script("POST", "table", reply({}))
    with pytest.raises(lakevec.OutcomeUnknownError, match="do not show it"):
        table.add_column("x", "INT")


def test_the_server_makes_schema_changes(catalog, gate, name, java):
    options = {"bucket-key": "id", "sequence.field": "n", "fields.x.note": "kept with x"}
    table = catalog.create(name, [{"id": 1, "n": 1, "x": "a"}], options=options)
    gate.script("POST", "table", lambda request: java("add column", name="theirs") or None)
    table.add_column("point", pa.struct({"a": pa.int32(), "b": pa.list_(pa.string())}))
    table.rename_column("id", "key")
    table.rename_column("n", "version")
    table.rename_column("x", "y")
    table.set_options({"snapshot.time-retained": "3 h"}, reset=["num-levels"])
    assert java("describe")["options"]["fields.y.note"] == "kept with x"
    table.drop_column("y")

    theirs = java("describe")
    assert [field["name"] for field in theirs["fields"]] == ["key", "version", "theirs", "point"]
    assert theirs["fields"] == json.loads(table.schema_json)["fields"]
    assert table.info().options.items() <= theirs["options"].items()
    assert not {"num-levels", "fields.y.note"} & theirs["options"].keys()
    assert [theirs["options"][key] for key in ["bucket-key", "sequence.field"]] == [
        "key",
        "version",
    ]
    table.upsert([{"key": 2, "version": 2, "theirs": 7, "point": None}])
    assert {row["key"]: row["theirs"] for row in java("read")} == {1: None, 2: 7}


def test_claiming_javas_table(catalog, gate, name, java, folder):
    java("create", schema=java_schema())
    for n in range(3):
        java("write", rows=rows({1: n, n + 2: n}))
    table = catalog.open(name)
    with pytest.raises(lakevec.UnsupportedError, match="does not own"):
        table.delete([1])
    with pytest.warns(lakevec.LakevecWarning, match="when it does$"):
        table.claim()
    options = java("describe")["options"]
    assert options["write-only"] == options["deletion-vectors.enabled"] == "true"
    assert "deletion-vectors.modifiable" not in options
    java("write", rows=rows({2: 9}))
    table.delete([3])
    assert_sound(table, java, {1: 2, 2: 9, 4: 2})

    table.release()
    assert "write-only" not in java("describe")["options"]
    with pytest.raises(lakevec.UnsupportedError, match=f"REST catalog at {gate.uri}"):
        lakevec.open(folder).claim()


def test_writes_by_path_are_refused(server, name, java, sums, folder, tmp_path):
    for table in [lakevec.open(folder), lakevec.catalog(server.folder).open(name)]:
        assert values(table) == {1: 1}
        for change, arguments in [
            (table.upsert, [rows({1: 1})]),
            (table.add_column, ["x", "INT"]),
            (table.create_tag, ["tag"]),
            (table.maintain, []),
            (table.expire, []),
            (table.release, []),
        ]:
            with pytest.raises(lakevec.UnsupportedError, match="Open it through that catalog"):
                change(*arguments)
    with pytest.raises(lakevec.InvalidArgumentError, match="lakevec sets the option"):
        sums.set_options({}, reset=["lakevec.catalog"])
    assert_sound(sums, java, {1: 1})

    copy = lakevec.open(shutil.copytree(folder, tmp_path / "copy"))
    copy.set_options({}, reset=["lakevec.catalog"])
    copy.upsert(rows({1: 1}))
    assert values(copy) == {1: 2}


def test_another_engines_write_by_path_is_named(server, java, sums, folder):
    java("write", rows=rows({1: 100}), warehouse=server.folder)
    assert len(sums.snapshots()) == 2
    with pytest.raises(lakevec.ConflictError, match="snapshot-3 was written by the table's path"):
        sums.upsert(rows({1: 10}))
    for file in ["snapshot-3", "LATEST"]:
        (folder / "snapshot" / file).unlink()
    sums.upsert(rows({1: 10}))
    assert values(sums) == values(java("read")) == {1: 11}


def test_a_replaced_table_is_not_written(catalog, name, java, sums):
    java("drop")
    with pytest.raises(lakevec.NotFoundError):
        sums.count()
    successor = catalog.create(name, rows({5: 5}))
    with pytest.raises(lakevec.ConflictError, match="replaced in its catalog"):
        sums.upsert(rows({1: 1}))
    assert_sound(successor, java, {5: 5})


def test_an_external_table(catalog, gate, name, java, folder):
    # This server alters a table only in the folder that it would have chosen.
    lakevec.create(folder.parent.with_name("staged") / name, rows({1: 1}), types={"n": "INT"})
    catalog.create(name + "2", pa.schema({"id": pa.int64()}))
    (folder.parent.with_name("staged") / name).rename(folder)
    java("create", schema=java_schema(bucket="1", path=f"file:{folder}"))
    table = catalog.open(name)
    gate.log.clear()
    java("write", rows=rows({2: 2}))
    table.upsert(rows({3: 3}))
    assert_sound(table, java, {1: 1, 2: 2, 3: 3})
    assert all(request.target.endswith("table") for request in gate.log)
    assert java("describe")["options"]["lakevec.catalog"] == gate.uri


def test_the_servers_statistics(catalog, name, java, folder):
    data = [{"day": day, "id": i} for i, day in enumerate(["a/b", "a/b", " ", "gone"])]
    table = catalog.create(name, data, primary_key=["day", "id"], partition_by="day")
    table.upsert([{"day": "a/b", "id": 1}, {"day": "a/b", "id": 9}])
    table.delete(where="day = 'gone'")
    table.compact(full=True)
    served = {spec["day"]: counts for spec, *counts in java("partitions")}
    files = {
        spec["day"]: counts for spec, *counts in java("partitions", warehouse=folder.parents[1])
    }
    assert served == files
    assert {day: counts[0] for day, counts in served.items()} == {
        "a/b": 3,
        "__DEFAULT_PARTITION__": 1,
    }


def test_one_warehouse(name, java, tmp_path):
    catalog = lakevec.catalog(tmp_path)
    catalog.create(name + "2", rows({1: 1}))
    java("create", schema=java_schema(), warehouse=tmp_path)
    java("write", rows=rows({2: 2}), warehouse=tmp_path)
    assert catalog.tables(name.partition(".")[0]) == sorted(java("tables", warehouse=tmp_path))
    assert values(catalog.open(name)) == {2: 2}
    assert values(java("read", table=name + "2", warehouse=tmp_path)) == {1: 1}
