"""Beside Paimon's real extension and catalog, on two executors and under Kryo.

Only the 4.0 line runs these, since Paimon's jars for the others do not resolve. Paimon's own
`vector_search` reads indexes with the ivf-flat plug-in of interop/. Only its lateral form is used,
since in this jar the plain form calls a method that Spark 4.0 lacks.
"""

import numpy as np
import pytest
from sparks import (
    EXTENSION,
    KRYO,
    PLANS,
    QUERIES,
    SCORE,
    SECRET,
    Shop,
    define_users,
    expected,
    lateral,
    literal,
    open_vault,
    plan_of,
    rows,
    session_with,
    use_plan,
)

import lakevec
from oracle import clustered, distances

PAIMONS = "org.apache.paimon.spark.extensions.PaimonSparkSessionExtensions"
MASTER = "local-cluster[2,1,2048]"
SETTINGS = KRYO | {"spark.sql.extensions": f"{PAIMONS},{EXTENSION}"}
EVERY_LIST = "map('ivf.nprobe', '999')"


def use_catalog(spark, warehouse):
    spark.conf.set("spark.sql.catalog.lake", "org.apache.paimon.spark.SparkCatalog")
    spark.conf.set("spark.sql.catalog.lake.warehouse", str(warehouse))


def is_lakevecs(query):
    return "SearchJoin" in plan_of(query)


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    """The table lake.db.t, with an index that both engines read. It is not to be changed."""
    return Shop(tmp_path_factory.mktemp("lake") / "db.db/t", 9000, buckets=2, index="ivf-flat")


def test_the_hits_and_scores_are_those_of_paimons_own_search(spark, flat, tmp_path):
    use_catalog(spark, flat.path.parents[1])
    define_users(spark, tmp_path, QUERIES[:4])
    for sql in (
        lateral("lake.db.t", options=EVERY_LIST),
        lateral("lake.db.t", options="NULL", where="stock < 3"),
        lateral(
            "lake.db.t", options=EVERY_LIST, tail="WHERE stock > 80", select=f"id, {SCORE}, stock"
        ),
    ):
        answers = []
        for enabled in (True, False):
            spark.conf.set("spark.lakevec.enabled", str(enabled))
            query = spark.sql(sql)
            answers.append(sorted(map(tuple, query.collect())))
            assert is_lakevecs(query) == enabled
        ours, paimons = answers
        assert [hit[:2] for hit in ours] == [hit[:2] for hit in paimons] != []
        assert [hit[2] for hit in ours] == pytest.approx([hit[2] for hit in paimons], rel=1e-5)


@pytest.mark.parametrize("order", [1, -1])
def test_a_search_goes_to_paimon_only_if_lakevec_cannot_serve_it(cluster, flat, tmp_path, order):
    spark = session_with(cluster, [PAIMONS, EXTENSION][::order])
    use_catalog(spark, flat.path.parents[1])
    define_users(spark, tmp_path, QUERIES[:1])
    assert is_lakevecs(spark.sql(lateral("lake.db.t")))
    with pytest.raises(Exception, match="not the name of a plain table"):
        spark.sql(lateral("lake.db.`t$ro`").replace("vector_search", "lakevec_search"))

    spark.conf.set("spark.paimon.scan.bucket", "1")
    handed = spark.sql(lateral("lake.db.t"))
    assert not is_lakevecs(handed)
    in_bucket = {row.id for row in spark.sql("SELECT id FROM lake.db.t").collect()}
    found = {row.id for row in handed.collect()}
    assert len(found) == 10
    assert found <= in_bucket
    assert not {hit[1] for hit in expected(flat.table, QUERIES[:1])} <= in_bucket
    with pytest.raises(Exception, match=r"the option scan\.bucket is set"):
        spark.sql(lateral(flat.path))


def test_every_function_reads_through_the_catalogs_file_io(spark, tmp_path):
    Shop(tmp_path / "db.db/t", 6000, buckets=1, index="none")
    use_catalog(spark, f"vault://store{tmp_path}")
    open_vault(spark, SECRET)
    build = "SELECT * FROM lakevec_index('lake.db.t', 'embedding', 'segment_rows=3000')"
    assert spark.sql(build).first().built_segments > 1
    table = lakevec.open(tmp_path / "db.db/t")
    table.add_text_index("name")
    # The catalog has kept the key, so a read that succeeds from now on went through its FileIO.
    open_vault(spark, "made-up-wrong-secret")

    define_users(spark, tmp_path)
    for plan in PLANS:
        use_plan(spark, plan)
        query = spark.sql(lateral("lake.db.t", options=EVERY_LIST))
        assert rows(query) == expected(table, nprobe=999)
        assert f"{plan} plan" in plan_of(query)
        assert SECRET not in query._jdf.queryExecution().toString()

    name = table.to_arrow(["name"])["name"][0].as_py()
    match = f"""'{{"match": {{"query": "{name}"}}}}'"""
    by_vector = f"named_struct('field', 'embedding', 'query_vector', {literal(QUERIES[0])})"
    by_text = f"named_struct('column', 'name', 'query', {match})"
    for call, queries in [
        (f"full_text_search('lake.db.t', 'name', {match}, 10)", None),
        (f"hybrid_search('lake.db.t', array({by_vector}), array({by_text}), 10)", QUERIES[0]),
    ]:
        found = [row.id for row in spark.sql(f"SELECT id FROM {call}").collect()]
        assert found == table.search(queries, text=name)["id"].to_pylist() != []


def test_a_table_that_paimon_writes_is_searched_as_paimon_scans_it(spark, tmp_path):
    use_catalog(spark, tmp_path)
    spark.sql("CREATE DATABASE lake.db")
    spark.sql(
        "CREATE TABLE lake.db.t (id BIGINT, embedding ARRAY<FLOAT>)"
        " TBLPROPERTIES ('primary-key' = 'id', 'bucket' = '2')"
    )
    for seed in (1, 2):
        define_users(spark, tmp_path, clustered(300 // seed, seed=seed))
        spark.sql("INSERT INTO lake.db.t SELECT * FROM users")

    def checked_hits():
        ids, vectors = map(np.array, zip(*spark.table("lake.db.t").collect(), strict=True))
        nearest = ids[np.argsort(distances("l2", QUERIES[:1], vectors)[0])[:10]].tolist()
        for table in ("lake.db.t", tmp_path / "db.db/t"):
            call = f"vector_search('{table}', 'embedding', {literal(QUERIES[0])}, 10, 'metric=l2')"
            assert [row.id for row in spark.sql(f"SELECT id FROM {call}").collect()] == nearest
        return nearest

    latest = checked_hits()
    spark.sql("ALTER TABLE lake.db.t SET TBLPROPERTIES ('scan.snapshot-id' = '1')")
    assert checked_hits() != latest
