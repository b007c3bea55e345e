"""Batch search at recall@10 of 0.95: lakevec end to end, against Faiss IVF flat in memory.

Both get the same list counts to choose from, and for each the fewest probes that reach the recall.
Each then runs at its fastest setting, in turns, with equal threads. lakevec is timed through
Table.search on a committed table, returning keys.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

# These pin OpenBLAS to old kernels on some machines, which would slow Faiss.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import faiss  # noqa: E402
import numpy as np  # noqa: E402
import numpy.typing as npt  # noqa: E402

import fashion_mnist  # noqa: E402
import lakevec  # noqa: E402

K = 10
RECALL = 0.95
LIST_COUNTS = (256, 512, 1024, 2048, 4096)

Matrix = npt.NDArray[np.float32]
Ids = npt.NDArray[np.int64]
Search = Callable[[int | None], Ids]  # From the number of probes.


@dataclass
class Setting:
    name: str
    lists: int
    nprobe: int | None
    recall: float
    build_seconds: float
    search: Search
    seconds: list[float] = field(default_factory=list)

    def run(self) -> None:
        start = time.perf_counter()
        self.search(self.nprobe)
        self.seconds.append(time.perf_counter() - start)


@dataclass
class Data:
    vectors: Matrix
    queries: Matrix
    truth: Ids

    def recall(self, found: Ids) -> float:
        return float((found[:, :, None] == self.truth[:, None, :]).any(axis=1).mean())


def load(rotate: bool) -> Data:
    vectors, queries = fashion_mnist.images("train"), fashion_mnist.images("t10k")
    if rotate:
        dim = vectors.shape[1]
        rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(dim, dim)))[0]
        vectors, queries = ((x @ rotation).astype(np.float32) for x in (vectors, queries))
    return Data(vectors, queries, faiss.knn(queries, vectors, K)[1])


def narrowest(data: Data, name: str, lists: int, seconds: float, search: Search) -> Setting:
    nprobe = 1
    while (recall := data.recall(search(nprobe))) < RECALL:
        nprobe += 1
    return Setting(name, lists, nprobe, recall, seconds, search)


def search_faiss(index: Any, queries: Matrix, nprobe: int | None) -> Ids:
    index.nprobe = nprobe
    return np.asarray(index.search(queries, K)[1])


def faiss_settings(data: Data) -> Iterator[Setting]:
    dim = data.vectors.shape[1]
    for lists in LIST_COUNTS:
        start = time.perf_counter()
        index: Any = faiss.index_factory(dim, f"IVF{lists},Flat")
        index.cp.min_points_per_centroid = 1  # Only silences a warning.
        index.train(data.vectors)
        index.add(data.vectors)
        seconds = time.perf_counter() - start
        search = partial(search_faiss, index, data.queries)
        yield narrowest(data, "Faiss IVF flat", lists, seconds, search)


def search_lakevec(table: lakevec.Table, queries: Matrix, nprobe: int | None) -> Ids:
    hits = table.search(queries, K, columns=["id"], nprobe=nprobe)
    return np.asarray(hits["id"].to_numpy()).reshape(-1, K)


def build_lakevec(data: Data, path: Path, **index: Any) -> tuple[int, float, Search]:
    rows = {"id": np.arange(len(data.vectors)), "embedding": data.vectors}
    start = time.perf_counter()
    table = lakevec.create(path, rows, metric="l2", **index)
    seconds = time.perf_counter() - start
    return table.info().levels[0].lists, seconds, partial(search_lakevec, table, data.queries)


def lakevec_settings(data: Data, folder: Path, index: str) -> Iterator[Setting]:
    for lists in LIST_COUNTS:
        path = folder / f"{index}-{lists}"
        built = build_lakevec(data, path, index=index, index_options={"nlist": lists})
        yield narrowest(data, f"lakevec {index}", *built)


def fastest(settings: Iterator[Setting]) -> Setting:
    def trial(setting: Setting) -> float:
        for _ in range(3):
            setting.run()
        best = min(setting.seconds)
        setting.seconds.clear()
        print(f"  {setting.name}, {setting.lists} lists, {setting.nprobe} probes: {best:.3f} s")
        return best

    return min(settings, key=trial)


def report(settings: list[Setting], queries: int) -> None:
    print(f"\n{'':18}lists probes recall  build s  queries/s (slowest to fastest)   ratio")
    rival = statistics.median(settings[0].seconds)
    for s in settings:
        median = statistics.median(s.seconds)
        spread = f"({queries / max(s.seconds):,.0f} to {queries / min(s.seconds):,.0f})"
        print(
            f"{s.name:18}{s.lists:5} {s.nprobe or 'auto':>6} {s.recall:6.3f} {s.build_seconds:8.1f}"
            f" {queries / median:10,.0f} {spread:22}{rival / median:5.1f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=lakevec.configure().threads)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--rotate", action="store_true", help="so that no value is a whole number")
    arguments = parser.parse_args()
    faiss.omp_set_num_threads(arguments.threads)
    simd = lakevec.configure(threads=arguments.threads).simd
    print(
        f"lakevec {lakevec.__version__} ({simd}) and Faiss {faiss.__version__} "
        f"({faiss.SIMDConfig.get_level_name()}), {arguments.threads} threads each"
    )

    data = load(arguments.rotate)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        settings = [fastest(faiss_settings(data))]
        settings += [fastest(lakevec_settings(data, folder, i)) for i in ("ivf-flat", "ivf-sq")]
        lists, seconds, search = build_lakevec(data, folder / "defaults")
        recall = data.recall(search(None))
        settings.append(Setting("lakevec defaults", lists, None, recall, seconds, search))
        for _ in range(arguments.runs):
            for setting in settings:
                setting.run()
        report(settings, len(data.queries))


if __name__ == "__main__":
    main()
