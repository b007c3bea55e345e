"""A Java stream reads the same changes from lakevec's table as from a twin that Java writes."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import KEEP_LEVELS, claim, in_order

COLUMNS = {
    "id": "BIGINT NOT NULL",
    "op": "STRING",
    "n": "BIGINT",
    "seen": "BIGINT",
    "embedding": "VECTOR<FLOAT, 2>",
}
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "op": pa.string(),
        "n": pa.int64(),
        "seen": pa.int64(),
        "embedding": pa.list_(pa.float32(), 2),
    }
)
INPUT, LOOKUP = {"changelog-producer": "input"}, {"changelog-producer": "lookup"}
BARE = {"deletion-vectors.enabled": "false"}
SUMS = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
PARTIAL = {"merge-engine": "partial-update"}
DEDUPLICATE_ROWS = {"changelog-producer.row-deduplicate": "true"}
INSERTS, ALL_KINDS = ["+I", "+U"], ["+I", "+I", "+U", "+U", "-U", "-D"]

# Each engine's options, and the kinds of row that it takes.
ENGINES = {
    "deduplicate": ({}, ALL_KINDS),
    "sequence field": ({"sequence.field": "seen"}, INSERTS),
    "partial": (PARTIAL | {"partial-update.remove-record-on-delete": "true"}, [*INSERTS, "-D"]),
    "groups": (PARTIAL | {"fields.seen.sequence-group": "n"}, INSERTS),
    "sums": (SUMS, ALL_KINDS),
    "cleared sums": (SUMS | {"aggregation.remove-record-on-delete": "true"}, [*INSERTS, "-D"]),
}
FEEDS = {
    f"{name}, {way}": (options | producer, kinds)
    for name, (options, kinds) in ENGINES.items()
    for way, producer in {"input": INPUT, "lookup": LOOKUP, "bare": LOOKUP | BARE}.items()
} | {
    "ignoring deletes": (INPUT | {"ignore-delete": "true"}, ALL_KINDS),
    "ignoring -U": (INPUT | {"ignore-update-before": "true"}, ALL_KINDS),
    "first row": (LOOKUP | BARE | {"merge-engine": "first-row"}, INSERTS),
    "bare input": (INPUT | BARE, ALL_KINDS),
    "late deletes": (LOOKUP | {"sequence.field": "seen"}, ALL_KINDS),
    "descending": (
        INPUT | {"sequence.field": "seen", "sequence.field.sort-order": "descending"},
        ALL_KINDS,
    ),
    "equal rows": (LOOKUP | DEDUPLICATE_ROWS, ["+I", "+I", "+I", "-D"]),
    "equal but for some columns, no -U": (
        LOOKUP
        | DEDUPLICATE_ROWS
        | {"changelog-producer.row-deduplicate-ignore-fields": "op,seen"}
        | {"changelog-producer.ignore-update-before": "true"},
        ALL_KINDS,
    ),
    "no -U or -D, in thin files": (
        LOOKUP
        | {f"changelog-producer.ignore-{kind}": "true" for kind in ("update-before", "delete")}
        | {"data-file.thin-mode": "true", "changelog-file.prefix": "c-"},
        ALL_KINDS,
    ),
}


def row(key, n, op="+I", seen=0):
    return {"id": key, "op": op, "n": n, "seen": seen, "embedding": [float(key), 1.0]}


def random_row(chance, kinds):
    """Values repeat often, so that some updates change nothing."""
    return row(
        chance.randrange(30), chance.choice([1, 2, None]), chance.choice(kinds), chance.randrange(2)
    ) | {"embedding": [chance.choice([0.0, 0.0, 0.0, -0.0]), 1.0]}


def create(path, options, rows=()):
    index = "none" if options.get("deletion-vectors.enabled") == "false" else None
    data = pa.Table.from_pylist(list(rows), SCHEMA)
    return lakevec.create(path, data, "id", index=index, buckets=2, options=options | KEEP_LEVELS)


def upsert(table, rows):
    table.upsert(pa.Table.from_pylist(rows, SCHEMA))


def latest_snapshot(path):
    return max((int(file.name[9:]) for file in path.glob("snapshot/snapshot-*")), default=0)


class Stream:
    """Java's streaming reader of one table."""

    def __init__(self, java, path):
        self.java, self.path, self.next = java, path, 1

    def read(self):
        """The new changes. Only those of one key have an order."""
        first, self.next = self.next, latest_snapshot(self.path) + 1
        if first == self.next:
            return []
        changes = self.java("stream", path=self.path, first=first, all_kinds=True)
        return sorted(changes, key=lambda change: change["id"])


def apply_exactly(state, changes):
    """As a consumer that keeps no old rows needs it: each retraction is of the row that it has."""
    for change in changes:
        if change.pop("_kind").startswith("-"):
            assert state.pop(change["id"]) == change
        else:
            assert state.setdefault(change["id"], change) is change
    return state


