"""What the SQL means."""

import datetime as dt
import json
import os
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sparks import (
    PLANS,
    QUERIES,
    SCORE,
    Shop,
    define_users,
    expected,
    lateral,
    literal,
    metrics,
    plan_of,
    rows,
    use_plan,
)

import lakevec
from oracle import METRICS, clustered, distances, edit_schema, every_type, items, set_options

QUERY = literal(QUERIES[0])


def plain(table, k=10, more="", select="id", vector=QUERY, options=""):
    return (
        f"SELECT {select} FROM vector_search('{table}', 'embedding', {vector}, {k}{options}) {more}"
    )


def ids(query):
    return [row.id for row in query.collect()]


@pytest.mark.parametrize("metric", METRICS)
def test_every_list_probed_is_brute_force_with_paimons_scores(spark, path, tmp_path, metric):
    data = items(range(3000))
    lakevec.create(path, data, metric=metric, index="ivf-flat", buckets=2)
    apart = distances(metric, QUERIES, data["embedding"])
    scores = {"l2": 1 / (1 + np.abs(apart)), "cosine": 1 - apart, "inner_product": -apart}[metric]
    best = [
        (q, i, pytest.approx(scores[q, i], 1e-4))
        for q in range(60)
        for i in np.argsort(apart[q])[:10]
    ]
    define_users(spark, tmp_path)
    assert rows(spark.sql(lateral(path, options="map('ivf.nprobe', '999')"))) == best
    found = spark.sql(plain(path, select=f"0, id, {SCORE}", options=", 'ivf.nprobe=999'"))
    assert rows(found) == best[:10]


