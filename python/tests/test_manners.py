"""How lakevec behaves in a process: threads, fork, signals and memory."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import clustered, in_order, items, table_files


def test_a_handle_sees_others_commits_while_a_scan_keeps_its_snapshot(path):
    table = lakevec.create(path, items(range(10)))
    scan = table.scan("id")
    lakevec.open(path).delete(range(4))
    assert len(table) == 6
    assert scan.read_all().num_rows == 10


def test_a_handle_notices_a_table_made_again_in_its_place(path):
    table = lakevec.create(path, items(range(10)))
    assert len(table) == 10
    shutil.rmtree(path)
    lakevec.create(path, {"id": ["x"]})
    assert table.to_arrow().to_pylist() == [{"id": "x"}]


@pytest.mark.filterwarnings("ignore::lakevec.LakevecWarning")
def test_rival_writers_lose_no_update(path):
    schema = pa.schema({"id": pa.int64(), "n": pa.int64(), "embedding": pa.list_(pa.float32(), 2)})
    options = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    shared = lakevec.create(path, schema, buckets=2, options=options)

    def work(worker):
        table = shared if worker < 2 else lakevec.open(path)
        for _ in range(15):
            table.upsert({"id": range(8), "n": [1] * 8, "embedding": np.ones((8, 2))})
            assert len(set(table.search([1, 1])["n"].to_pylist())) == 1  # No batch is seen in part.

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert shared.to_arrow()["n"].to_pylist() == [60] * 8
    assert shared.verify().problems == shared.verify().notes == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_searches_and_writes(path):
    table = lakevec.create(path, items(range(3000)))
    queries = clustered(500)
    hits = table.search(queries)
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            os._exit(0 if table.search(queries).equals(hits) and table.delete([1]).rows else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert len(table) == 2999


def test_ctrl_c_stops_a_search_that_would_take_minutes(path):
    lakevec.create(path, clustered(200_000, dim=8), index="none")
    script = (
        "import sys, lakevec, numpy; table = lakevec.open(sys.argv[1]); print(flush=True)\n"
        "try: table.search(numpy.ones((2_000_000, 8), 'f4'), k=1)\n"
        "except KeyboardInterrupt: print('stopped', table.search([1] * 8).num_rows)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, path], stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        threading.Timer(0.5, child.send_signal, [signal.SIGINT]).start()
        try:
            assert child.communicate(timeout=60)[0] == "stopped 10\n"
        finally:
            child.kill()


def test_a_load_larger_than_the_memory_limit_spills(path):
    data = items(np.random.default_rng(0).permutation(40_000), dim=128)
    lakevec.configure(memory_limit="12 MiB")  # The vectors take 20.
    table = lakevec.create(path, data, metric="l2")
    assert table.search(data["embedding"][:50], 1)["id"].to_pylist() == list(data["id"][:50])
    assert (table.verify().problems, len(table)) == ([], 40_000)


def test_work_that_cannot_fit_is_refused_and_commits_nothing(path):
    table = lakevec.create(path, items(range(10)))
    before = table_files(path)
    lakevec.configure(memory_limit=1000)
    with pytest.raises(lakevec.OutOfMemoryError, match="memory limit is 1000 B"):
        table.upsert(items(range(1000)))
    assert table_files(path) == before


def test_paths_are_not_interpreted(tmp_path):
    path = tmp_path / os.fsdecode(b"a b*?{}%20 \xff'$x")
    table = lakevec.create(path, items(range(3)))
    assert in_order(lakevec.open(path).to_arrow()) == in_order(table.to_arrow())
    assert table.info().rows == 3
