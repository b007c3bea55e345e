"""Kills writers and races them, and compares the table with a model.

Usage: stress.py [--kills N] [--seconds S] [kill] [disk] [s3]. test_stress.py runs a short form.
"""

import argparse
import multiprocessing
import os
import random
import signal
import tempfile
import time
import uuid
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import count

import numpy as np

import lakevec
from s3_server import LOSE_REPLY, S3Server, failure

FORK = multiprocessing.get_context("fork")
KEYS = 3600
TOGETHER = range(KEYS, KEYS + 6)  # Every upsert adds one to each of these.
PROCESSES, THREADS = 3, 2  # Of writers. The threads of a process share commits.
WRITERS, READERS = PROCESSES * THREADS, 2

# Sums, so that a write that is lost or applied twice shows for ever.
OPTIONS = {
    "merge-engine": "aggregation",
    "fields.n.aggregate-function": "sum",
    "aggregation.remove-record-on-delete": "true",
    "lakevec.write-merge-size": "4 kb",  # So that both kinds of background merge run.
    "lakevec.merge-delay": "200 ms",
}


def vectors(keys):
    """Those of TOGETHER are the nearest to the origin."""
    keys = np.asarray(keys)
    return np.sin(np.outer(keys, np.arange(1, 9))) + 10 * (keys < KEYS)[:, None]


def ones(keys):
    words = ["together" if key in TOGETHER else f"key{key}" for key in keys]
    return {"id": list(keys), "n": [1] * len(keys), "word": words, "embedding": vectors(keys)}


def start(place, buckets, options, storage=None):
    keys = [*range(KEYS), *TOGETHER]
    lakevec.create(
        place,
        ones(keys),
        metric="l2",
        buckets=buckets,
        options=OPTIONS | options,
        storage_options=storage,
    ).add_text_index("word")
    return Counter(keys)


def contents(table):
    rows = table.to_arrow(["id", "n"]).to_pydict()
    found = Counter(dict(zip(rows["id"], rows["n"], strict=True)))
    assert len(found) == len(rows["id"]), "a key is there twice"
    return found


