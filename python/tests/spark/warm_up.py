"""A job that loads the classes which Spark's tests need, for the Makefile to archive."""

import tempfile

from pyspark.sql import SparkSession

spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
with tempfile.TemporaryDirectory() as folder:
    rows = spark.range(100).selectExpr("id", "id % 7 AS g", "array(float(id)) AS v")
    rows.write.parquet(f"{folder}/rows")
    spark.read.parquet(f"{folder}/rows").createOrReplaceTempView("rows")
    spark.sql(
        "SELECT * FROM rows a, LATERAL (SELECT max(id) FROM rows b WHERE b.g = a.g) ORDER BY id"
    ).collect()
