"""Searches through splits, against local searches and brute force."""

import json
import pickle
import shutil
import struct

import numpy as np
import pytest

import lakevec
from oracle import INDEXES, clustered, distances, items

QUERIES = clustered(40, seed=99)
SEARCHES = [
    {},
    {"k": 1},
    {"k": 150},
    {"k": 10**6, "where": "id < 300"},
    {"where": "id < 40"},
    {"where": "id > 1000 AND shop <> 1", "recall": 0.8},
    {"refine": 0},
    {"refine": 3, "columns": ["name", "_ROW_ID", "__paimon_search_score"]},
    {"exact": True, "columns": []},
    {"max_distance": 30},
]


def shop_items(ids, seed=0):
    """Shop 2 has a few rows, and the others many."""
    ids = np.asarray(ids)
    return items(ids, seed=seed) | {"shop": np.where(ids % 500 == 1, 2, ids % 2)}


def changed_shops(path, rows=9000, **arguments):
    arguments = {"metric": "l2", "buckets": 2, "partition_by": "shop"} | arguments
    table = lakevec.create(path, shop_items(range(rows)), ["id", "shop"], **arguments)
    table.upsert(shop_items(range(0, rows, 31), seed=1))
    table.delete(shop_items(range(0, rows, 7)))
    return table


def scatter(path, schema, splits, groups, queries, **search):
    """Each group has a worker of its own, and so has the last step."""
    last = lakevec.Worker(path, schema)
    shortlist = last.shortlist(splits, **search)
    found = [
        lakevec.Worker(path, schema).candidates(group, queries, shortlist=shortlist, **search)
        for group in groups
    ]
    return last.fetch(splits, queries, lakevec.merge(found), **search)


def with_ranges(split, ranges):
    """Replaces the empty list of ranges at the end of a split."""
    entries = [
        struct.pack(">H", len(name))
        + name.encode()
        + struct.pack(f">i{2 * len(pairs)}q", len(pairs), *np.ravel(pairs).astype(int))
        for name, pairs in ranges.items()
    ]
    return split[:-4] + struct.pack(">i", len(entries)) + b"".join(entries)


def files_of(split):
    return lakevec.Split.from_bytes(split).to_dict()["dataSplit"]["dataFiles"]


@pytest.mark.parametrize(
    "arguments",
    [
        *({"index": index} for index in (*INDEXES, "none")),
        {"metric": "cosine"},
        {"metric": "inner_product"},
        {"options": {"index-file-in-data-file-dir": True}},
        {"options": {"merge-engine": "first-row", "ignore-delete": True}},
        {"index": "none", "options": {"deletion-vectors.enabled": False}},
    ],
    ids=str,
)
def test_any_division_among_workers_gives_the_local_answer(path, arguments):
    if "first-row" in str(arguments):
        table = lakevec.create(path, shop_items(range(9000)), buckets=3, **arguments)
        table.upsert(shop_items(range(8900, 9100), seed=1))
    else:
        table = changed_shops(path, **arguments)
    expected = [table.search(QUERIES, **search) for search in SEARCHES]
    schema, splits = table.schema_json, table.plan()
    assert len(splits) >= 3
    for folder in ("snapshot", "manifest", "schema"):
        shutil.rmtree(path / folder)

    for search, hits in zip(SEARCHES, expected, strict=True):
        assert lakevec.Worker(path, schema).search(splits[::-1], QUERIES, **search) == hits
        for groups in ([[split] for split in splits], [splits[1::2], splits[::2]]):
            assert scatter(path, schema, splits, groups, QUERIES, **search) == hits


def test_equal_distances_break_by_partition_bucket_and_position(path):
    data = shop_items(range(600)) | {"embedding": np.ones((600, 24), "f4")}
    table = lakevec.create(path, data, ["id", "shop"], buckets=3, partition_by="shop")
    splits = table.plan()
    in_order = [
        i for s in splits for i in table.search_splits([s], QUERIES[0], 600)["id"].to_pylist()
    ]
    for k in (5, 150, 600):
        groups = [[split] for split in splits[::-1]]
        hits = scatter(path, table.schema_json, splits, groups, QUERIES[0], k=k)
        assert hits["id"].to_pylist() == in_order[:k]
        assert hits == table.search(QUERIES[0], k)


