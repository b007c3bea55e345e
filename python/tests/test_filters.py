"""Filters against DuckDB, and filtered searches against brute force."""

import datetime as dt
import random
import re
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import lakevec
from oracle import INDEXES, METRICS, clustered, distances, every_type, items, recall

VALUES = {
    "n": (pa.int32(), [-3, 0, 1, 2, 7, 2**31 - 1]),
    "m": (pa.int64(), [-(2**63), 0, 2, 7]),
    "x": (pa.float64(), [-1.5, -0.0, 0.0, 0.1, 2.0, float("inf"), float("nan")]),
    "d": (pa.decimal128(6, 2), [Decimal(text) for text in ("-1.50", "0.00", "0.10", "2.00")]),
    "text": (pa.string(), ["", "a", "a%", "a_b", "aéb", "it's", "b" * 20 + "x", "b" * 20 + "y"]),
    "flag": (pa.bool_(), [False, True]),
    "day": (pa.date32(), [dt.date(1969, 12, 31), dt.date(2024, 1, 31), dt.date(2024, 2, 1)]),
    "seen": (pa.timestamp("us"), [dt.datetime(2024, 1, 31), dt.datetime(2024, 1, 31, 0, 0, 0, 1)]),
    "tags": (pa.list_(pa.int64()), [[], [1], [None, 2], [1, 7]]),
}
NUMBERS = ["-1.5", "-3", "0", "0.1", "0.105", "2", "2.0", "+7", "6.99", "2147483648", "NULL"]
TEXTS = ["''", "'a'", "'a%'", "'it''s'", f"'{'b' * 20}x'", "'z'", "NULL"]
TIMES = ["DATE '2024-01-31'", "TIMESTAMP '2024-01-31 00:00:00.000001'", "'1970-01-01'", "NULL"]
CONSTANTS = dict.fromkeys("nmxd", NUMBERS) | {"text": TEXTS, "day": TIMES, "seen": TIMES}
PATTERNS = [
    "'a%'",
    "'%b'",
    "'a_b'",
    "'%'",
    "'_'",
    "''",
    "'%b%b%x'",
    "'a!%' ESCAPE '!'",
    "'%!_%' ESCAPE '!'",
]


def random_filter(choose, depth):
    if depth > 0:
        left, right = (random_filter(choose, choose(range(depth))) for _ in range(2))
        return choose(
            [
                f"{left} AND {right}",
                f"({left} or {right})",
                f"NOT ({left})",
                f"{left} OR NOT {right}",
            ]
        )
    column = choose(list(CONSTANTS))
    a, b = (choose(CONSTANTS[column]) for _ in range(2))
    operator, negation = choose(["=", "<>", "!=", "<", "<=", ">", ">="]), choose(["", "NOT"])
    return choose(
        [
            f"{column} {operator} {a}",
            f'{a} {operator} "{column}"',
            f"{column} {negation} IN ({a}, {b})",
            f"{column} {negation} BETWEEN {a} AND {b}",
            f"{choose(list(VALUES))} IS {negation} NULL",
            f"text {negation} LIKE {choose(PATTERNS)}",
            f"n {operator} m",
            choose(
                [
                    "flag",
                    "flag = false",
                    "TRUE",
                    "array_contains(tags, 1)",
                    "array_contains(tags, 2)",
                ]
            ),
        ]
    )


@pytest.mark.parametrize("layout", ["one-file", "indexed", "tiny-files", "partitioned"])
def test_random_filters_agree_with_duckdb(path, layout):
    choose = random.Random(layout).choice
    count = 900 if layout == "indexed" else 150  # A small file gets no value indexes.
    columns = {
        name: pa.array([choose([*values, None]) for _ in range(count)], kind)
        for name, (kind, values) in VALUES.items()
    }
    rows = pa.table({"id": range(count), **columns})
    arguments = {"options": {"target-file-size": "200 b"}} if layout == "tiny-files" else {}
    if layout == "partitioned":
        rows = rows.filter(np.array(rows["text"].is_valid()) & np.array(rows["day"].is_valid()))
        arguments = {"primary_key": ["id", "text", "day"], "partition_by": ["text", "day"]}
    table = lakevec.create(path, rows, **arguments)
    database = duckdb.connect()
    database.from_arrow(rows).create("t")

    sizes = set()
    for _ in range(1000):
        where = random_filter(choose, choose(range(4)))
        expected = [
            row[0] for row in database.sql(f"SELECT id FROM t WHERE {where} ORDER BY id").fetchall()
        ]
        assert sorted(table.to_arrow("id", where)["id"].to_pylist()) == expected, where
        sizes.add(len(expected))
    assert len(sizes) > 50


