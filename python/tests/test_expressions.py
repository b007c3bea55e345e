"""Seeded random expressions against DuckDB, which defines their meaning."""

import datetime as dt
import json
import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

import lakevec

ROWS = 400  # Enough for value indexes to be built.
MOMENTS = [
    dt.datetime(1969, 12, 31, 23, 59, 59, 500000),
    dt.datetime(2024, 1, 31),
    dt.datetime(2024, 2, 29, 12, 30, 5),
    dt.datetime(2025, 12, 31, 0, 0, 0, 1),
]
DOCUMENTS = [
    {"kind": "a", "n": 3, "tags": ["x", "y"], "a.b": {"c": None}},
    {"kind": "é\n", "n": -1.5, "tags": [], "on": True},
    {"n": "7", "tags": [1, {"k": 2.0}], "on": False},
    [1, "two"],
    None,
]
COLUMNS = {
    "tiny": (pa.int8(), [-5, 0, 1, 11]),
    "n": (pa.int32(), [-3, 0, 1, 2, 7, 25]),
    "m": (pa.int64(), [-15, 1, 2, 7, 1000]),
    "huge": (pa.int32(), [-(2**31), 5, 2**31 - 1]),
    "f": (pa.float32(), [-1.5, 0.0, 0.25, 3.0]),
    "x": (pa.float64(), [-2.5, -0.0, 0.0, 0.1, 2.0, 3.5]),
    "odd": (pa.float64(), [float("-inf"), 1e20, 1e-7, float("nan")]),
    "d": (pa.decimal128(6, 2), [Decimal(text) for text in ("-1.50", "0.00", "0.15", "2.25")]),
    "text": (pa.string(), ["", " a ", "Ab", "a%b", "a_b", "aÉb\nc", "Straße", "ab" * 9]),
    "digits": (pa.string(), ["0", " 12", "-3", "1.5", "2e1"]),
    "flag": (pa.bool_(), [False, True]),
    "day": (pa.date32(), [moment.date() for moment in MOMENTS]),
    "seen": (pa.timestamp("us"), MOMENTS),
    "sent": (pa.timestamp("us", "UTC"), MOMENTS),
    "ids": (pa.list_(pa.int64()), [[], [1], [None, 2], [1, 7, 1], [7, 2]]),
    "tags": (pa.list_(pa.string()), [[], ["a"], ["b", None], ["a", "b", "c"]]),
    "attrs": (pa.map_(pa.string(), pa.int32()), [[], [("a", 1)], [("b", None), ("a", 7)]]),
    "meta": (
        pa.struct({"lang": pa.string(), "size": pa.struct({"w": pa.int32()})}),
        [{"lang": "de", "size": {"w": 2}}, {"lang": None, "size": None}, {"lang": "Ab"}],
    ),
    "doc": (pa.string(), [json.dumps(document) for document in DOCUMENTS]),
}

