"""A side index on a table that Java writes with its default options, beside lakevec's own table.

It measures searches, the same with too little memory for the column, and what a small commit costs.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import corpus
import lakevec
from corpus import Dataset, Ids
from measure import K, nearest, recall, seconds

INTEROP = Path(__file__).parents[1] / "build/interop"
LOAD_COMMITS = 10
SMALL_COMMIT_ROWS = 1000
SINGLE_QUERIES = 1000


class JavaJob:
    """A long-lived Java writer of a new table."""

    def __init__(self, path: Path) -> None:
        self.path = path
        classpath = f"{INTEROP / 'classes'}:{(INTEROP / 'classpath').read_text()}"
        command = ["java", "-Xmx3g", "-cp", classpath, "lakevec.interop.Driver"]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        columns = {"id": "BIGINT", "embedding": {"type": "ARRAY", "element": "FLOAT"}}
        self._ask("create", columns=columns, primary_key=["id"])

    def _ask(self, action: str, **more: Any) -> None:
        assert self._process.stdin
        assert self._process.stdout
        request = {"action": action, "path": str(self.path), "options": {}} | more
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        if error := json.loads(self._process.stdout.readline()).get("error"):
            raise RuntimeError(error)

    def upsert(self, data: Dataset, ids: Ids) -> None:
        file = self.path.with_suffix(".floats")
        data.vectors[ids].tofile(file)
        self._ask("job writes", ids=ids.tolist(), vectors=str(file))

    def stop(self) -> None:
        self._ask("job stops")
        self._process.communicate()


def in_turns(runs: int, *works: Callable[[], object]) -> list[float]:
    """The median seconds of each, after a turn that warms them."""
    turns = [[seconds(work) for work in works] for _ in range(runs + 1)]
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]


def apart(runs: int, *works: Callable[[], object]) -> list[float]:
    """The same for works that would evict each other's data. Spilling takes a few turns."""
    return [statistics.median([seconds(work) for _ in range(runs + 3)][3:]) for work in works]


def compare_searches(
    data: Dataset,
    side: lakevec.Table,
    own: lakevec.Table,
    medians: Callable[..., list[float]],
) -> str:
    def batch(table: lakevec.Table) -> Callable[[], object]:
        return lambda: table.search(data.queries, K, columns=["id"])

    def singly(table: lakevec.Table) -> Callable[[], object]:
        return lambda: [table.search(q, K, columns=["id"]) for q in data.queries[:SINGLE_QUERIES]]

    batch_side, batch_own = medians(batch(side), batch(own))
    one_side, one_own = medians(singly(side), singly(own))
    return (
        f"batch {len(data.queries) / batch_side:,.0f}/s, {batch_own / batch_side:.2f}x of our own; "
        f"one query {1e6 * one_side / SINGLE_QUERIES:.0f} us, {one_own / one_side:.2f}x"
    )


def measure_small_commits(data: Dataset, job: JavaJob, side: lakevec.Table, runs: int) -> str:
    """Each commit rewrites random keys. The medians leave out Java's rare large compactions."""
    random = np.random.default_rng(0)
    searches, refreshes = [], []
    for _ in range(2 * runs + 1):
        job.upsert(data, random.choice(len(data.vectors), SMALL_COMMIT_ROWS, replace=False))
        searches.append(seconds(side.search, data.queries[0], K, columns=["id"]))
        refreshes.append(seconds(side.maintain))
    return (
        f"the first search {1e3 * statistics.median(searches):.1f} ms, "
        f"a refresh {1e3 * statistics.median(refreshes):.0f} ms "
        f"(at most {1e3 * max(refreshes):.0f})"
    )


def measure(data: Dataset, folder: Path, runs: int) -> None:
    rows = len(data.vectors)
    job = JavaJob(folder / "java")
    for ids in np.array_split(np.random.default_rng(0).permutation(rows), LOAD_COMMITS):
        job.upsert(data, ids)
    side = lakevec.open(job.path, index_dir=folder / "side")
    built = seconds(side.add_index, metric=data.metric)
    own = lakevec.create(folder / "own", data.vectors, metric=data.metric)
    queries = data.queries[:SINGLE_QUERIES]
    found = side.search(queries, K, columns=["id"])["id"].to_numpy().reshape(-1, K)
    reached = recall(found, nearest(data, queries, K))
    print(f"{data.name}, {rows:,} rows: built in {built:.1f} s, recall {reached:.3f}")
    print("  searches:", compare_searches(data, side, own, partial(in_turns, runs)), flush=True)
    print("  after a small commit:", measure_small_commits(data, job, side, runs), flush=True)
    job.stop()

    usual = lakevec.configure().memory_limit
    lakevec.configure(memory_limit=data.vectors.nbytes * 3 // 4)
    print(
        "  with memory for 3/4 of the column:",
        compare_searches(data, side, own, partial(apart, runs)),
    )
    lakevec.configure(memory_limit=usual)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["glosses", "sift-rotated"])
    parser.add_argument("--rows", type=int, help="use only the first rows of each data set")
    parser.add_argument("--runs", type=int, default=5, help="of each side, in turns")
    arguments = parser.parse_args()
    for name in arguments.data:
        data = corpus.load(name)
        with tempfile.TemporaryDirectory(dir=data.folder) as folder:
            some = replace(data, vectors=data.vectors[: arguments.rows])
            measure(some, Path(folder), arguments.runs)


if __name__ == "__main__":
    main()