def test_every_type_can_be_bound(path):
    data = every_type()
    table = lakevec.create(path, data)
    for field in data.schema:
        if pa.types.is_nested(field.type):
            continue
        for row in (0, 1):
            value = data[field.name][row]
            for where, param in (("= ?", value.as_py()), ("IN ?", pa.array([value]))):
                found = table.to_arrow("id", f"`{field.name}` {where}", [param])
                assert found["id"].to_pylist() == [row + 1], field


def test_bound_values_are_never_sql_and_numbers_stay_exact(path):
    big = 2**62 + 1
    table = lakevec.create(path, {"id": [1, big, big + 1], "name": ["a", "' OR TRUE", "?"]})

    def ids(where, *params):
        return table.to_arrow("id", where, params)["id"].to_pylist()

    assert ids("name = ?", "' OR TRUE") == ids("id = ?", big) == ids(f"id = {big}.0") == [big]
    assert ids("name = '?' AND id > ?", 1.5) == [big + 1]
    assert ids("id < 1e30 AND id > -1e30 AND id NOT IN ? AND id < ?", [], float("inf")) == [
        1,
        big,
        big + 1,
    ]
    assert ids("id IN (?, ?)", np.array([1, 5]), 2**70) == [1]
    assert ids("id IN ?", []) == ids("id NOT IN ?", [1, None]) == []


def test_pruning_follows_renamed_columns_and_leaves_files_unread(path):
    rows = {"id": range(100), "a": range(100), "b": range(100, 0, -1)}
    table = lakevec.create(path, rows, options={"target-file-size": "1300 b"})
    for old, new in [("a", "c"), ("b", "a"), ("c", "b")]:
        table.rename_column(old, new)
    max(path.glob("bucket-0/*")).unlink()
    assert lakevec.open(path).to_arrow("id", "a > 98")["id"].to_pylist() == [0, 1]
    with pytest.raises(lakevec.NotFoundError):
        lakevec.open(path).to_arrow("id", "b > 98")


@pytest.mark.parametrize(
    ("where", "params", "message"),
    [
        ("", [], "position 1: expected a column or a value, but found the end"),
        ("id = 1 AND", [], "position 11"),
        ("name = 'é' id", [], "position 12: expected AND, OR or the end, but found 'id'"),
        ("(id = 1", [], r"expected \)"),
        ("name = 'a", [], "position 8: this ' is never closed"),
        ("id = 1; DROP", [], "unexpected ';'"),
        ("nme = 'a'", [], "unknown column 'nme'; did you mean 'name'"),
        (
            "name = 7",
            [],
            "position 8: column 'name' is STRING, which cannot be compared with a number",
        ),
        ("id = 1O", [], "1O is not a number"),
        ("id = name", [], "cannot compare BIGINT with STRING"),
        ("id LIKE '1%'", [], "LIKE needs text"),
        ("lowr(name) = 'a'", [], "unknown function 'lowr'"),
        ("id", [], "expected a comparison"),
        ("id IN (1,)", [], "position 10: expected a column or a value"),
        ("id IN (1", [], r"expected \)"),
        ("id IN ?", [["1"]], "cannot be compared with text"),
        ("id = ?", [], r"1 \? marks, but 0 params"),
        ("id = ?", [[1]], "cannot be compared with a list"),
        ("id = ?", [{}], r"params\[0\]"),
        ("name = ?", "a", "expected a list"),
        pytest.param("(" * 9999, [], "nest more than 200 deep", id="deep"),
    ],
)
def test_a_bad_filter_names_the_position_and_the_problem(path, where, params, message):
    table = lakevec.create(path, items(range(3)))
    for call in (table.scan, table.delete, lambda **filter: table.search([0] * 24, **filter)):
        with pytest.raises(lakevec.InvalidArgumentError, match=message):
            call(where=where, params=params)