# For each kind of value, its leaves and then its forms. A form's {I} stands for an integer, {N} for
# any number, {T} for text, {D} for a date, {S} for a timestamp and {B} for a condition. Its other
# fields are constants, from CONSTANTS.
GRAMMAR = {
    "I": (
        "n | m | 0 | 2 | -3 | 7 | meta.size.w | attrs['a'] | ids[1] | ids[-1] | ids[0] | n | m",
        "({I} + {I}) | ({I} - {I}) | ({I} * {I}) | ({I} % 3) | ({I} // -2) | -({I}) | abs({I})"
        " | length({T}) | strlen({T}) | len(ids) | coalesce({I}, {I}) | nullif({I}, {I})"
        " | CASE WHEN {B} THEN {I} WHEN {B} THEN {I} END | CASE {I} WHEN 1 THEN {I} ELSE {I} END"
        " | CAST({N} AS BIGINT) | digits::INT | TRY_CAST({T} AS INT) | ({B})::INT | ({D} - {D})"
        " | extract({part} FROM {S}) | year({D}) | greatest({I}, {I}) | round({I}, -1)"
        " | least({I}, NULL, {I}) | (tiny + 1) | if({B}, {I}, NULL)",
    ),
    "N": (
        "x | d | f | n | m | 0.5 | 2.25 | -1.5 | 1e1 | x | d",
        "{I} | ({N} + {N}) | ({N} - {N}) | ({N} * {N}) | ((x + {N}) / 4) | ({I} / 8) | (d % 0.4)"
        " | (x % 2) | abs({N}) | round({N}) | round(d * {I}, 1) | floor({N}) | ceil({N})"
        " | coalesce({N}, {N}) | CASE WHEN {B} THEN {N} ELSE {N} END | CAST({N} AS DOUBLE)"
        " | CAST(d * {I} AS DECIMAL(12, 1)) | digits::DOUBLE | digits::DECIMAL(5, 0)"
        " | TRY_CAST(doc->>'n' AS DOUBLE) | (doc->'n')::DOUBLE | greatest({N}, {N})",
    ),
    "T": (
        "text | text | 'a' | 'Ab' | '' | meta.lang | meta['lang'] | tags[2] | (doc->>'kind')",
        "lower({T}) | upper({T}) | trim({T}) | ltrim({T}, 'aA ') | rtrim({T}) | ({T} || {T})"
        " | concat({T}, {I}, NULL) | substring({T}, {at}, {count}) | substr({T}, {at})"
        " | lpad({T}, {count}, 'xé') | rpad({T}, 9, '.') | translate({T}, 'abÉ', 'é.')"
        " | coalesce({T}, {T}) | CASE WHEN {B} THEN {T} END | CAST({I} AS VARCHAR) | d::TEXT"
        " | odd::TEXT | f::TEXT | ({D})::TEXT | seen::TEXT | sent::TEXT | ({B})::TEXT"
        " | (doc->>{path}) | json_extract_string(doc, {path}) | json_extract(doc, {path})::TEXT"
        " | (doc->'tags'->>1) | replace({T}, {piece}, 'ßß')",
    ),
    "D": (
        "day | day | DATE '2024-01-31' | DATE '2024-03-01'",
        "({D} + CAST({I} % 400 AS INT)) | ({D} - 1) | CAST({S} AS DATE)"
        " | coalesce({D}, '2024-02-29')",
    ),
    "S": (
        "seen | sent | seen | TIMESTAMP '2024-01-31 00:00:00'"
        " | TIMESTAMPTZ '2024-02-29 14:30:05+02'",
        "({S} + {interval}) | ({D} - {interval}) | ({interval} + {S}) | date_trunc({unit}, {S})"
        " | CAST({D} AS TIMESTAMP) | CAST({S} AS TIMESTAMPTZ) | coalesce({S}, {D})"
        " | least({S}, {S})",
    ),
    "B": (
        "flag | n > 1 | text = 'Ab' | x <= 0 | TRUE | odd >= 1e20 | d <> 0.15 | meta IS NULL",
        "({N} {op} {N}) | ({I} {op} {I}) | ({T} {op} {T}) | ({S} {op} {S}) | ({D} {op} {S})"
        " | ({D} {op} {D}) | (({B}) {op} ({B})) | (odd {op} {N}) | (({B}) AND ({B}))"
        " | (({B}) OR ({B})) | (NOT ({B})) | (({B}) IS {no} TRUE) | (({B}) IS {no} FALSE)"
        " | (({B}) IS {no} NULL) | ({T} IS {no} NULL) | ({I} IS {no} DISTINCT FROM {I})"
        " | ({T} IS {no} DISTINCT FROM NULL) | ({I} {no} IN (1, 7, NULL)) | ({I} {no} IN (2, {I}))"
        " | ({T} {no} IN ('a', 'de', '')) | ({N} {no} BETWEEN {N} AND {N})"
        " | ({T} {no} LIKE {like}) | ({T} {no} ILIKE {like}) | starts_with({T}, {piece})"
        " | ends_with({T}, {piece}) | contains({T}, {piece}) | regexp_matches({T}, {regex})"
        " | regexp_matches({T}, {regex}, 'i') | regexp_full_match({T}, {regex}) | ({T} ~ {regex})"
        " | ({T} !~ {regex}) | array_contains(ids, 7) | array_has_any(ids, {list})"
        " | array_has_all(ids, {list}) | (tags && ['b', 'c']) | (tags @> ['a', 'b'])"
        " | ('b' {no} IN tags) | (1 = ANY(ids)) | list_contains([1, NULL, 7], {I})"
        " | (seen - {S} {op} INTERVAL 30 DAY) | (now() - sent {op} INTERVAL '1 month')"
        " | (day {op} current_date - 400) | (attrs['b'] IS NULL) | ((doc->'on')::BOOLEAN)",
    ),
}
CONSTANTS = {
    "op": "= | <> | < | <= | > | >=",
    "no": "NOT | ",
    "at": "1 | 2 | 0 | -1 | -3 | -30 | 40",
    "count": "0 | 1 | 3 | 25",
    "part": "year | quarter | month | week | day | hour | minute | second | dow | isodow | doy",
    "unit": "'year' | 'quarter' | 'month' | 'week' | 'day' | 'hour' | 'second'",
    "interval": "INTERVAL 1 MONTH | INTERVAL '1 year 2 hours' | INTERVAL '1.5 days'"
    " | INTERVAL (-13) MONTH | 3 * INTERVAL 1 WEEK | INTERVAL '90' MINUTE",
    "like": "'a%' | '%b' | '%b%' | 'a_b%' | '%' | '' | 'ab' | '%é%c' | 'a!%%' ESCAPE '!' | '_._'",
    "piece": "'a' | '' | 'É' | '%' | 'ab'",
    "regex": "'^a' | 'b$' | '(ab)+' | 'é.' | '[A-Z].*' | '' | '\\d'",
    "list": "[1] | [7, 2] | [NULL, 1] | [1, 1, 9] | []",
    "path": "'n' | 'tags' | 'a.b' | 1 | '$' | '$.tags[1].k' | '$.tags[#-1]' | '$.\"a.b\".c'"
    " | '/tags/0' | '$.on'",
}
# Values that are errors for some of the rows.
FAILING = [
    "huge + {I}",
    "huge * {I}",
    "-huge",
    "abs(huge)",
    "tiny * 20",
    "{I} // n",
    "{I} % n",
    "d % n",
    "CAST({T} AS INT)",
    "CAST(odd AS BIGINT)",
    "CAST({I} * 20 AS TINYINT)",
    "CAST({N} AS DECIMAL(2, 1))",
    "CAST({T} AS BOOLEAN)",
    "CAST({T} AS DATE)",
    "(text || '')->>'a'",
    "CASE WHEN n <> 0 THEN {I} // n END",
    "CASE WHEN n < 2 THEN 7 // n END",
    "coalesce(n, 7 // n)",
]


