"""Creating, opening and altering tables, and the rules for their options."""

import itertools
import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import edit_schema, items, set_options, table_files

DATA = items(range(10), dim=2)
FIELD = "fields.embedding."


def test_the_defaults_of_a_new_table(path):
    info = lakevec.create(path, DATA).info()
    assert (info.rows, info.snapshot_id, info.vector, info.dimension) == (10, 2, "embedding", 2)
    assert info.options == {
        "bucket": "1",
        "compaction.size-ratio": "700",
        "deletion-vectors.enabled": "true",
        FIELD + "pk-vector.distance.metric": "cosine",
        FIELD + "pk-vector.index.type": "ivf-sq",
        "ivf-sq.metric": "cosine",
        "lakevec.compactor": "true",
        "num-levels": "32",
        "num-sorted-run.compaction-trigger": "31",
        "pk-vector.index.columns": "embedding",
        "vector-index.search-mode": "full",
        "write-only": "true",
    }
    assert [(level.level, level.index, level.lists) for level in info.levels] == [
        (31, "ivf-flat", 1)
    ]


def test_vectors_are_stored_plain_with_javas_names_and_ids(path):
    lakevec.create(path, DATA)
    file = pq.ParquetFile(next(path.glob("bucket-0/*.parquet")))
    ids = {field.name: int(field.metadata[b"PARQUET:field_id"]) for field in file.schema_arrow}
    system = {"_KEY_id": 1073741823, "_SEQUENCE_NUMBER": 2147483646, "_VALUE_KIND": 2147483645}
    assert list(ids.items()) == list((system | {"id": 0, "name": 1, "embedding": 2}).items())
    column = file.metadata.row_group(0).column(5)
    assert column.path_in_schema == "embedding.list.element"
    assert (column.compression, column.has_offset_index) == ("UNCOMPRESSED", True)
    assert set(column.encodings) == {"PLAIN", "RLE"}


def test_a_create_that_loses_the_race_leaves_the_winner_whole(path):
    def overtaken():
        yield items(range(100, 110))
        lakevec.create(path, DATA)

    with pytest.raises(lakevec.AlreadyExistsError, match="already a table"):
        lakevec.create(path, overtaken())
    winner = lakevec.open(path)
    assert winner.to_arrow()["id"].to_pylist() == list(DATA["id"])
    checked = winner.verify()
    assert (checked.problems, checked.notes) == ([], [])


def test_the_buckets_follow_the_expected_rows(tmp_path):
    for rows, buckets in {0: 1, 10_000_000: 1, 10_000_001: 2, 95_000_000: 10}.items():
        assert (
            lakevec.create(tmp_path / str(rows), DATA, expected_rows=rows).info().buckets == buckets
        )


def test_create_does_not_touch_an_existing_table(path):
    lakevec.create(path, DATA)
    before = table_files(path)
    with pytest.raises(lakevec.AlreadyExistsError, match="already a table"):
        lakevec.create(path, DATA)
    assert table_files(path) == before