@pytest.fixture
def twins(java, path, tmp_path):
    """Makes lakevec's table, and a function that gives Java's twin some rows and compares."""
    twin = tmp_path / "twin"

    def make(options):
        defaults = {"bucket": "2", "deletion-vectors.enabled": "true"}
        java("create", defaults | options, path=twin, columns=COLUMNS, primary_key=["id"])
        table = create(path, options)
        caches_deleted_rows = (LOOKUP | {"deletion-vectors.enabled": "true"}).items() <= (
            defaults | options
        ).items()
        ours, theirs = Stream(java, path), Stream(java, twin)

        def compare(rows):
            java("job writes", path=twin, rows=rows)
            # Java's writer caches the rows that it looks up, and its later deletion vectors do not
            # reach that cache. It would retract a deleted row again, which a new writer does not.
            kinds = {each.get("_kind", each["op"]) for each in rows}
            if caches_deleted_rows and kinds & {"-U", "-D"}:
                java("job stops", path=twin)
            expected = theirs.read()
            assert json.dumps(ours.read()) == json.dumps(expected)  # As text, -0.0 is not 0.0.
            return expected

        return table, compare

    yield make
    for each in (path, twin):
        with suppress(AssertionError):  # It may have no job.
            java("job stops", path=each)


@pytest.mark.parametrize("name", FEEDS)
def test_a_random_feed_streams_as_if_java_had_written_it(java, path, tmp_path, twins, name):
    options, kinds = FEEDS[name]
    table, compare = twins(options | {"rowkind.field": "op"})
    clears = any(key.endswith("remove-record-on-delete") for key in options)
    chance, changes = random.Random(name), []
    for step, size in enumerate([60, 12, 4, 8, 3, 20]):
        rows = [random_row(chance, kinds if step else INSERTS) for _ in range(size)]
        if clears:  # In one of Java's commits, a later row of the key would cancel the delete.
            rows.sort(key=lambda row: row["op"] == "-D")
            rows = [{"id": row["id"], "op": "-D"} if row["op"] == "-D" else row for row in rows]
        if step in (2, 4):
            java("job writes", rows=rows)
            table.maintain() if step == 2 else table.compact(full=True)
        else:
            upsert(table, rows)
        changes += compare(rows)
    assert len(changes) > 20
    assert in_order(table.to_arrow()) == in_order(java("read", path=tmp_path / "twin"))
    assert in_order(table.to_arrow()) == in_order(java("read"))
    assert table.verify().problems == []


@pytest.mark.parametrize("options", [INPUT, LOOKUP, LOOKUP | BARE], ids=str)
def test_each_call_streams_as_the_rows_that_sql_would_write(twins, options):
    table, compare = twins(options)
    chance, model = random.Random(0), {}
    calls = ["upsert", "update", "set", "delete", "delete where", "replace"]
    for step, call in enumerate(["upsert", *chance.sample(2 * calls, 12)]):
        keys = chance.sample(range(24), 10 if step else 24)
        found = [model[key] for key in keys if key in model]
        matches = [each for each in model.values() if each["id"] % 5 == step % 5]
        where, rows = f"id % 5 = {step % 5}", [row(key, step) for key in keys]
        if call == "upsert":
            upsert(table, rows)
        elif call == "update":
            table.update([{"id": key, "n": step} for key in keys])
            rows = [each | {"n": step, "_kind": "+U"} for each in found]
        elif call == "set":
            table.update(set={"n": "n + 1"}, where=where)
            rows = [each | {"n": each["n"] + 1, "_kind": "+U"} for each in matches]
        elif call == "delete":
            table.delete(keys + keys[:3])
            rows = [each | {"_kind": "-D"} for each in found]
        elif call == "delete where":
            table.delete(where=where)
            rows = [each | {"_kind": "-D"} for each in matches]
        else:
            table.upsert(pa.Table.from_pylist(rows, SCHEMA), replace_where=where)
            rows += [each | {"_kind": "-D"} for each in matches if each["id"] not in keys]
        compare(rows)
        for each in rows:
            model[each["id"]] = each
            if each.pop("_kind", None) == "-D":
                del model[each["id"]]
    assert in_order(table.to_arrow()) == in_order(list(model.values()))


@pytest.mark.parametrize("producer", [INPUT, LOOKUP], ids=str)
def test_rival_writers_shared_commits_and_background_merges_send_each_change_once(
    java, path, producer
):
    options = SUMS | producer | {"lakevec.write-merge-size": "1 kb"}
    table = create(path, options, [row(key, 0) for key in range(100)])
    handles = [table, table, table, lakevec.open(path)]

    def write(seed):
        chance = random.Random(seed)
        for _ in range(12):
            upsert(handles[seed], [row(key, 1) for key in chance.sample(range(100), 5)])

    with ThreadPoolExecutor(len(handles)) as pool:
        list(pool.map(write, range(len(handles))))
    changes = Stream(java, path).read()
    if producer == LOOKUP:
        assert in_order(list(apply_exactly({}, changes).values())) == in_order(table.to_arrow())
    else:
        assert len(changes) == 100 + 4 * 12 * 5
    assert sum(table.to_arrow()["n"].to_pylist()) == 4 * 12 * 5
    assert table.verify().problems == []


