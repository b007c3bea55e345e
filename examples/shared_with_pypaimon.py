"""lakevec and pypaimon take turns to write one table, and each reads and searches the other's rows.

Only one program may compact a table. lakevec owns this one, so it compacts for both.
The rows are made up, with random vectors. It needs `pip install pypaimon`.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pypaimon import CatalogFactory

import lakevec

ROWS, DIMENSION = 10_000, 32


def write(table: Any, rows: pa.Table) -> None:
    builder = table.new_batch_write_builder()
    writer = builder.new_write()
    writer.write_arrow(rows)
    builder.new_commit().commit(writer.prepare_commit())
    writer.close()


def count(table: Any) -> int:
    builder = table.new_read_builder()
    return len(builder.new_read().to_arrow(builder.new_scan().plan().splits()))


def nearest(table: Any, query: list[float]) -> str:
    search = table.new_vector_search_builder().with_vector_column("embedding")
    hits = search.with_query_vector(query).with_limit(1).execute_local()
    builder = table.new_read_builder()
    splits = builder.new_scan().with_global_index_result(hits).plan().splits()
    return str(builder.new_read().to_arrow(splits)["name"][0])


def share(warehouse: Path) -> None:
    vectors = np.random.default_rng(0).normal(size=(ROWS, DIMENSION))
    rows = {"id": range(ROWS), "name": [f"item {n}" for n in range(ROWS)], "embedding": vectors}
    query = vectors[7].tolist()

    # A Paimon catalog keeps the table shop.items in this folder.
    ours = lakevec.create(warehouse / "shop.db" / "items", rows, metric="l2")
    theirs = CatalogFactory.create({"warehouse": str(warehouse)}).get_table("shop.items")

    def compare(step: str) -> None:
        print(step)
        print(f"  lakevec:  {len(ours):,} rows; nearest: {ours.search(query, k=1)['name'][0]}")
        print(f"  pypaimon: {count(theirs):,} rows; nearest: {nearest(theirs, query)}")

    compare("lakevec made the table.")

    changes = [
        {"id": 7, "name": "item 7, renamed", "embedding": query},
        {"id": ROWS, "name": "a new item", "embedding": (vectors[7] + 0.1).tolist()},
    ]
    write(theirs, pa.Table.from_pylist(changes, ours.schema))
    print("pypaimon changed one row and added one, which no reader sees before a compaction.")
    print(f"  files that wait for it: {ours.info().unpublished_files}")

    ours.maintain()
    compare("lakevec maintained the table, which published and indexed them.")

    ours.delete([7])
    compare("lakevec deleted item 7.")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as warehouse:
        share(Path(warehouse))


if __name__ == "__main__":
    main()
