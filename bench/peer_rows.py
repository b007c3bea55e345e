"""The rows that set lakevec, with no settings, beside the fastest peer and beside itself."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

import corpus
import lakevec
from arena import Arena, search
from contest import Entry, Searcher, fastest, race
from corpus import Ids, Matrix
from measure import K, nearest, recall
from rivals import faiss_indexes, scann_index, symphony_graph

SINGLE_QUERIES = 1000
UNLIKE_QUERIES = {"glosses": ("words", "sentences"), "glosses-768": ("words-768", "sentences-768")}
LAYOUTS = (("8 buckets", 1, 8, 0.75), ("30 partitions of 2 buckets", 30, 2, 0.5))


def _in_batches(size: int, find: Callable[..., Ids], queries: Matrix, *more: int) -> Ids:
    starts = range(0, len(queries), size)
    return np.concatenate([find(queries[at : at + size], *more) for at in starts])


def _peers(arena: Arena) -> Iterator[Searcher]:
    yield from symphony_graph.searchers(arena.data, arena.threads, arena.thorough)
    for kind in faiss_indexes.KINDS:
        yield from arena.faiss.searchers(kind)
    try:
        yield from scann_index.searchers(arena.data, arena.threads)
    except ImportError as error:
        print(f"ScaNN does not run here: {error}")


def _unset(name: str, table: lakevec.Table, size: int, queries: Matrix, truth: Ids) -> Entry:
    work = partial(_in_batches, size, partial(search, table), queries)
    return Entry(name, work, recall(work(), truth))


def _against_fastest(
    arena: Arena,
    row: int,
    what: str,
    size: int,
    queries: Matrix,
    truth: Ids,
    must: float,
    kind: str = "own",
) -> None:
    """The peers are swept for just these queries and this size of batch."""
    peers = (
        replace(peer, search=partial(_in_batches, size, peer.search)) for peer in _peers(arena)
    )
    sweep = arena.sweep(kind, size if size < len(queries) else None)
    rival = fastest(peers, queries, truth, sweep)[1]
    ours = _unset("lakevec, no settings", arena.table(), size, queries, truth)
    race([ours, rival], arena.runs)
    arena.report.add(row, arena.data.name, what, ours, rival, must, len(queries))


def large_batch(arena: Arena) -> None:
    queries = arena.data.queries
    _against_fastest(arena, 18, "one batch", len(queries), queries, arena.truth, 1.25)


def small_batches(arena: Arena) -> None:
    _against_fastest(arena, 19, "batches of 32", 32, arena.data.queries, arena.truth, 0.6)


def single_queries(arena: Arena) -> None:
    few = slice(SINGLE_QUERIES)
    _against_fastest(arena, 20, "one query", 1, arena.data.queries[few], arena.truth[few], 0.4)


def unlike_queries(arena: Arena) -> None:
    for name in UNLIKE_QUERIES.get(arena.data.name, ()):
        queries = corpus.load(name).queries
        _against_fastest(
            arena, 21, name, len(queries), queries, nearest(arena.data, queries, K), 1, name
        )


def _as_a_task(name: str, table: lakevec.Table, queries: Matrix) -> Entry:
    """Searches the splits that Spark would plan, as one of its tasks does."""
    worker = lakevec.Worker(table.info().path, table.schema_json)
    work = partial(worker.search, table.plan(by_bucket=False), queries, K, columns=["id"])
    work()
    return Entry(f"lakevec, {name}", work)


def many_buckets(arena: Arena) -> None:
    data = arena.data
    keys = np.arange(len(data.vectors))
    for name, partitions, buckets, must in LAYOUTS:
        table = lakevec.create(
            arena.fresh("many"),
            data.rows(keys).append_column("day", [keys % partitions]),
            ["id", "day"],
            metric=data.metric,
            buckets=buckets,
            partition_by="day" if partitions > 1 else None,
        )
        for what, size, count in (
            ("one batch", len(data.queries), None),
            ("one query", 1, SINGLE_QUERIES),
        ):
            case = (size, data.queries[:count], arena.truth[:count])
            entries = [
                _unset(f"lakevec, {name}", table, *case),
                _unset("lakevec, one bucket", arena.table(), *case),
            ]
            race(entries, arena.runs)
            arena.report.add(
                22, data.name, f"{name}, {what}", entries[0], entries[1], must, len(case[1])
            )
        entries = [
            _as_a_task(name, table, data.queries),
            _as_a_task("one bucket", arena.table(), data.queries),
        ]
        race(entries, arena.runs)
        what = f"{name}, one batch through splits"
        arena.report.add(22, data.name, what, entries[0], entries[1], must, len(data.queries))


ROWS: dict[int, Callable[[Arena], None]] = {
    18: large_batch,
    19: small_batches,
    20: single_queries,
    21: unlike_queries,
    22: many_buckets,
}