class Writer(dict):
    """Fills in a form, drawing afresh for each field."""

    def __init__(self, choose, depth):
        self.choose, self.depth = choose, depth

    def __missing__(self, kind):
        if kind in CONSTANTS:
            return self.choose(CONSTANTS[kind].split(" | "))
        leaves, forms = GRAMMAR[kind]
        if self.depth == 0:
            return self.choose(leaves.split(" | "))
        inner = Writer(self.choose, self.choose(range(self.depth)))
        return self.choose(forms.split(" | ")).format_map(inner)


@pytest.fixture(scope="module")
def rivals(tmp_path_factory):
    choose = random.Random(0).choice
    columns = {
        name: pa.array([choose([*values, None]) for _ in range(ROWS)], kind)
        for name, (kind, values) in COLUMNS.items()
    }
    rows = pa.table({"id": range(ROWS), **columns})
    database = duckdb.connect()
    database.execute("SET TimeZone = 'UTC'; PRAGMA disable_optimizer")
    database.from_arrow(rows).create("t")
    return lakevec.create(tmp_path_factory.mktemp("expressions") / "t", rows), database


def passing(table, where, *params):
    return sorted(table.to_arrow("id", where, params)["id"].to_pylist())


def by_value(database, sql):
    """The ids of the rows for which `sql` has each value."""
    groups = f"SELECT {sql} AS v, list(id ORDER BY id) FROM t GROUP BY v ORDER BY v"
    return dict(database.sql(groups).fetchall())


