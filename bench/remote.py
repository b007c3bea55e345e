"""Measures queries on S3 with 30 ms added to each request, on a server of its own on loopback."""

import argparse
import multiprocessing
import os
import time
from multiprocessing.sharedctypes import Synchronized
from typing import Any

import numpy as np

import corpus
import lakevec
from measure import seconds
from s3_server import S3Server, round_trips

PLACE = "s3://lake/items"
DELAY = 0.03
COLUMNS = ["id", "name"]
UPSERT_ROWS = 1000
SPAWN = multiprocessing.get_context("spawn")


def first_query(server: S3Server, query: corpus.Matrix) -> None:
    server.log.clear()
    taken = seconds(
        lambda: lakevec.open(PLACE, storage_options=server.options).search(query, columns=COLUMNS)
    )
    log = list(server.log)
    info = lakevec.open(PLACE, storage_options=server.options).info()
    stored = sum(level.bytes + level.index_bytes for level in info.levels)
    print(
        f"First query, {len(info.levels)} levels: {round_trips(log)} round trips, "
        f"{len(log)} requests, "
        f"{sum(request.sent for request in log) / stored:.1%} "
        f"of {stored / 1e6:.0f} MB, {taken:.2f} s"
    )


def write(name: str, options: dict[str, Any], end: float, writes: "Synchronized[int]") -> None:
    data, random = corpus.load(name), np.random.default_rng(1)
    table = lakevec.open(PLACE, storage_options=options)
    while time.monotonic() < end:
        keys, donors = (random.choice(len(data.vectors), UPSERT_ROWS, replace=False) for _ in "kd")
        table.upsert(data.rows(keys, donors))
        writes.value += 1


def serve(name: str, options: dict[str, Any], staleness: float, first: int, end: float) -> None:
    """In a process of its own, since the server holds this one's interpreter."""
    queries = corpus.load(name).queries[first:]
    table = lakevec.open(PLACE, storage_options=options, max_staleness=staleness)
    table.warm()
    times: list[float] = []
    while time.monotonic() < end:
        times.append(seconds(table.search, queries[len(times)], columns=COLUMNS))
        time.sleep(0.03)
    p50, p99 = np.percentile(times, [50, 99]) * 1000
    print(
        f"Beside a writer, max_staleness {staleness} s: p50 {p50:.1f} ms, "
        f"p99 {p99:.1f} ms, {len(times)} queries"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="sift")
    parser.add_argument("--seconds", type=float, default=120)
    arguments = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    data = corpus.load(arguments.data)
    with S3Server(remember=True) as server:
        options = server.options
        loading = seconds(
            lakevec.create, PLACE, data.parquet, metric=data.metric, storage_options=options
        )
        print(f"Load: {loading:.1f} s")
        server.delay = DELAY
        for query in data.queries[:3]:
            first_query(server, query)

        for staleness in (0, 3600):
            table = lakevec.open(PLACE, storage_options=options, max_staleness=staleness)
            warming = seconds(table.warm)
            server.log.clear()
            times = [seconds(table.search, query, columns=COLUMNS) for query in data.queries[3:103]]
            print(
                f"Warm after {warming:.1f} s, max_staleness {staleness} s: "
                f"{len(server.log) / 100} requests "
                f"a query, p50 {np.median(times) * 1000:.1f} ms"
            )
        del table

        writes, end = SPAWN.Value("q", 0), time.monotonic() + arguments.seconds
        jobs = [
            SPAWN.Process(target=write, args=(arguments.data, options, end, writes)),
            SPAWN.Process(target=serve, args=(arguments.data, options, 0, 200, end)),
            SPAWN.Process(target=serve, args=(arguments.data, options, 5, 4000, end)),
        ]
        for job in jobs:
            job.start()
        for job in jobs:
            job.join()
        print(
            f"The writer made {writes.value} upserts of {UPSERT_ROWS} rows, with their compactions"
        )
        for query in data.queries[:3]:
            first_query(server, query)


if __name__ == "__main__":
    main()
