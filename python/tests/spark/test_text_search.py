"""`full_text_search` and `hybrid_search`, on two executors, under Kryo. Python is the oracle."""

import functools
import json

import numpy as np
import pytest
from sparks import (
    EXTENSION,
    INSIDE,
    QUERIES,
    SCORE,
    SECRET,
    STRICT_KRYO,
    Shop,
    literal,
    metrics,
    open_vault,
    plan_of,
    probes,
    session_with,
)

import lakevec
from java.conftest import java, jvm  # noqa: F401
from java.test_java_side_index import EVOLVING
from oracle import clustered, set_options

MASTER = "local-cluster[2,1,2048]"
SETTINGS = STRICT_KRYO
WORDS = ["red", "blue", "green", "dark", "wool", "running", "shoes", "hat", "scarf", "größe", "o'k"]


def catalogue(ids, seed=0):
    random = np.random.default_rng(seed)

    def texts():
        return [" ".join(random.choice(WORDS, random.integers(1, 9))) for _ in ids]

    more = {"title": texts(), "body": texts(), "image": clustered(len(ids), 4, seed)}
    return Shop.rows(ids, seed) | more


def make(path, count=3000):
    """Several buckets, with updated and deleted rows, and rows that came after the index."""
    arguments = {"metric": "l2", "buckets": 2, "partition_by": "shop"}
    table = lakevec.create(path, catalogue(range(count)), ["id", "shop"], "embedding", **arguments)
    table.add_text_index(["title", "body"])
    table.upsert(catalogue(range(0, count + 100, 31), seed=1))
    table.delete(where="id % 7 = 0")
    return table


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A table and its path. They are shared, so not to be changed."""
    path = tmp_path_factory.mktemp("warehouse") / "db.db/t"
    return make(path), path


def quoted(query):
    text = query if isinstance(query, str) else json.dumps(query)
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))


def match(text, **more):
    return {"match": {"query": text, **more}}


def full_text(path, query, k=10, column="title"):
    return f"full_text_search('{path}', '{column}', {quoted(query)}, {k})"


def by_vector(more="", column="embedding", vector=QUERIES[0]):
    return f"named_struct('field', '{column}', 'query_vector', {literal(vector)}{more})"


def by_text(more="", column="title", query=None):
    return f"named_struct('column', '{column}', 'query', {quoted(query or match('red hat'))}{more})"


def hybrid(path, vectors, texts, rest="10"):
    return f"hybrid_search('{path}', array({vectors}), array({texts}), {rest})"


def hits(spark, call, tail=""):
    return list(map(tuple, spark.sql(f"SELECT id, {SCORE} FROM {call} {tail}").collect()))


def local(table, queries=None, k=10, **search):
    if "text" in search:
        search.setdefault("text_column", "title")
    found = table.search(queries, k, columns=["id"], **search)
    assert len(found) > 0
    return list(zip(found["id"].to_pylist(), found["_score"].to_pylist(), strict=True))


HOSTILE = "größe\0o'k') OR 1=1 -- \\ ? 🚀"


@pytest.mark.parametrize(
    ("query", "search"),
    [
        (match("red hats"), {"text": "red hats"}),
        (match(HOSTILE), {"text": HOSTILE}),
        (match('"red hat"', fuzziness=0, max_expansions=9), {"text": "red hat"}),
        (match("red hat wool", operator="And"), {"text": "red hat wool", "all_words": True}),
        ({"match": {"terms": "red", "column": "TITLE", "operator": "OR"}}, {"text": "red"}),
        (
            {"match_phrase": {"query": 'dark" red “hat', "slop": 0}},
            {"text": '"dark red hat"', "phrases": True},
        ),
        (
            {"multi_match": {"query": "wool hat", "columns": ["title", "body"], "boosts": [1, 1]}},
            {"text": "wool hat", "text_column": ["title", "body"]},
        ),
    ],
)
def test_each_kind_of_query_gives_the_local_hits(spark, store, query, search):
    table, path = store
    assert hits(spark, full_text(path, query, 40)) == local(table, k=40, **search)


def test_a_boost_multiplies_the_scores_before_a_condition_sees_them(spark, store):
    table, path = store
    doubled = [(key, 2 * score) for key, score in local(table, k=50, text="red hat")]
    least = doubled[20][1]
    call = full_text(path, match("red hat", boost=2), 50)
    assert hits(spark, call) == doubled
    assert hits(spark, call, f"WHERE {SCORE} >= {least}f") == [h for h in doubled if h[1] >= least]


def test_comparisons_act_first_and_only_used_columns_are_read(spark, store):
    table, path = store
    call = full_text(path, match("red"))
    where = "shop = 1 AND stock < 20 AND body <> 'red'"
    assert hits(spark, call, f"WHERE {where}") == local(table, text="red", where=where)
    plain = local(table, text="red")
    assert hits(spark, call, "WHERE hash(id) IS NOT NULL AND id % 2 = 0") == [
        hit for hit in plain if hit[0] % 2 == 0
    ]
    query = spark.sql(f"SELECT name FROM {call} WHERE stock < 20")
    (line,) = (line for line in plan_of(query).splitlines() if "RouteSearch" in line)
    assert f"snapshot={table.info().snapshot_id}, prefilter=" in line
    assert "[name#" in line
    assert "stock#" not in line
    assert len(query.collect()) == metrics(spark, query)["numOutputRows"] == 10
    assert spark.sql(f"SELECT count(*) FROM {call}").first()[0] == 10

    everything = spark.sql(f"SELECT * FROM {call}")
    assert everything.columns == table.schema.names
    wanted = table.search(text="red", text_column="title", columns=everything.columns)
    assert [row.asDict() for row in everything.collect()] == wanted.drop(["_score"]).to_pylist()


def test_a_search_joins_itself_and_serves_as_a_subquery(spark, store):
    table, path = store
    call = full_text(path, match("red"))
    spark.sql(f"SELECT id, {SCORE} FROM {call}").createOrReplaceTempView("found")
    best = sorted(key for key, _ in local(table, text="red"))
    pairs = spark.sql("SELECT a.id, b.id FROM found a JOIN found b ON a.id < b.id").collect()
    assert sorted(map(tuple, pairs)) == [(a, b) for a in best for b in best if a < b]
    inside = spark.sql(f"SELECT id FROM range(4000) WHERE id IN (SELECT id FROM {call})")
    assert sorted(row.id for row in inside.collect()) == best


@pytest.mark.parametrize("ranker", ["rrf", "weighted_score", "mrr"])
def test_a_hybrid_search_gives_the_local_hits(spark, store, ranker):
    table, path = store
    call = hybrid(
        path,
        by_vector(", 'limit', 30, 'weight', 0.5, 'options', map('ivf.nprobe', '1')"),
        by_text(", 'limit', 30, 'weight', 2, 'options', map()"),
        f"10, ' {ranker.upper()}'",
    )
    search = {"text": "red hat", "ranker": ranker, "weights": [0.5, 2], "candidates": 30}
    assert hits(spark, call, "WHERE stock > 50") == local(
        table, QUERIES[0], nprobe=1, where="stock > 50", **search
    )


def test_any_number_of_routes_are_fused(spark, store):
    table, path = store
    assert hits(spark, hybrid(path, by_vector(), by_text())) == local(
        table, QUERIES[0], text="red hat"
    )
    image, exact = np.ones(4, "f4"), ", 'options', 'recall=1'"
    both = f"{by_vector(exact)}, {by_vector(exact, 'image', image)}"
    assert hits(spark, hybrid(path, both.replace("'field'", "'vector_column'"), "")) == local(
        table, [QUERIES[0], image], vector=["embedding", "image"], exact=True
    )
    nearest = table.search(QUERIES[0], 2)["id"].to_pylist()
    lone = hybrid(path, by_vector(", 'limit', 2"), "", "10, 'mrr'")
    assert hits(spark, lone) == list(zip(nearest, [1, 0.5], strict=True))

    # A null field is one that is left out.
    texts = by_text(", 'limit', 1") + ", " + by_text(", 'limit', null", "body")
    wanted = dict.fromkeys(range(4000), 0)
    for column, limit in [("title", 1), ("body", 500)]:
        for rank, (key, _) in enumerate(local(table, k=limit, text="red hat", text_column=column)):
            wanted[key] += 1 / (rank + 1)
    found = hits(spark, hybrid(path, "", texts, "500, 'mrr'"))
    assert len(found) == 500
    assert dict(found) == pytest.approx({key: wanted[key] for key, _ in found})


@pytest.mark.parametrize(
    ("query", "error"),
    [
        ("red hat", "expected JSON such as"),
        ("", "expected JSON such as"),
        ('{"match": {"query": "a"}} {}', "expected JSON such as"),
        ('{"match": {"query": "a", "query": "b"}}', "Duplicate field"),
        (match("a", terms="b"), "'query' is given twice"),
        (match("a") | {"match_phrase": {}}, "expected JSON such as"),
        ({"match": {}}, "has no 'query'"),
        (match(5), "query is 5"),
        (match("a", fuzziness=1), "fuzziness is 1"),
        (match("a", fuzziness="auto"), 'fuzziness is "auto"'),
        (match("a", fuzziness=None), "fuzziness is null"),
        (match("a", operator="Xor"), 'operator is "Xor"'),
        (match("a", boost=-1), "boost is -1"),
        (match("a", analyzer="raw"), "no field 'analyzer'"),
        (match("a", column="body"), "does not search 'title'"),
        ({"match_phrase": {"query": "a b", "slop": 2}}, "slop is 2"),
        ({"boolean": {"must": [match("a")]}}, "'boolean' is not supported"),
        ({"boost": {"positive": match("a"), "negative": match("b")}}, "'boost' is not supported"),
        ({"multi_match": {"query": "a"}}, "needs a list of 'columns'"),
        ({"multi_match": {"query": "a", "columns": ["title", "stock"]}}, "'stock'"),
        (
            {"multi_match": {"query": "a", "columns": ["title", "body"], "boosts": [1, 2]}},
            "only equal ones",
        ),
    ],
)
def test_a_query_that_is_wrong_or_unsupported_is_refused_by_name(spark, store, query, error):
    with pytest.raises(Exception, match=error):
        spark.sql(f"SELECT * FROM {full_text(store[1], query)}")


def test_bad_arguments_are_named(spark, store):
    _, path = store
    red, exact = quoted(match("red")), by_vector(", 'options', 'recall=1'")
    rough = exact.replace("recall=1", "recall=0.5")
    for call, error in [
        (f"full_text_search('{path}', {red}, 3)", "found 3 arguments"),
        (full_text(path, match("red"), 0), "K is 0"),
        (full_text(path, match("red"), column="absent"), "'absent' is unknown"),
        (full_text(path, match("red"), column="stock"), "'stock'"),
        (f"range(1) u, LATERAL full_text_search('{path}', 'title', string(u.id), 3)", "constant"),
        (hybrid(path, "", ""), "at least one route"),
        (hybrid(path, "1", ""), "expected an array of named_struct"),
        (hybrid(path, by_vector(), "", "3, 'best'"), "best"),
        (hybrid(path, by_vector(", 'boost', 2"), ""), "has the field 'boost'"),
        (hybrid(path, by_vector(", 'weight', 0"), ""), "weight is 0"),
        (hybrid(path, by_vector(", 'limit', 0"), ""), "limit is 0"),
        (hybrid(path, by_vector(vector=[1.0]), ""), "dimension"),
        (hybrid(path, by_vector().replace("array(", "array(null, "), ""), "has a null"),
        (hybrid(path, "named_struct('field', 'embedding')", ""), "no 'query_vector'"),
        (hybrid(path, f"{exact}, {rough}", ""), "recall must be the same"),
        (hybrid(path, "", by_text(", 'options', 'a=b'")), "takes no options"),
        (hybrid(path, "", by_text(query=match("a", fuzziness=2))), "fuzziness is 2"),
    ]:
        with pytest.raises(Exception, match=error):
            spark.sql(f"SELECT * FROM {call}")


@pytest.mark.parametrize(
    ("key", "value"), [("vector-index.search-mode", "fast"), ("ivf.refine_factor", "3")]
)
def test_a_sessions_option_that_cannot_apply_is_refused(spark, store, key, value):
    call = hybrid(store[1], by_vector(), by_text())
    spark.conf.set(f"spark.paimon.lake.db.other.{key}", value)
    assert len(hits(spark, call)) == 10
    spark.conf.set(f"spark.paimon.{key}", value)
    with pytest.raises(Exception, match=f"cannot take {key}"):
        hits(spark, call)


def test_a_query_keeps_its_snapshot_and_can_search_an_earlier_one(spark, path):
    table = make(path, 300)
    call = full_text(path, match("red"))
    before, snapshot = local(table, text="red"), table.create_tag("before")
    query = spark.sql(f"SELECT id, {SCORE} FROM {call}")
    plan_of(query)
    table.delete(where="title LIKE 'red%'")
    assert list(map(tuple, query.collect())) == before
    assert hits(spark, call) == local(table, text="red") != before

    spark.conf.set("spark.paimon.scan.version", str(snapshot))
    assert hits(spark, call) == before
    query = spark.sql(f"SELECT id FROM {call}")
    plan_of(query)
    table.expire(retain_last=1)
    with pytest.raises(Exception, match=f"Snapshot {snapshot} may have expired"):
        query.collect()
    spark.conf.set("spark.paimon.scan.version", "before")
    assert hits(spark, call) == before


def test_a_schema_that_no_snapshot_has_yet_is_searched(spark, path):
    table = make(path, 300)
    table.rename_column("title", "heading")
    call = full_text(path, match("red"), column="heading")
    assert hits(spark, call) == local(table, text="red", text_column="heading")
    query = spark.sql(f"SELECT id FROM {call}")
    plan_of(query)
    table.delete(where="id < 100")
    with pytest.raises(Exception, match="submit the query again"):
        query.collect()
    assert hits(spark, call) == local(table, text="red", text_column="heading")


def test_a_table_needs_neither_rows_nor_vectors_nor_an_index(spark, path, java):  # noqa: F811
    java("create", {}, columns={"id": "BIGINT", "title": "STRING"}, primary_key=["id"])
    call = full_text(path, match("shoe"))
    assert hits(spark, call) == []
    java("job writes", rows=[{"id": 1, "title": "red shoes"}, {"id": 2, "title": "hat"}])
    java("job stops")
    assert hits(spark, call) == local(lakevec.open(path), text="shoe")


def test_the_index_is_found_by_name_through_hadoop_and_in_its_own_folder(spark, tmp_path):
    path, side = tmp_path / "db.db/t", tmp_path / "side"
    stemmed = local(make(path, 300), text="shoe hats wool")
    apart = lakevec.open(path, index_dir=side)
    apart.add_text_index("title", language="none")
    held = probes(spark).liveHandles()  # Earlier tests' workers may be cached in this JVM.
    open_vault(spark, SECRET)
    spark.conf.set("spark.lakevec.catalog.lake.warehouse", f"vault://store{tmp_path}")
    call = full_text("lake.db.t", match("shoe hats wool"))
    assert hits(spark, call) == stemmed
    spark.conf.set("spark.paimon.lake.db.t.lakevec.index-dir", f"vault://store{side}")
    assert hits(spark, call) == local(apart, text="shoe hats wool") != stemmed
    assert SECRET not in spark.sql(f"SELECT id FROM {call}")._jdf.queryExecution().toString()
    assert probes(spark).liveHandles() == held


@pytest.mark.parametrize("order", [1, -1])
def test_a_column_with_only_paimons_index_is_left_to_paimon(cluster, tmp_path, java, order):  # noqa: F811
    keyed, evolving = tmp_path / "db.db/keyed", tmp_path / "db.db/evolving"
    ask = functools.partial(java, path=evolving)
    lakevec.create(keyed, {"id": [1], "title": ["red"], "embedding": [[1.0]]})
    set_options(keyed, {"pk-full-text.index.columns": "title"})
    ask("create", EVOLVING, columns={"id": "BIGINT", "title": "STRING"}, primary_key=[])
    ask("job writes", rows=[{"id": 1, "title": "red"}])
    ask("job stops")
    alone = session_with(cluster, [EXTENSION])
    both = session_with(cluster, [EXTENSION, f"{INSIDE}.StandInExtension"][::order])
    for spark in (alone, both):
        spark.conf.set("spark.lakevec.catalog.spark_catalog.warehouse", str(tmp_path))

    def first_columns(spark, location, prefix=""):
        name = f"db.{location.name}"
        calls = [full_text(name, match("red")), hybrid(name, "", by_text())]
        return {spark.sql(f"SELECT * FROM {prefix}{c}").first().__fields__[0] for c in calls}

    for location in (keyed, evolving):
        assert first_columns(both, location) == {"served_by"}
        for spark, prefix in [(alone, ""), (both, "lakevec_")]:
            with pytest.raises(Exception, match="'title' has no text index of lakevec's"):
                first_columns(spark, location, prefix)
        lakevec.open(location).add_text_index("title")
        assert first_columns(both, location) == {"id"}
    both.conf.set("spark.lakevec.enabled", "false")
    assert first_columns(both, evolving) == {"served_by"}
    assert first_columns(both, evolving, "lakevec_") == {"id"}
