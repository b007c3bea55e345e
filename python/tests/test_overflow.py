"""No accepted write leaves versions that cannot be merged."""

import random
from decimal import Decimal

import pytest

import lakevec
from oracle import KEEP_LEVELS

BIG = 2_000_000_000
FORMS = [{}, {"deletion-vectors.enabled": False}]


def totals(path, options, function="sum", kind="INT", start=0):
    options = options | {"merge-engine": "aggregation", "fields.n.aggregate-function": function}
    rows = {"id": range(1000), "n": [start] * 1000}
    return lakevec.create(path, rows, types={"n": kind}, options=options)


def assert_usable(path, expected):
    table = lakevec.open(path)
    assert table.get([1])["n"].to_pylist() == [expected]
    table.upsert({"id": [5000], "n": [1]})
    table.compact(full=True)
    assert (len(table), table.verify().problems) == (1001, [])


@pytest.mark.parametrize("options", FORMS, ids=str)
@pytest.mark.parametrize(
    ("function", "kind", "value"),
    [
        ("sum", "INT", BIG),
        ("sum", "BIGINT", -(2**63) + 1),
        ("sum", "DECIMAL(4, 2)", Decimal("99.99")),
        ("product", "SMALLINT", 200),
    ],
)
def test_a_write_that_overflows_the_stored_value_is_refused(path, options, function, kind, value):
    table = totals(path, options, function, kind, value)
    with pytest.raises(lakevec.InvalidArgumentError, match="does not fit"):
        table.upsert({"id": [1], "n": [value]})
    assert_usable(path, value)


@pytest.mark.parametrize("options", FORMS, ids=str)
def test_a_write_that_overflows_only_after_a_rivals_is_refused(path, options):
    table = totals(path, options)

    def batches():
        yield {"id": [1], "n": [BIG]}
        yield {"id": [2], "n": [1]}
        lakevec.open(path).upsert({"id": [1], "n": [BIG]})

    with pytest.raises(lakevec.InvalidArgumentError, match="does not fit"):
        table.upsert(batches())
    assert table.get([2])["n"].to_pylist() == [0]
    assert_usable(path, BIG)


@pytest.mark.parametrize("options", FORMS, ids=str)
def test_a_write_is_accepted_exactly_if_the_total_fits(path, options):
    """Without deletion vectors, some levels' partial sums overflow although the total fits."""
    chance = random.Random(0)
    table, model, refused = totals(path, options | KEEP_LEVELS, kind="TINYINT"), [0] * 1000, 0
    for _ in range(150):
        rows = {key: chance.randint(-127, 127) for key in chance.sample(range(4), 2)}
        rows |= dict.fromkeys(range(10, 10 + chance.choice([0, 5, 50])), 0)
        batch = {"id": list(rows), "n": list(rows.values())}
        if all(-128 <= model[key] + value <= 127 for key, value in rows.items()):
            table.upsert(batch)
            for key, value in rows.items():
                model[key] += value
        else:
            refused += 1
            with pytest.raises(lakevec.InvalidArgumentError, match="does not fit"):
                table.upsert(batch)
        assert table.get(range(4))["n"].to_pylist() == model[:4]
    assert 20 < refused < 130
