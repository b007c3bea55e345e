"""Table options are checked when they are set, and most can be changed later."""

import pytest

import lakevec
from oracle import KEEP_LEVELS, in_order, items, set_options, table_files

ROWS = {"id": [1, 2], "v": [5, 6], "embedding": [[1.0, 0.0], [0.0, 1.0]]}


def assert_refused_everywhere(tmp_path, options, message):
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        lakevec.create(tmp_path / "new", ROWS, options=options)
    assert not (tmp_path / "new").exists()
    table = lakevec.create(tmp_path / "old", ROWS)
    before = table_files(tmp_path)
    with pytest.raises(lakevec.InvalidArgumentError, match=message):
        table.set_options({"snapshot.time-retained": "2 h"} | options)
    assert table_files(tmp_path) == before


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sequence.fields", "sequence.field"),
        ("merge_engine", "merge-engine"),
        ("Merge-Engine", "merge-engine"),
        ("mergeEngine", "merge-engine"),
        (" bucket", "bucket"),
        ("buckets", "bucket"),
        ("ignore-deletes", "ignore-delete"),
        ("deletion-vectors", "deletion-vectors.enabled"),
        ("deletion-vector.enable", "deletion-vectors.enabled"),
        ("snapshot.time-retianed", "snapshot.time-retained"),
        ("fields.v.aggregate_function", "fields.v.aggregate-function"),
        ("field.v.aggregate-function", "fields.v.aggregate-function"),
        ("changelog_producer", "changelog-producer"),
        ("ivf-sq.nlists", "ivf-sq.nlist"),
        ("scan.paralelism", "scan.parallelism"),
    ],
)
def test_a_near_miss_of_a_key_is_refused(tmp_path, typed, meant):
    assert_refused_everywhere(tmp_path, {typed: "1"}, f"did you mean '{meant}'")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("vector-index.search-mode", "ful"),
        ("file.compression", "lz44"),
        ("sequence.field.sort-order", "desc"),
        ("ignore-delete", "yes please"),
        ("snapshot.time-retained", "1 fortnight"),
        ("snapshot.num-retained.min", "0"),
        ("snapshot.num-retained.max", "3"),
        ("target-file-size", "big"),
        ("num-levels", "1.5"),
        ("sequence.field", "w"),
        ("scan.mode", "latestt"),
        ("page-size", "many"),
    ],
)
def test_a_bad_value_is_refused(tmp_path, key, value):
    assert_refused_everywhere(tmp_path, {key: value}, key)


def test_other_keys_are_the_users_own(path):
    own = {"owner": "search team", "my.app.version": "3", "sink.parallelism": "4"}
    assert own.items() <= lakevec.create(path, ROWS, options=own).info().options.items()


def test_options_are_set_and_reset_for_every_handle(path):
    table, other = lakevec.create(path, ROWS), lakevec.open(path)
    table.set_options({"snapshot.num-retained.min": 1, "snapshot.num-retained.max": 2})
    other.upsert(ROWS)
    assert other.snapshots().num_rows == 2
    table.set_options(reset=["snapshot.num-retained.max"])
    other.upsert(ROWS)
    assert other.snapshots().num_rows == 4
    before = table_files(path)
    table.set_options({"snapshot.num-retained.min": "1"}, reset="owner")
    assert table_files(path) == before
    with pytest.raises(lakevec.InvalidArgumentError, match=r"did you mean 'snapshot\.num-ret"):
        table.set_options(reset="snapshot.num-retained.mim")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("bucket", 2),
        ("bucket-key", "id"),
        ("merge-engine", "partial-update"),
        ("deletion-vectors.enabled", False),
        ("rowkind.field", "v"),
        ("data-file.path-directory", "data"),
        ("index-file-in-data-file-dir", True),
        ("pk-vector.index.columns", "v"),
        ("fields.embedding.pk-vector.distance.metric", "l2"),
        ("ivf-sq.metric", "l2"),
    ],
)
def test_options_that_fix_the_layout_cannot_change(path, key, value):
    table = lakevec.create(path, ROWS)
    with pytest.raises(lakevec.InvalidArgumentError, match=r"fixed for the table's life|the index"):
        table.set_options({key: value})
    if key in table.info().options:
        with pytest.raises(lakevec.InvalidArgumentError, match=key):
            table.set_options(reset=key)


