"""Loads, changes and searches tables of several shapes, each under a memory limit that it exceeds.

It reports the most memory that was the process's own. Pages of mapped files are the system's cache.
It fails if a step takes more than 1.25 times the limit.
"""

import argparse
import collections
import contextlib
import multiprocessing
import re
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

import corpus
import lakevec

MOST_OF_LIMIT = 1.25
MIB = 2**20
rng = np.random.default_rng(0)


def own_bytes() -> int:
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class Meter:
    """Sets the limit, and measures steps beyond the memory that the process has until then."""

    def __init__(self, limit_mib: int) -> None:
        lakevec.configure(memory_limit=limit_mib * MIB)
        self.limit = limit_mib * MIB
        self.before = own_bytes()
        self.worst = 0.0

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        peak, done = own_bytes(), threading.Event()

        def watch() -> None:
            nonlocal peak
            while not done.wait(0.005):
                peak = max(peak, own_bytes())

        watcher = threading.Thread(target=watch)
        watcher.start()
        start = time.process_time()
        try:
            yield
        finally:
            done.set()
            watcher.join()
        used = peak - self.before
        self.worst = max(self.worst, used / self.limit)
        print(
            f"  {name:34}{time.process_time() - start:7.1f} s of CPU{used / MIB:7.0f} MiB"
            f"{used / self.limit:6.2f} of the limit",
            flush=True,
        )


def vectors(rows: int, dimension: int = 16) -> npt.NDArray[np.float32]:
    return rng.standard_normal((rows, dimension), dtype=np.float32)


def drain(batches: Iterable[object]) -> None:
    collections.deque(batches, maxlen=0)


def texts(rows: int, length: int) -> Callable[[], Iterator[dict[str, Any]]]:
    """Returns a source of rows with `length` bytes of text, whose words follow Zipf's law."""
    words = [rng.integers(97, 123, 7, dtype=np.uint8).tobytes().decode() for _ in range(50_000)]
    pool = " ".join(words[rank % len(words)] for rank in rng.zipf(1.2, 500_000))
    step = max(1, MIB // length)

    def batches() -> Iterator[dict[str, Any]]:
        for first in range(0, rows, step):
            ids = np.arange(first, min(rows, first + step))
            starts = rng.integers(0, len(pool) - length, len(ids))
            text = [pool[start : start + length] for start in starts]
            yield {"id": ids, "part": ids % 2, "text": text, "embedding": vectors(len(ids))}

    return batches


def wide_rows(folder: str, limit_mib: int) -> Meter:
    """50,000 rows with 20 KB of text each."""
    rows = 50_000
    source, ids = texts(rows, 20_000), rng.choice(rows, 200, replace=False)
    meter = Meter(limit_mib)
    with meter.step("load"):
        table = lakevec.create(folder, source())
    with meter.step("get 200 rows"):
        table.get(ids)
    with meter.step("search, k=200"):
        table.search(vectors(1), k=200)
    with meter.step("filter on the text"):
        table.search(vectors(1), where="text LIKE 'a%'")
    with meter.step("scan"):
        drain(table.scan())
    with meter.step("join 2,000 rows"):
        drain(table.join({"v": vectors(2000)}, on="v"))
    with meter.step("update 200 rows"):
        table.update({"id": ids, "part": ids % 2})
    with meter.step("update all by key"):
        table.update({"id": np.arange(rows), "part": np.ones(rows, np.int64)})
    with meter.step("update all by filter"):
        table.update(set={"part": "id % 2"}, where="part = 1")
    with meter.step("replace_where"):
        table.upsert(source(), replace_where="part = 0")
    with meter.step("compact"):
        table.compact(full=True)
    return meter


def wide_text_index(folder: str, limit_mib: int) -> Meter:
    """20,000 rows with 20 KB of text each, under a text index."""
    source = texts(20_000, 20_000)
    queries = [text[:60] for text in next(source())["text"]]
    meter = Meter(limit_mib)
    with meter.step("load"):
        table = lakevec.create(folder, source())
    with meter.step("add_text_index"):
        table.add_text_index("text")
    with meter.step("search by keywords"):
        drain(table.search(text=query) for query in queries)
    with meter.step("upsert all"):
        table.upsert(source())
    return meter


def long_texts(folder: str, limit_mib: int) -> Meter:
    """50 rows with 100 KB of text each, which a join repeats."""
    table = lakevec.create(folder, texts(50, 100_000)())
    meter = Meter(limit_mib)
    with meter.step("join 5,000 rows"):
        drain(table.join({"v": vectors(5000)}, on="v"))
    return meter


def many_columns(folder: str, limit_mib: int) -> Meter:
    """50,000 rows of 1,000 numbers."""
    rows, step = 50_000, 500

    def source() -> Iterator[dict[str, Any]]:
        for first in range(0, rows, step):
            numbers = {f"c{c}": rng.integers(0, 10**6, step) for c in range(1000)}
            yield {"id": np.arange(first, first + step), **numbers, "embedding": vectors(step)}

    meter = Meter(limit_mib)
    with meter.step("load"):
        table = lakevec.create(folder, source())
    with meter.step("get 200 rows"):
        table.get(rng.choice(rows, 200, replace=False))
    with meter.step("scan"):
        drain(table.scan())
    with meter.step("update one cell"):
        table.update({"id": [1], "c1": [1]})
    with meter.step("update all by key"):
        table.update({"id": np.arange(rows), "c1": np.arange(rows)})
    with meter.step("compact"):
        table.compact(full=True)
    return meter


def narrow_rows(rows: int, dimension: int) -> Iterator[dict[str, Any]]:
    for first in range(0, rows, 5000):
        ids = np.arange(first, first + 5000)
        yield {"id": ids, "part": ids % 1000, "embedding": vectors(len(ids), dimension)}


def many_buckets(folder: str, limit_mib: int) -> Meter:
    """500,000 rows of 128 dimensions in 1,024 buckets."""
    rows = 500_000
    meter = Meter(limit_mib)
    with meter.step("load"):
        table = lakevec.create(folder, narrow_rows(rows, 128), buckets=1024)
    with meter.step("search, 200 queries"):
        table.search(vectors(200, 128))
    with meter.step("upsert 10,000 rows"):
        table.upsert(narrow_rows(10_000, 128))
    with meter.step("scan"):
        drain(table.scan())
    with meter.step("compact"):
        table.compact(full=True)
    return meter


def many_filters(folder: str, limit_mib: int) -> Meter:
    """1,000,000 rows in 256 buckets, searched under a new filter each time."""
    rows = 1_000_000
    keys = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(5100)]
    meter = Meter(limit_mib)
    with meter.step("load"):
        table = lakevec.create(folder, narrow_rows(rows, 16), buckets=256)
    with meter.step("300 ranges"):
        drain(table.search(vectors(1), where="part < ?", params=[n]) for n in range(1, 301))
    with meter.step("100 computed conditions"):
        drain(table.count(where=f"(id + part) % {n} = 0") for n in range(2, 102))
    with meter.step("100 lists of 5,000 keys"):
        for _ in range(100):
            table.search(vectors(1), where="id IN ?", params=[rng.choice(rows, 5000).tolist()])
    with meter.step("100 lists of 5,000 texts"):
        for first in range(100):
            wanted = keys[first : first + 5000]
            table.search(vectors(1), where="CAST(id AS STRING) IN ?", params=[wanted])
    return meter


