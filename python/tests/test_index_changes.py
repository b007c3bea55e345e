"""Adding, replacing and dropping the index: all or nothing, while searches and writes go on."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lakevec
from oracle import clustered, distances, items, recall, table_files

DATA, QUERIES = items(range(3000)), clustered(20, seed=99)


def payloads(path):
    """The files under index/ that the latest snapshot names, in a table without deleted rows."""
    lakevec.open(path).expire(retain_last=1)
    return set(path.glob("index/*"))


def assert_searched_by(table, index, metric):
    info = table.info()
    assert (info.index, info.metric) == (index, metric)
    assert info.indexed_rows == (len(table) if index else 0)
    hits = table.search(QUERIES)
    assert recall(hits, metric, QUERIES, DATA["id"], DATA["embedding"]) >= (0.9 if index else 1)
    assert table.verify().problems == table.verify().notes == []


def test_an_added_index_has_the_options_of_a_created_one(tmp_path):
    table = lakevec.create(tmp_path / "added", DATA, index="none")
    table.add_index()
    assert table.info().options == lakevec.create(tmp_path / "created", DATA).info().options
    assert_searched_by(table, "ivf-sq", "cosine")


@pytest.mark.parametrize("index", ["none", "ivf-flat"])
def test_a_build_that_fails_leaves_the_table_as_it_was(path, index):
    table = lakevec.create(path, items(range(20_000), dim=64), index=index)
    before, options = table_files(path), table.info().options
    limit = lakevec.configure().memory_limit
    lakevec.configure(memory_limit="1 MiB")
    with pytest.raises(lakevec.OutOfMemoryError):
        table.add_index(index="diskann", replace=True)
    lakevec.configure(memory_limit=limit)
    with pytest.raises(lakevec.InvalidArgumentError, match=r"pq\.m"):
        table.add_index(index="ivf-pq", index_options={"pq.m": 7}, replace=True)
    assert (table_files(path), table.info().options) == (before, options)
    assert table.upsert(items([1], dim=64)).rows == 1


def test_a_commit_that_fails_takes_the_declaration_back(s3):
    from s3_server import failure

    table = lakevec.create(s3.table, DATA, index="none", storage_options=s3.options)
    options = table.info().options
    s3.meddle = lambda request: (
        failure(403, "AccessDenied")
        if request.method == "PUT" and "/manifest/" in request.target
        else None
    )
    with pytest.raises(lakevec.StorageError, match="AccessDenied"):
        table.add_index(metric="l2")
    assert table.info().options == options
    assert s3.keys(f"{s3.folder}/index") == []


@pytest.mark.parametrize(
    ("change", "index", "metric"),
    [
        ({"index": "ivf-flat"}, "ivf-flat", "l2"),
        ({"metric": "inner_product"}, "ivf-sq", "inner_product"),
        ({"index_options": {"nlist": 7}}, "ivf-sq", "l2"),
        ({"index": "diskann", "metric": "cosine"}, "diskann", "cosine"),
    ],
    ids=str,
)
def test_an_index_is_replaced_in_place(path, change, index, metric):
    table = lakevec.create(path, DATA, metric="l2", buckets=2, index_options={"nlist": 5})
    other, old, data = lakevec.open(path), payloads(path), set(path.glob("bucket-*/*"))
    other.search(QUERIES)
    with pytest.raises(lakevec.AlreadyExistsError, match="replace"):
        table.add_index(**change)
    table.add_index(**change, replace=True)
    assert_searched_by(other, index, metric)
    if index == "ivf-sq":
        lists = change.get("index_options", {"nlist": 5})["nlist"]
        assert [level.lists for level in table.info().levels] == [lists, lists]
    assert len(payloads(path) - old) == len(payloads(path)) == 2
    assert set(path.glob("bucket-*/*")) == data


def test_a_dropped_index_leaves_the_metric_and_no_payload(path):
    table = lakevec.create(path, DATA, metric="inner_product")
    with pytest.raises(lakevec.NotFoundError, match="'name' has no index"):
        table.drop_index("name")
    table.drop_index()
    assert_searched_by(table, None, "inner_product")
    assert payloads(path) == set()
    with pytest.raises(lakevec.NotFoundError, match="no vector index"):
        table.drop_index()
    table.add_index()
    assert_searched_by(table, "ivf-sq", "inner_product")


def test_the_index_moves_to_another_column(path):
    table = lakevec.create(path, DATA | {"embedding": clustered(3000, dim=8)})
    table.add_column("better", "VECTOR<FLOAT, 24>")
    table.update({"id": DATA["id"], "better": DATA["embedding"]})
    table.add_index("better", metric="l2", replace=True)
    table.drop_column("embedding")
    assert_searched_by(table, "ivf-sq", "l2")
    assert len(payloads(path)) == 1


def test_the_past_keeps_its_metric_and_a_restore_takes_the_present_one(path):
    table = lakevec.create(path, DATA, metric="l2")
    table.create_tag("before")
    table.add_index(metric="inner_product", replace=True)
    table.delete(range(100))
    assert lakevec.open(path, tag="before").search(DATA["embedding"][7], 1)["id"][0].as_py() == 7
    table.restore(tag="before")
    assert_searched_by(table, "ivf-sq", "inner_product")


@pytest.mark.filterwarnings("ignore::lakevec.LakevecWarning")
def test_searches_and_writes_go_on_meanwhile(path):
    table, stop = lakevec.create(path, DATA, metric="l2"), threading.Event()
    query = QUERIES[0]
    best = [distances(m, query, DATA["embedding"]).min() for m in ("l2", "inner_product")]

    def search():
        handle = lakevec.open(path)
        while not stop.is_set():
            found = handle.search(query, 1, nprobe=10_000, refine=100)["_distance"][0].as_py()
            assert np.isclose(found, best, rtol=1e-4).any()

    def write():
        handle = lakevec.open(path)
        while not stop.wait(0.02):
            handle.upsert({name: values[:20] for name, values in DATA.items()})

    with ThreadPoolExecutor() as pool:
        others = [pool.submit(search), pool.submit(write)]
        try:
            for index in ("ivf-sq", "ivf-flat", "ivf-sq"):
                for metric in ("inner_product", "l2"):
                    table.add_index(metric=metric, index=index, replace=True)
        finally:
            stop.set()
    assert [other.result() for other in others] == [None, None]
    assert_searched_by(table, "ivf-sq", "l2")
