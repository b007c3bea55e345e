"""How lakevec behaves in a process: threads, fork, signals and memory."""

import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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


def test_buckets_that_do_not_fit_side_by_side_take_turns(path):
    lakevec.configure(threads=8, memory_limit="12 MiB")
    table = lakevec.create(path, clustered(64_000, dim=128), buckets=8)
    table.compact(full=True)
    assert table.info().indexed_rows == 64_000


def test_a_join_streams_in_batches_that_fit(path):
    table = lakevec.create(path, items(range(1000)))
    lakevec.configure(memory_limit="8 MiB")
    sizes = [b.nbytes for b in table.join({"q": clustered(2000)}, k=200, columns="embedding")]
    assert sum(sizes) > 64 << 20
    assert max(sizes) < 2 << 20


def test_reading_writes_nothing_and_holds_no_descriptor(path):
    lakevec.create(path, items(range(3000)), buckets=20).delete(range(50))
    before = {file: file.stat().st_mtime_ns for file in [path, *path.rglob("*")]}
    descriptors = len(os.listdir("/proc/self/fd"))
    table = lakevec.open(path)
    for read in (table.warm, table.to_arrow, table.info, table.history, table.verify, table.plan):
        read()
    table.search(clustered(5))
    assert len(os.listdir("/proc/self/fd")) <= descriptors
    assert {file: file.stat().st_mtime_ns for file in [path, *path.rglob("*")]} == before


def fill_the_disk(_folder):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


def lose_the_right_to_write(folder):
    for file in [folder, *folder.rglob("*")]:
        file.chmod(0o555)
    if os.geteuid() == 0:
        os.setuid(65534)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("hinder", "cause"),
    [(fill_the_disk, "File too large"), (lose_the_right_to_write, "Permission denied")],
)
def test_a_disk_that_takes_no_more_gives_a_plain_error(request, hinder, cause):
    folder = tempfile.TemporaryDirectory()  # Another user cannot pass through pytest's own.
    request.addfinalizer(folder.cleanup)
    path = Path(folder.name)

    def attempt():
        hinder(path)
        table = lakevec.open(path)
        with pytest.raises(lakevec.StorageError, match=f"cannot .*bucket-0.*: {cause}"):
            table.upsert(rows)
        assert len(table) == 10

    rows = items(range(1000))
    lakevec.create(path, items(range(10)))
    before = table_files(path)
    child = multiprocessing.get_context("fork").Process(target=attempt)
    child.start()
    child.join()
    assert (child.exitcode, table_files(path)) == (0, before)


def test_a_process_exits_cleanly_while_it_follows_a_table(path):
    lakevec.create(path, items(range(3000)))
    script = (
        "import sys, ctypes, lakevec; table = lakevec.open(sys.argv[1], max_staleness=0.001)\n"
        "ctypes.pythonapi.Py_IncRef(ctypes.py_object(table)); table.delete([1])"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True, timeout=60)


def test_paths_are_not_interpreted(tmp_path):
    path = tmp_path / os.fsdecode(b"a b*?{}%20 \xff'$x")
    table = lakevec.create(path, items(range(3)))
    assert in_order(lakevec.open(path).to_arrow()) == in_order(table.to_arrow())
    assert table.info().rows == 3


BUSY = {
    "search": "table.search(vectors[0])",
    "batch": "table.search(numpy.ones((500_000, 24), 'f4'), 1)",
    "scan": "table.to_arrow()",
    "get": "table.get([1])",
    "stream": "next(endless)",
    "upsert": "table.upsert({'id': range(3000), 'embedding': vectors})",
    "generator": "table.upsert({'id': [i], 'embedding': vectors[:1]} for i in range(10**9))",
    "error": "with contextlib.suppress(ValueError): table.scan(where='id IN (1,)')",
}


@pytest.mark.parametrize("call", BUSY)
def test_a_process_exits_cleanly_while_daemon_threads_are_inside_calls(path, call):
    lakevec.create(path, clustered(3000))
    script = (
        "import atexit, contextlib, sys, threading, time, lakevec, numpy\n"
        "table, vectors = lakevec.open(sys.argv[1]), numpy.ones((3000, 24), 'f4')\n"
        "atexit._clear()\n"
        "def work():\n"
        "    endless = table.join({'v': vectors[:9]} for _ in range(10**9))\n"
        "    while True:\n"
        f"        {BUSY[call]}\n"
        "for _ in range(2): threading.Thread(target=work, daemon=True).start()\n"
        "time.sleep(float(sys.argv[2]))"
    )
    for seconds in ("0.1", "0.3", "0.5"):
        command = [sys.executable, "-c", script, path, seconds]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")
    assert lakevec.open(path).verify().problems == []


NESTED = {
    "upsert": lambda table: table.upsert(items([9])),
    "update": lambda table: table.update(items([1])),
    "delete": lambda table: table.delete(where="id = 1"),
    "compact": lambda table: table.compact(),
    "expire": lambda table: table.expire(),
    "add_column": lambda table: table.add_column("x", "INT"),
}


@pytest.mark.parametrize("write", NESTED)
def test_a_write_from_inside_a_writes_input_is_an_error(path, write):
    table = lakevec.create(path, items(range(3)))

    def batches():
        yield from (items([5]), items([6]))
        assert len(table) == table.search(clustered(1)).num_rows == 3
        NESTED[write](table)

    with pytest.raises(lakevec.InvalidArgumentError, match="inside"):
        table.upsert(batches())
    assert table.upsert(items([7])).snapshot_id == 4


def test_a_writes_input_may_wait_for_another_threads_write(path):
    table = lakevec.create(path, items(range(3)))

    def batches():
        yield from (items([5]), items([6]))
        with ThreadPoolExecutor() as pool:
            pool.submit(table.delete, [0]).result()

    table.upsert(batches())
    assert sorted(table.to_arrow()["id"].to_pylist()) == [1, 2, 5, 6]