def duplicates(folder: str, limit_mib: int) -> Meter:
    """10,000 rows, of which 1,500 and then 4,000 are copies of one."""
    embedding = vectors(10_000)
    meter = Meter(limit_mib)
    embedding[:1500] = embedding[0]
    table = lakevec.create(folder, {"id": np.arange(10_000), "embedding": embedding})
    with meter.step("1.1M pairs"):
        table.duplicates(1e-5)
    embedding[:4000] = embedding[0]
    table.upsert({"id": np.arange(10_000), "embedding": embedding})
    with meter.step("8M pairs, or a refusal"), contextlib.suppress(lakevec.OutOfMemoryError):
        table.duplicates(1e-5)
    return meter


def tenfold(folder: str, limit_mib: int, name: str) -> Meter:
    """Ten times a data set: with sift, 10M rows of 128 dimensions."""
    data = corpus.load(name)
    rows = 10 * len(data.vectors)
    changes = data.rows(np.arange(0, rows, 100), np.arange(rows // 100))
    meter = Meter(limit_mib)
    with meter.step("load"):
        table = lakevec.create(folder, data.tenfold(), metric=data.metric, expected_rows=rows)
    with meter.step("upsert 1% of the rows"):
        table.upsert(changes)
    with meter.step("compact"):
        table.compact(full=True)
    with meter.step(f"search, {len(data.queries):,} queries"):
        table.search(data.queries)
    with meter.step("recall"):
        print(f"  recall is {table.recall(data.queries[:200]):.3f}")
    return meter


# Each shape's limit in MiB.
LIMITS: dict[Callable[..., Meter], int] = {
    wide_rows: 128,
    wide_text_index: 128,
    long_texts: 128,
    many_columns: 128,
    many_buckets: 128,
    many_filters: 128,
    duplicates: 128,
    tenfold: 1024,
}
SHAPES = {shape.__name__: shape for shape in LIMITS}


def run(name: str, arguments: argparse.Namespace) -> None:
    shape = SHAPES[name]
    limit_mib = arguments.limit or LIMITS[shape]
    print(f"{name}, under {limit_mib} MiB. {shape.__doc__}", flush=True)
    pa.table({"id": [0]})  # This imports pandas, if it is installed, whose memory must not count.
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        meter = shape(folder, limit_mib, *([arguments.data] if shape is tenfold else []))
    sys.exit(meter.worst > MOST_OF_LIMIT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--limit", type=int, help="in MiB, instead of each shape's own")
    parser.add_argument("--data", default="sift", help="the data set of tenfold")
    parser.add_argument("--folder", default="build", help="where the tables go, about 12 GB")
    arguments = parser.parse_args()
    failed = []
    for name in arguments.shapes:
        # Each shape has a fresh process, which holds nothing from the one before.
        process = multiprocessing.get_context("spawn").Process(target=run, args=(name, arguments))
        process.start()
        process.join()
        if process.exitcode != 0:
            failed.append(name)
    if failed:
        sys.exit(f"failed, or took over {MOST_OF_LIMIT} times the limit: {', '.join(failed)}")


if __name__ == "__main__":
    main()
