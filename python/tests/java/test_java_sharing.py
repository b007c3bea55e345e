"""A long-lived Java writer with no options, pypaimon and lakevec on one table, against a dict."""

import json
import random
import subprocess
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path

import pytest

import lakevec
from oracle import claim, set_options, table_files

PEERS = Path(__file__).parents[3] / "build/peers/bin/python"
COLUMNS = {"id": "BIGINT NOT NULL", "n": "BIGINT", "embedding": "VECTOR<FLOAT, 2>"}
COMPACTING = {"write-only": "false"}
SUMS = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}


def rows(values):
    return [{"id": key, "n": n, "embedding": [float(key), 1.0]} for key, n in values.items()]


def deletes(keys):
    return [{"_kind": "-D", "id": key} for key in keys]


def assert_holds(java, table, model):
    expected = sorted(model.items())
    assert sorted((row["id"], row["n"]) for row in table.to_arrow().to_pylist()) == expected
    assert sorted((row["id"], row["n"]) for row in java("read")) == expected
    assert sorted(table.search([0.0, 1.0], k=10_000)["id"].to_pylist()) == sorted(model)
    assert table.verify().problems == []


def create(path, values, options=None):
    index = "none" if (options or {}).get("deletion-vectors.enabled") == "false" else None
    return lakevec.create(path, rows(values), "id", index=index, buckets=2, options=options)


