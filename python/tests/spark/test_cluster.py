"""The packaged jar on two executors, each a process of its own."""

import json
import time

import pytest
from pyspark.sql import DataFrame
from sparks import PLANS, define_users, expected, lateral, probes, rows, use_plan

import lakevec
from oracle import items

MASTER = "local-cluster[2,1,2048]"


def executor_pids(spark):
    """Waits until there are two."""
    deadline = time.monotonic() + 120
    while len(pids := set(json.loads(probes(spark).executorPids(spark._jsc.sc())))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return pids


@pytest.mark.parametrize("plan", PLANS)
def test_both_plans_run_in_other_processes(spark, shop, tmp_path, plan):
    assert spark._jvm.java.lang.ProcessHandle.current().pid() not in executor_pids(spark)
    define_users(spark, tmp_path, files=4)
    use_plan(spark, plan, groups=4, batch=64)
    assert rows(spark.sql(lateral(shop.path, where="stock > 9"))) == expected(
        shop.table, where="stock > 9"
    )


def test_a_corrupt_payload_fails_the_task_and_the_executors_live(spark, path, tmp_path):
    lakevec.create(path, items(range(2000)))
    (payload,) = path.glob("index/*")
    payload.write_bytes(b"\xff" * payload.stat().st_size)
    before = executor_pids(spark)
    define_users(spark, tmp_path)
    with pytest.raises(Exception, match=payload.name):
        spark.sql(lateral(path)).collect()
    assert executor_pids(spark) == before


def test_an_executor_is_lost_between_the_shuffles(spark, shop, tmp_path):
    before = executor_pids(spark)
    users = define_users(spark, tmp_path, files=4)
    reordered = probes(spark).reordered(spark._jsparkSession, users._jdf, True)
    DataFrame(reordered, spark).createOrReplaceTempView("users")
    probes(spark).defineDying(spark._jsparkSession, str(tmp_path / "died"))
    use_plan(spark, "group", groups=4, batch=64)
    query = spark.sql(lateral(shop.path).replace("u.uid,", "dies_once(u.uid),"))
    assert rows(query) == expected(shop.table)
    assert len(executor_pids(spark) & before) == 1
