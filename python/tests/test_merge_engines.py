"""The corners of merging that the model test does not reach."""

from decimal import Decimal

import pyarrow as pa
import pytest

import lakevec


def merged(path, kind, rows, options, batched):
    """What one key ends up with, given (row kind, value) pairs."""
    schema = pa.schema({"id": pa.int64(), "op": pa.string(), "x": kind})
    table = lakevec.create(path, schema, options={"rowkind.field": "op"} | options)
    records = [{"id": 1, "op": op, "x": x} for op, x in rows]
    for batch in [records] if batched else [[record] for record in records]:
        table.upsert(batch)
    return table.to_arrow()["x"].to_pylist()


def aggregate(function, **more):
    options = {f"fields.x.{key.replace('_', '-')}": value for key, value in more.items()}
    return {"merge-engine": "aggregation", "fields.x.aggregate-function": function} | options


def inserts(*values):
    return [("+I", value) for value in values]


CASES = [
    (pa.int32(), inserts(None, 2, 3, None), aggregate("first_value"), [None]),
    (pa.int32(), inserts(None, 2, 3, None), aggregate("first_non_null_value"), [2]),
    (pa.int32(), inserts(None, 2, 3, None), aggregate("last_value"), [None]),
    (pa.int32(), inserts(None, 2, 3, None), aggregate("last_non_null_value"), [3]),
    (pa.string(), inserts("b", None, "a", "é"), aggregate("min"), ["a"]),
    (pa.bool_(), inserts(True, None, False, True), aggregate("bool_and"), [False]),
    (pa.float32(), inserts(0.5, 3, None, -2), aggregate("product"), [-3]),
    (
        pa.decimal128(6, 2),
        inserts(Decimal("1.25"), Decimal("0.5")),
        aggregate("product"),
        [Decimal("0.63")],
    ),
    (pa.int64(), [("+I", 10), ("-U", 4), ("+U", 7), ("-D", 1)], aggregate("sum"), [12]),
    (pa.int64(), [("+I", 10), ("-U", 10), ("+U", 7)], aggregate("max", ignore_retract=True), [10]),
    (pa.string(), inserts("a", " ", "b,a", "c"), aggregate("listagg"), ["a,b,a,c"]),
    (pa.string(), inserts("a", "b,a", "c,b"), aggregate("listagg", distinct=True), ["a,b,c"]),
    (pa.int64(), [("+I", 1), ("-U", 1)], {}, []),
    (pa.int64(), [("+I", 1), ("-u", 1)], {"ignore-update-before": True}, [1]),
    (pa.int64(), [("+I", 1), ("-D", 1)], {"ignore-delete": True}, [1]),
    (
        pa.int64(),
        [("+I", 1), ("-D", 1), ("+I", 2)],
        {"merge-engine": "first-row", "ignore-delete": True},
        [1],
    ),
    (pa.int64(), inserts(2, None, 3, 1), {"sequence.field": "x"}, [3]),
    (
        pa.int64(),
        inserts(2, 1, None, 3),
        {"sequence.field": "x", "sequence.field.sort-order": "descending"},
        [1],
    ),
    (pa.int64(), [("+I", 5), ("-D", 4)], {"sequence.field": "x"}, [5]),
]


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize(("kind", "rows", "options", "expected"), CASES)
def test_one_key(path, kind, rows, options, expected, batched):
    assert merged(path, kind, rows, options, batched) == expected


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (inserts(100, 100), aggregate("sum"), r"column 'x': 100 \+ 100 does not fit TINYINT"),
        ([("+I", 1), ("-U", 1)], aggregate("max"), "set fields.x.ignore-retract=true"),
        ([("+I", 1), ("-D", 1)], {"merge-engine": "partial-update"}, "remove-record-on-delete"),
        ([("+I", 1), ("-D", 1)], {"merge-engine": "first-row"}, "set ignore-delete=true"),
        ([("+I", 1), ("delete", 1)], {}, "row 0, column 'op': expected .* but found delete"),
    ],
)
def test_a_row_that_cannot_be_merged_commits_nothing(path, rows, options, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        merged(path, pa.int8(), rows, options, batched=False)
    assert lakevec.open(path).snapshots().num_rows == 2


def test_partial_update_takes_new_embeddings_without_the_other_columns_and_the_reverse(path):
    rows = {"id": [1], "title": ["a"], "embedding": [[1.0, 0.0]]}
    table = lakevec.create(path, rows, options={"merge-engine": "partial-update"})
    table.upsert({"id": [1], "embedding": [[0.0, 1.0]]})
    table.upsert({"id": [1], "title": ["b"]})
    assert table.search([0, 1]).to_pylist() == [{"id": 1, "title": "b", "_distance": 0}]
    with pytest.raises(ValueError, match="use upsert"):
        table.update(rows)
    with pytest.raises(ValueError, match=r"partial-update\.remove-record-on-delete=true"):
        table.delete([1])