def test_a_plan_prunes_partitions_and_keeps_its_snapshot(path):
    table = changed_shops(path)
    splits = table.plan("shop = ? AND id > 5", [1])
    assert [lakevec.Split.from_bytes(s).to_dict()["dataSplit"]["bucketPath"] for s in splits] == [
        f"{path}/shop=1/bucket-{bucket}" for bucket in (0, 1)
    ]
    assert table.plan("shop = 9") == []
    before = table.search(QUERIES, where="shop = 1")
    table.delete(before.select(["id", "shop"]))
    table.add_column("extra", "INT")
    assert table.search_splits(splits, QUERIES).drop_columns("extra") == before
    after = table.search_splits(table.plan("shop = 1"), QUERIES)
    assert not set(after["id"].to_pylist()) & set(before["id"].to_pylist())
    assert table.search_splits(table.plan(), QUERIES, 2, group_by="shop") == table.search(
        QUERIES, 2, group_by="shop"
    )


def test_row_ranges_act_with_deletions_and_the_filter(path):
    data = items(range(3000))
    table = lakevec.create(path, data, metric="l2", options={"target-file-size": "150 kb"})
    table.delete(range(0, 3000, 5))
    (split,) = table.plan()
    first, second, *_ = files = files_of(split)
    assert len(files) > 2
    ranges = {first["_FILE_NAME"]: [(300, 400), (0, 63), (10, 130)], second["_FILE_NAME"]: []}
    ids = np.r_[0:131, 300:401, first["_ROW_COUNT"] + second["_ROW_COUNT"] : 3000]
    ids = ids[(ids % 5 != 0) & (ids != 12)]
    order = np.argsort(distances("l2", QUERIES[0], data["embedding"][ids])[0])
    for k in (10, 3000):
        hits = table.search_splits(
            [with_ranges(split, ranges)], QUERIES[0], k, "id <> 12", nprobe=999
        )
        assert hits["id"].to_pylist() == ids[order][:k].tolist()


def test_a_stale_payload_is_passed_over(path):
    table = lakevec.create(path, items(range(2000)), metric="l2")
    (split,) = table.plan()
    name = files_of(split)[0]["_FILE_NAME"].encode()
    head, _, tail = split.rpartition(name)  # The last is in the payload's list of sources.
    stale = head + name.replace(b"data", b"gone") + tail
    shutil.rmtree(path / "index")
    assert table.search_splits([stale], QUERIES) == table.search(QUERIES, exact=True)


@pytest.mark.parametrize("name", ["ivf-flat-l2", "ivf-flat-ip"])
def test_constructed_splits_give_their_hits(fixtures, name):
    folder = fixtures / "pk-vector-tables" / name
    worker = lakevec.Worker(folder / "table", (folder / "table/schema/schema-0").read_text())

    def search(suffix, query, k, **more):
        data = (fixtures / f"splits/constructed/{name}{suffix}.pkvsplit").read_bytes()
        split = lakevec.Split.from_bytes(data)
        assert split.to_bytes() == data
        moved = split.relocated(f"/warehouse/{name}", folder / "table")
        return worker.search([moved], query, k, columns=["id", "__paimon_search_score"], **more)

    for case in json.loads((folder / "expected.json").read_text())["searches"]:
        allowed = case["filterIdIn"]
        more = {} if allowed is None else {"where": "id IN ?", "params": [allowed]}
        hits = search("", case["query"], case["k"], **more)
        assert hits["id"].to_pylist() == case["ids"]
        assert hits["__paimon_search_score"].to_pylist() == pytest.approx(case["scores"], abs=1e-6)
    if name == "ivf-flat-l2":
        assert search("-rows-0-1", [0, 0], 5)["id"].to_pylist() == [0, 1]
        assert search("-no-rows", [0, 0], 5).num_rows == 0


