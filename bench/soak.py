"""A long stream of small upserts, at defaults but for a short snapshot retention.

Prints how latency, files, disk, memory and recall develop, and how often each row was written.
Fails if recall falls below its target or the table does not verify.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt

import lakevec

DIM = 128
LATENT_DIM = 16
K = 10


class Embeddings:
    """Synthetic: clusters in a few latent dimensions, as learned embeddings tend to have."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.centers = self.random.normal(size=(200, LATENT_DIM))
        self.projection = self.random.normal(size=(LATENT_DIM, DIM))

    def draw(self, rows: int) -> npt.NDArray[np.float32]:
        centers = self.centers[self.random.integers(len(self.centers), size=rows)]
        latent = centers + self.random.normal(size=centers.shape)
        noise = self.random.normal(size=(rows, DIM))
        return np.asarray(latent @ self.projection + noise, np.float32)


def process_counter(file: str, name: str) -> int:
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(name))


def measure_recall(table: lakevec.Table, queries: npt.NDArray[np.float32]) -> float:
    found, truth = (
        table.search(queries, K, exact=exact)["id"].to_numpy().reshape(-1, K)
        for exact in (False, True)
    )
    return float((found[:, :, None] == truth[:, None, :]).any(axis=1).mean())


def soak(path: Path, rows: int, upserts: int, batch: int) -> bool:
    source = Embeddings()
    queries = source.draw(1000)
    table = lakevec.create(path, source.draw(rows), options={"snapshot.time-retained": "1 s"})
    written_before = process_counter("io", "wchar")
    recalls, seconds = [], []
    print("upserts  p50 ms  p99 ms  mean ms  levels  files  disk MiB  heap MiB  recall")
    for done in range(1, upserts + 1):
        data = {
            "id": source.random.choice(rows, batch, replace=False),
            "embedding": source.draw(batch),
        }
        start = time.perf_counter()
        table.upsert(data)
        seconds.append(time.perf_counter() - start)
        if done % max(1, upserts // 10) != 0:
            continue
        recalls.append(measure_recall(table, queries))
        sizes = [file.stat().st_size for file in path.rglob("*") if file.is_file()]
        p50, p99 = np.percentile(seconds, [50, 99]) * 1000
        print(
            f"{done:7} {p50:7.1f} {p99:7.1f} {np.mean(seconds) * 1000:8.1f}"
            f" {len(table.info().levels):7} {len(sizes):6} {sum(sizes) / 2**20:9.0f}"
            f" {process_counter('status', 'RssAnon') / 1024:9.0f} {recalls[-1]:7.3f}",
            flush=True,
        )
        seconds.clear()

    written = process_counter("io", "wchar") - written_before
    amplification = written / (upserts * batch * (4 * DIM + 8))
    print(f"Write amplification: {amplification:.1f} bytes written for each byte upserted")
    problems = table.verify().problems
    print(*problems or ["The table verifies."], sep="\n")
    return not problems and len(table) == rows and min(recalls) >= 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--upserts", type=int, default=5000)
    parser.add_argument("--batch", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(
            0
            if soak(Path(folder, "table"), arguments.rows, arguments.upserts, arguments.batch)
            else 1
        )


if __name__ == "__main__":
    main()
