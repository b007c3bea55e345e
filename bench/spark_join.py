"""A join in Spark under both plans, beside `Table.join` on the same cores and a cross join.

Fails if a plan's rows differ from those of `Table.join`.
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import spark_partition_id

import corpus
import lakevec
from measure import K, seconds

SHOPS = 4
BUCKETS = 4
INPUT_FILES = 16
SCORE = "__paimon_search_score"
PLANS = {"query plan": "false", "group plan": "true"}
DISTRIBUTED = "spark.paimon.vector-search.lateral-join.distributed.enabled"
CROSS_JOIN = f"""
SELECT uid, id FROM (
  SELECT /*+ BROADCAST(u) */ uid, id, row_number() OVER (PARTITION BY uid ORDER BY
    aggregate(zip_with(taste, embedding, (a, b) -> (a - b) * (a - b)), 0f, (a, b) -> a + b)
  ) AS place
  FROM items CROSS JOIN (SELECT * FROM users WHERE uid < 2) u
) WHERE place <= {K}
"""


def make_table(data: corpus.Dataset, path: Path) -> lakevec.Table:
    keys = np.arange(len(data.vectors))
    rows = data.rows(keys).append_column("shop", pa.array(keys % SHOPS))
    table = lakevec.create(
        path, rows, ["id", "shop"], metric=data.metric, partition_by="shop", buckets=BUCKETS
    )
    table.delete(where="luck < 0.05")
    return table


def save_users(data: corpus.Dataset, count: int, folder: Path) -> None:
    """The data set's queries in turns, each time with other noise."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number, uids in enumerate(np.array_split(np.arange(count), INPUT_FILES)):
        noise = random.normal(0, 0.05 * data.queries.std(), (len(uids), data.dim))
        vectors = (data.queries[uids % len(data.queries)] + noise).astype(np.float32)
        taste = pa.FixedSizeListArray.from_arrays(vectors.ravel(), data.dim)
        users = pa.table({"uid": uids, "taste": taste})
        pq.write_table(users, folder / f"{number}.parquet", use_dictionary=False)


def drain(make: Callable[[], DataFrame]) -> None:
    make().write.format("noop").mode("overwrite").save()


def in_turns(works: dict[str, Callable[[], object]], runs: int) -> dict[str, float]:
    """Median seconds."""
    rounds = [[seconds(work) for work in works.values()] for _ in range(runs)]
    return dict(zip(works, map(statistics.median, zip(*rounds, strict=True)), strict=True))


class Contest:
    def __init__(self, spark: SparkSession, data: corpus.Dataset, count: int, folder: Path) -> None:
        self.spark, self.count, self.folder = spark, count, folder
        self.table = make_table(data, folder / "items")
        save_users(data, count, folder / "users")

    def local(self) -> pa.Table:
        hits = self.table.join(self.folder / "users", "taste", K, columns=["id", SCORE])
        return hits.read_all().select(["uid", "id", SCORE])

    def session(self, settings: dict[str, str]) -> SparkSession:
        session = self.spark.newSession()
        for key, value in settings.items():
            session.conf.set(key, value)
        session.read.parquet(str(self.folder / "users")).createOrReplaceTempView("users")
        return session

    def join(self, settings: dict[str, str]) -> DataFrame:
        search = f"vector_search('{self.folder}/items', 'embedding', u.taste, {K})"
        return self.session(settings).sql(
            f"SELECT uid, n.* FROM users u, LATERAL (SELECT id, {SCORE} FROM {search}) n"
        )

    def check_rows(self) -> None:
        """Also warms the JVM and the caches."""
        order = [("uid", "ascending"), ("id", "ascending")]
        expected = self.local().sort_by(order)
        for name, flag in PLANS.items():
            hits = self.join({DISTRIBUTED: flag}).withColumn("task", spark_partition_id())
            hits.write.parquet(str(self.folder / flag))
            found = pq.read_table(self.folder / flag).sort_by(order)
            if found.columns[:3] != expected.columns:
                sys.exit(f"The rows of the {name} differ from those of Table.join.")
            loads = np.bincount(found["task"].to_numpy())
            print(
                f"{name}: the {len(found):,} rows of Table.join, from {len(loads)} tasks;",
                f"the busiest has {loads.max() / loads.mean():.2f} times the mean",
            )

    def time_plans(self, small_cache: str, runs: int) -> None:
        small = {"spark.lakevec.executor.memory": small_cache}
        works: dict[str, Callable[[], object]] = {"Table.join": self.local}
        for title, settings in {
            "automatic": {},
            "set": {DISTRIBUTED: "true"},
            f"{small_cache} of memory, automatic": small,
            f"{small_cache} of memory, set": small | {DISTRIBUTED: "false"},
        }.items():
            plan = self.join(settings)._jdf.queryExecution().executedPlan().toString()
            name = f"{title}: {' '.join(re.findall(r'(?:query|group) plan|G=[0-9]+', plan))}"
            works[name] = partial(drain, partial(self.join, settings))
        times = in_turns(works, runs)
        for name, time in times.items():
            share = times["Table.join"] / time
            print(f"{name:44}{time:7.1f} s {self.count / time:9,.0f} queries/s {share:6.0%}")

    def time_cross_join(self) -> None:
        rows = self.table.to_arrow(["id", "embedding"])
        pq.write_table(rows, self.folder / "items.parquet", row_group_size=65536)
        session = self.session({})
        session.read.parquet(str(self.folder / "items.parquet")).createOrReplaceTempView("items")
        time = seconds(session.sql(CROSS_JOIN).collect)
        print(f"A cross join and top-K, for 2 queries: {time:.1f} s, {2 / time:.2f} queries/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jar")
    parser.add_argument("--data", default="sift")
    parser.add_argument("--queries", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--small-cache", default="64m", help="to be less than the index")
    parser.add_argument("--batch-size", default="4096", help="Paimon's default is 256")
    arguments = parser.parse_args()
    spark = (
        SparkSession.builder.master(f"local[{lakevec.configure().threads}]")
        .config("spark.jars", arguments.jar)
        .config("spark.sql.extensions", "lakevec.spark.Extension")
        .config("spark.paimon.vector-search.lateral-join.batch-size", arguments.batch_size)
        .config("spark.driver.memory", "2g")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    with tempfile.TemporaryDirectory() as folder:
        contest = Contest(spark, corpus.load(arguments.data), arguments.queries, Path(folder))
        spark.sparkContext.setLogLevel("ERROR")
        contest.check_rows()
        contest.time_plans(arguments.small_cache, arguments.runs)
        contest.time_cross_join()
    spark.stop()


if __name__ == "__main__":
    main()
