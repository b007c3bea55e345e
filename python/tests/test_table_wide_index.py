"""The side index that lakevec keeps, unasked, over a table of many buckets."""

import shutil

import numpy as np
import pytest

import lakevec
from oracle import clustered, recall

ROWS = 36_000
DAYS = 6
VECTORS = clustered(ROWS)
QUERIES = clustered(200, seed=1)
OFF = {"lakevec.table-wide-index": False}


def rows(ids, vectors):
    ids = np.asarray(ids)
    return {"id": ids, "day": ids % DAYS, "embedding": vectors}


def create(path, count=ROWS, **more):
    layout = {"partition_by": "day", "buckets": 2, "metric": "l2"} | more
    return lakevec.create(path, rows(range(count), VECTORS[:count]), ["id", "day"], **layout)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("wide") / "t"
    create(path)
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original, tmp_path / "t")


def buckets_searched(table, **search):
    """Zero for a search of the table-wide index."""
    steps = [s for s in table.explain(QUERIES[:3], **search).steps if s.stage == "search"]
    assert steps
    return len({(s.partition, s.bucket) for s in steps if s.bucket is not None})


def check(table, **search):
    stored = table.to_arrow(where=search.get("where"))
    vectors = np.stack(stored["embedding"].to_numpy(zero_copy_only=False))
    hits = table.search(QUERIES, **search)
    assert recall(hits, table.info().metric, QUERIES, stored["id"].to_numpy(), vectors) >= 0.95


def test_many_buckets_are_searched_as_one_and_keep_paimons_index(path):
    table = lakevec.open(path)
    assert buckets_searched(table) == 0
    check(table)
    info = table.info()
    assert [(side.table_wide, side.indexed_rows) for side in info.side_indexes] == [(True, ROWS)]
    assert {level.index for level in info.levels} == {"ivf-sq"}
    assert table.verify().ok


@pytest.mark.parametrize(
    "more", [{"count": 20_000}, {"options": OFF}, {"partition_by": None}, {"index": "none"}]
)
def test_a_table_that_would_not_gain_has_none(tmp_path, more):
    create(tmp_path / "t", **more)
    assert not (tmp_path / "t/lakevec-index").exists()


@pytest.mark.parametrize(
    ("search", "buckets"),
    [
        ({"where": "day = 3"}, 2),
        ({"where": "day <> 3"}, 0),
        ({"where": "id < 20000"}, 0),
        ({"nprobe": 40}, 12),
        ({"options": {"ivf.nprobe": 40}}, 12),
        ({"exact": True}, 12),
    ],
)
def test_the_buckets_serve_few_partitions_and_a_given_nprobe(original, search, buckets):
    table = lakevec.open(original)
    assert buckets_searched(table, **search) == buckets
    check(table, **search)


def test_it_follows_writes_and_an_old_snapshot_does_without_it(path):
    table, reader = lakevec.open(path), lakevec.open(path)
    first = table.info().snapshot_id
    reader.search(QUERIES)
    random = np.random.default_rng(0)
    for step in range(3):
        ids = random.choice(ROWS + 500, 300, replace=False)
        vectors = clustered(300, seed=10 + step)
        table.upsert(rows(ids, vectors))
        table.delete(where=f"id >= {1000 * step} AND id < {1000 * step + 500}")
        assert buckets_searched(reader) == 0
        kept = ids >= 3000
        assert reader.search(vectors[kept], k=1)["id"].to_pylist() == ids[kept].tolist()
    table.compact(full=True)
    assert buckets_searched(reader) == 0
    check(reader)
    past = lakevec.open(path, snapshot=first)
    assert buckets_searched(past) == 12
    check(past)


def test_the_buckets_stand_in_for_a_lost_one_until_it_is_built_again(path):
    for segment in path.glob("lakevec-index/side-segment-*"):
        segment.unlink()
    table = lakevec.open(path)
    with pytest.warns(lakevec.LakevecWarning, match="damaged or missing"):
        assert buckets_searched(table) == 12
    check(table)
    assert table.maintain().built_payloads == 1
    assert buckets_searched(table) == 0

    shutil.rmtree(path / "lakevec-index")
    table = lakevec.open(path)
    assert buckets_searched(table) == 12
    table.upsert(rows([0], VECTORS[:1]))
    assert buckets_searched(table) == 0


