"""Whatever schema lakevec stores, Java opens. Its validation is the oracle."""

import contextlib
import random
import warnings

import pyarrow as pa
import pytest

import lakevec

COLUMNS = {
    "id": pa.int64(),
    "day": pa.string(),
    "n": pa.int32(),
    "n.x": pa.int32(),
    "price": pa.decimal128(9, 2),
    "ratio": pa.float64(),
    "flag": pa.bool_(),
    "text": pa.string(),
    "raw": pa.binary(),
    "seen": pa.timestamp("ms"),
    "tags": pa.list_(pa.string()),
    "facts": pa.map_(pa.string(), pa.int32()),
    "pair": pa.struct([("a", pa.int32())]),
    "embedding": pa.list_(pa.float32(), 4),
    "other": pa.list_(pa.float32(), 2),
}
FUNCTIONS = ["sum", "max", "listagg", "bool_or", "last_value", "first_non_null_value", "product"]
COLUMN_LISTS = [
    "sequence.field",
    "rowkind.field",
    "bucket-key",
    "vector-field",
    "record-level.time-field",
    "partial-update.remove-record-on-sequence-group",
    "changelog-producer.row-deduplicate-ignore-fields",
    "clustering.columns",
    *(f"file-index.{kind}.columns" for kind in ("bloom-filter", "bitmap", "bsi", "range-bitmap")),
    *(f"pk-{kind}.index.columns" for kind in ("btree", "bitmap", "multivalue")),
]
CHOICES = {
    "merge-engine": ["deduplicate", "partial-update", "aggregation", "first-row"],
    "deletion-vectors.enabled": ["true", "false"],
    "ignore-delete": ["true"],
    "partial-update.remove-record-on-delete": ["true"],
    "aggregation.remove-record-on-delete": ["true"],
    "fields.default-aggregate-function": FUNCTIONS,
    "snapshot.num-retained.max": ["1", "20"],
    "snapshot.num-retained.min": ["1", "30"],
    "scan.mode": ["latest", "from-snapshot", "incremental"],
    "scan.snapshot-id": ["1"],
    "scan.primary-branch": ["b"],
    "streaming-read-overwrite": ["true"],
    "force-lookup": ["true"],
    "changelog-producer": ["input", "lookup"],
    "full-compaction.delta-commits": ["3"],
    "num-levels": ["1", "2", "9"],
    "num-sorted-run.compaction-trigger": ["1", "3"],
    "dynamic-bucket.target-row-num": ["10"],
    "partition.expiration-time": ["1 d"],
    "tag.automatic-creation": ["process-time", "batch"],
    "tag.creation-delay": ["2 d", "1 min"],
    "manifest-sort.enabled": ["true"],
    "clustering.incremental": ["true"],
    "data-file.thin-mode": ["true"],
    "metadata.stats-mode": ["none", "truncate(4)", "some"],
    "manifest.compression": ["zstd", "snappy"],
    "write-buffer-size": ["1.5 MiB", "64 mb"],
    "write.compaction-skip": ["true", "false"],
}


def random_options(chance, names, count):
    def some():
        return ",".join(chance.sample([*names, "absent"], chance.choice([1, 1, 1, 2])))

    makers = [
        lambda: (key := chance.choice(list(CHOICES)), chance.choice(CHOICES[key])),
        lambda: (key := chance.choice(list(CHOICES)[:6]), chance.choice(CHOICES[key])),
        lambda: (chance.choice(COLUMN_LISTS), some()),
        lambda: (f"fields.{some()}.aggregate-function", chance.choice(FUNCTIONS)),
        lambda: (f"fields.{some()}.sequence-group", some()),
        lambda: (f"fields.{some()}.ignore-retract", "true"),
        lambda: (f"file-index.bloom-filter.{some()}.items", "100"),
    ]
    return dict(chance.choice(makers)() for _ in range(count))


def random_change(chance, table):
    names = table.schema.names
    name, fresh = chance.choice(names), chance.choice([*COLUMNS, "new", "n.y", "a b", "_LEVEL"])
    return chance.choice(
        [
            lambda: table.set_options(random_options(chance, names, chance.randint(1, 2))),
            lambda: table.set_options(random_options(chance, names, 1)),
            lambda: table.set_options(reset=[chance.choice(list(table.info().options))]),
            lambda: table.rename_column(name, fresh),
            lambda: table.drop_column(name),
            lambda: table.add_column(fresh, chance.choice(list(COLUMNS.values()))),
            lambda: table.add_index(name, replace=True),
            table.drop_index,
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_java_opens_randomly_made_and_altered_schemas(tmp_path, java, seed):
    chance = random.Random(seed)
    stored = 0
    for number in range(150):
        path = tmp_path / str(number)
        with contextlib.suppress(lakevec.Error):
            table = lakevec.create(
                path,
                pa.schema(COLUMNS),
                ["id", "day"],
                partition_by=chance.choice([[], ["day"]]),
                index=chance.choice(["none", "ivf-sq"]),
                options=random_options(chance, list(COLUMNS), chance.randint(0, 3)),
            )
        if not path.exists():
            continue
        java("open", path=path)
        for _ in range(12):
            with contextlib.suppress(lakevec.Error):
                random_change(chance, table)()
                java("open", path=path)
                stored += 1
        with warnings.catch_warnings(action="ignore"):
            table.release()
        java("open", path=path)
    assert stored > 150


@pytest.mark.parametrize(
    ("options", "change", "cause"),
    [
        ({"vector-field": "other"}, lambda t: t.drop_column("other"), "vector-field uses it"),
        (
            {"merge-engine": "aggregation", "sequence.field": "n"},
            lambda t: t.set_options({"fields.n.aggregate-function": "sum"}),
            "is the sequence.field",
        ),
        ({}, lambda t: t.set_options({"file-index.bitmap.columns": "absent"}), "absent"),
        (
            {"deletion-vectors.enabled": False},
            lambda t: t.set_options({"pk-btree.index.columns": "n"}),
            "needs deletion-vectors.enabled",
        ),
    ],
)
def test_the_known_refusals_of_java_are_ours_too(path, java, options, change, cause):
    table = lakevec.create(path, pa.schema(COLUMNS), "id", index="none", options=options)
    with pytest.raises(lakevec.InvalidArgumentError, match=cause):
        change(table)
    table.rename_column("other", "renamed")
    java("open")


def test_none_of_javas_option_keys_is_taken_for_a_typing_mistake(path, java):
    table = lakevec.create(path, {"id": [1]})
    keys = java("option keys")
    assert len(keys) > 300
    table.set_options(reset=sorted(set(keys) - set(table.info().options)))
    # Each is known as itself, so a slip in it is caught.
    unknown = []
    for key in keys:
        with contextlib.suppress(lakevec.InvalidArgumentError):
            table.set_options(reset=[key.upper()])
            unknown.append(key)
    assert [key for key in unknown if "#" not in key] == []
