"""The rows that time single queries, loading, upserts and start-up."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

import lakevec
from arena import Arena, search
from batch_rows import SAME_KIND
from contest import Entry, Searcher, fastest, least_width, race
from corpus import Dataset, Ids, Matrix
from measure import recall, seconds
from rivals import lance_tables

PEERS_PYTHON = Path(__file__).parents[1] / "build/peers/bin/python"
SINGLE_QUERIES = 200
UPSERT_ROWS = 1000


def _singly(searcher: Searcher) -> Searcher:
    def one_by_one(queries: Matrix, width: int) -> Ids:
        return np.concatenate([searcher.search(query[None], width) for query in queries])

    return replace(searcher, search=one_by_one)


def _median_seconds(ask: Callable[[Matrix], object], queries: Matrix) -> float:
    return statistics.median(seconds(ask, query) for query in queries)


def _single_query(name: str, table: lakevec.Table, queries: Matrix) -> Entry:
    ask = partial(table.search, columns=["id", "name"])
    table.search(queries, columns=["id", "name"])
    return Entry(name, partial(_median_seconds, ask, queries))


def one_query(arena: Arena) -> None:
    queries, truth = arena.data.queries[:SINGLE_QUERIES], arena.truth[:SINGLE_QUERIES]
    table = arena.table()
    ours = _single_query("lakevec", table, queries)
    ours.recall = recall(search(table, queries), truth)
    best, lance = fastest(map(_singly, arena.lance.searchers()), queries, truth)
    lance.work = partial(_median_seconds, lambda q: best.search(q[None], lance.width or 1), queries)

    step = table.explain(queries, columns=[]).steps[1]
    few = arena.scratch / "queries.npy"
    np.save(few, queries[:6])
    script = Path(__file__).with_name("rivals") / "pypaimon_query.py"
    command = [str(PEERS_PYTHON), str(script), table.info().path, str(few), str(step.width)]

    def ask_pypaimon() -> float:
        taken, found = json.loads(subprocess.check_output(command))
        pypaimon.recall = recall(np.array(found), truth[:6])
        return float(taken)

    pypaimon = Entry("pypaimon", ask_pypaimon, width=step.width)
    race([ours, lance, pypaimon], arena.runs)
    rate = step.rows_scanned / len(queries) * arena.data.dim / ours.median
    share = rate / arena.report.machine["bytes_per_second_per_core"]
    arena.report.add(6, arena.data.name, "LanceDB", ours, lance, 5, share_of_bandwidth=share)
    arena.report.add(6, arena.data.name, "pypaimon", ours, pypaimon, 20)


def loading(arena: Arena) -> None:
    def on_a_quiet_disk(load: Callable[[Path], object]) -> float:
        """Neither side pays for removing a table, nor for writing back the other's files."""
        path = arena.fresh("loaded")
        os.sync()
        return seconds(load, path)

    def load_lance(kind: str) -> Entry:
        work = partial(lance_tables.load, arena.data, kind=kind)
        return Entry(f"LanceDB {kind}", partial(on_a_quiet_disk, work))

    rivals = [load_lance(kind) for kind in arena.lance.kinds if kind in lance_tables.DEFAULT_KINDS]
    race(rivals, 1)
    rival = min(rivals, key=lambda entry: entry.median)
    create = partial(lakevec.create, data=arena.data.parquet, metric=arena.data.metric)
    ours = Entry("lakevec", partial(on_a_quiet_disk, create))
    race([ours, rival], arena.runs)
    arena.report.add(8, arena.data.name, "file to table", ours, rival, 1)


def building(arena: Arena) -> None:
    """With equal list counts. The widths show that the indexes are equally good."""
    lists = arena.faiss.list_counts[0]
    queries, truth = arena.data.queries[:1000], arena.truth[:1000]

    def compare(index: str, kind: str) -> None:
        description = f"IVF{lists},{arena.faiss.codes(kind)[0]}"
        searches: dict[str, Callable[[Matrix, int], Ids]] = {}

        def build_ours() -> float:
            table = arena.load("indexed", index="none")
            searches["ours"] = lambda some, width: search(table, some, nprobe=width)
            return seconds(table.add_index, index=index, index_options={"nlist": lists})

        def build_rival() -> None:
            searches["rival"] = partial(arena.faiss.search_ivf, arena.faiss.build(description), 4)

        ours, rival = (
            Entry(f"lakevec {index}", build_ours),
            Entry(f"Faiss {description}", build_rival),
        )
        race([ours, rival], arena.runs)
        for entry, work in zip((ours, rival), searches.values(), strict=True):
            entry.width = least_width(Searcher(entry.name, work, lists), queries, truth)
        arena.report.add(9, arena.data.name, index, ours, rival, 2)

    for index, kind in SAME_KIND.items():
        compare(index, kind)


def _batches(data: Dataset, rows: int, count: int) -> Iterator[pa.Table]:
    random = np.random.default_rng(0)
    for _ in range(count):
        keys = random.choice(rows, UPSERT_ROWS, replace=False)
        yield data.rows(keys, random.choice(len(data.vectors), UPSERT_ROWS, replace=False))


