"""Finding tables and their files, and living beside Paimon's extension."""

import subprocess

import numpy as np
import pytest
from pyspark.sql import SparkSession
from sparks import (
    EXTENSION,
    INSIDE,
    JARS,
    PLANS,
    QUERIES,
    Shop,
    define_users,
    expected,
    lateral,
    literal,
    plan_of,
    probes,
    rows,
    use_plan,
)

import lakevec
from oracle import items, set_options

SECRET = "made-up-vault-secret"


def open_vault(spark, key):
    spark.conf.set("fs.vault.impl", f"{INSIDE}.VaultFileSystem")
    spark.conf.set("fs.vault.impl.disable.cache", "true")
    spark.conf.set("fs.vault.key", key)


def session_with(cluster, extensions):
    jvm, context = cluster._jvm, cluster._jsc.sc()
    context.conf().set("spark.sql.extensions", ",".join(extensions))
    sessions = jvm.org.apache.spark.sql.SparkSession
    sessions.clearActiveSession()
    sessions.clearDefaultSession()
    try:
        return SparkSession(cluster.sparkContext, sessions.builder().getOrCreate())
    finally:
        context.conf().set("spark.sql.extensions", EXTENSION)


def test_the_binding_works_without_spark(path, tmp_path):
    lakevec.create(path, items(range(300)))
    jars = f"{JARS}/lakevec-jni.jar:{JARS}/jni/lakevec-jni-tests.jar"
    command = ["java", "-Xcheck:jni", "-cp", jars, "lakevec.BindingCheck", path, tmp_path / "copy"]
    lines = subprocess.check_output(command, text=True).splitlines()
    copy = lakevec.open(tmp_path / "copy")
    assert len(copy) == 290
    nearest = str(copy.search(np.zeros(24), 5)["id"].to_pylist())
    second = '{"vector":"second","dimension":24,"metric":"inner_product","index":"ivf-sq"}'
    assert (
        len(lakevec.open(tmp_path / "copy", index_dir=tmp_path / "copy-side").info().side_indexes)
        == 1
    )
    search = {"text": "0/42", "weights": [1, 2], "vector": "embedding"}
    fused = str(copy.search(np.zeros(24), 5, **search)["id"].to_pylist())
    pages = copy.pages(np.zeros(24), 5, exclude=list(range(22, 300)), **search)
    paged = str([page["id"].to_pylist() for page in pages])
    assert paged.count(",") == 11
    assert lines == ["200", "10", nearest, fused, paged, second, "[]", nearest, "CORRUPT", "0"]


