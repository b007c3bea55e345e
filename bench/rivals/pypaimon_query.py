"""Prints pypaimon's median seconds for one query, with its rows, and the ids that it found.

It runs in the peers' environment, since pypaimon needs an old pyarrow.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from pypaimon import CatalogFactory


def main(table_path: str, queries_path: str, nprobe: str) -> None:
    path = Path(table_path)
    catalog = CatalogFactory.create({"warehouse": str(path.parent.parent)})
    table = catalog.get_table(f"{path.parent.stem}.{path.name}")
    seconds, found = [], []
    for query in np.load(queries_path).tolist():
        start = time.perf_counter()
        search = table.new_vector_search_builder().with_vector_column("embedding").with_limit(10)
        hits = search.with_query_vector(query).with_option("ivf.nprobe", nprobe).execute_local()
        builder = table.new_read_builder().with_projection(["id", "name"])
        splits = builder.new_scan().with_global_index_result(hits).plan().splits()
        found.append(builder.new_read().to_arrow(splits)["id"].to_pylist())
        seconds.append(time.perf_counter() - start)
    print(json.dumps([statistics.median(seconds[1:]), found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