def test_it_follows_paimons_index_and_is_never_taken_for_the_users(path):
    table = lakevec.open(path)
    with pytest.raises(lakevec.AlreadyExistsError, match="one vector index"):
        table.add_index()
    table.add_index(metric="cosine", index="ivf-flat", replace=True)
    assert [(s.metric, s.index) for s in table.info().side_indexes] == [("cosine", "ivf-flat")]
    assert buckets_searched(table) == 0
    check(table)
    table.drop_index()
    assert (table.info().index, table.info().side_indexes) == (None, [])
    table.add_index(side=True)
    assert table.info().side_indexes[0].metric == "cosine"


@pytest.mark.parametrize(
    "end", [lambda t: t.set_options(OFF), lambda t: t.release(keep_index=True)]
)
def test_it_is_ignored_at_once_and_then_removed_when_it_is_no_longer_wanted(path, end):
    table = lakevec.open(path)
    end(table)
    assert buckets_searched(table) == 12
    table.maintain()
    assert table.info().side_indexes == []


def test_splits_are_buckets_unless_the_planner_allows_its_segments(original):
    table = lakevec.open(original)
    worker = lakevec.Worker(original, table.schema_json)
    assert len([lakevec.Split.from_bytes(split) for split in table.plan()]) == 12
    (segment,) = table.plan(by_bucket=False)
    assert worker.search([segment], QUERIES) == table.search(QUERIES)
    assert table.plan("day = 3", by_bucket=False) == table.plan("day = 3")
    assert (
        recall(worker.search(table.plan(), QUERIES), "l2", QUERIES, np.arange(ROWS), VECTORS)
        >= 0.95
    )


def test_another_tables_folder_is_left_alone(path, tmp_path):
    other = lakevec.create(tmp_path / "other", VECTORS[:2000], index="none")
    lakevec.open(other.info().path, index_dir=tmp_path / "index").add_index(side=True)
    before = sorted((tmp_path / "index").iterdir())
    lakevec.open(path, index_dir=tmp_path / "index").upsert(rows([0], VECTORS[:1]))
    assert sorted((tmp_path / "index").iterdir()) == before


def test_a_users_side_index_outlasts_a_claim(path):
    table = lakevec.open(path)
    table.release(keep_index=True)
    table.add_index(index="ivf-flat", side=True)
    with pytest.warns(lakevec.LakevecWarning, match="restart"):
        table.claim()
    table.upsert(rows([0], VECTORS[:1]))
    assert [(s.index, s.table_wide) for s in table.info().side_indexes] == [("ivf-flat", False)]


def test_only_replacing_the_index_overwrites_a_damaged_manifest(path):
    (manifest,) = path.glob("lakevec-index/side-manifest-*")
    manifest.write_text("{")
    before = sorted(manifest.parent.iterdir())
    table = lakevec.open(path)
    table.upsert(rows([0], VECTORS[:1]))
    assert sorted(manifest.parent.iterdir()) == before
    with pytest.warns(lakevec.LakevecWarning, match="replacing it"):
        assert buckets_searched(table) == 12
    table.add_index(replace=True)
    assert buckets_searched(table) == 0


def test_replacing_builds_it_afresh_and_a_refused_replacement_keeps_it(path):
    table = lakevec.open(path)
    before = set(path.glob("lakevec-index/side-segment-*"))
    with pytest.raises(lakevec.UnsupportedError, match="ivf-sqq"):
        table.add_index(index="ivf-sqq", replace=True)
    assert buckets_searched(table) == 0
    table.add_index(replace=True)
    assert len(set(path.glob("lakevec-index/side-segment-*")) - before) == 1


def test_a_pinned_handle_lets_go_of_retired_segments(path):
    table = lakevec.open(path)
    past = lakevec.open(path, snapshot=table.info().snapshot_id)
    assert buckets_searched(past) == 0
    table.upsert(rows(range(ROWS), clustered(ROWS, seed=5)))
    assert buckets_searched(past) == 12
