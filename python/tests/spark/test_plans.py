"""How a search is spread over tasks, and that this never shows in its rows."""

import itertools
import json
import threading
import time

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import DataFrame
from sparks import (
    PLANS,
    QUERIES,
    SCORE,
    Shop,
    define_users,
    expected,
    lateral,
    metrics,
    plan_of,
    probes,
    rows,
    use_plan,
)

import lakevec
from oracle import clustered

LIMITS = itertools.count(200)


@pytest.mark.parametrize(
    ("plan", "groups", "lanes", "parallelism", "batch", "files", "adaptive"),
    [
        ("group", 1, 6, 16, 4096, 1, True),
        ("group", 2, 3, 3, 17, 5, False),
        ("group", 3, 2, 1, 1, 2, True),
        ("group", 16, 1, 16, 40, 3, False),
        ("query", 16, 1, 1, 7, 1, False),
        ("query", 16, 1, 4, 256, 2, True),
    ],
)
def test_every_layout_gives_the_rows_and_bits_of_a_local_search(
    spark, shop, tmp_path, plan, groups, lanes, parallelism, batch, files, adaptive
):
    use_plan(spark, plan, groups=groups, parallelism=parallelism, batch=batch)
    spark.conf.set("spark.sql.adaptive.enabled", str(adaptive))
    users = define_users(spark, tmp_path, files=files)
    (users.repartition(files, "uid") if adaptive else users).createOrReplaceTempView("users")
    query = spark.sql(lateral(shop.path))
    assert rows(query) == expected(shop.table)
    counts = metrics(spark, query)
    assert counts["deletedRows"] > 24000 / 7
    assert counts["rowsScanned"] > 0
    assert f"{plan} plan" in plan_of(query)
    if plan == "group":
        assert f"G={groups}, R={lanes}, M=" in plan_of(query)
        assert counts["groups"] == groups
        assert 100 <= counts["largestGroup"] < 200


@pytest.mark.parametrize("plan", PLANS)
def test_many_buckets_are_one_split_of_their_table_wide_index(spark, path, tmp_path, plan):
    table = lakevec.create(
        path, Shop.rows(range(33_000)), ["id", "shop"], buckets=2, partition_by="shop"
    )
    define_users(spark, tmp_path)
    use_plan(spark, plan)
    query = spark.sql(lateral(path))
    assert rows(query) == expected(table)
    assert "splits=1" in plan_of(query)


def test_equal_distances_break_as_they_do_locally(spark, path, tmp_path):
    data = Shop.rows(range(300)) | {"embedding": np.ones((300, 24), "f4")}
    table = lakevec.create(path, data, ["id", "shop"], buckets=4, partition_by="shop")
    define_users(spark, tmp_path, QUERIES[:2])
    use_plan(spark, "group", groups=5)
    found = rows(spark.sql(lateral(path, 150)))
    assert found == expected(table, QUERIES[:2], 150)
    assert [id % 3 for _, id, _ in found[:150]] == [0] * 100 + [1] * 50


def test_groups_are_balanced_and_capped(spark, shop, tmp_path):
    def group(costs, most):
        return json.loads(probes(spark).group(costs, most))

    assert group([1, 1, 1000, 1, 1], 2) == [[2], [0, 1, 3, 4]]
    assert group([5, 5, 5, 5], 3) == [[0, 3], [1], [2]]
    assert group([2**63 - 1] * 3, 2) == [[0, 2], [1]]
    costs = np.random.default_rng(0).integers(1, 1000, 200)
    for most in (1, 7, 500):
        groups = group(costs.tolist(), most)
        totals = [costs[members].sum() for members in groups]
        assert len(groups) == min(most, 200)
        assert sorted(split for members in groups for split in members) == list(range(200))
        assert max(totals) - min(totals) <= costs.max()
    define_users(spark, tmp_path)
    use_plan(spark, "group", groups=0)
    with pytest.raises(Exception, match="max-split-groups is '0'"):
        spark.sql(lateral(shop.path))


def test_sixteen_batches_of_sixteen_partitions_meet_in_sixteen_tasks(spark, shop, tmp_path):
    define_users(spark, tmp_path, QUERIES[:48], files=16)
    use_plan(spark, "group", groups=4)
    tasks = spark.sql(lateral(shop.path)).selectExpr("uid DIV 3", "spark_partition_id()").collect()
    assert len(tasks) == 480
    assert len(set(tasks)) == len({task for _, task in tasks}) == 16


