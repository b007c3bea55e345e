"""Loads Fashion-MNIST into a Paimon table, searches it, changes it and searches again.

Usage: demo.py FOLDER. The table and a picture of some neighbours are left there.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from PIL import Image, ImageDraw

import fashion_mnist
import lakevec

K = 10
Matrix = npt.NDArray[np.float32]


def recall(hits: pa.Table, truth: pa.Table) -> float:
    found, wanted = (table["id"].to_numpy().reshape(-1, K) for table in (hits, truth))
    return float((found[:, :, None] == wanted[:, None, :]).any(axis=1).mean())


def timed_search(table: lakevec.Table, queries: Matrix, exact: bool) -> pa.Table:
    start = time.perf_counter()
    hits = table.search(queries, K, columns=["id"], exact=exact)
    seconds = time.perf_counter() - start
    name = "exact" if exact else "indexed"
    print(f"  {name:8}{seconds:7.2f} s {len(queries) / seconds:10,.0f} queries/s")
    return hits


def show_nearest(table: lakevec.Table, query: Matrix) -> list[int]:
    hits = table.search(query, k=3).to_pylist()
    for hit in hits:
        print(f"  id {hit['id']:<7}{hit['label']:10} at distance {hit['_distance']:,.0f}")
    return [hit["id"] for hit in hits]


def draw_neighbours(table: lakevec.Table, queries: Matrix, path: Path) -> None:
    """Each row has a query, and then its neighbours as the table returns them."""
    side, pitch, top, gap = 2 * fashion_mnist.SIDE, 62, 22, 18
    picture = Image.new("L", (pitch * (K + 1) + gap + 6, top + pitch * len(queries)), "white")
    pen = ImageDraw.Draw(picture)
    pen.text((6, 4), "query", font_size=13)
    pen.text((6 + pitch + gap, 4), f"its {K} nearest rows", font_size=13)
    for row, query in enumerate(queries):
        neighbours = table.search(query, K, columns=["embedding"])["embedding"].to_pylist()
        for column, pixels in enumerate([query, *neighbours]):
            shades = 255 - np.array(pixels, np.uint8).reshape(fashion_mnist.SIDE, -1)
            corner = (6 + column * pitch + (gap if column else 0), top + row * pitch)
            picture.paste(Image.fromarray(shades).resize((side, side)), corner)
    picture.save(path, optimize=True)


def main() -> None:
    folder = Path(sys.argv[1])
    shutil.rmtree(folder / "fashion", ignore_errors=True)
    vectors, queries = fashion_mnist.images("train"), fashion_mnist.images("t10k")
    rows = {
        "id": np.arange(len(vectors)),
        "label": fashion_mnist.labels("train"),
        "embedding": vectors,
    }

    start = time.perf_counter()
    table = lakevec.create(folder / "fashion", rows, "id", "embedding", metric="l2")
    print(f"Loaded and indexed {len(table):,} images in {time.perf_counter() - start:.1f} s.")

    settings = lakevec.configure()
    print(f"\nSearching for {len(queries):,} others ({settings.threads} threads, {settings.simd}):")
    hits = timed_search(table, queries, exact=False)
    truth = timed_search(table, queries, exact=True)
    print(f"  recall@{K} against the exact search: {recall(hits, truth):.3f}")
    draw_neighbours(table, queries[[0, 2, 4, 8, 13, 18]], folder / "neighbours.png")

    print("\nThe nearest rows to the first of them:")
    nearest = show_nearest(table, queries[0])

    table.upsert({"id": [70_000], "label": ["new boot"], "embedding": queries[:1]})
    print("After an upsert of that very image as id 70000:")
    show_nearest(table, queries[0])

    table.delete([70_000, nearest[0]])
    print(f"After a delete of ids 70000 and {nearest[0]}:")
    show_nearest(table, queries[0])

    print(f"\nThe picture is {folder / 'neighbours.png'}. The table is a Paimon table; try:")
    print(f"  {Path(sys.executable).with_name('lakevec')} info {folder / 'fashion'}")


if __name__ == "__main__":
    main()