class Step:
    """One operation, which follows from its number."""

    def __init__(self, number, deletable):
        chance = random.Random(number)
        self.commit_id = str(number)
        self.kind = chance.choices(["upsert", "delete", "compact"], [12, 4, 1])[0]
        choices = deletable if self.kind == "delete" else [*range(KEYS // 2), *deletable]
        self.keys = chance.sample(choices, chance.randint(1, 40))
        if self.kind == "upsert":
            self.keys += TOGETHER

    def run(self, table):
        if self.kind == "upsert":
            table.upsert(ones(self.keys), commit_id=self.commit_id)
        elif self.kind == "delete":
            table.delete(self.keys, commit_id=self.commit_id)
        else:
            table.compact(full=True)

    def applied_to(self, model):
        if self.kind == "delete":
            return Counter({key: n for key, n in model.items() if key not in self.keys})
        return model + Counter(self.keys if self.kind == "upsert" else [])


def _write_until_killed(place, first, acknowledgements):
    table = lakevec.open(place)
    for number in count(first):
        Step(number, range(KEYS // 2, KEYS)).run(table)
        os.write(acknowledgements, b".")


def kill(place, kills):
    """Each child starts by repeating the write that the last one died in."""
    model = start(place, 3, {"snapshot.num-retained.min": 6, "snapshot.num-retained.max": 6})
    chance, done, landed, longest = random.Random(0), 0, 0, 0.1
    for round in range(kills):
        listening, speaking = os.pipe()
        child = FORK.Process(target=_write_until_killed, args=(place, done, speaking))
        child.start()
        os.close(speaking)
        time.sleep(chance.uniform(0, longest))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL
        with open(listening, "rb") as acknowledgements:
            steps = len(acknowledgements.read())
        # However slow the machine, about half of the children get beyond their first step.
        longest *= 0.8 if steps else 1.25
        for _ in range(steps):
            model, done = Step(done, range(KEYS // 2, KEYS)).applied_to(model), done + 1
        table = lakevec.open(place)
        found = contents(table)
        assert found in (model, Step(done, range(KEYS // 2, KEYS)).applied_to(model)), (
            f"kill {round}"
        )
        assert table.verify().problems == [], f"kill {round}"
        key = chance.choice([key for key in found if key < KEYS])
        assert table.search(text=f"key{key}", k=1)["id"].to_pylist() == [key], f"kill {round}"
        landed += found != model or table.info().unpublished_files > 0
        if round % 20 == 19:
            table.expire(orphans_older_than=timedelta(0))
    assert done > 0
    return f"{kills} kills, {done} acknowledged steps, {landed} kills after a write had landed"


def _steps_of(writer):
    own = range(KEYS // 2 + writer, KEYS, WRITERS)  # Only it changes these.
    return (Step(number, own) for number in count(writer, WRITERS))


def _write(table, end, writer, counts):
    for step in _steps_of(writer):
        if time.monotonic() > end:
            return
        try:
            step.run(table)
        except lakevec.OutcomeUnknownError:
            step.run(table)
        counts[writer] += 1


def _read(table, end, slot, counts):
    least = 0
    while time.monotonic() < end:
        if counts[slot] % 2:
            hits = table.search(text="together", k=100).to_pydict()
        else:
            hits = table.search(np.zeros(8), k=len(TOGETHER), recall=0.999).to_pydict()
        assert sorted(hits["id"]) == list(TOGETHER)
        assert least <= min(hits["n"]) == max(hits["n"]), "a batch shows in part, or has gone"
        least = hits["n"][0]
        counts[slot] += 1
        time.sleep(0.02)


def _keep_up(table, end, slot, counts):
    while time.monotonic() < end:
        table.compact(full=True)
        table.expire(orphans_older_than=timedelta(minutes=2))
        counts[slot] += 1
        time.sleep(1)


def race(place, seconds, storage=None):
    retained = f"{min(10, seconds / 3):.0f} s"
    model = start(place, 2, {"snapshot.time-retained": retained}, storage)
    jobs = [_write] * WRITERS + [_read] * READERS + [_keep_up]
    counts, end = FORK.Array("q", len(jobs)), time.monotonic() + seconds

    def run(slots):
        warnings.simplefilter("error", lakevec.LakevecWarning)
        staleness = 0.5 if slots == [WRITERS] else None
        table = lakevec.open(place, storage_options=storage, max_staleness=staleness)
        with ThreadPoolExecutor(len(slots)) as pool:
            list(pool.map(lambda slot: jobs[slot](table, end, slot, counts), slots))

    groups = [list(range(first, first + THREADS)) for first in range(0, WRITERS, THREADS)]
    groups += [[slot] for slot in range(WRITERS, len(jobs))]
    children = [FORK.Process(target=run, args=[slots]) for slots in groups]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * len(children)
    assert min(counts) > 0
    for writer in range(WRITERS):
        for _, step in zip(range(counts[writer]), _steps_of(writer), strict=False):
            model = step.applied_to(model)
    table = lakevec.open(place, storage_options=storage)
    assert contents(table) == model
    assert table.verify().problems == []
    steps, searches = counts[:WRITERS], counts[WRITERS:-1]
    return f"steps of each writer {steps}, searches {searches}, upkeeps {counts[-1]}"


def race_on_s3(server, seconds):
    faults = [failure(503, "SlowDown"), LOSE_REPLY]
    server.meddle = lambda request: random.choice(faults) if random.random() < 0.01 else None
    return race(f"s3://lake/{uuid.uuid4().hex}", seconds, server.options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("parts", nargs="*", default=["kill", "disk", "s3"])
    arguments = parser.parse_args()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with tempfile.TemporaryDirectory() as folder:
        if "kill" in arguments.parts:
            print(kill(f"{folder}/killed", arguments.kills), flush=True)
        if "disk" in arguments.parts:
            print("on disk:", race(f"{folder}/raced", arguments.seconds), flush=True)
    if "s3" in arguments.parts:
        with S3Server() as server:
            print("on S3:", race_on_s3(server, arguments.seconds))
