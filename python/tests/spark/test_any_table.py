"""Side indexes, ARRAY columns, append tables and data evolution, on two executors, under Kryo."""

import numpy as np
import pytest
from sparks import (
    PLANS,
    QUERIES,
    SCORE,
    SECRET,
    STRICT_KRYO,
    Shop,
    define_users,
    lateral,
    literal,
    metrics,
    open_vault,
    plan_of,
    rows,
    use_plan,
    use_stand_in_catalog,
)

import lakevec
from java.conftest import java, jvm  # noqa: F401
from java.test_java_side_index import EVOLVING, array_of
from java.test_java_side_index import rows as java_rows
from oracle import recall

MASTER = "local-cluster[2,1,2048]"
SETTINGS = STRICT_KRYO


def build(spark, table, options=""):
    call = f"lakevec_index('{table}', 'embedding'{options and f', {options!r}'})"
    return spark.sql(f"SELECT * FROM {call}").first()["built_segments"]


def assert_both_plans_give_the_splits_hits(spark, table, location, options="", where=None):
    hits = table.search_splits(table.plan(), QUERIES, columns=["id", SCORE], where=where)
    stored = table.to_arrow(["id", "embedding"], where)
    ids, vectors = stored["id"].to_numpy(), np.stack(stored["embedding"].to_numpy())
    assert recall(hits, "l2", QUERIES, ids, vectors) >= 0.95
    wanted = list(zip(*hits.drop_columns("_distance").to_pydict().values(), strict=True))
    for plan in PLANS:
        use_plan(spark, plan)
        query = spark.sql(lateral(location, options=options and repr(options), where=where or ""))
        assert rows(query) == wanted
        assert f"{plan} plan" in plan_of(query)
    return metrics(spark, query)


@pytest.mark.parametrize("kind", ["defaults", "append", "data evolution"])
def test_javas_tables_are_indexed_and_searched(spark, path, tmp_path, java, kind):  # noqa: F811
    define_users(spark, tmp_path)
    evolves = kind == "data evolution"
    columns = {"id": "BIGINT", "day": "INT", "embedding": array_of("FLOAT")}
    java(
        "create",
        EVOLVING if evolves else {},
        columns=columns,
        primary_key=["id"] if kind == "defaults" else [],
    )
    assert rows(spark.sql(lateral(path))) == []
    for first in range(0, 12_000, 4000):
        java("job writes", rows=java_rows(range(first, first + 4000), first))
    side = tmp_path / "side"
    table = lakevec.open(path, index_dir=side)
    if evolves:
        java("index row range", first=0, last=4999)
        java("index row range", first=5000, last=9999)
        assert assert_both_plans_give_the_splits_hits(spark, table, path)["groups"] == 3
    else:
        search = f"vector_search('{path}', 'embedding', {literal(QUERIES[0])}, 5, 'metric=l2')"
        nearest = table.search(QUERIES[0], 5, metric="l2")["id"].to_pylist()
        assert [row.id for row in spark.sql(f"SELECT id FROM {search}").collect()] == nearest

    assert build(spark, path, f"index_dir={side}; metric=l2; segment_rows=4000") == 3
    assert table.info().side_indexes[0].indexed_rows == 12_000
    java("job writes", rows=java_rows(range(12_000, 12_200), 5))
    java("job stops")
    work = assert_both_plans_give_the_splits_hits(spark, table, path, f"index_dir={side}")
    assert work["groups"] > 3
    assert work["rowsScanned"] < len(QUERIES) * 12_000 / 2
    spark.conf.set("spark.paimon.lakevec.index-dir", str(side))
    assert_both_plans_give_the_splits_hits(spark, table, path, where="day = 1")
    assert (build(spark, path), build(spark, path)) == (1, 0)
    assert table.info().index_coverage == 1
    assert not (path / "lakevec-index").exists()


@pytest.mark.parametrize("apart", [False, True])
def test_an_index_is_built_and_read_through_hadoop(spark, path, tmp_path, apart):
    define_users(spark, tmp_path)
    Shop(path, 9000, buckets=1, index="none")
    open_vault(spark, SECRET)
    side = tmp_path / "side" if apart else path / "lakevec-index"
    location = path if apart else f"vault://store{path}"
    options = f"index_dir=vault://store{side}" if apart else ""
    assert build(spark, location, options + "; segment_rows=5000") > 1
    table = lakevec.open(path, index_dir=side)
    assert (table.info().index_coverage, table.verify().problems) == (1, [])
    assert_both_plans_give_the_splits_hits(spark, table, location, options)
    assert build(spark, location, options + "; replace=true; index=ivf-flat; nlist=20") == 1
    assert table.info().index == "ivf-flat"
    with pytest.raises(Exception, match="ask to replace it"):
        build(spark, location, options + "; metric=cosine")
    with pytest.raises(Exception, match="segment_rows is 'many'"):
        build(spark, location, "segment_rows=many")


def test_a_catalogs_file_io_reaches_the_executors(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    use_stand_in_catalog(spark, "lake", shop.path.parents[1])
    assert_both_plans_give_the_splits_hits(spark, shop.table, "lake.db.t")