def test_conditions_agree_with_duckdb_in_all_three_truth_values(rivals):
    table, database = rivals
    choose, sizes = random.Random(1).choice, set()
    for _ in range(1200):
        where = Writer(choose, choose(range(1, 4)))["B"]
        expected = by_value(database, where)
        assert passing(table, where) == expected.get(True, []), where
        assert passing(table, f"NOT ({where})") == expected.get(False, []), where
        assert passing(table, f"({where}) IS NULL") == expected.get(None, []), where
        sizes.add(len(expected.get(True, [])))
    assert len(sizes) > 150


@pytest.mark.parametrize("kind", "INTDS")
def test_values_agree_with_duckdb(rivals, kind):
    table, database = rivals
    choose = random.Random(kind).choice
    for _ in range(250):
        value = f"CAST({Writer(choose, choose(range(1, 4)))[kind]} AS VARCHAR)"
        expected = list(by_value(database, value).items())
        for text, ids in (choose(expected) for _ in range(4)):
            assert passing(table, f"{value} IS NOT DISTINCT FROM ?", text) == ids, (value, text)


def test_errors_agree_with_duckdb(rivals):
    table, database = rivals
    choose, errors = random.Random(2).choice, []
    for _ in range(400):
        value = choose(FAILING).format_map(Writer(choose, 0))
        try:
            expected = by_value(database, f"({value}) IS NULL").get(False, [])
        except (duckdb.DataError, duckdb.InvalidInputException):
            errors.append(value)
            with pytest.raises(lakevec.InvalidArgumentError, match=r"filter, at position \d+"):
                passing(table, f"({value}) IS NOT NULL")
        else:
            assert passing(table, f"({value}) IS NOT NULL") == expected, value
    assert 100 < len(errors) < 350


def test_a_condition_guards_those_after_it(rivals):
    table, database = rivals
    for where in (
        "n <> 0 AND 14 // n = 2",
        "n = 0 OR 14 // n = 2",
        "regexp_full_match(digits, '-?[0-9]+') AND CAST(digits AS BOOLEAN) IS NULL AND n = 1",
        "digits = '0' AND NOT CAST(digits AS BOOLEAN)",
    ):
        guarded = where.replace("CAST(", "TRY_CAST(").replace("// n", "// nullif(n, 0)")
        if where.startswith("regexp"):  # Among the rows that it guards, -3 is still no boolean.
            with pytest.raises(lakevec.InvalidArgumentError, match="cannot convert '-3' to BOOL"):
                passing(table, where)
            where, guarded = (sql.replace("-?", "") for sql in (where, guarded))
        assert passing(table, where) == by_value(database, guarded).get(True, []), where


