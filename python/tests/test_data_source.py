"""A table as other libraries' data source. Their results on a copy in memory are the oracle."""

import datetime as dt
import functools
import operator
import random
import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lakevec

NOON = dt.datetime(2026, 1, 1, 12)
VALUES = {
    "n": [-1, 0, 3, 7, 2**62 + 1],
    "s": ["", "a", "A", "it's", "é", "z", "a "],
    "f": [-0.0, 0.0, 0.1, 2.5, float("nan"), float("inf")],
    "b": [True, False],
    "day": [dt.date(1969, 12, 31), dt.date(2026, 1, 1)],
    "seen": [NOON, NOON + dt.timedelta(microseconds=1)],
    "zoned": [NOON.replace(tzinfo=dt.UTC), NOON.replace(hour=13, tzinfo=dt.UTC)],
    "a \"b': 'c": [1, 2],
    "meta": [{"n": 1}, {"n": 3}],
}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    choose = random.Random(0).choice
    rows = {name: [choose([*values, None]) for _ in range(300)] for name, values in VALUES.items()}
    rows |= {"id": range(300), "embedding": [[1.0, 0.0]] * 300}
    return lakevec.create(tmp_path_factory.mktemp("source") / "t", pa.table(rows))


@pytest.fixture
def scans(monkeypatch):
    """The columns and the number of rows of each scan that the engine is asked for."""
    seen, scan = [], lakevec.Table.scan

    def spy(*arguments, **keywords):
        rows = scan(*arguments, **keywords).read_all()
        seen.append((set(rows.column_names), len(rows)))
        return rows.to_reader()

    monkeypatch.setattr(lakevec.Table, "scan", spy)
    return seen


def test_every_library_reads_the_latest_commit_again_and_again(path):
    t = lakevec.create(path, {"id": [0], "embedding": [[1.0, 0.0]]})
    relation, lazy = t.to_duckdb(duckdb.connect()), t.to_polars()
    for rows in 1, 2, 3:
        assert duckdb.sql("SELECT count(*) FROM t a, t b").fetchall() == [(rows * rows,)]
        assert pa.table(t) == t.to_arrow()
        frames = pl.DataFrame(t), lazy.collect(), pd.DataFrame.from_arrow(t), t.to_pandas()
        for frame in *frames, relation.df():
            assert sorted(frame["id"]) == list(range(rows))
        t.upsert({"id": [rows], "embedding": [[0.0, 1.0]]})
    assert pa.schema(t) == t.schema
    assert (len(t.head()), t.head(2, "id").shape, len(t.head(0))) == (4, (2, 1), 0)
    assert t.to_pandas("id", "id > ?", [2]).to_dict("list") == {"id": [3]}
    assert len(lakevec.create(path.with_name("copy"), t)) == 4


# Each is a filter, and whether the engine must give fewer than all the rows for it.
@pytest.mark.parametrize(
    ("where", "pushed"),
    [
        ("n > 0 AND s <> 'a'", True),
        ("n = 4611686018427387905", True),
        ("n BETWEEN 0 AND 3", True),
        ("s IN ('it''s', 'é')", True),
        ("s > 'a' AND f > 0", True),
        ("s IS NOT NULL", True),
        ("day < DATE '2000-01-01'", True),
        ("seen > TIMESTAMP '2026-01-01 12:00:00'", True),
        ('"a ""b\': \'c" = 2', True),
        ("zoned > TIMESTAMPTZ '2026-01-01 13:30:00+01'", False),
        ("day < DATE '12000-01-01'", False),
        ("n NOT IN (0, 3)", False),
        ("n = 0 OR n > 5 OR n IS NULL", False),
        ("f = 'NaN'::DOUBLE OR f = 0", False),
        ("s LIKE 'a%' AND NOT b", False),
        ("meta.n = 3 AND n > 0", False),
    ],
)
def test_duckdb_gets_its_own_result(table, scans, where, pushed):
    copy = duckdb.connect()
    copy.register("copy", table.to_arrow())
    copy.execute("CREATE TABLE t AS FROM copy")
    query = f"SELECT id FROM t WHERE {where} ORDER BY id"
    expected = copy.sql(query).fetchall()
    assert expected
    assert table.to_duckdb(duckdb.connect()).query("t", query).fetchall() == expected
    [(columns, rows)] = scans
    assert "embedding" not in columns
    assert rows < 300 or not pushed


