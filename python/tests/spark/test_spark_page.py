"""The SQL of docs/spark.md."""

import numpy as np
from sparks import define_users

import lakevec
from test_manual import ROOT, blocks


def test_the_queries_give_the_hits_of_a_local_search(spark, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 2)).astype("f4")
    data = {"sku": range(200), "market": ["de", "fr"] * 100, "emb": vectors}
    data["title"] = [("red", "red hat", "blue shoes")[i % 3] + " new" * (i % 7) for i in range(200)]
    table = lakevec.create(tmp_path / "shop.db/items", data, "sku", metric="l2")
    spark.conf.set("spark.lakevec.catalog.spark_catalog.warehouse", str(tmp_path))
    define_users(spark, tmp_path, vectors[:3])
    table.add_text_index("title")

    expected = [
        table.search([0.5, 1.5], where="market = 'de'"),
        table.search(vectors[:3]),
        table.search(text="red shoes", where="market = 'de'"),
        table.search([0.5, 1.5], text="red shoes", weights=[1, 2]),
    ]
    *searches, build = blocks(ROOT / "docs/spark.md", "sql")
    for block, hits in zip(searches, expected, strict=True):
        found = spark.sql(block.code).collect()
        assert sorted(row.sku for row in found) == sorted(hits["sku"].to_pylist())

    events = lakevec.create(tmp_path / "shop.db/events", data, "sku", index="none")
    assert spark.sql(build.code).first().asDict() == {"snapshot_id": 2, "built_segments": 1}
    assert (events.info().metric, events.info().index_coverage) == ("l2", 1)