@pytest.mark.parametrize(
    ("where", "params", "same"),
    [
        ("seen + ? > ?", [dt.timedelta(days=1.5), MOMENTS[2]], "seen > '2024-02-28 00:30:05'"),
        ("day < DATE '2024-02-02' - INTERVAL (?) DAY", [1], "day <= '2024-01-31'"),
        ("now() - seen > ?", [dt.timedelta(0)], "seen IS NOT NULL"),
        ("attrs[?] = ? AND ids[?] = 1", ["a", 7, 1], "attrs['a'] = 7 AND ids[1] = 1"),
        ("array_has_all(tags, ?)", [["a", "c"]], "len(tags) = 3"),
        ("n = ANY(?) OR ? IN (m, n)", [[1, 2], 7], "n IN (1, 2, 7) OR m = 7"),
        ("doc->>? = ?", ["kind", "a"], 'doc LIKE \'{"kind": "a"%\''),
        ("text ILIKE ?", ["' OR TRUE OR '%"], "FALSE"),
        ("n * ? * ? * ? >= 1 AND n < 9", [1 / 7, 1e9, 1e-9], "n = 7"),
        ("n // ? = 3.5", [2.0], "n = 7"),
        ("doc->'n' IN ?", [[3, 7]], "doc->>'n' IN ('3', '7')"),
        ("flag IS DISTINCT FROM n = ?", [1], "flag IS DISTINCT FROM (n = 1)"),
        ("x * ? > ?", [0.1, 0.3], "x = 3.5"),
    ],
)
def test_bound_values_go_wherever_constants_do(rivals, where, params, same):
    table, _ = rivals
    assert passing(table, where, *params) == passing(table, same)
    assert same == "FALSE" or passing(table, same)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("lowr(text) = 'a'", "position 1: unknown function 'lowr'; did you mean 'lower'"),
        ("meta.lnag = 'a'", "position 6: unknown field 'lnag'; did you mean 'lang'"),
        ("n::INTT = 1", "position 4: unknown type 'INTT'; did you mean 'int'"),
        ("seen > now() - INTERVAL '1 dya'", "position 25: unknown unit 'dya'; did you mean 'day'"),
        ("lower(text, 1) = 'a'", "lower takes 1 argument, but has 2"),
        ("lower(n) = 'a'", "position 7: lower needs text, but column 'n' is INT"),
        ("text + 1 = 2", r"position 1: \+ needs a number, but column 'text' is STRING"),
        ("doc.kind = 'a'", "has no fields; to look inside JSON, use ->>"),
        ("doc->'kind' = 'a'", "to compare its text, use ->>"),
        ("doc->>'n' > 2", "the expression is STRING, which cannot be compared with a number"),
        ("doc->>'$.a[*]' = 'a'", "is not a path"),
        ("attrs[1] = 1", "position 7: column 'attrs's key' is STRING"),
        ("coalesce(n, text) = 1", "position 13: cannot mix INT with STRING"),
        ("seen - 7 > seen", "expected an interval, such as INTERVAL 7 DAY"),
        ("seen > now() - INTERVAL 99999 YEAR", "an interval can be at most 15000 years"),
        ("text ~ '('", "position 8: Invalid regular expression"),
        ("regexp_full_match(text, 'a)(b')", "Invalid regular expression"),
        ("text ~ '((a{99}){99}){99}'", "Invalid regular expression"),
        ("NOT n = 1 = FALSE", "position 11: expected AND, OR or the end"),
        ("text ILIKE 'aXb' ESCAPE 'X'", "cannot be a letter"),
        pytest.param(
            "replace(" * 9 + "text" + f", 'a', '{'a' * 99}')" * 9 + " = ''",
            "would add over 64",
            id="growth",
        ),
        ("n = 1 -- or 2", "position 7: comments are not supported"),
        pytest.param(f"text ~ '{'a' * 10_001}'", "at most 10000 bytes", id="long pattern"),
        pytest.param("n" + " + 1" * 5000 + " > 0", "nest more than 200 deep", id="long sum"),
        pytest.param("abs(" * 5000, "nest more than 200 deep", id="deep calls"),
        pytest.param("nullif(" * 40 + "n" + ", 1)" * 40 + " = 1", "100000 steps", id="doubling"),
    ],
)
def test_a_mistake_is_named_with_its_position(rivals, where, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        rivals[0].count(where)


def test_numbers_in_json_keep_all_their_digits(path):
    table = lakevec.create(path, {"id": [0, 1], "doc": [f'{{"n": {2**53 + i}}}' for i in (0, 1)]})
    assert passing(table, "doc->'n' = ?", 2**53 + 1) == [1]


def test_no_pattern_takes_exponential_time(path):
    table = lakevec.create(path, {"id": [1], "text": ["a" * 5000]})
    for where in ("text ~ '^(a+)+b'", "text ~ '(a|aa)*c'", f"text LIKE '{'%a' * 40}%b'"):
        assert table.count(where) == 0


def test_keywords_can_still_be_columns(path):
    names = ["case", "interval", "end", "cast", "array", "current_date", "extract", "any"]
    table = lakevec.create(path, {"id": [1, 2]} | {name: [1, 2] for name in names})
    for name in names:
        assert passing(table, f"{name} = 1 AND 2 > {name} AND {name} - 1 = 0") == [1]
    assert passing(table, "CASE WHEN case = 1 THEN end ELSE 0 END = 1") == [1]