def test_an_option_that_lakevec_could_not_write_under_is_refused(path):
    table = lakevec.create(path, ROWS, index="none")
    with pytest.raises(lakevec.UnsupportedError, match="changelog-producer"):
        table.set_options({"changelog-producer": "full-compaction"})


def test_a_new_sequence_field_orders_only_later_rows(path):
    options = KEEP_LEVELS | {"deletion-vectors.enabled": False}
    table = lakevec.create(path, {"id": range(100), "v": [9] * 100}, options=options)
    table.upsert({"id": [1], "v": [2]})
    rows = in_order(table.to_arrow())
    table.set_options({"sequence.field": "v"})
    table.upsert({"id": [1], "v": [1]})
    assert in_order(table.to_arrow()) == rows


@pytest.mark.parametrize("key", ["snapshot.time-retained", "target-file-size"])
def test_a_bad_value_that_is_stored_stops_only_writes_until_it_is_mended(path, key):
    lakevec.create(path, ROWS)
    set_options(path, {key: "plenty"})
    table = lakevec.open(path)
    assert len(table) == 2
    with pytest.raises(lakevec.InvalidArgumentError, match=key):
        table.upsert(ROWS)
    table.set_options(reset=key)
    assert table.delete([1]).rows == 1


def test_bad_values_that_an_earlier_release_stored_can_be_mended(path):
    lakevec.create(path, ROWS)
    set_options(path, {"file.compression": "lz44", "vector-index.search-mode": "ful"})
    table = lakevec.open(path)
    table.upsert(ROWS)
    assert ["lz44" in note for note in table.verify().notes] == [True]
    with pytest.raises(lakevec.InvalidArgumentError, match="search-mode is 'ful'"):
        table.search([1, 0])
    table.set_options({"vector-index.search-mode": "full"})
    assert table.search([1, 0], 1)["id"].to_pylist() == [1]


def test_resetting_an_option_confirms_a_guessed_key(path):
    table = lakevec.create(path, {"sku": ["a", "b"], "embedding": ROWS["embedding"]})
    twice = {"sku": ["c", "c"], "embedding": ROWS["embedding"]}
    with pytest.raises(lakevec.InvalidArgumentError, match=r"lakevec\.primary-key\.guessed"):
        table.upsert(twice)
    table.set_options(reset="lakevec.primary-key.guessed")
    table.upsert(twice)
    assert len(table) == 3


SUMMED = {"merge-engine": "aggregation", "fields.n.x.aggregate-function": "sum"}


@pytest.mark.parametrize(
    "change", [lambda t: t.drop_column("n"), lambda t: t.rename_column("n", "m")]
)
def test_a_column_does_not_take_the_options_of_a_longer_name(path, change):
    """Java opens a table with the option fields.n.x.* only while it has a column n."""
    table = lakevec.create(path, {"id": [1], "n": [0], "n.x": [5]}, options=SUMMED)
    with pytest.raises(lakevec.InvalidArgumentError, match=r"rename column 'n\.x' first"):
        change(table)
    table.upsert({"id": [1], "n.x": [3]})
    table.rename_column("n.x", "total")
    change(table)
    table.upsert({"id": [1], "total": [1]})
    assert table.to_arrow()["total"].to_pylist() == [9]


def test_a_column_takes_only_its_own_options(path):
    options = SUMMED | {"fields.n.aggregate-function": "max", "fields.nx.aggregate-function": "min"}
    rows = {"id": [1], "n": [5], "n.x": [5], "nx": [5]}
    table = lakevec.create(path, rows, options=options)
    table.drop_column("n.x")
    table.upsert({"id": [1], "n": [3], "nx": [3]})
    assert table.to_arrow().to_pylist() == [{"id": 1, "n": 5, "nx": 3}]
    assert "fields.n.x.aggregate-function" not in table.info().options


@pytest.mark.parametrize("codec", ["zstd", "snappy", "gzip", "lz4", "none"])
def test_each_compression(path, codec):
    table = lakevec.create(path, items(range(100)))
    rows = in_order(table.to_arrow())
    table.set_options({"file.compression": codec})
    table.upsert(items(range(50)) | {"embedding": items(range(100))["embedding"][:50]})
    assert in_order(lakevec.open(path).to_arrow()) == rows
