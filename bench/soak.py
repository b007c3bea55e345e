"""A long stream of small upserts, at defaults but for a short snapshot retention.

Prints how latency, files, disk, memory and recall develop, and how often each row was written.
Fails if one of them keeps growing, if recall falls below 0.95, or if the table does not verify.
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
CHECKS = 10
SAMPLES_PER_CHECK = 10  # Files, disk and memory swing with each merge, so they are averaged.
MAX_GROWTH = 1.2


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


def usage(path: Path) -> tuple[float, float, float]:
    """Files, and MiB of disk and of heap."""
    sizes = [file.stat().st_size for file in path.rglob("*") if file.is_file()]
    return len(sizes), sum(sizes) / 2**20, process_counter("status", "RssAnon") / 1024


def levels_off(checks: list[dict[str, float]]) -> bool:
    """Compares the last four checks with the four before, which follow the first two."""
    growth = {
        name: np.mean([c[name] for c in checks[-4:]]) / np.mean([c[name] for c in checks[-8:-4]])
        for name in ("p50 ms", "mean ms", "files", "disk MiB", "heap MiB")
    }
    print("Late over early:", ", ".join(f"{name} {ratio:.2f}" for name, ratio in growth.items()))
    return bool(max(growth.values()) <= MAX_GROWTH)


def soak(path: Path, rows: int, upserts: int, batch: int) -> bool:
    source = Embeddings()
    queries = source.draw(1000)
    table = lakevec.create(path, source.draw(rows), options={"snapshot.time-retained": "1 s"})
    written_before = process_counter("io", "wchar")
    checks: list[dict[str, float]] = []
    for share in np.array_split(np.arange(upserts), CHECKS):
        seconds, usages = [], []
        for some in np.array_split(share, SAMPLES_PER_CHECK):
            for _ in some:
                keys = source.random.choice(rows, batch, replace=False)
                data = {"id": keys, "embedding": source.draw(batch)}
                start = time.perf_counter()
                table.upsert(data)
                seconds.append(time.perf_counter() - start)
            usages.append(usage(path))
        millis = np.array([*np.percentile(seconds, [50, 99]), np.mean(seconds)]) * 1000
        check = {"upserts": float(share[-1] + 1)}
        check |= zip(("p50 ms", "p99 ms", "mean ms"), millis, strict=True)
        check |= zip(("files", "disk MiB", "heap MiB"), np.mean(usages, axis=0), strict=True)
        check["recall %"] = 100 * measure_recall(table, queries)
        if not checks:
            print(*(f"{name:>9}" for name in check))
        print(*(f"{value:9.1f}" for value in check.values()), flush=True)
        checks.append(check)

    written = process_counter("io", "wchar") - written_before
    amplification = written / (upserts * batch * (4 * DIM + 8))
    print(f"Write amplification: {amplification:.1f} bytes written for each byte upserted")
    problems = table.verify().problems
    print(*problems or ["The table verifies."], sep="\n")
    sound = not problems and len(table) == rows
    return levels_off(checks) and sound and min(check["recall %"] for check in checks) >= 95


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
