"""Tables that Java Paimon wrote."""

import json

import pytest

import lakevec
from oracle import claim, in_order

TABLES = [
    "pk_09",
    "pk_dv_index_in_data_no_external",
    "pk_table_partial_update",
    "pk_table_scan_and_read_dv",
    "pk_table_scan_and_read_first_row",
    "pk_table_scan_and_read_mor",
    "pk_table_with_alter_table",
]


@pytest.mark.filterwarnings("ignore:.*not visible yet")
@pytest.mark.parametrize("name", TABLES)
def test_keywords_find_the_rows_that_a_scan_shows(fixtures, copy_table, name):
    table = lakevec.open(copy_table(fixtures / "java-tables/parquet" / name / "table"))
    rows = table.to_arrow()
    column = next(field.name for field in reversed(rows.schema) if field.type == "string")
    table.add_text_index(column, language="none")
    for text in set(rows[column].drop_null().to_pylist()):
        hits = table.search(text=f'"{text}"', phrases=True, k=100, columns=[column])
        assert hits[column].to_pylist().count(text) == rows[column].to_pylist().count(text)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("full", [False, True])
def test_rows_before_and_after_compaction(fixtures, copy_table, name, full):
    folder = fixtures / "java-tables/parquet" / name
    expected = json.loads((folder / "expected.json").read_text())
    table = lakevec.open(copy_table(folder / "table"))
    assert in_order(table.to_arrow()) == in_order(expected)
    assert in_order(table.get(expected)) == in_order(expected)
    assert table.verify().problems == []

    if (published := folder / "expected-with-level0.json").exists():
        assert table.info().unpublished_files > 0
        expected = json.loads(published.read_text())
    claim(table).compact(full=full)
    table.expire(retain_last=1)
    assert in_order(table.to_arrow()) == in_order(expected)
    assert table.info().unpublished_files == 0
    assert table.verify().problems == []


@pytest.mark.parametrize("name", ["parquet/pk_table_nested_type", "orc/pk_09_with_dv"])
def test_orc_manifests_are_refused_by_name(fixtures, name):
    with pytest.raises(lakevec.UnsupportedError, match=r"manifest\.format=orc"):
        lakevec.open(fixtures / "java-tables" / name / "table")


@pytest.mark.parametrize("name", ["ivf-flat-l2", "ivf-flat-ip"])
@pytest.mark.parametrize("exact", [False, True])
def test_vector_tables_give_their_rows_and_scores(fixtures, copy_table, name, exact):
    folder = fixtures / "pk-vector-tables" / name
    expected = json.loads((folder / "expected.json").read_text())
    table = lakevec.open(copy_table(folder / "table"))
    info = table.info()
    assert (info.metric, info.indexed_rows) == (expected["metric"], len(expected["rows"]["id"]))
    rows = table.to_arrow().to_pydict()
    assert rows["id"] == expected["rows"]["id"]
    assert rows["embedding"] == [pytest.approx(row) for row in expected["rows"]["embedding"]]

    for search in expected["searches"]:
        allowed = search["filterIdIn"]
        hits = table.search(
            search["query"],
            search["k"],
            *([] if allowed is None else ["id IN ?", [allowed]]),
            columns=["id", "__paimon_search_score"],
            exact=exact,
        )
        assert hits["id"].to_pylist() == search["ids"]
        assert hits["__paimon_search_score"].to_pylist() == pytest.approx(
            search["scores"], abs=1e-6
        )

    # lakevec's deletion vector over Java's payload.
    first = expected["searches"][0]
    claim(table).delete(first["ids"][0])
    assert table.explain(first["query"], 1, refine=0).steps[1].method == "ivf-flat"
    assert table.search(first["query"], 1, exact=exact, refine=0)["id"].to_pylist() == [
        first["ids"][1]
    ]
    assert table.verify().problems == []