def polars_filters():
    for name, values in VALUES.items():
        column = pl.col(name)
        yield from (column.is_null(), column.is_not_null())
        if name != "meta":
            yield from (column.is_in(values[:2]), column.is_between(*map(pl.lit, values[:2])))
            yield column.is_in([values[0], None], nulls_equal=True)
            for value in values:
                yield from (column == value, column != value, column < value, column >= value)
                yield from (column <= value, column > value, column.ne_missing(value))
    yield from (pl.col("b"), pl.col("n") > 2.5, pl.col("f") > 0, pl.col("n") % 2 == 0)
    yield from (pl.col("meta").struct.field("n") == 3, (pl.col("n") & 1) == 1)


def test_polars_gets_its_own_result(table):
    copy, lazy, simple = pl.DataFrame(table), table.to_polars(), list(polars_filters())
    choose = random.Random(1).choice
    mixed = [(choose(simple) | ~choose(simple)) & choose(simple) for _ in range(40)]
    either = [choose(simple) | choose(simple) for _ in range(40)]
    for predicate in simple + mixed + either:
        found = lazy.filter(predicate).select("id").collect()
        assert sorted(found["id"]) == sorted(copy.filter(predicate)["id"]), predicate


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_polars_reads_only_what_it_needs(table, scans, engine):
    copy, n = pl.DataFrame(table.to_arrow()).lazy(), pl.col("n")
    for query, scanned in [
        (lambda f: f.filter(n == 3).select("id"), ({"id", "n"}, table.count("n = 3"))),
        (lambda f: f.filter(n.is_in([0, 7])).select("n"), ({"n"}, table.count("n IN (0, 7)"))),
        (lambda f: f.select("id").head(4), ({"id"}, 4)),
        (lambda f: f.head(40).filter(n == 3).select("id"), None),
        (lambda f: f.filter(n == 3).head(4).select("id"), None),
        (lambda f: f.filter(n == 3).sort("id").head(4).select("id"), None),
        (lambda f: f.sort("id", descending=True).head(4).select("id"), None),
        (lambda f: f.filter(n.map_batches(lambda s: s > 0, pl.Boolean, is_elementwise=True)), None),
        (lambda f: f.select(pl.len()), None),
    ]:
        assert query(table.to_polars()).collect(engine=engine).equals(query(copy).collect())
        assert scanned in (scans[-1], None)


def test_a_lazy_frame_keeps_its_columns_and_takes_a_long_filter(path):
    table = lakevec.create(path, {"id": range(9), "v": [[1.0, 2.0]] * 9})
    lazy = table.to_polars()
    table.add_column("later", pa.int32())
    assert lazy.collect().columns == ["id", "v"]
    wanted = functools.reduce(operator.or_, (pl.col("id") == n for n in range(7, 607)))
    assert sorted(lazy.filter(wanted).collect()["id"]) == [7, 8]


def test_a_process_ends_after_queries_that_stop_early(path):
    lakevec.create(path, pa.table({"id": range(50_000), "embedding": [[1.0, 0.0]] * 50_000}))
    code = (
        "import duckdb, lakevec, sys; t = lakevec.open(sys.argv[1]); r = t.to_duckdb()\n"
        "for name in 'rt': print(len(duckdb.sql(f'FROM {name} WHERE id > 5 LIMIT 1').fetchall()))"
    )
    command = [sys.executable, "-c", code, path]
    assert subprocess.check_output(command, text=True, timeout=60) == "1\n1\n"