def test_outer_rows_arrive_whole_whichever_group_carries_them(spark, shop, tmp_path):
    queries = np.repeat(QUERIES[:20], 2, axis=0)
    cargo = [
        {"tags": [f"t{i}", None], "text": "x" * 50_000 * (i % 3)} for i in range(20) for _ in "ab"
    ]
    define_users(spark, tmp_path, queries, cargo=pa.array(cargo))
    use_plan(spark, "group", batch=16)
    sql = lateral(shop.path, where="id = 1", select="id").replace("u.uid,", "u.uid DIV 2, u.cargo,")
    found = [(u, row.asDict(), id) for u, row, id in rows(spark.sql(sql))]
    assert found == [(u // 2, cargo[u], 1) for u in range(40)]


def test_each_rule_chooses_its_plan(spark, shop, tmp_path):
    choose = probes(spark).choose
    assert choose(1, 9000, 10) == "G=0 R=1: there is one group"
    assert choose(8, 63, 10) == "G=0 R=1: the index is small"
    assert choose(8, 5000, 10**8) == "G=8 R=2: the index exceeds the executor cache"
    assert choose(8, 3100, -1) == "G=8 R=2: the index exceeds the executor cache"
    assert [choose(99, held, 10, 40)[:4] for held in (10_000, 12_000, 30_000)] == [
        "G=16",
        "G=32",
        "G=40",
    ]
    assert choose(40, 100, 2047) == "G=16 R=1: there are few queries"
    assert choose(40, 1700, 100_000) == "G=16 R=1: loading outweighs the shuffle"
    assert (
        choose(40, 1600, 100_000)
        == choose(40, 1700, -1)
        == "G=0 R=1: the shuffle may outweigh loading"
    )

    define_users(spark, tmp_path, files=3).limit(60).createOrReplaceTempView("users")
    query = spark.sql(lateral(shop.path))
    assert "query plan (the index is small)" in plan_of(query)
    use_plan(spark, "query", batch=64)
    tasks = spark.sql(lateral(shop.path)).selectExpr("spark_partition_id()").distinct()
    assert tasks.count() == 6


@pytest.mark.parametrize("admits", [True, False])
def test_a_rerun_in_another_order_is_right_or_fails(spark, shop, tmp_path, admits):
    users = define_users(spark, tmp_path, files=2)
    DataFrame(
        probes(spark).reordered(spark._jsparkSession, users._jdf, admits), spark
    ).createOrReplaceTempView("users")
    use_plan(spark, "group", groups=3, batch=64)
    query = spark.sql(lateral(shop.path))
    if admits:
        assert probes(spark).survivesLostShuffles(query._jdf)
    else:
        with pytest.raises(Exception, match="groups searched for different queries"):
            probes(spark).survivesLostShuffles(query._jdf)


def test_input_that_is_not_repeatable_says_so(spark, shop, tmp_path):
    users = define_users(spark, tmp_path)
    use_plan(spark, "group")
    assert not probes(spark).isIndeterminate(spark.sql(lateral(shop.path))._jdf)
    users.where("rand() < 0.5").createOrReplaceTempView("users")
    assert probes(spark).isIndeterminate(spark.sql(lateral(shop.path))._jdf)


@pytest.mark.parametrize("plan", PLANS)
def test_twin_attempts_agree(spark, shop, tmp_path, plan):
    define_users(spark, tmp_path)
    use_plan(spark, plan)
    first, second = json.loads(probes(spark).twins(spark.sql(lateral(shop.path))._jdf))
    assert first == second != 0


def test_cancelling_stops_native_work_and_frees_it(spark, path):
    lakevec.create(path, np.random.default_rng(0).random((60_000, 512), "f4"), index="none")
    spark.sql(
        "SELECT id uid, array_repeat(id + 1, 512) taste FROM range(0, 16000, 1, 1)"
    ).createTempView("users")
    use_plan(spark, "query", batch=16000, parallelism=1)
    spark.sql(lateral(path, tail="WHERE uid = 0")).collect()
    idle, failures = probes(spark).liveHandles(), []

    def run():
        try:
            spark.sql(lateral(path, 60)).count()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    while thread.is_alive() and not probes(spark).isSearching():
        time.sleep(0.01)
    spark.sparkContext.cancelAllJobs()
    deadline = time.monotonic() + 2
    while probes(spark).liveHandles() > idle and time.monotonic() < deadline:
        time.sleep(0.01)
    assert probes(spark).liveHandles() == idle
    thread.join()
    assert "cancelled" in str(failures[0])


@pytest.mark.parametrize("index", ["ivf-pq", "ivf-sq", "ivf-flat"])
def test_an_index_counts_for_the_memory_that_it_takes(spark, path, tmp_path, index):
    vectors = clustered(40_000, 128)
    lakevec.create(path, vectors, metric="l2", index=index)
    define_users(spark, tmp_path, vectors[:200])
    # Both reach nearly every list.
    for options in ("'ivf.nprobe=50; refine_factor=1'", "'ivf.nprobe=50'"):
        spark.conf.set("spark.lakevec.executor.memory", f"{next(LIMITS)}m")  # A new, empty cache.
        query = spark.sql(lateral(path, 1, options, select=SCORE))
        query.collect()
        cached = probes(spark).cachedBytes()
        assert metrics(spark, query)["heldBytes"] == pytest.approx(cached, rel=0.2)


def test_the_cache_outlives_queries_and_snapshots_and_keeps_its_limit(spark, path, tmp_path):
    table = Shop(path, 30_000, buckets=2).table
    define_users(spark, tmp_path)
    use_plan(spark, "group", groups=2)

    def run():
        query = spark.sql(lateral(path, options="'ivf.nprobe=999'"))
        assert rows(query) == expected(table, nprobe=999)
        return metrics(spark, query)

    cold, warm = run(), run()
    assert cold["cacheMisses"] > 200
    assert warm["cacheMisses"] == 0 < warm["cacheHits"]
    table.delete(where="id IN ?", params=[[id for _, id, _ in expected(table)]])
    assert 0 < run()["cacheMisses"] < cold["cacheMisses"] / 3

    assert probes(spark).cachedBytes() > 1 << 20
    spark.conf.set("spark.lakevec.executor.memory", "300k")
    assert run()["cacheMisses"] > 200
    assert probes(spark).cachedBytes() <= 300 << 10
    spark.conf.set("spark.lakevec.executor.memory", "1k")
    with pytest.raises(
        Exception, match=r"raise the limit, which is spark\.lakevec\.executor\.memory"
    ):
        run()
