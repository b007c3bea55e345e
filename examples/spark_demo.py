"""Labels 10,000 pictures by their nearest rows in a Paimon table, with one join in Spark SQL.

Usage: spark_demo.py JAR FOLDER. The table is left in the folder.
"""

import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import fashion_mnist
import lakevec

ACCURACY = """
WITH guesses AS (
  SELECT p.label, mode(n.label) AS guess
  FROM pictures p,
  LATERAL (SELECT label FROM vector_search('shop.items', 'embedding', p.pixels, 5)) n
  GROUP BY p.id, p.label
)
SELECT label, round(avg(int(guess = label)), 2) AS accuracy
FROM guesses GROUP BY label ORDER BY label
"""


def pictures(part: str, vector: str) -> pa.Table:
    images = fashion_mnist.images(part)
    vectors = pa.FixedSizeListArray.from_arrays(images.ravel(), images.shape[1])
    return pa.table(
        {"id": np.arange(len(images)), "label": fashion_mnist.labels(part), vector: vectors}
    )


def main() -> None:
    jar, folder = sys.argv[1], Path(sys.argv[2]).absolute()
    items = folder / "shop.db/items"
    shutil.rmtree(items, ignore_errors=True)
    table = lakevec.create(items, pictures("train", "embedding"), metric="l2", buckets=4)
    pq.write_table(pictures("t10k", "pixels"), folder / "pictures.parquet")

    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.jars", jar)
        .config("spark.sql.extensions", "lakevec.spark.Extension")
        .config("spark.lakevec.catalog.spark_catalog.warehouse", str(folder))
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    spark.read.parquet(str(folder / "pictures.parquet")).createOrReplaceTempView("pictures")
    print(ACCURACY)
    start = time.perf_counter()
    spark.sql(ACCURACY).show()
    print(f"Spark {spark.version} took {time.perf_counter() - start:.1f} s, warm-up included.")

    deleted = table.delete(where="label = 'shirt'").rows
    print(f"\nAfter a delete of the {deleted:,} shirts, which are easily taken for other things:")
    spark.sql(ACCURACY).show()
    spark.stop()


if __name__ == "__main__":
    main()
