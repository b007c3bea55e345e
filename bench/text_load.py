"""Loads CSV and JSON Lines at two sizes, a factor of ten apart, and reports time and memory."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

_DIMENSION = 128
_DISTINCT = 1000


def write(file: Path, rows: int) -> None:
    vectors = np.random.default_rng(0).normal(size=(_DISTINCT, _DIMENSION)).round(6).tolist()
    texts = [json.dumps(vector) for vector in vectors]
    csv = file.suffix == ".csv"
    line = '{0},item {0},"{1}"\n' if csv else '{{"id":{0},"name":"item {0}","embedding":{1}}}\n'
    with file.open("w") as out:
        out.write("id,name,embedding\n" if csv else "")
        out.writelines(line.format(row, texts[row % _DISTINCT]) for row in range(rows))


def load(file: Path, limit: str) -> tuple[float, int]:
    """Seconds, and the peak resident bytes, mapped files included."""
    start = time.perf_counter()
    command = ["lakevec", "create", f"{file}.table", str(file), "--index", "none"]
    with subprocess.Popen([*command, "--memory-limit", limit], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"{file} did not load")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--limit", default="256 MiB")
    arguments = parser.parse_args()
    for suffix in ("csv", "jsonl"):
        for rows in (arguments.rows, 10 * arguments.rows):
            with tempfile.TemporaryDirectory() as folder:
                file = Path(folder, f"rows.{suffix}")
                write(file, rows)
                seconds, peak = load(file, arguments.limit)
                size = file.stat().st_size
                print(f"{suffix}, {size / 1e6:.0f} MB: {seconds:.1f} s, {peak / 2**20:.0f} MiB")


if __name__ == "__main__":
    main()