def test_open_says_why_a_folder_is_not_a_table(tmp_path):
    (tmp_path / "file").touch()
    for name, message in [
        ("", "has no schema"),
        ("file", "has no schema"),
        ("no", "no such folder"),
    ]:
        with pytest.raises(lakevec.NotFoundError, match=f"not a Paimon table: .*{message}"):
            lakevec.open(tmp_path / name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"primary_key": "ID"}, "unknown column 'ID'; did you mean 'id'"),
        ({"primary_key": ["id", "id"]}, "named twice"),
        ({"primary_key": "embedding"}, "cannot be part of a key"),
        ({"vector": "embeding"}, "did you mean 'embedding'"),
        ({"vector": "name"}, "column 'name': element 0 is '0/0', expected a number"),
        ({"metric": "cosin"}, "did you mean 'cosine'"),
        ({"index": "hnsw"}, "cannot build 'hnsw'"),
        ({"index_options": {"nlists": 4}}, "did you mean 'nlist'"),
        ({"index_options": {"nlist": 0}}, "nlist is '0'"),
        ({"buckets": 0}, "number of buckets is 0"),
        ({"buckets": 2, "options": {"bucket": 3}}, "the option bucket is 3"),
        ({"partition_by": "name"}, "not in the primary key.*add it"),
        ({"partition_by": "id"}, "not a partition column"),
        ({"options": {"bucket-key": "name"}}, "must be in the primary key"),
        ({"options": {"bucket": -1}}, "fixed number of buckets"),
        ({"options": {"deletion-vectors.enabled": False}}, "set deletion-vectors.enabled=true"),
        ({"options": {"deletion-vectors.merge-on-read": True}}, "merge-on-read=true"),
        (
            {"options": {"merge-engine": "first-row", "deletion-vectors.enabled": True}},
            "remove the option",
        ),
        (
            {"options": {"merge-engine": "dedupe"}},
            "merge-engine is 'dedupe', expected one of deduplicate, first-row",
        ),
        ({"options": {"changelog-producer": "full-compaction"}}, "use none, input or lookup"),
        ({"options": {"pk-btree.index.columns": "embedding"}}, "remove it from pk-btree"),
        ({"options": {"fields.gone.nlist": 4}}, "column 'gone', which the table lacks"),
        ({"options": {FIELD + "metric": "l2"}}, "remove that option"),
        ({"options": {FIELD + "pk-vector.index.options": "[1]"}}, "expected a JSON object"),
        ({"options": {FIELD + "pk-vector.index.options": '{" ": 1}'}}, "blank key"),
        (
            {"options": {"ivf-sq.nlist": 8}, "index_options": {"nlist": 4}},
            "ivf-sq.nlist is '8', but",
        ),
        ({"options": {"target-file-size": "big"}}, "expected a size"),
        ({"options": {"data-file.prefix": "../x"}}, "not a file name"),
        ({"options": {"snapshot.num-retained.max": 3}}, "set both"),
        ({"options": {"sequence.field": "version"}}, "sequence.field: unknown column"),
        ({"options": {"rowkind.field": "id"}}, "must be a string"),
        (
            {"options": {"merge-engine": "aggregation", "fields.name.aggregate-function": "sum"}},
            "cannot aggregate",
        ),
        (
            {
                "options": {
                    "merge-engine": "aggregation",
                    "fields.name.aggregate-function": "collect",
                }
            },
            "not supported",
        ),
    ],
)
def test_create_says_what_to_change(path, arguments, message):
    with pytest.raises(lakevec.Error, match=message) as caught:
        lakevec.create(path, DATA, **arguments)
    assert isinstance(caught.value, ValueError)
    assert not path.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pk-vector.index.columns": ""}, "exactly one column"),
        ({"pk-vector.index.columns": "embedding,"}, "exactly one column"),
        ({"pk-vector.index.columns": "name"}, r"it must be VECTOR<FLOAT, n>"),
        ({FIELD + "pk-vector.index.type": " "}, "the index has no type"),
        ({FIELD + "pk-vector.distance.metric": " l2"}, "unknown metric"),
        ({"data-evolution.enabled": "true"}, "cannot read .* data-evolution.enabled=true"),
        ({"manifest.format": "orc"}, "cannot read .* manifest.format=orc"),
        ({"scan.fallback-branch": "b"}, "cannot read .* scan.fallback-branch"),
        ({"scan.primary-branch": "b"}, "cannot read .* scan.primary-branch"),
    ],
)
def test_open_refuses_by_name(path, options, message):
    lakevec.create(path, DATA)
    set_options(path, options)
    with pytest.raises(lakevec.Error, match=message):
        lakevec.open(path)


@pytest.mark.parametrize(
    "option",
    [
        "metastore.partitioned-table=true",
        "file.format=avro",
        "deletion-vectors.bitmap64=true",
        "bucket-function.type=mod",
        "bucket=4",
    ],
)
def test_what_cannot_be_written_is_refused_by_name_and_still_read(path, option):
    table = lakevec.create(path, DATA)
    set_options(path, dict([option.split("=")]))
    with pytest.raises(lakevec.UnsupportedError, match=option):
        table.upsert(DATA)
    assert table.get(range(10)).num_rows == 10


@pytest.mark.parametrize(
    ("options", "lists"),
    [
        ({"ivf-sq.nlist": 3}, 3),
        ({"ivf-sq.nlist": 3, FIELD + "nlist": 5}, 5),
        ({FIELD + "pk-vector.index.options": '{"nlist": 7}', "ivf-flat.nlist": 3}, 7),
        ({FIELD + "pk-vector.index.options": '{"fields.embedding.nlist": "9", "nlist": 2}'}, 9),
    ],
)
def test_options_reach_the_builder_as_in_java(path, options, lists):
    assert lakevec.create(path, items(range(2000)), options=options).info().levels[0].lists == lists


def test_no_schema_change_disturbs_the_index(path):
    json_key = FIELD + "pk-vector.index.options"
    table = lakevec.create(
        path,
        DATA,
        options={json_key: '{"fields.embedding.nlist": 2}', "fields.name.stats-mode": "none"},
    )
    with pytest.raises(ValueError, match="cannot rename column 'embedding': it is the indexed"):
        table.rename_column("embedding", "e")
    with pytest.raises(ValueError, match="cannot drop column 'embedding': it is the indexed"):
        table.drop_column("embedding")
    before = table.info()
    hits = table.search([1, 0], columns="id")
    table.rename_column("name", "title")
    assert [key for key in table.info().options if "stats" in key] == ["fields.title.stats-mode"]
    table.drop_column("title")
    after = table.info()
    assert after.options == {k: v for k, v in before.options.items() if "stats" not in k}
    assert after.levels == before.levels
    assert table.search([1, 0]).equals(hits)

    edit_schema(path, lambda schema: schema["fields"][1]["type"].update(length=3))
    with pytest.raises(lakevec.Error, match="in 2 dimensions, but the table has cosine in 3"):
        table.search([1, 0, 0], 1, refine=1)