def test_the_plain_form_hides_the_score_and_the_lateral_lists_it(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    columns = ["id", "name", "embedding", "shop", "stock"]
    assert spark.sql(plain(shop.path, select="*")).columns == columns
    bare = (
        f"SELECT n.* FROM users u, LATERAL lakevec_search('{shop.path}', 'EMBEDDING', taste, 1) n"
    )
    assert spark.sql(bare).columns == [*columns, "_ROW_ID", SCORE]
    hits = shop.table.search(QUERIES, 1, columns=[*columns, "_ROW_ID", SCORE])
    assert [row.asDict() for row in spark.sql(bare).collect()] == hits.select(
        range(1, 8)
    ).to_pylist()


def test_any_numbers_and_any_expression_make_a_vector(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    nearest = shop.table.search(np.ones(24))["id"].to_pylist()
    for vector in ("array_repeat(1, 24)", "array_repeat(1.0, 24)", "(SELECT array_repeat(1d, 24))"):
        assert ids(spark.sql(plain(shop.path, vector=vector))) == nearest
    doubled = lateral(shop.path).replace("u.taste", "transform(u.taste, x -> x * 2d)")
    assert rows(spark.sql(doubled)) == expected(shop.table, 2 * QUERIES)


def test_every_type_of_column_arrives_and_can_be_filtered_by(spark, path):
    os.environ["TZ"] = "UTC"
    time.tzset()
    data = every_type().slice(0, 2)
    nulls = (
        every_type().slice(2).set_column(22, "embedding", pa.array([[9, 9]], data.schema[22].type))
    )
    lakevec.create(path, pa.concat_tables([data, nulls]), metric="l2")
    search = f"SELECT * FROM vector_search('{path}', 'embedding', array(1f, 2f), {{}})"
    found = [row.asDict(recursive=True) for row in spark.sql(search.format(3)).collect()]
    wanted = pa.concat_tables([data, nulls]).to_pylist()
    for row in wanted[:2]:
        row["time"] = (
            dt.datetime.combine(dt.date.min, row["time"]) - dt.datetime.min
        ) // dt.timedelta(milliseconds=1)
        row |= {"instant": row["instant"].replace(tzinfo=None), "map": dict(row["map"])}
    assert found == wanted

    for condition in [
        "NOT bool",
        "i8 = -128",
        "i64 < 0",
        "f32 = -2.25f",
        "f64 <= -1e300",
        "d5 = -999.99",
        "d30 < 0",
        "text LIKE 'größe%'",
        "contains(text, '🚀')",
        "endswith(text, 'letters')",
        "date = DATE '1900-03-01'",
        "ms = TIMESTAMP_NTZ '1969-12-31 23:59:59.999'",
        "instant < TIMESTAMP '2000-01-01 00:00:00'",
        "i16 IN (-32768, 7, NULL)",
        "NOT i32 <=> 3 AND i32 IS NOT NULL",
        "id <> 1 AND row IS NOT NULL",
        " OR ".join(f"(id = {i} AND i8 < {i})" for i in range(2, 250)),
    ]:
        assert ids(spark.sql(f"{search.format(1)} WHERE {condition}")) == [2], condition
    assert ids(spark.sql(f"{search.format(1)} WHERE contains(text, '%') OR text IS NULL")) == [3]


@pytest.mark.parametrize("plan", PLANS)
def test_rows_without_hits_vanish_or_are_padded_once(spark, shop, tmp_path, plan):
    use_plan(spark, plan)
    define_users(spark, tmp_path, [None, QUERIES[0], None, QUERIES[1], None])
    hits = [(2 * q + 1, i) for q, i, _ in expected(shop.table, QUERIES[:2], 3)]

    def run(join, **more):
        return rows(spark.sql(lateral(shop.path, 3, join=join, **{"select": "id"} | more)))

    def padded(found):
        return sorted(
            found + [(u, None) for u in range(5) if u not in dict(found)], key=lambda r: r[0]
        )

    assert run(",") == run("JOIN") == run("CROSS JOIN") == hits
    assert run("LEFT JOIN") == padded(hits)
    assert run(",", where="stock < 0") == []
    assert run("LEFT JOIN", where="stock < 0") == padded([])
    assert run("LEFT JOIN", tail=f"ON n.id = {hits[1][1]}") == padded([hits[1]])
    assert run("LEFT JOIN", tail="ON u.uid = 3") == padded(hits[3:])
    assert run("LEFT JOIN", tail=f"WHERE n.id <> {hits[0][1]}") == hits[1:]
    assert run("LEFT JOIN", select="7 AS seven") == padded([(uid, 7) for uid, _ in hits])


@pytest.mark.parametrize("plan", PLANS)
def test_nothing_to_search_and_too_little(spark, path, tmp_path, shop, plan):
    use_plan(spark, plan)
    define_users(spark, tmp_path, QUERIES[:3])
    table = lakevec.create(path, shop.table.schema, buckets=3)
    assert rows(spark.sql(lateral(path, join="LEFT JOIN"))) == [(u, None, None) for u in range(3)]
    table.upsert(Shop.rows(range(5)))
    assert rows(spark.sql(lateral(path, 2**31 - 1))) == expected(table, QUERIES[:3], 5)
    assert rows(spark.sql(lateral(path, tail="WHERE u.uid < 0"))) == []
    pruned = spark.sql(lateral(shop.path, where="shop = 9"))
    assert rows(pruned) == []
    assert metrics(spark, pruned)["splits"] == 0


def test_mistakes_name_the_argument(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    t = shop.path
    mistakes = {
        "has 2 elements, but the column has 24": plain(t, vector="array(1f, 2f)"),
        "element 0 of a query vector is null": plain(t, vector="array_repeat(NULL, 24)"),
        "element 0 of a query vector is NaN": plain(t, vector="array_repeat(float('nan'), 24)"),
        "is Infinity": plain(t, vector="array_repeat(1e300, 24)"),
        "the query vector is null": plain(t, vector="NULL"),
        "the query vector is STRING": plain(t, vector="'1,2'"),
        "K is 0": plain(t, 0),
        "K is 2147483648": plain(t, 2**31),
        "K is 1.5": plain(t, 1.5),
        "K must be a constant": lateral(t, "u.uid"),
        "expected key=value, but found 'nprobe'": plain(t, options=", 'nprobe'"),
        "'ivf.nprobe' has no value": plain(t, options=", map('ivf.nprobe', NULL)"),
        "did you mean 'ivf.nprobe'": plain(t, options=", 'ivf.nprobes=3'"),
        "ivf.nprobe is 'many'": plain(t, options=", 'ivf.nprobe=many'"),
        "the column 'emb' is unknown": plain(t).replace("embedding", "emb"),
        "found 2 arguments": f"SELECT * FROM vector_search('{t}', 'embedding')",
        "is not a Paimon table": plain(tmp_path),
        "no GlobalLimit": lateral(t, where="stock > 0 LIMIT 3"),
        "only the query vector": lateral(t, where="stock > u.uid"),
        "must compare the table's columns with constants": lateral(t, where="stock % 2 = 0"),
        "Paimon applies .*substr": plain(t, more="WHERE substr(name, stock, 1) = 'X'"),
    }
    for message, sql in mistakes.items():
        with pytest.raises(Exception, match=message):
            spark.sql(sql).collect()

    narrow = expected(shop.table, nprobe=1, refine=2)
    assert narrow != expected(shop.table)
    for options in (
        "map('ivf.nprobe', 1, 'refine_factor', 2)",
        "' ivf.nprobe=1; refine-factor = 2;'",
    ):
        assert rows(spark.sql(lateral(t, options=options))) == narrow


def test_null_options_are_none(spark, shop, path):
    nearest = [id for _, id, _ in expected(shop.table, QUERIES[:1])]
    for null in ("NULL", "CAST(NULL AS STRING)", "CAST(NULL AS MAP<STRING, STRING>)"):
        assert ids(spark.sql(plain(shop.path, options=f", {null}"))) == nearest
    lakevec.create(path, items(range(20)), index="none")
    assert spark.sql(f"SELECT * FROM lakevec_index('{path}', 'embedding', NULL)").first()[1] == 1


def test_conditions_on_the_table_act_first_and_others_last(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    early = expected(shop.table, where="stock < 3 AND shop = 1")
    assert len(early) == 600
    wide = f"id, {SCORE}, stock AS Left_Over, shop"
    for more in (
        {"where": "STOCK < 1 + 2 AND shop = '1'"},
        {"select": wide, "tail": "WHERE left_over < 3 AND n.shop = 1"},
        {"select": wide, "join": "JOIN", "tail": "ON 3 > n.left_over AND n.shop IN (1, 5)"},
    ):
        query = spark.sql(lateral(shop.path, **more))
        assert [row[:3] for row in rows(query)] == early
        assert metrics(spark, query)["splits"] == 6
    assert ids(spark.sql(plain(shop.path, more="WHERE stock < 3 AND shop = 1"))) == [
        r[1] for r in early[:10]
    ]

    hits = expected(shop.table)
    middle = float(np.median([score for *_, score in hits]))
    late = {
        f"{SCORE} > {middle}d": lambda uid, id, score: score > middle,
        "id > uid * 400": lambda uid, id, score: id > uid * 400,
        "id % 2 = 0 AND uid < 9": lambda uid, id, score: id % 2 == 0 and uid < 9,
    }
    for condition, passes in late.items():
        query = spark.sql(lateral(shop.path, tail=f"WHERE {condition}"))
        assert rows(query) == [hit for hit in hits if passes(*hit)]
    assert metrics(spark, query)["numOutputRows"] == 90  # Only nine users were searched for.


FUNCTION_CONDITIONS = [
    "meta.lang = 'de'",
    "upper(name) = 'STRASSE'",
    "upper(name) LIKE '%FI%'",
    "lower(name) IN ('straße', 'izmir')",
    "concat(name, '-', meta.lang) > 'b'",
    "substring(name, 0, 2) = 'St'",
    "substring(name, -3) <=> 'mir'",
    "trim(name) = 'a_b%'",
    "trim(LEADING 'S' FROM name) LIKE 'tr%'",
    "NOT endswith(rtrim(name), 'b%')",
    "length(name) = 5",
    "bit_length(name) = 48",
    "translate(name, 'ßS', 's') = 'trase'",
    "overlay(name PLACING 'é' FROM 2) = 'Séraße'",
    "overlay(name PLACING '' FROM 1 FOR 2) = 'mir'",
    "lpad(name, 7, '*-') = '*-İzmir'",
    "rpad(name, 2) = 'St'",
    "date_add(day, 30) > DATE '2024-02-15'",
    "datediff(DATE '2024-03-01', day) BETWEEN 0 AND 40",
    "trunc(day, 'MM') = DATE '2024-02-01'",
    "year(day) = 2023 OR weekofyear(day) = 3 OR dayofyear(day) = 40",
    "hour(seen) < 7",
    "CAST(id AS DOUBLE) > 20.5",
]


def test_conditions_on_functions_act_first_with_sparks_meaning(spark, path, tmp_path):
    names = ["Straße", "İzmir", " a_b% ", "ﬁn", "izmir", "a_b%\u00a0", None]
    data = {
        "id": range(42),
        "name": [names[i % 7] for i in range(42)],
        "meta": [[{"lang": "de"}, {"lang": None}, None][i % 3] for i in range(42)],
        "day": [dt.date(2023, 12, 20) + dt.timedelta(days=3 * i) for i in range(42)],
        "seen": [dt.datetime(2024, 1, 1, i % 24) for i in range(42)],
    }
    pq.write_table(pa.table(data), tmp_path / "rows.parquet")
    reference = spark.read.parquet(str(tmp_path / "rows.parquet"))
    more = {
        "embedding": [[1.0, i] for i in range(42)],
        "opens": [dt.time(i % 24) for i in range(42)],
    }
    lakevec.create(path, data | more, metric="l2")

    def nearest(condition):
        return ids(spark.sql(plain(path, 3, vector="array(1f, 50f)", more=f"WHERE {condition}")))

    for condition in FUNCTION_CONDITIONS:
        if "pad(" in condition and spark.version < "4":
            continue  # Spark 3.5 offers no data source these two.
        passing = sorted((row.id for row in reference.where(condition).collect()), reverse=True)
        assert 0 < len(passing) < 42, condition
        assert nearest(condition) == passing[:3], condition
    assert nearest("opens < 7200000") == [25, 24, 1]


def test_a_search_composes_with_the_rest_of_sql(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    hits = expected(shop.table, k=3)
    spark.sql(f"CREATE TEMP VIEW picks AS {lateral(shop.path, 3)}")
    pairs = spark.sql("SELECT count(*) FROM picks a JOIN picks b ON a.uid = b.uid AND a.id < b.id")
    assert pairs.first()[0] == 180
    picks = spark.table("picks")
    assert picks.join(picks, ["uid", "id"]).union(picks.join(picks, ["uid", "id"])).count() == 360
    assert (
        spark.sql(f"SELECT uid FROM users WHERE {hits[0][1]} IN (SELECT id FROM picks)").count()
        == 60
    )
    assert rows(picks.cache()) == hits
    twice = f"""SELECT uid, b.id FROM users,
        LATERAL vector_search('{shop.path}', 'embedding', taste, 1) a,
        LATERAL vector_search('{shop.path}', 'embedding', a.embedding, 1) b"""
    assert rows(spark.sql(twice)) == [hit[:2] for hit in expected(shop.table, k=1)]


def test_only_the_projected_columns_of_final_hits_are_fetched(spark, shop, tmp_path):
    define_users(spark, tmp_path)
    for plan in PLANS:
        use_plan(spark, plan)
        everything = spark.sql(lateral(shop.path, select="*"))
        for columns, fetched in (("uid name", 600), (f"{SCORE} _ROW_ID", 0)):
            query = everything.select(columns.split())
            assert len(query.collect()) == 600
            assert metrics(spark, query)["rowsFetched"] == fetched
            assert "stock" not in plan_of(query)


def test_the_snapshot_is_pinned_and_can_be_chosen(spark, path, tmp_path):
    table = Shop(path, 3000).table
    define_users(spark, tmp_path)
    use_plan(spark, "group")
    before, snapshot = expected(table), table.create_tag("before")
    pinned, doomed = spark.sql(lateral(path)), spark.sql(lateral(path))
    assert f"snapshot={snapshot}" in plan_of(pinned)
    plan_of(doomed)
    time.sleep(0.01)
    moment = int(time.time() * 1000)
    table.delete(where="id IN ?", params=[[hit[1] for hit in before]])
    table.compact(full=True)
    assert rows(pinned) == before
    assert rows(spark.sql(lateral(path))) == expected(table) != before

    choices = [
        ("snapshot-id", snapshot),
        ("tag-name", "before"),
        ("version", snapshot),
        ("version", "before"),
        ("timestamp-millis", moment),
    ]
    for key, value in choices:
        spark.conf.set(f"spark.paimon.scan.{key}", str(value))
        assert rows(spark.sql(lateral(path))) == before
        spark.conf.unset(f"spark.paimon.scan.{key}")

    table.delete_tag("before")
    table.expire(retain_last=1)
    spark.conf.set("spark.lakevec.executor.memory", "100m")  # A new engine, with nothing warm.
    spark.sql(lateral(path)).collect()
    spark.conf.set("spark.sql.files.ignoreMissingFiles", "true")
    with pytest.raises(Exception, match=f"Snapshot {snapshot} may have expired"):
        doomed.collect()


def test_an_option_that_chooses_rows_is_applied_or_refused(spark, path):
    table = lakevec.create(path, items(range(5)))
    snapshot = table.create_tag("first")
    time.sleep(0.01)
    moment = int(time.time() * 1000)
    time.sleep(0.01)
    table.upsert(items(range(5, 8)))
    own = json.loads((path / "schema/schema-0").read_text())["options"]

    def in_the_session(options):
        session = spark.newSession()
        for key, value in options.items():
            session.conf.set(f"spark.paimon.{key}", str(value))
        return session.sql(plain(path)).collect()

    def on_the_table(options):
        set_options(path, {key: str(value) for key, value in options.items()})
        try:
            return spark.sql(plain(path)).collect()
        finally:
            edit_schema(path, lambda schema: schema.update(options=own))

    refused = {
        "scan.bucket": 0,
        "scan.creation-time-millis": moment,
        "scan.file-creation-time-millis": moment,
        "scan.timestamp": "2026-01-01 00:00:00",
        "scan.watermark": 1,
        "scan.version": "watermark-1",
        "scan.primary-branch": "other",
        "scan.mode": "compacted-full",
        "incremental-between": "1,2",
        "incremental-between-timestamp": f"0,{moment}",
        "incremental-to-auto-tag": "2026-01-01",
    }
    for search in (in_the_session, on_the_table):
        assert len(search({"scan.mode": "latest-full", "scan.ignore-lost-files": "true"})) == 8
        assert len(search({"scan.snapshot-id": snapshot, "scan.mode": "from-snapshot"})) == 5
        assert len(search({"scan.tag-name": "first"})) == 5
        assert len(search({"log.scan.timestamp-millis": moment})) == 5
        for key, value in refused.items():
            with pytest.raises(Exception, match=f"cannot serve this search: .*{key}"):
                search({key: value})
        with pytest.raises(Exception, match="no tag '0'"):
            search({"scan.version": 0})
        with pytest.raises(Exception, match=r"is 'latest', beside scan\.tag-name"):
            search({"scan.tag-name": "first", "log.scan": "latest"})

    spark.conf.set("spark.paimon.scan.snapshot-id", str(snapshot))
    assert len(on_the_table({"scan.snapshot-id": 99})) == 5


def test_a_tables_own_option_names_its_side_index(spark, path, tmp_path):
    lakevec.create(path, items(range(20)), index="none")
    set_options(path, {"lakevec.index-dir": str(tmp_path / "side")})
    spark.sql(f"SELECT * FROM lakevec_index('{path}', 'embedding')").collect()
    assert len(lakevec.open(path, index_dir=tmp_path / "side").info().side_indexes) == 1


def test_any_vector_column_is_searched_under_its_own_metric(spark, path):
    vectors = pa.array([[1, 1], [3, 4]], pa.list_(pa.float32(), 2))
    data = {"id": [1, 2], "other": vectors, "embedding": vectors}
    lakevec.create(path, data, metric="l2", index="none")
    search = plain(path, 1, vector="array(3f, 3f)")
    assert ids(spark.sql(search)) == [2]
    assert ids(spark.sql(search.replace("'embedding'", "'other'"))) == [1]
    with pytest.raises(Exception, match=r"'id' cannot be searched: .* is BIGINT"):
        spark.sql(search.replace("'embedding'", "'id'"))


def test_the_engines_warnings_reach_sparks_log(spark, path):
    table = lakevec.create(path, items(range(50)), index="none")
    index = {"pk-vector.index.columns": "embedding", "vector-index.search-mode": "fast"}
    set_options(path, index | {"fields.embedding.pk-vector.index.type": "ivf-flat"})
    assert table.info().indexed_rows == 0
    log4j, log = spark._jvm.org.apache.logging.log4j, spark._jvm.java.io.StringWriter()
    appender = log4j.core.appender.WriterAppender.createAppender(None, None, log, "t", False, True)
    appender.start()
    log4j.LogManager.getRootLogger().addAppender(appender)
    try:
        assert ids(spark.sql(plain(path))) == []
    finally:
        log4j.LogManager.getRootLogger().removeAppender(appender)
    assert "search-mode=fast left out 50 rows" in log.toString()


def test_search_modes_and_refine_under_the_group_plan(spark, path, tmp_path):
    options = {"vector-index.search-mode": "fast"}
    table = lakevec.create(
        path, items(range(4000)), metric="l2", buckets=3, index="none", options=options
    )
    key = "fields.embedding.pk-vector."
    set_options(path, {"pk-vector.index.columns": "embedding", key + "index.type": "ivf-pq"})
    table.upsert(
        {"id": range(4000, 4060), "name": ["new"] * 60, "embedding": clustered(60, seed=5)}
    )
    assert 0 < table.info().indexed_rows < 100
    define_users(spark, tmp_path)
    use_plan(spark, "group")
    fast = rows(spark.sql(lateral(path)))
    assert min(id for _, id, _ in fast) >= 4000
    spark.conf.set("spark.paimon.vector-index.search-mode", "full")
    assert rows(spark.sql(lateral(path))) == expected(lakevec.open(path), exact=True) != fast

    table.compact(full=True)
    spark.conf.set("spark.paimon.refine_factor", "1")
    assert rows(spark.sql(lateral(path))) == expected(table, refine=1)
    refined = spark.sql(lateral(path, options="'refine_factor=5'"))
    assert rows(refined) == expected(table, refine=5) != expected(table, refine=1)
    assert metrics(spark, refined)["groups"] == 3
