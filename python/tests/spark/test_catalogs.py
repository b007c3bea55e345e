"""Finding tables and their files, and living beside Paimon's extension."""

import subprocess

import numpy as np
import pytest
from pyspark.sql import SparkSession
from sparks import (
    EXTENSION,
    INSIDE,
    JARS,
    LINE,
    PLANS,
    QUERIES,
    SECRET,
    Shop,
    define_users,
    expected,
    lateral,
    literal,
    open_vault,
    plan_of,
    probes,
    rows,
    session_with,
    use_plan,
    use_stand_in_catalog,
)

import lakevec
from oracle import items, set_options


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


def test_a_jar_refuses_any_other_line_of_spark(spark):
    jvm, own = spark._jvm, LINE.removeprefix("spark-")
    for other in {"3.5", "4.0", "4.1"} - {own}:
        urls = spark.sparkContext._gateway.new_array(jvm.java.net.URL, 1)
        urls[0] = jvm.java.net.URL((JARS / f"lakevec-spark-{other}.jar").as_uri())
        loader = jvm.java.net.URLClassLoader(urls)  # Its parent has only Spark.
        message = f"is for Spark {other}, and cannot run on Spark {spark.version};"
        with pytest.raises(Exception, match=message):
            probes(spark).applyExtension(loader)
    for version in ("4.2.1", f"{own}0.0"):
        with pytest.raises(
            Exception, match=f"is for Spark {own}, and cannot run on Spark {version}"
        ):
            jvm.lakevec.spark.SparkLine.check(version)
    jvm.lakevec.spark.SparkLine.check(f"{own}.0-vendor-1")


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
    spark.conf.set(
        "spark.lakevec.overlap-reads", "false"
    )  # So that the threads that compute also read.
    for threads in (1, 3):
        table = lakevec.create(tmp_path / str(threads), items(range(30_000)))
        if threads > 1:
            spark.conf.set("spark.lakevec.task.threads", str(threads))
        query = spark.sql(lateral(f"vault://store{tmp_path}/{threads}"))
        plan_of(query)  # The driver reads each payload's measurements.
        probes(spark).takeIndexReaders()
        assert rows(query) == expected(table)
        assert min(threads, 2) <= probes(spark).takeIndexReaders() <= threads


@pytest.mark.parametrize("through", ["Hadoop", "FileIO"])
def test_reads_are_overlapped_and_all_made_as_the_querys_user(spark, tmp_path, through):
    table = Shop(tmp_path / "db.db/t", 4000, buckets=2).table
    define_users(spark, tmp_path, QUERIES[:1])
    use_plan(spark, "query", parallelism=1)
    name = "slow.db.t" if through == "FileIO" else f"vault://store{tmp_path}/db.db/t"

    def configure(session, **settings):
        if through == "FileIO":
            use_stand_in_catalog(session, "slow", tmp_path, **settings)
            return
        open_vault(session, SECRET)
        for key, value in settings.items():
            session.conf.set(f"fs.vault.{key}", value)

    def most_reads(overlap):
        spark.conf.set("spark.lakevec.overlap-reads", str(overlap))
        query = spark.sql(lateral(name))
        plan_of(query)
        probes(spark).takeMostReads()  # Those were the driver's.
        assert rows(query) == expected(table, QUERIES[:1])
        return probes(spark).takeMostReads()

    configure(spark, delay="5")
    assert most_reads(True) >= 4
    assert most_reads(False) == 1

    guarded = spark.newSession()
    configure(guarded, delay="5", user="ada")
    sql = f"SELECT * FROM vector_search('{name}', 'embedding', {literal(QUERIES[0])}, 1)"
    assert "SearchJoin" in probes(spark).planAs("ada", guarded._jsparkSession, sql)
    assert probes(spark).takeMostReads() > 1
    with pytest.raises(Exception, match="bob may not read"):
        probes(spark).planAs("bob", guarded._jsparkSession, sql)


def test_a_catalogs_table_is_read_through_its_own_file_io(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    for name, more in {"open": {}, "guarded": {"query-auth.enabled": "true"}}.items():
        use_stand_in_catalog(spark, name, shop.path.parents[1], **more)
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
        lakevec.create(tmp_path / "db.db" / name, items(range(20)))
        change(tmp_path / "db.db" / name)

    def first_column(spark, name, function="vector_search"):
        sql = f"SELECT * FROM {function}('db.{name}', 'embedding', {literal(QUERIES[0])}, 1)"
        return spark.sql(sql).first().__fields__[0]

    parent = session_with(cluster, [EXTENSION, f"{INSIDE}.StandInExtension"][::order])
    parent.conf.set("spark.lakevec.catalog.spark_catalog.warehouse", str(tmp_path))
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