def test_columns_are_found_by_id_when_names_are_swapped(path):
    table = lakevec.create(
        path, {"id": [1], "a": ["was a"], "b": ["was b"]}, options={"bucket-key": "id"}
    )
    for old, new in [("a", "c"), ("b", "a"), ("c", "b"), ("id", "key")]:
        table.rename_column(old, new)
    table.add_column("id", "ARRAY<INT>")
    assert table.get([1]).to_pylist() == [{"key": 1, "b": "was a", "a": "was b", "id": None}]
    assert table.info().options["bucket-key"] == "key"
    assert lakevec.open(path, snapshot=2).schema.names == ["id", "a", "b"]
    for change, message in [
        (lambda: table.add_column("a", "INT"), "two columns are named 'a'"),
        (lambda: table.add_column("n", "INT NOT NULL"), "must allow nulls"),
        (lambda: table.add_column("_KEY_x", "INT"), "reserves"),
        (lambda: table.drop_column("key"), "in the primary key"),
    ]:
        with pytest.raises(ValueError, match=message):
            change()


@pytest.mark.parametrize(
    ("stored", "new_type", "expected"),
    [
        (pa.array([1, -2, None], pa.int32()), "BIGINT", [1, -2, None]),
        ([200, 2**32 + 1], "TINYINT", [-56, 1]),
        ([-1.9, 1e30, float("nan")], "INT", [-1, 2**31 - 1, 0]),
        ([3], "DOUBLE", [3.0]),
        ([True, False], "STRING", ["true", "false"]),
        ([-12], "STRING", ["-12"]),
        ([Decimal("1.25"), Decimal("99.99")], "DECIMAL(3, 1)", [Decimal("1.3"), None]),
        ([[1, None]], {"type": "ARRAY", "element": "DOUBLE"}, [[1.0, None]]),
        (
            [{"a": 1, "b": "x"}, None],
            {
                "type": "ROW",
                "fields": [
                    {"id": 9, "name": "a", "type": "INT"},
                    {"id": 2, "name": "z", "type": "STRING"},
                ],
            },
            [{"a": None, "z": "1"}, None],
        ),
    ],
)
def test_files_from_before_a_change_of_type_are_cast_as_in_java(path, stored, new_type, expected):
    table = lakevec.create(path, {"id": range(len(stored)), "x": stored})
    edit_schema(path, lambda schema: schema["fields"][1].update(type=new_type))
    assert table.to_arrow()["x"].to_pylist() == expected


def test_a_cast_that_might_differ_from_javas_is_refused(path):
    table = lakevec.create(path, {"id": [1], "x": [0.1]})
    edit_schema(path, lambda schema: schema["fields"][1].update(type="STRING"))
    with pytest.raises(lakevec.UnsupportedError, match="column 'x': reading DOUBLE as STRING"):
        table.to_arrow()


def test_add_index_on_a_column_that_was_added_later(path):
    table = lakevec.create(path, {"id": range(3000)}, options={"compaction.size-ratio": 1})
    with pytest.raises(ValueError, match="no VECTOR<FLOAT> column"):
        table.add_index()
    table.add_column("v", pa.list_(pa.float32(), 24))
    assert table.search([0] * 24).num_rows == 0
    vectors = items(range(1400))["embedding"]
    table.update({"id": range(1400), "v": vectors})
    table.add_index(metric="l2", index="ivf-flat", index_options={"nlist": 4})
    info = table.info()
    assert (info.metric, info.indexed_rows) == ("l2", 3000)
    assert [(level.index, level.lists) for level in info.levels] == [("empty", 0), ("ivf-flat", 4)]
    assert table.search(vectors[5], 1).to_pylist() == [{"id": 5, "_distance": 0}]
    with pytest.raises(lakevec.AlreadyExistsError):
        table.add_index()


def test_info_masks_secrets(path):
    info = lakevec.create(path, DATA, options={"s3.secret-key": "hunter2"}).info()
    assert "hunter2" not in json.dumps(info.options)


def test_each_level_stays_under_an_eighth_of_the_next(path):
    table = lakevec.create(path, items(range(3000)))
    depths = set()
    for first in range(3000, 3600, 20):
        table.upsert(items(range(first, first + 20)))
        rows = [level.rows for level in table.info().levels]
        assert all(older > 8 * newer for older, newer in itertools.pairwise(rows))
        depths.add(len(rows))
    assert depths == {1, 2, 3}