def _upserter(
    name: str, upsert: Callable[[pa.Table], object], batches: Iterator[pa.Table]
) -> Entry:
    return Entry(name, lambda: seconds(upsert, next(batches)))


def _race_by_means(entries: list[Entry], count: int) -> None:
    """A mean counts the rare compactions, which a median would hide. Rests would hide them too."""
    race(entries, count, rest_seconds=0)
    for entry in entries:
        entry.seconds = [statistics.mean(entry.seconds)]


def upserts(arena: Arena) -> None:
    count = 200
    batches = partial(_batches, arena.data, len(arena.data.vectors), count)
    merge = partial(lance_tables.upsert, arena.lance.copy(arena.fresh("lance")))
    ours = _upserter("lakevec", arena.load("upserted").upsert, batches())
    rival = _upserter("LanceDB merge_insert", merge, batches())
    _race_by_means([ours, rival], count)
    arena.report.add(10, arena.data.name, "upsert", ours, rival, 1)


def steady_upserts(arena: Arena) -> None:
    """Writes have no pause between them. LanceDB makes only the first tenth, its fastest."""
    count, data = 1000, arena.data
    table = arena.load("steady")
    batches = partial(_batches, data, len(data.vectors))
    times = [seconds(table.upsert, batch) for batch in batches(count)]
    p50, worst = (
        Entry(f"lakevec, {name}", list, seconds=[time])
        for name, time in (("p50", statistics.median(times)), ("the worst", max(times)))
    )
    ours = Entry("lakevec", list, seconds=[statistics.mean(times)])

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [table.upsert(batch) for batch in batches(count // 5)])
        waits = [
            seconds(table.search, query)
            for query in takewhile(lambda _: not writing.done(), cycle(data.queries))
        ]
        writing.result()
    table.compact()  # So that no merge runs beside the rival.
    reader = {
        f"reader_p{share}_ms": 1000 * float(np.percentile(waits, share)) for share in (50, 99)
    }

    merge = partial(lance_tables.upsert, arena.lance.copy(arena.fresh("lance")))
    rival = _upserter("LanceDB merge_insert", merge, batches(count // 10))
    _race_by_means([rival], count // 10)
    arena.report.add(27, data.name, "mean upsert", ours, rival, 4)
    arena.report.add(27, data.name, "worst upsert", worst, p50, 1 / 6, None, None, **reader)


def shared_commits(arena: Arena) -> None:
    count, data = 480, arena.data
    table = arena.load("shared")
    rows = [
        data.rows(key, key)
        for key in np.random.default_rng(0).choice(len(data.vectors), (count, 1))
    ]

    def write(threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(table.upsert, rows))

    many, one = (
        Entry("lakevec, 16 threads", partial(write, 16)),
        Entry("lakevec, one thread", partial(write, 1)),
    )
    race([many, one], arena.runs)
    arena.report.add(28, data.name, "one-row upserts", many, one, 4, count)


def growth(arena: Arena) -> None:
    data, rows = arena.data, len(arena.data.vectors)
    large = lakevec.create(
        arena.fresh("large"), data.tenfold(), metric=data.metric, expected_rows=10 * rows
    )
    sides = [("10 times the rows", large, 10 * rows), ("as loaded", arena.load("small"), rows)]
    queries = data.queries[:SINGLE_QUERIES]
    asks = [_single_query(f"lakevec, {name}", table, queries) for name, table, _ in sides]
    for entry, (_, table, _) in zip(asks, sides, strict=True):
        entry.recall = table.recall(queries)
    race(asks, arena.runs)
    arena.report.add(11, data.name, "one query", asks[0], asks[1], 1 / 4)
    writes = [
        _upserter(f"lakevec, {n}", t.upsert, _batches(data, size, 200)) for n, t, size in sides
    ]
    _race_by_means(writes, 200)
    arena.report.add(11, data.name, "upsert", writes[0], writes[1], 1 / 2)
    arena.fresh("large")


def start_up(arena: Arena) -> None:
    """The files are in the system's cache, but the process is new."""
    queries, truth = arena.data.queries[:SINGLE_QUERIES], arena.truth[:SINGLE_QUERIES]
    width = least_width(next(arena.lance.searchers(kinds=["IVF_SQ"])), queries, truth) or 1
    query = ",".join(map(str, queries[0]))
    program = Path(sys.executable).with_name("lakevec")
    commands = {
        "lakevec search": [
            program,
            "search",
            arena.table().info().path,
            f"--query={query}",
            "--columns=id,name",
        ],
        "Python and LanceDB": [
            *(sys.executable, "-c", lance_tables.COLD_QUERY, arena.lance.path("IVF_SQ")),
            *(lance_tables.metric_of(arena.data), width, 1, query),
        ],
    }
    ours, rival = (
        Entry(name, partial(subprocess.check_output, list(map(str, command))))
        for name, command in commands.items()
    )
    race([ours, rival], arena.runs)
    arena.report.add(15, arena.data.name, "new process", ours, rival, 5)


ROWS: dict[int, Callable[[Arena], None]] = {
    6: one_query,
    8: loading,
    9: building,
    10: upserts,
    11: growth,
    15: start_up,
    27: steady_upserts,
    28: shared_commits,
}
