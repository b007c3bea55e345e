"""A real Flink job with default options, beside `maintain --follow` and lakevec's writes."""

import random
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import lakevec
from oracle import claim

BUILD = Path(__file__).parents[3] / "build/interop-flink"
MARKER = 1000  # Each of the job's batches sets this key to its step, to show that it has landed.
DDL = """CREATE TABLE lake.db.t (
  id BIGINT, n BIGINT, embedding ARRAY<FLOAT>, PRIMARY KEY (id) NOT ENFORCED
) WITH ('bucket' = '2', 'deletion-vectors.enabled' = '{}')"""


def rows(values):
    return [{"id": key, "n": n, "embedding": [float(key), 1.0]} for key, n in values.items()]


def contents(table):
    found = [(row["id"], row["n"]) for row in table.to_arrow().to_pylist()]
    assert len(found) == len(dict(found))
    return dict(found)


def java_command(*arguments):
    classpath = f"{BUILD / 'classes'}:{(BUILD / 'classpath').read_text()}"
    return ["java", "-cp", classpath, "lakevec.interop.FlinkJob", *arguments]


def read_with_flink(path):
    output = subprocess.check_output(java_command("read", path.parent.parent), text=True)
    return sorted(tuple(map(int, line.split("="))) for line in output.split())


@contextmanager
def flink(path, *statements):
    """Gives a function that sends the job a batch, and waits until lakevec sees it."""
    command = java_command("write", path.parent.parent, *statements)
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as job:

        def write(step, written, removed=()):
            changes = [f"{key}={n}" for key, n in (written | {MARKER: step}).items()]
            print(*changes, *(f"-{key}" for key in removed), file=job.stdin, flush=True)
            deadline = time.monotonic() + 120
            while (
                not (path / "snapshot/LATEST").exists()
                or contents(lakevec.open(path)).get(MARKER) != step
            ):
                assert job.poll() is None, "the job failed"
                assert time.monotonic() < deadline
                time.sleep(0.05)

        try:
            yield write
        except BaseException:
            job.kill()
            raise
    assert job.returncode == 0


@contextmanager
def maintained(path):
    command = ["lakevec", "maintain", path, "--follow"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGTERM)
        log, warnings = process.communicate()
    assert (process.returncode, warnings) == (0, "")
    assert "published" in log


@pytest.mark.parametrize("deletion_vectors", ["true", "false"])
@pytest.mark.parametrize("origin", ["created", "claimed"])
def test_random_turns_end_as_the_model(path, origin, deletion_vectors):
    model = dict.fromkeys(range(200), 0)
    if origin == "created":
        index = "ivf-sq" if deletion_vectors == "true" else "none"
        options = {"deletion-vectors.enabled": deletion_vectors}
        table = lakevec.create(path, rows(model), "id", index=index, buckets=2, options=options)
    else:
        with flink(path, "CREATE DATABASE lake.db", DDL.format(deletion_vectors)) as write:
            write(0, model)
            table = lakevec.open(path)
            with pytest.raises(lakevec.UnsupportedError, match="does not own"):
                table.delete([1])
        claim(table)

    chance = random.Random(f"{origin} {deletion_vectors}")
    with maintained(path), flink(path) as write:
        for step in range(1, 61):
            keys = chance.sample(range(40), chance.randint(2, 12))
            written, removed = dict.fromkeys(keys[::2], step), keys[1::2]
            if step % 2 == 1 or chance.random() < 0.3:
                write(step, written, removed)
                written[MARKER] = step
            else:
                table.upsert(rows(written))
                table.delete(removed)
            model = {key: n for key, n in (model | written).items() if key not in removed}
            assert contents(table) == model
    assert table.verify().problems == []
    assert read_with_flink(path) == sorted(model.items())
