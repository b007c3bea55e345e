"""The SQL of docs/spark.md."""

import numpy as np
from sparks import define_users

import lakevec
from test_manual import ROOT, blocks


def test_the_queries_give_the_hits_of_a_local_search(spark, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(200, 2)).astype("f4")
    data = {"sku": range(200), "market": ["de", "fr"] * 100, "emb": vectors}
    table = lakevec.create(tmp_path / "shop.db/items", data, "sku", metric="l2")
    spark.conf.set("spark.lakevec.catalog.spark_catalog.warehouse", str(tmp_path))
    define_users(spark, tmp_path, vectors[:3])

    expected = [table.search([0.5, 1.5], where="market = 'de'"), table.search(vectors[:3])]
    for block, hits in zip(blocks(ROOT / "docs/spark.md", "sql"), expected, strict=True):
        found = spark.sql(block.code).collect()
        assert sorted(row.sku for row in found) == sorted(hits["sku"].to_pylist())
