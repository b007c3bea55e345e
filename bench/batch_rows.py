"""The rows that time batches of queries."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import lakevec
from arena import DEFAULT_INDEX, Arena, at_defaults, search, searchers_of
from contest import RECALL, Entry, curve, fastest, race
from corpus import Ids, Matrix
from measure import K, best_seconds, nearest, recall
from rivals import faiss_indexes, scann_index, symphony_graph, vindex_reader

SAME_KIND = {"ivf-flat": "IVF flat", "ivf-sq": "IVF SQ8", "ivf-pq": "IVF PQ"}
SLOW_RIVAL_QUERIES = 2000  # Both sides then get this many, which costs lakevec more than the rival.
FILTER_QUERIES = 100
SHARES = (0.001, 0.01, 0.1, 0.5, 0.9)


def share_of_peak(arena: Arena, rows_scanned: int, seconds: float) -> float:
    peak = arena.report.machine["int8_multiply_adds_per_core"] * arena.threads
    return float(rows_scanned * arena.data.dim / seconds / peak)


def best_faiss(arena: Arena) -> None:
    data, queries = arena.data, arena.data.queries
    contenders = [arena.best_lakevec(DEFAULT_INDEX), *map(arena.best_faiss, faiss_indexes.KINDS)]
    try:
        contenders.append(
            fastest(scann_index.searchers(data, arena.threads), queries, arena.truth, arena.sweep())
        )
    except ImportError as error:
        print(f"ScaNN does not run here: {error}")
    ours, *rivals = (entry for _, entry in contenders)
    defaults = at_defaults("lakevec, no settings", arena.table(), queries, arena.truth)
    race([ours, defaults, *rivals], arena.runs)
    best = min(rivals[: len(faiss_indexes.KINDS)], key=lambda entry: entry.median)
    scanned = arena.table().explain(queries, columns=[]).steps[1].rows_scanned
    add = partial(arena.report.add, 1, data.name, queries=len(queries))
    add("best Faiss", ours, best, 1.5)
    add(
        "no settings",
        defaults,
        best,
        1.5,
        share_of_peak=share_of_peak(arena, scanned, defaults.median),
    )
    for rival in rivals[len(faiss_indexes.KINDS) :]:
        add("ScaNN", ours, rival, None)
    graphs = symphony_graph.searchers(data, arena.threads, arena.thorough)
    contenders.append(fastest(graphs, queries, arena.truth, arena.sweep()))
    curves = {s.name: curve(s, entry.width or 1, queries, arena.truth) for s, entry in contenders}
    arena.report.plot(data.name, curves)


def _against_faiss(arena: Arena, row: int, index: str, kind: str, must: float) -> None:
    entries = [arena.best_lakevec(index)[1], arena.best_faiss(kind)[1]]
    race(entries, arena.runs)
    arena.report.add(row, arena.data.name, index, entries[0], entries[1], must, len(arena.truth))


def same_kind(arena: Arena) -> None:
    for index, kind in SAME_KIND.items():
        _against_faiss(arena, 2, index, kind, 5)


def rabitq(arena: Arena) -> None:
    _against_faiss(arena, 3, "ivf-rq", "IVF RaBitQ fast-scan", 3)


def _single_file_table(arena: Arena, index: str) -> tuple[lakevec.Table, Path]:
    """With one data file, the payload's ordinals are the keys."""
    table = arena.load("single", index=index, options={"target-file-size": "1 tb"})
    (payload,) = Path(table.info().path).glob("index/*")
    return table, payload


def same_bytes(arena: Arena) -> None:
    queries, truth = arena.data.queries[:SLOW_RIVAL_QUERIES], arena.truth[:SLOW_RIVAL_QUERIES]
    for index in (*SAME_KIND, "ivf-rq"):
        table, payload = _single_file_table(arena, index)
        sides = (searchers_of(table), vindex_reader.searchers(payload, arena.faiss))
        ours, rival = (fastest(side, queries, truth)[1] for side in sides)
        race([ours, rival], arena.runs)
        arena.report.add(4, arena.data.name, index, ours, rival, 5, len(queries))


def diskann(arena: Arena) -> None:
    table, payload = _single_file_table(arena, "diskann")
    rows = len(arena.data.vectors)
    for what, deleted, must, count in (
        ("whole", 0, 1.5, SLOW_RIVAL_QUERIES),
        ("1% deleted", 0.01, 10, 200),
    ):
        queries = arena.data.queries[:count]
        alive = np.random.default_rng(0).random(rows) >= deleted
        table.delete(np.flatnonzero(~alive))
        truth = nearest(arena.data, queries, K, alive) if deleted else arena.truth[:count]
        allowed = np.flatnonzero(alive) if deleted else None
        sides = (searchers_of(table), vindex_reader.searchers(payload, arena.faiss, allowed))
        ours, rival = (fastest(side, queries, truth)[1] for side in sides)
        race([ours, rival], arena.runs)
        arena.report.add(5, arena.data.name, what, ours, rival, must, len(queries))


