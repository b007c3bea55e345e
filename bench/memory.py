"""Loads, changes, compacts and searches ten times a data set under a memory limit.

It reports the most memory that was the process's own. Pages of mapped files are the system's cache.
"""

import argparse
import re
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import corpus
import lakevec


def own_bytes() -> int:
    return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def measure(name: str, work: Callable[[], object], before: int) -> None:
    peak, done = 0, threading.Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.005):
            peak = max(peak, own_bytes())

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        work()
    finally:
        done.set()
        watcher.join()
    print(
        f"{name}: {time.perf_counter() - start:.0f} s, {(peak - before) / 2**20:.0f} MiB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="sift")
    parser.add_argument("--limit", default="2 GiB")
    arguments = parser.parse_args()
    data = corpus.load(arguments.data)
    changes = data.rows(
        np.arange(0, 10 * len(data.vectors), 100), np.arange(len(data.vectors) // 10)
    )
    lakevec.configure(memory_limit=arguments.limit)
    before = own_bytes()  # The interpreter, and the vectors that the rows are made from.
    with tempfile.TemporaryDirectory(dir=data.folder) as folder:
        rows = 10 * len(data.vectors)
        measure(
            "load",
            lambda: lakevec.create(folder, data.tenfold(), metric=data.metric, expected_rows=rows),
            before,
        )
        table = lakevec.open(folder)
        measure("upsert", lambda: table.upsert(changes), before)
        measure("compact", lambda: table.compact(full=True), before)
        measure("search", lambda: table.search(data.queries), before)
        measure("recall", lambda: print(f"recall {table.recall(data.queries[:200]):.3f}"), before)


if __name__ == "__main__":
    main()