@pytest.fixture(scope="session")
def pypaimon():
    """Upserts rows through pypaimon, which needs an environment of its own."""
    command = [PEERS, Path(__file__).with_name("pypaimon_writer.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def upsert(path, records):
            process.stdin.write(json.dumps({"path": str(path), "rows": records}).encode() + b"\n")
            process.stdin.flush()
            assert process.stdout.readline() == b"done\n"

        yield upsert


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("deletion_vectors", ["true", "false"])
@pytest.mark.parametrize("origin", ["created", "claimed"])
def test_random_turns_end_as_the_model(path, java, pypaimon, origin, deletion_vectors, seed):
    model = dict.fromkeys(range(200), 0)
    options = {"deletion-vectors.enabled": deletion_vectors, "manifest.merge-min-count": "4"}
    if origin == "created":
        table = create(path, model, options)
    else:
        java("create", options | {"bucket": "2"}, columns=COLUMNS, primary_key=["id"])
        java("job writes", rows=rows(model | dict.fromkeys(range(190, 210), -1)))
        java(
            "job writes", rows=[*rows(dict.fromkeys(range(190, 200), 0)), *deletes(range(200, 210))]
        )
        java("job stops")
        table = claim(lakevec.open(path))
        assert table.info().options["deletion-vectors.enabled"] == "true"
        table.add_index(metric="l2")

    chance = random.Random(seed)
    for step in range(1, 41):
        keys = chance.sample(range(40), chance.randint(1, 12))
        written, removed = dict.fromkeys(keys[::2], step), keys[1::2]
        match chance.choice(["java", "java", "java", "pypaimon", "lakevec", "lakevec", "update"]):
            case "java":
                java("job writes", rows=[*rows(written), *deletes(removed)])
            case "pypaimon":
                pypaimon(path, rows(written))
                removed = []
            case "lakevec":
                table.upsert(rows(written))
                table.delete(removed)
            case "update":
                table.update([{"id": key, "n": n} for key, n in written.items()])
                written, removed = {key: step for key in written if key in model}, []
        model = {key: n for key, n in (model | written).items() if key not in removed}
        if step % 10 == 0:
            table.maintain()
            assert_holds(java, table, model)

    java("job stops")
    dropped = pytest.warns(lakevec.LakevecWarning, match="the vector index was dropped")
    with dropped if table.info().index else nullcontext():
        table.release()
    java("job writes", rows=[*rows({1: 99}), *deletes([2])])
    model = {key: n for key, n in (model | {1: 99}).items() if key != 2}
    assert_holds(java, table, model)


CHANGES = {
    "upsert": lambda table: table.upsert(rows({1: 5})),
    "update": lambda table: table.update({"id": [1], "n": [5]}),
    "delete": lambda table: table.delete([1]),
    "delete where": lambda table: table.delete(where="id = 1"),
    "compact": lambda table: table.compact(),
    "add_index": lambda table: table.add_index(replace=True, side=False),
    "add_column": lambda table: table.add_column("more", "INT"),
    "set_options": lambda table: table.set_options({"snapshot.time-retained": "1 d"}),
    "expire": lambda table: table.expire(retain_last=1),
    "create_tag": lambda table: table.create_tag("now"),
}


@pytest.mark.parametrize("deletion_vectors", ["true", "false"])
@pytest.mark.parametrize("written", [True, False])
@pytest.mark.parametrize("more", [{}, {"write-only": "true"}], ids=str)
def test_an_unclaimed_table_is_left_alone(path, java, deletion_vectors, written, more):
    options = {"bucket": "2", "deletion-vectors.enabled": deletion_vectors} | more
    java("create", options, columns=COLUMNS, primary_key=["id"])
    if written:
        java("job writes", rows=rows({1: 1, 2: 2}))
    table = lakevec.open(path)
    before = table_files(path)
    for change in [*CHANGES.values(), lambda table: table.restore(1)]:
        with pytest.raises(lakevec.UnsupportedError, match=r"does not own.*claim it"):
            change(table)
    with pytest.warns(lakevec.LakevecWarning, match="nothing was done, since lakevec does not own"):
        assert table.maintain().published_files == 0
    assert table_files(path) == before
    assert not table.info().owned


def test_many_pending_commits_are_published_in_their_order(path, java, pypaimon):
    """Java merges and sorts the manifests meanwhile, and its sequence numbers are all stale."""
    options = {"manifest.merge-min-count": "2", "manifest.full-compaction-threshold-size": "1 b"}
    table = create(path, {0: 0}, options | {"manifest.target-file-size": "3 kb"})
    java("job writes", rows=rows(dict.fromkeys(range(10), 0)))
    table.upsert(rows(dict.fromkeys(range(500), 0)))
    model = dict.fromkeys(range(500), 0)
    for step in range(1, 40):
        written = dict.fromkeys(range(step % 3, 10, 2), step)
        pypaimon(path, rows(written)) if step % 4 == 2 else java("job writes", rows=rows(written))
        model |= written
    assert table.maintain().published_files > 39
    assert_holds(java, table, model)


def test_a_rivals_compaction_stops_writes_until_it_is_undone(path, java):
    """The job knows only its own deletion vectors, so rows that lakevec deleted come back."""
    model = dict.fromkeys(range(5000), 0)
    table = lakevec.create(path, rows(model), "id", index="none")
    java("job writes", COMPACTING, rows=rows({0: 1}))
    table.restore(table.info().snapshot_id)  # Accepts that first compaction, which did no harm.
    table.delete(range(10, 20))
    java("job writes", rows=rows({1: 1}))
    harmful = table.info().snapshot_id
    java("job writes", rows=[*rows({2: 1}), *deletes([3])])
    java("job stops")
    assert len(table.get(range(10, 20))) == 10

    for change in [*CHANGES.values(), lakevec.Table.maintain]:
        with pytest.raises(
            lakevec.ConflictError, match=f"compacted the table in snapshot {harmful}"
        ):
            change(table)
    (problem,) = table.verify().problems
    assert problem.startswith(f"10 deleted or replaced rows came back in snapshot {harmful},")
    assert problem.endswith(f"restore snapshot {harmful - 1}")

    table.claim()
    model = {key: n for key, n in model.items() if key != 3 and not 10 <= key < 20}
    table.upsert(rows({4: 1}))
    assert_holds(java, table, model | dict.fromkeys([0, 1, 2, 4], 1))
    table.expire(retain_last=1, orphans_older_than=timedelta(0))
    assert_holds(java, table, model | dict.fromkeys([0, 1, 2, 4], 1))


def test_the_snapshot_that_verify_names_can_be_restored(path, java):
    table = lakevec.create(path, rows(dict.fromkeys(range(5000), 0)), "id", index="none")
    java("job writes", COMPACTING, rows=rows(dict.fromkeys(range(100, 200), 0) | {0: 1}))
    table.restore(table.info().snapshot_id)
    table.upsert(rows({7: 7}))
    table.delete([8])
    java("job writes", rows=rows({1: 1}))
    java("job stops")
    twice, came_back = table.verify().problems
    assert "one key is live twice" in twice
    assert came_back.startswith("2 deleted or replaced rows came back")
    table.restore(int(came_back.split()[-1]))
    table.upsert(rows({9: 9}))
    model = dict.fromkeys(range(5000), 0) | {0: 1, 7: 7, 9: 9}
    del model[8]
    assert sorted((row["id"], row["n"]) for row in java("read")) == sorted(model.items())
    assert table.verify().problems == []


def test_a_harmless_compaction_stops_writes_but_is_no_damage(path, java):
    table = create(path, {1: 1, 2: 2}, {"deletion-vectors.enabled": "false"})
    java("write", rows=rows({1: 3}))
    java("compact", COMPACTING)
    found = table.verify()
    assert found.problems == []
    assert "although lakevec owns it" in found.notes[0]
    with pytest.raises(lakevec.ConflictError):
        table.delete([2])
    table.claim()
    table.delete([2])
    assert_holds(java, table, {1: 3})


def test_turning_write_only_off_in_java_takes_the_table_back(path):
    table = create(path, {1: 1})
    set_options(path, {"write-only": "false"})
    with pytest.raises(lakevec.UnsupportedError, match="write-only has been turned off"):
        table.upsert(rows({2: 2}))


def test_an_overwrite_by_java_is_published_and_indexed(path, java):
    table = create(path, dict.fromkeys(range(100), 0))
    java("write", rows=rows({1: 1, 200: 2}), overwrite=True)
    table.maintain()
    assert table.info().index_coverage == 1
    assert_holds(java, table, {1: 1, 200: 2})


# Java stands between its test and its rename while lakevec commits. Under `sum`, a row that is lost
# and one that is applied twice both show.


@pytest.mark.parametrize("deletion_vectors", ["true", "false"])
@pytest.mark.parametrize("writes", [1, 3, 20])
@pytest.mark.parametrize("then", ["maintain", "upsert", "java writes on"])
def test_a_commit_that_java_renames_over_ours_is_put_back(
    path, java, deletion_vectors, writes, then
):
    table = create(path, {1: 1, 2: 1}, SUMS | {"deletion-vectors.enabled": deletion_vectors})
    java("job writes", rows=rows({1: 10, 3: 10}), pause=True)
    for write in range(writes):
        table.upsert(rows({1: 100, 4: 100}), commit_id=write)
    java("job resumes")
    (problem,) = table.verify().problems
    assert "lacks the changes of snapshot 3" in problem

    model = {1: 11 + 100 * writes, 2: 1, 3: 10, 4: 100 * writes}
    if then == "maintain":
        assert lakevec.open(path).maintain().recovered_commits == 1
    else:
        if then == "java writes on":
            java("job writes", rows=rows({3: 1000}))
            model[3] += 1000
        lakevec.open(path).upsert(rows({2: 1000}))
        model[2] += 1000
    table.upsert(rows({1: 100}), commit_id=0)  # Its APPEND is gone, but it is still known.
    assert_holds(java, table, model)
    assert table.maintain().recovered_commits == 0
    table.expire(retain_last=1, orphans_older_than=timedelta(0))
    assert_holds(java, table, model)


def test_a_commit_that_is_put_back_late_stays_beneath_later_ones(path, java):
    table = create(path, {1: 0, 2: 0, 3: 0})
    java("job writes", rows=rows({1: 1, 2: 1, 3: 1}), pause=True)
    for _ in range(40):
        table.upsert(rows({9: 9}))
    java("job resumes")
    java("job writes", rows=[*rows({1: 2}), *deletes([2])])
    table.upsert(rows({9: 9}))  # The lost commit is too far back for a write to see.
    assert table.get([3])["n"].to_pylist() == [0]
    table.expire(retain_last=1)
    assert_holds(java, table, {1: 2, 3: 1, 9: 9})


def test_one_race_after_another(path, java):
    """From the second on, it is the commit that mends the last race that gets overwritten."""
    table = create(path, {1: 0}, SUMS)
    for _ in range(4):
        java("job writes", rows=rows({1: 1}), pause=True)
        table.upsert(rows({1: 100}))
        java("job resumes")
    table.maintain()
    assert_holds(java, table, {1: 404})


def test_a_publishing_commit_that_is_overwritten_is_made_again(path, java):
    table = create(path, {1: 1}, SUMS)
    java("job writes", rows=rows({1: 10}))
    java("job writes", rows=rows({1: 100}), pause=True)
    table.maintain()
    java("job resumes")
    table.maintain()
    assert_holds(java, table, {1: 111})


@pytest.mark.parametrize("change", ["restore", "nothing", "claim"])
def test_a_change_of_one_snapshot_outlives_the_rename(path, java, change):
    table = create(path, {1: 1}, {"deletion-vectors.enabled": str(change != "claim").lower()})
    table.upsert(rows({1: 2}))
    java("job writes", rows=rows({5: 5}), pause=True)
    if change == "restore":
        table.restore(2)
    elif change == "nothing":
        table.delete(where="id = 5", commit_id="once")
    else:
        table.claim()
    java("job resumes")
    table.maintain()
    if change == "nothing":
        table.delete(where="id = 5", commit_id="once")
    assert_holds(java, table, {1: 1 if change == "restore" else 2, 5: 5})


def test_a_restore_keeps_other_engines_indexes(path, java):
    options = {"bucket": "1", "deletion-vectors.enabled": "true", "pk-btree.index.columns": "n"}
    java("create", options, columns=COLUMNS, primary_key=["id"])
    java("write", rows=rows(dict.fromkeys(range(100), 0)))
    java("write", rows=rows({1: 1}))
    java("compact")
    table = claim(lakevec.open(path))
    table.expire(retain_last=1)
    # Deletion files are lakevec's to replace. Each is a version byte, and then perhaps bitmaps.
    bitmap_magic = (1581511376).to_bytes(4, "big")
    theirs = {f for f in path.glob("index/*") if f.read_bytes()[5:9] not in (b"", bitmap_magic)}
    assert theirs
    claimed = table.info().snapshot_id
    table.upsert(rows({2: 2}))
    table.restore(claimed)
    table.expire(retain_last=1)
    assert theirs <= set(path.glob("index/*"))
    assert [row["id"] for row in java("read", column="n", equals=1)] == [1]


def test_expiry_keeps_the_sidecars_of_live_manifests(path, java):
    table = create(path, {1: 1}, {"manifest.sidecar.enabled": "true"})
    before = set(path.glob("manifest/*"))
    java("write", rows=rows({2: 2}))
    sidecars = {file for file in set(path.glob("manifest/*")) - before if "." in file.name}
    assert sidecars
    table.upsert(rows({3: 3}))
    table.expire(retain_last=1, orphans_older_than=timedelta(0))
    assert all(file.exists() for file in sidecars)
    assert_holds(java, table, {1: 1, 2: 2, 3: 3})

    table.set_options({"manifest.merge-min-count": 1})
    table.upsert(rows({3: 4}))
    table.expire(retain_last=1)
    assert not any(file.exists() for file in sidecars)