def test_input_that_is_spilled_and_renumbered_keeps_its_order(java, path):
    table = create(path, INPUT | {"write-buffer-size": "1 mb"}, [row(0, 0)])

    def batches():
        for n in range(1, 7):
            rows = [row(key, n, op="x" * 100_000) for key in range(5)]
            yield pa.RecordBatch.from_pylist(rows, SCHEMA)
        # This is too much to hold back, so the rows are numbered before the rival commits.
        yield pa.RecordBatch.from_pylist([row(5, 0, op="x" * (9 << 20))], SCHEMA)
        yield pa.RecordBatch.from_pylist([row(0, 7)], SCHEMA)
        upsert(lakevec.open(path), [row(key, -1) for key in range(5)])
        yield pa.RecordBatch.from_pylist([row(0, 8)], SCHEMA)

    table.upsert(pa.RecordBatchReader.from_batches(SCHEMA, batches()))
    order = [0, -1, *range(1, 9)]
    assert [each["n"] for each in Stream(java, path).read() if each["id"] == 0] == order
    files = list(path.glob("bucket-*/changelog-*"))
    logged = pa.concat_tables(map(pq.read_table, files)).sort_by("_SEQUENCE_NUMBER").to_pylist()
    assert [each["n"] for each in logged if each["id"] == 0] == order
    assert logged[-1]["_SEQUENCE_NUMBER"] > 1 << 20  # So it was renumbered.
    assert table.verify().notes == []


@pytest.mark.parametrize("options", [LOOKUP, {"force-lookup": "true"}], ids=str)
def test_sums_that_java_looked_up_are_not_added_twice(java, path, options):
    """Without deletion vectors, each level has a key's whole sum so far."""
    java("create", SUMS | options | {"bucket": "1"}, columns=COLUMNS, primary_key=["id"])
    java("write", rows=[row(key, 1) for key in range(3000)])
    java("write", rows=[row(1, 10), row(2, 10)])
    java("write", {"write-only": "true"}, rows=[row(2, 100)])
    table = lakevec.open(path)
    assert len(table.info().levels) == 3
    assert table.get([0, 1, 2])["n"].to_pylist() == [1, 11, 111]
    upsert(claim(table), [row(1, 1000)])
    assert table.get([0, 1, 2])["n"].to_pylist() == [1, 1011, 111]
    if options == LOOKUP:
        state = apply_exactly({}, Stream(java, path).read())
        assert in_order(list(state.values())) == in_order(table.to_arrow())


def test_a_lost_commit_that_is_put_back_reaches_a_stream_once(java, path):
    table = create(path, SUMS | LOOKUP, [row(1, 1), row(2, 1)])
    java("job writes", rows=[row(1, 10), row(3, 10)], pause=True)
    upsert(table, [row(1, 100), row(4, 100)])
    java("job resumes")
    java("job writes", rows=[row(5, 1000)])
    java("job stops")
    stream = Stream(java, path)
    stream.read()
    assert table.maintain().recovered_commits == 1
    changes = [(each["_kind"], each["id"], each["n"]) for each in stream.read()]
    assert changes == [("-U", 1, 101), ("+U", 1, 111), ("+I", 3, 10), ("+I", 5, 1000)]


def test_lookup_is_turned_on_and_off_without_changing_a_row(java, path):
    table = create(path, SUMS | BARE, [row(key, 1) for key in range(100)])
    upsert(table, [row(1, 10)])
    table.set_options(LOOKUP)
    with pytest.raises(lakevec.UnsupportedError, match="changelog-producer has changed"):
        table.restore(4)
    stream = Stream(java, path)
    upsert(table, [row(1, 100)])
    assert [(each["_kind"], each["n"]) for each in stream.read()] == [("-U", 11), ("+U", 111)]
    table.set_options(reset=list(LOOKUP))
    assert table.get([1])["n"].to_pylist() == [111]
    assert in_order(java("read")) == in_order(table.to_arrow())


@pytest.mark.parametrize("producer", [INPUT, LOOKUP], ids=str)
@pytest.mark.parametrize("engine", ["java", "lakevec"])
def test_either_engine_expires_changelog_files_with_their_snapshots(java, path, producer, engine):
    table = create(path, producer, [row(1, 0)])
    old = set(path.glob("bucket-*/changelog-*"))
    upsert(table, [row(1, 1)])
    new = set(path.glob("bucket-*/changelog-*")) - old
    assert len(old) == len(new) == 1
    if engine == "java":
        java("expire")  # It keeps one snapshot, the COMPACT.
        new = new if producer == LOOKUP else set()
    else:
        next(iter(new)).with_name("changelog-orphan.parquet").write_bytes(b"")
        assert table.expire(retain_last=2, orphans_older_than=timedelta(0)).orphans == 1
        assert java("stream", first=3)[-1]["n"] == 1
    assert set(path.glob("bucket-*/changelog-*")) == new
    assert (table.verify().problems, table.verify().notes) == ([], [])
