"""Starting Spark, and a table with its expected answers."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import lakevec
from jvms import INTEROP, SHORT_LIVED
from oracle import clustered, items

JARS = Path(__file__).parents[3] / "build/jvm"
LINE = f"spark-{os.environ['SPARK_LINE']}"
# Paimon's Spark jar holds all that its bundle does.
HAS_PAIMONS_EXTENSION = LINE == "spark-4.0"
ARTIFACT = "paimon-spark-4.0_2.13" if HAS_PAIMONS_EXTENSION else "paimon-bundle"
PAIMON = Path.home() / f".m2/repository/org/apache/paimon/{ARTIFACT}/2.1.0/{ARTIFACT}-2.1.0.jar"
# Spark's classes, which the Makefile has parsed once for every driver and executor to map.
CLASSES = Path(os.environ["SPARK_HOME"]).with_name("classes.jsa")
JAVA_OPTIONS = " ".join([*SHORT_LIVED, f"-XX:SharedArchiveFile={CLASSES}"])
EXTENSION = "lakevec.spark.Extension"
INSIDE = "org.apache.spark.sql.lakevec"
JOIN = "spark.paimon.vector-search.lateral-join."
SCORE = "__paimon_search_score"
QUERIES = clustered(60, seed=99)
PLANS = ["query", "group"]
SECRET = "made-up-vault-secret"
KRYO = {
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.registrator": "lakevec.spark.KryoRegistrator",
}
# A class that is not registered is then an error. Spark itself needs these, for Parquet's schemas.
STRICT_KRYO = KRYO | {
    "spark.kryo.registrationRequired": "true",
    "spark.kryo.classesToRegister": ",".join(
        f"org.apache.spark.sql.types.{name}" for name in ("ArrayType", "FloatType$", "LongType$")
    ),
}


def pack_index_plug_in(folder):
    """The ivf-flat plug-in of interop/, as a jar."""
    packed = shutil.make_archive(folder / "plug-in", "zip", INTEROP / "classes")
    return Path(packed).rename(folder / "plug-in.jar")


def start(master, more_settings, more_jars):
    jars = [JARS / f"lakevec-{LINE}.jar", JARS / LINE / f"lakevec-{LINE}-tests.jar", PAIMON]
    assert all(jar.exists() for jar in jars), "run make jars"
    settings = {
        "spark.master": master,
        "spark.jars": ",".join(map(str, jars + more_jars)),
        "spark.sql.extensions": EXTENSION,
        # The first session's settings stay in the JVM as defaults, so each session states these.
        "spark.serializer": "org.apache.spark.serializer.JavaSerializer",
        "spark.kryo.registrationRequired": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.default.parallelism": "6",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.session.timeZone": "UTC",
        "spark.shuffle.io.maxRetries": "0",
        "spark.driver.extraJavaOptions": JAVA_OPTIONS,
        "spark.executor.extraJavaOptions": JAVA_OPTIONS,
    }
    return SparkSession.builder.config(map=settings | more_settings).getOrCreate()


def session_with(cluster, extensions):
    jvm, context = cluster._jvm, cluster._jsc.sc()
    before = context.conf().get("spark.sql.extensions")
    context.conf().set("spark.sql.extensions", ",".join(extensions))
    sessions = jvm.org.apache.spark.sql.SparkSession
    sessions.clearActiveSession()
    sessions.clearDefaultSession()
    try:
        return SparkSession(cluster.sparkContext, sessions.builder().getOrCreate())
    finally:
        context.conf().set("spark.sql.extensions", before)


def open_vault(spark, key):
    spark.conf.set("fs.vault.impl", f"{INSIDE}.VaultFileSystem")
    spark.conf.set("fs.vault.impl.disable.cache", "true")
    spark.conf.set("fs.vault.key", key)


def use_stand_in_catalog(spark, name, warehouse, **more):
    """Only this catalog's FileIO has the vault's key."""
    spark.conf.set(f"spark.sql.catalog.{name}", f"{INSIDE}.StandInCatalog")
    for key, value in ({"warehouse": f"vault://store{warehouse}", "key": SECRET} | more).items():
        spark.conf.set(f"spark.sql.catalog.{name}.{key}", value)


def probes(spark):
    return spark._jvm.org.apache.spark.sql.lakevec.Probes


def metrics(spark, query):
    return json.loads(probes(spark).metrics(query._jdf))


def plan_of(query):
    return query._jdf.queryExecution().executedPlan().toString()


def use_plan(spark, plan, **settings):
    spark.conf.set(JOIN + "distributed.enabled", str(plan == "group"))
    for key, value in settings.items():
        name = {"groups": "distributed.max-split-groups", "batch": "batch-size"}.get(key, key)
        spark.conf.set(JOIN + name, str(value))


def save_users(folder, queries=QUERIES, files=1, **columns):
    folder.mkdir(exist_ok=True)
    taste = pa.array([None if q is None else list(q) for q in queries], pa.list_(pa.float32()))
    rows = pa.table({"uid": pa.array(range(len(queries)), pa.int64()), "taste": taste, **columns})
    for i, part in enumerate(np.array_split(np.arange(len(rows)), files)):
        pq.write_table(rows.take(part), folder / f"{i}.parquet")
    return folder


def define_users(spark, folder, *arguments, **columns):
    """Each file is one partition."""
    spark.conf.set("spark.sql.files.openCostInBytes", "128m")
    users = spark.read.parquet(str(save_users(folder / "users", *arguments, **columns)))
    users.createOrReplaceTempView("users")
    return users


def literal(vector):
    return "array({})".format(", ".join(f"{x!s}f" for x in vector))


def lateral(table, k=10, options="", where="", select=f"id, {SCORE}", join=",", tail=""):
    call = f"vector_search('{table}', 'embedding', u.taste, {k}{options and ', ' + options})"
    inner = f"SELECT {select} FROM {call} {where and 'WHERE ' + where}"
    return f"SELECT u.uid, n.* FROM users u {join} LATERAL ({inner}) n {tail}"


def rows(query):
    """By user, and for each in the order in which they came."""
    return sorted(map(tuple, query.collect()), key=lambda row: row[0])


def expected(table, queries=QUERIES, k=10, **search):
    hits = table.search(queries, k, columns=["id", SCORE], **search).drop_columns("_distance")
    return list(zip(*hits.to_pydict().values(), strict=True))


class Shop:
    """Three partitions of six buckets, with updated and deleted rows."""

    def __init__(self, path, count=24000, **arguments):
        self.path = path
        arguments = {"metric": "l2", "buckets": 6, "partition_by": "shop"} | arguments
        self.table = lakevec.create(path, self.rows(range(count)), ["id", "shop"], **arguments)
        self.table.upsert(self.rows(range(0, count, 31), seed=1))
        self.table.delete(self.rows(range(0, count, 7)))

    @staticmethod
    def rows(ids, seed=0):
        ids = np.asarray(ids)
        return items(ids, seed=seed) | {"shop": ids % 3, "stock": (ids % 100).astype("i4")}