def exact(arena: Arena) -> None:
    queries, truth = arena.data.queries[:1000], arena.truth[:1000]
    ours = at_defaults("lakevec exact", arena.table(), queries, truth, exact=True)
    work = partial(arena.faiss.exact, queries)
    rival = Entry("Faiss IndexFlat", work, recall(work(), truth))
    race([ours, rival], arena.runs)
    peak = share_of_peak(arena, len(queries) * len(arena.data.vectors), ours.median)
    arena.report.add(7, arena.data.name, "exact", ours, rival, 1, len(queries), share_of_peak=peak)


def after_upserts(arena: Arena) -> None:
    """Half of the keys swap their vectors, so the table holds the same ones as before."""
    data, random = arena.data, np.random.default_rng(0)
    keys = random.permutation(len(data.vectors))[: len(data.vectors) // 2]
    donors = random.permutation(keys)
    clustered = donors[: len(donors) // 2]
    clustered[:] = clustered[np.argsort(data.columns["place"][clustered])]
    table = arena.load("changed")
    for first in random.permutation(range(0, len(keys), 1000)):
        table.upsert(data.rows(keys[first : first + 1000], donors[first : first + 1000]))
    table.compact()  # It makes only the merges that the background would soon have made.
    new_key = np.arange(len(data.vectors))
    new_key[donors] = keys
    ours = at_defaults("lakevec, changed", table, data.queries, new_key[arena.truth])
    fresh = at_defaults("lakevec, freshly loaded", arena.table(), data.queries, arena.truth)
    race([ours, fresh], arena.runs)
    arena.report.add(
        12, data.name, "half replaced", ours, fresh, 0.7, len(data.queries), max_recall_loss=0.01
    )


def _fastest_target(table: lakevec.Table, queries: Matrix, truth: Ids, where: str) -> Entry:
    """As for the rival: the quickest setting that reaches the recall. A target of 1 is exact."""
    entries = [
        at_defaults(f"lakevec, recall={target}", table, queries, truth, where=where, recall=target)
        for target in (0.5, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98, 1)
    ]
    enough = [entry for entry in entries if (entry.recall or 0) >= RECALL]
    return min(enough, key=lambda entry: best_seconds(entry.work))


def filters(arena: Arena) -> None:
    data, queries = arena.data, arena.data.queries[:FILTER_QUERIES]
    for column, label in (("luck", "random"), ("place", "clustered")):
        for share in SHARES:
            where = f"{column} < {share}"
            truth = nearest(data, queries, K, data.columns[column] < share)
            # A narrow filter can be served best without the index.
            kinds = ["exact"] * (share <= 0.01) + ["IVF_SQ_FINE", "IVF_RQ"]
            rival = fastest(arena.lance.searchers(where, kinds), queries, truth)[1]
            ours = _fastest_target(arena.table(), queries, truth, where)
            race([ours, rival], arena.runs)
            arena.report.add(13, data.name, f"{label} {share:.1%}", ours, rival, 3, len(queries))


def threads(arena: Arena) -> None:
    def run(count: int) -> None:
        lakevec.configure(threads=count)
        search(arena.table(), arena.data.queries)

    run(2)
    entries = [Entry(f"lakevec, {count} thread(s)", partial(run, count)) for count in (2, 1)]
    race(entries, 3 * arena.runs)
    lakevec.configure(threads=arena.threads)
    arena.report.add(
        16, arena.data.name, "two threads", entries[0], entries[1], 1.8, len(arena.truth)
    )


def splits(arena: Arena) -> None:
    """What it costs to go through encoded splits, alone and with candidates passed as bytes."""
    # Both sides must search the same payloads. Row 22 has the splits of a table-wide index.
    table = arena.load("split", buckets=4, options={"lakevec.table-wide-index": False})
    queries = arena.data.queries
    table.delete(range(0, len(arena.data.vectors), 100))
    worker, plan = lakevec.Worker(table.info().path, table.schema_json), table.plan()

    def in_steps() -> None:
        shortlist = worker.shortlist(plan, K)
        halves = (plan[:2], plan[2:])
        found = [worker.candidates(half, queries, K, shortlist=shortlist) for half in halves]
        worker.fetch(plan, queries, lakevec.merge(found), K, columns=["id"])

    entries = [
        Entry("lakevec, local", partial(table.search, queries, K, columns=["id"])),
        Entry("lakevec, splits", partial(worker.search, plan, queries, K, columns=["id"])),
        Entry("lakevec, two workers and a merge", in_steps),
    ]
    race(entries, 1)
    race(entries, 3 * arena.runs)
    add = partial(arena.report.add, 17, arena.data.name, queries=len(queries))
    add("splits", entries[1], entries[0], 1 / 1.05)
    add("two workers", entries[2], entries[0], None)


ROWS: dict[int, Callable[[Arena], None]] = {
    1: best_faiss,
    2: same_kind,
    3: rabitq,
    4: same_bytes,
    5: diskann,
    7: exact,
    12: after_upserts,
    13: filters,
    16: threads,
    17: splits,
}
