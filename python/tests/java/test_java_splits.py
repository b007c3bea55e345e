"""Splits between released Java Paimon and lakevec, in both directions."""

import numpy as np
import pytest

import lakevec
from oracle import in_order, items
from test_splits import QUERIES, changed_shops, files_of, scatter

FAST = {"vector-index.search-mode": "fast"}  # Nothing is found unless the payloads are accepted.
ALL_LISTS = {"nprobe": 10_000}


def javas_plan(java, **condition):
    return [bytes.fromhex(split) for split in java("plan", **condition)]


def rows_of(hits):
    return in_order(hits.drop_columns("_distance"))


def test_java_decodes_our_splits_and_plans_the_same(path, java):
    table = changed_shops(path, index="ivf-flat", options=FAST)
    ours = table.plan()
    assert java("recode", splits=[split.hex() for split in ours]) == [split.hex() for split in ours]

    def contents(split):
        fields = lakevec.Split.from_bytes(split).to_dict()
        data = fields["dataSplit"]
        files = zip(data.pop("dataFiles"), data.pop("deletionFiles") or [None] * 9, strict=False)
        return data | {"files": in_order(list(files)), "payloads": in_order(fields["payloads"])}

    javas = javas_plan(java)
    assert in_order(map(contents, javas)) == in_order(map(contents, ours))
    assert [lakevec.Split.from_bytes(split).to_bytes() for split in javas] == javas


def test_javas_splits_give_javas_hits(path, java):
    table = changed_shops(path, index="ivf-flat", options=FAST)
    splits = javas_plan(java)
    search = {"columns": table.schema.names, **ALL_LISTS}
    for query in QUERIES[:5]:
        hits = scatter(path, table.schema_json, splits, [splits[:2], splits[2:]], query, **search)
        assert rows_of(hits) == in_order(java("search", query=query.tolist()))
        assert hits == table.search(query, **search)


def test_a_payload_still_serves_when_java_prunes_some_of_its_files(path, java):
    data = items(range(6000)) | {"part": np.arange(6000) // 1500}
    options = FAST | {"target-file-size": "100 kb"}
    table = lakevec.create(path, data, metric="l2", index="ivf-flat", options=options)
    table.delete(range(0, 6000, 9))
    (split,) = javas_plan(java, column="part", equals=2)
    assert 1 < len(files_of(split)) < len(files_of(table.plan()[0]))
    for search in ({}, ALL_LISTS, {"exact": True}):
        expected = table.search(QUERIES, where="part = 2", **search)
        assert table.search_splits([split], QUERIES, where="part = 2", **search) == expected
    everything = table.search_splits([split], QUERIES[0], 6000)["id"].to_numpy()
    assert 1333 < len(everything) < 3000


def test_java_reads_the_rows_of_our_indexed_splits(path, java):
    table = changed_shops(path, index="ivf-flat")
    worker, splits = lakevec.Worker(path, table.schema_json), table.plan()
    found = worker.candidates(splits, QUERIES[0], 200, shortlist=worker.shortlist(splits, 200))
    answers = java("rows", splits=[s.hex() for s in worker.locate(splits, QUERIES[0], found, 200)])
    hits = table.search(QUERIES[0], 200, columns=[*table.schema.names, "__paimon_search_score"])
    scores = dict(
        zip(hits["id"].to_pylist(), hits["__paimon_search_score"].to_pylist(), strict=True)
    )
    assert {row["id"]: row.pop("_score") for row in answers} == pytest.approx(scores)
    assert in_order(answers) == rows_of(hits.drop_columns("__paimon_search_score"))