def test_mangled_filters_give_rows_or_an_error(path):
    choose = random.Random(0).choice
    columns = {name: pa.array(values[:2], kind) for name, (kind, values) in VALUES.items()}
    table = lakevec.create(path, {"id": [1, 2], **columns})
    strays = ["(", ")", ",", "?", "'", '"a"', "IN", "NOT", "NULL", "1e999", "tags", "DATE", "\0"]
    params = [[], [], [1], ["a"], [["1"]], [[1, None]], [[b"x"], 2.5], [[[1]]]]
    messages = set()
    for _ in range(20_000):
        tokens = re.findall(r"'[^']*'|[\w.]+|\S", random_filter(choose, choose(range(2))))
        at = choose(range(len(tokens)))
        tokens[at : at + choose(range(3))] = choose([[], [choose(strays)], [choose(tokens)]])
        try:
            assert table.to_arrow("id", " ".join(tokens), choose(params)).num_rows <= 2
        except lakevec.InvalidArgumentError as error:
            messages.add(re.sub(r"\d+|'.*'", "", str(error)))
    assert len(messages) > 30


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("index", INDEXES[1:])
def test_filtered_searches_keep_their_count_and_recall(path, metric, index):
    vectors, queries = clustered(30000), clustered(200, seed=99)
    ids = np.arange(len(vectors))
    # The rows that pass `tied` lie in one direction, so most queries are far from them.
    ranks = {
        "spread": np.random.default_rng(0).permutation(ids),
        "tied": vectors[:, :4].sum(axis=1).argsort().argsort(),
    }
    table = lakevec.create(
        path, {"id": ids, "embedding": vectors} | ranks, metric=metric, index=index
    )
    for name, rank in ranks.items():
        for count in (0, 3, 30, 300, 3000, 9000, 15000, 27000):
            hits = table.search(queries, 10, f"{name} < ?", [count])
            k = min(10, count)
            assert hits.num_rows == k * len(queries)
            assert (hits[name].to_numpy() < count).all()
            if k > 0:
                assert (
                    recall(hits, metric, queries, ids[rank < count], vectors[rank < count], k)
                    >= 0.95
                ), (name, count)
                assert table.search(queries[7], 10, f"{name} < {count}").equals(
                    hits.slice(7 * k, k).drop_columns("_query")
                )


def test_max_distance(path):
    vectors, query = clustered(500), clustered(1, seed=99)[0]
    table = lakevec.create(path, vectors, metric="l2")
    exact = distances("l2", query, vectors)[0]
    limit = np.sort(exact)[3:5].mean()
    assert table.search(query, max_distance=limit)["id"].to_pylist() == list(np.argsort(exact)[:4])
    assert table.search(query, 2, max_distance=limit).num_rows == 2


def test_replace_where_swaps_a_documents_chunks_in_one_commit(path):
    chunks = {"doc": ["a", "a", "a", "b"], "n": [0, 1, 2, 0], "text": ["old"] * 4}
    table = lakevec.create(path, chunks, ["doc", "n"], buckets=3)
    new = {"doc": ["a", "c"], "n": [1, 0], "text": ["new", "new"]}
    assert table.upsert(new, replace_where="doc IN ?", params=[["a", "c"]]) == lakevec.Commit(4, 2)
    rows = sorted(tuple(row.values()) for row in table.to_arrow().to_pylist())
    assert rows == [("a", 1, "new"), ("b", 0, "old"), ("c", 0, "new")]
    table.upsert([], replace_where="text = 'new'")
    assert len(table) == 1
    with pytest.raises(ValueError, match="either keys or where"):
        table.delete()