def test_a_moved_table_is_searched_through_relocated_splits(path, tmp_path):
    table = changed_shops(path, rows=500)
    hits, schema = table.search(QUERIES), table.schema_json
    splits = [lakevec.Split.from_bytes(split) for split in table.plan()]
    moved = path.rename(tmp_path / "größe 🚀")
    with pytest.raises(lakevec.NotFoundError, match=str(path)):
        lakevec.Worker(moved, schema).search(splits, QUERIES)
    splits = pickle.loads(pickle.dumps([split.relocated(path, moved) for split in splits]))
    assert lakevec.Worker(moved, schema).search(splits, QUERIES) == hits
    assert "größe" in repr(splits[0])


def test_a_claim_of_many_rows_is_checked_before_memory_is_sized_by_it(path):
    table = lakevec.create(path, items(range(777)))
    (split,) = table.plan()
    name = files_of(split)[0]["_FILE_NAME"]
    for rows, message in ((2**31 - 1, "has 777 rows"), (2**40, "claims")):
        claim = split.replace(struct.pack("<q", 777), struct.pack("<q", rows), 1)
        with pytest.raises(lakevec.CorruptError, match=message):
            lakevec.Worker(path, table.schema_json).search(
                [with_ranges(claim, {name: []})], QUERIES
            )


def test_mistakes_are_named(path):
    table = changed_shops(path, rows=500)
    worker, old = lakevec.Worker(path, table.schema_json), table.plan()
    stale = worker.candidates(old, QUERIES, shortlist=20)
    table.upsert(shop_items([1]))
    splits = table.plan()
    found = worker.candidates(splits, QUERIES, shortlist=20)
    mistakes = {
        "no splits": lambda: table.search_splits([], QUERIES),
        "split 1: it is from snapshot": lambda: table.search_splits([old[0], splits[1]], QUERIES),
        "repeats shop=0, bucket 0": lambda: table.search_splits([splits[0]] * 2, QUERIES),
        "expected a list": lambda: table.search_splits(splits[0], QUERIES),
        "expected bytes": lambda: table.search_splits(["PKVSPLIT"], QUERIES),
        "at least k": lambda: worker.candidates(splits, QUERIES, shortlist=9),
        "one worker": lambda: worker.candidates(splits, QUERIES, shortlist=20, group_by="shop"),
        "no candidates": lambda: lakevec.merge([]),
        "from snapshots": lambda: lakevec.merge([found, stale]),
        "kept 20 and 30": lambda: lakevec.merge(
            [found, worker.candidates(splits, QUERIES, shortlist=30)]
        ),
        "from snapshot": lambda: worker.fetch(splits, QUERIES, stale),
        "is missing": lambda: worker.fetch(splits[:1], QUERIES, found),
        "candidates for 40": lambda: worker.fetch(splits, QUERIES[:3], found),
        "kept only 20": lambda: worker.fetch(splits, QUERIES, found, k=21),
        "one query": lambda: worker.locate(splits, QUERIES, found),
        "the schema": lambda: lakevec.Worker(path, "[]"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(ValueError, match=message):
            mistake()
    with pytest.raises(lakevec.CorruptError, match=r"corrupt at offset \d+"):
        lakevec.Split.from_bytes(splits[0][:200])
    with pytest.raises(lakevec.UnsupportedError, match="unsupported version 2"):
        lakevec.Split.from_bytes(b"PKVSPLIT\0\0\0\2" + splits[0][12:])


def test_one_worker_sees_each_plans_own_deletions(path):
    table = lakevec.create(path, items(range(50)))
    plans = []
    for key in range(3):
        table.delete([key])
        plans.append(table.plan())
    worker = lakevec.Worker(path, table.schema_json)
    for deleted in 1, 2, 3, 1:
        for search in worker.search, table.search_splits:
            hits = search(plans[deleted - 1], QUERIES[0], k=99)
            assert sorted(hits["id"].to_pylist()) == list(range(deleted, 50))