def test_names_resolve_without_paimon_and_options_follow_them(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    spark.conf.set("spark.lakevec.catalog.lake.warehouse", str(shop.path.parents[1]))
    spark.conf.set("spark.lakevec.catalog.spark_catalog.warehouse", f"file:{shop.path.parents[1]}")
    for name in ("lake.db.t", "`db`.t", f"file://{shop.path}"):
        assert rows(spark.sql(lateral(name))) == expected(shop.table)

    key = "spark.paimon.{}.vector-search.lateral-join.distributed.enabled"
    spark.conf.set(key.format("lake.*.*"), "true")
    spark.conf.set(key.format("*.db.other"), "maybe")
    assert "group plan" in plan_of(spark.sql(lateral("lake.db.t")))
    assert "query plan" in plan_of(spark.sql(lateral("db.t")))
    spark.conf.set(key.format("lake.db.t"), "false")
    assert "query plan" in plan_of(spark.sql(lateral("lake.db.t")))
    with pytest.raises(Exception, match=r"no catalog has the table sea\.db\.t"):
        spark.sql(lateral("sea.db.t"))


@pytest.mark.parametrize("plan", PLANS)
def test_hadoop_reads_with_a_secret_that_shows_nowhere(spark, path, tmp_path, plan, capfd):
    table = Shop(path, 4000, buckets=1).table
    define_users(spark, tmp_path)
    use_plan(spark, plan)
    open_vault(spark, "made-up-wrong-secret")
    with pytest.raises(Exception, match="access denied") as denied:
        spark.sql(lateral(f"vault://store{path}"))
    with pytest.raises(Exception, match="holds a password") as embedded:
        spark.sql(lateral(f"vault://me:{SECRET}@store{path}"))

    open_vault(spark, SECRET)
    query = spark.sql(lateral(f"vault://store{path}", where="stock > 5"))
    assert rows(query) == expected(table, where="stock > 5")
    assert probes(spark).takeIndexReaders() > 0
    query.explain("extended")
    query.explain("formatted")
    table.upsert(Shop.rows([1]))
    max(path.glob("*/*/*.parquet"), key=lambda file: file.stat().st_mtime_ns).unlink()
    with pytest.raises(Exception, match="may have expired") as missing:
        spark.sql(lateral(f"vault://store{path}", 4000)).collect()
    shown = "".join([*capfd.readouterr(), *(str(e.value) for e in (denied, embedded, missing))])
    assert "vault://store" in shown
    assert "-secret" not in shown


def test_a_task_computes_on_no_more_threads_than_it_has_cpus(spark, tmp_path):
    define_users(spark, tmp_path)
    use_plan(spark, "query", parallelism=1)
    open_vault(spark, SECRET)
    for threads in (1, 3):
        table = lakevec.create(tmp_path / str(threads), items(range(30_000)))
        if threads > 1:
            spark.conf.set("spark.lakevec.task.threads", str(threads))
        query = spark.sql(lateral(f"vault://store{tmp_path}/{threads}"))
        plan_of(query)  # The driver reads each payload's measurements.
        probes(spark).takeIndexReaders()
        assert rows(query) == expected(table)
        assert min(threads, 2) <= probes(spark).takeIndexReaders() <= threads


def test_a_catalogs_table_is_read_through_its_own_file_io(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    for name, more in {"open": {}, "guarded": {"query-auth.enabled": "true"}}.items():
        spark.conf.set(f"spark.sql.catalog.{name}", f"{INSIDE}.StandInCatalog")
        settings = {"warehouse": f"vault://store{shop.path.parents[1]}", "key": SECRET} | more
        for key, value in settings.items():
            spark.conf.set(f"spark.sql.catalog.{name}.{key}", value)
    query = spark.sql(lateral("open.db.t"))
    assert rows(query) == expected(shop.table)
    assert SECRET not in query._jdf.queryExecution().toString()
    with pytest.raises(Exception, match=r"query-auth\.enabled"):
        spark.sql(lateral("guarded.db.t"))
    with pytest.raises(Exception, match="no catalog has"):
        spark.sql(lateral("open.db.absent"))


@pytest.mark.parametrize("order", [1, -1])
def test_what_lakevec_cannot_serve_goes_to_paimon(cluster, tmp_path, order):
    changes = {
        "served": lambda path: None,
        "guarded": lambda path: set_options(path, {"query-auth.enabled": "true"}),
        "evolving": lambda path: set_options(path, {"data-evolution.enabled": "true"}),
        "vortex": lambda path: set_options(path, {"file.format": "vortex"}),
        "lumina": lambda path: set_options(
            path, {"fields.embedding.pk-vector.index.type": "lumina"}
        ),
    }
    for name, change in changes.items():
        lakevec.create(tmp_path / name, items(range(20)))
        change(tmp_path / name)

    def first_column(spark, name, function="vector_search"):
        sql = (
            f"SELECT * FROM {function}('{tmp_path / name}', 'embedding', {literal(QUERIES[0])}, 1)"
        )
        return spark.sql(sql).first().__fields__[0]

    parent = session_with(cluster, [EXTENSION, f"{INSIDE}.StandInExtension"][::order])
    assert first_column(parent, "served") == "id"
    clone = SparkSession(cluster.sparkContext, parent._jsparkSession.cloneSession())
    for spark in (parent, clone):
        assert [first_column(spark, name) for name in changes] == ["id"] + ["served_by"] * 4
        with pytest.raises(
            Exception, match="cannot serve this search: the index has the type 'lumina'"
        ):
            first_column(spark, "lumina", "lakevec_search")
    clone.conf.set("spark.lakevec.enabled", "false")
    assert first_column(clone, "served") == "served_by"
    assert first_column(clone, "served", "lakevec_search") == first_column(parent, "served") == "id"
