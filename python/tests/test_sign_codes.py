"""Scanning by signs must cost no recall, even for rows unlike most of the table's."""

import numpy as np
import pytest

import lakevec
from oracle import METRICS, recall

DIM = 200
random = np.random.default_rng(0)
MIXING = random.standard_normal((10, DIM), "f4") / np.sqrt(10 * DIM, dtype="f4")


def usual(rows):
    """Of about unit length. They vary in few directions, so the nearest stand well apart."""
    return random.standard_normal((rows, 10), "f4") @ MIXING


def in_few_dimensions(rows):
    return np.pad(random.standard_normal((rows, 8), "f4") / 3, ((0, 0), (0, DIM - 8)))


def sparse(rows):
    return np.pad(
        random.random((rows, 40), "f4") * (random.random((rows, 40)) < 0.1), ((0, 0), (0, DIM - 40))
    )


ORIGINAL = usual(1)
MINORITIES = {
    "near copies": lambda rows: ORIGINAL + 3e-4 * random.standard_normal((rows, DIM), "f4"),
    "few dimensions": in_few_dimensions,
    "sparse": sparse,
    "noise": lambda rows: random.standard_normal((rows, DIM), "f4") / 14,
    "long": lambda rows: random.standard_normal((rows, DIM), "f4") / 4,
}
VECTORS = np.concatenate([usual(40_000), *(make(100) for make in MINORITIES.values())])
QUERIES = {name: make(100) for name, make in (MINORITIES | {"usual": usual}).items()}


@pytest.mark.parametrize("metric", METRICS)
def test_a_minority_of_rows_is_not_lost_to_the_codes(path, metric):
    table = lakevec.create(path, VECTORS, metric=metric)
    assert table.info().levels[0].code_bits == 1
    nearly_all = table.info().levels[0].lists - 1  # With all, the signs would rule out less.
    for name, queries in QUERIES.items():
        hits = table.search(queries, nprobe=nearly_all)
        assert recall(hits, metric, queries, np.arange(len(VECTORS)), VECTORS) >= 0.98, name
    # With a filter and many hits, far more rows get past the signs.
    even = np.arange(0, len(VECTORS), 2)
    queries = QUERIES["usual"]
    hits = table.search(queries, 100, where="id % 2 = 0")
    assert recall(hits, metric, queries, even, VECTORS[even], 100) >= 0.95
    alone = [table.search(query, 100, where="id % 2 = 0")["id"].to_pylist() for query in queries]
    assert np.ravel(alone).tolist() == hits["id"].to_pylist()


@pytest.mark.parametrize("metric", METRICS)
def test_long_vectors_lose_no_hits_to_signs_of_half_their_dimensions(path, metric):
    """The rows differ only in their last dimensions, which have no signs before the rotation."""
    draws = np.random.default_rng(2).standard_normal((4100, 10), "f4")
    rows, queries = np.split(np.pad(draws @ MIXING, ((0, 0), (1536 - DIM, 0))), [4000])
    table = lakevec.create(path, rows, metric=metric)
    assert table.info().levels[0].code_bits == 1
    hits = table.search(queries, nprobe=table.info().levels[0].lists - 1)
    assert recall(hits, metric, queries, np.arange(len(rows)), rows) >= 0.98
    together = table.search(queries)["id"].to_pylist()
    assert (
        np.ravel([table.search(query)["id"].to_pylist() for query in queries]).tolist() == together
    )


def test_bytes_are_scanned_where_signs_would_rule_out_too_few_rows(path):
    """Among rows of pure noise, many are almost as near as the nearest."""
    noise = np.random.default_rng(1).standard_normal((17_000, 128), "f4")
    assert lakevec.create(path, noise).info().levels[0].code_bits == 8
