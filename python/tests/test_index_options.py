import json
import struct

import numpy as np
import pytest

import lakevec
from oracle import clustered, items


def header(path, layout):
    (payload,) = path.glob("index/*")
    return struct.unpack_from(layout, payload.read_bytes(), 8)


@pytest.mark.parametrize(
    ("dim", "options", "chunks", "codewords"),
    [
        (24, {}, 6, 256),
        (23, {}, 23, 256),
        (24, {"pq.bits": 4}, 12, 16),
        (24, {"ivf-pq.pq.m": 8}, 8, 256),
        (24, {"pq.code-ratio": 0.125}, 12, 256),
        (24, {"max-bytes-per-vector": 21}, 8, 256),
    ],
)
def test_the_size_of_a_product_code(path, dim, options, chunks, codewords):
    lakevec.create(path, clustered(1100, dim), index="ivf-pq", index_options=options)
    assert header(path, "<8x2I") == (chunks, codewords)


def test_four_bit_ivf_pq_is_declared_under_a_name_that_java_passes_over(path):
    table = lakevec.create(path, clustered(10), index="ivf-pq", index_options={"pq.bits": 4})
    declared = table.info().options["fields.embedding.pk-vector.index.options"]
    assert json.loads(declared) == {"lakevec.pq.bits": "4"}


def test_each_spelling_reaches_the_builder_and_the_columns_own_wins(path):
    options = {
        "diskann.max-degree": 10,
        "fields.embedding.diskann.max-degree": 12,
        "diskann.diskann.seed": 5,
        "diskann.pq.m": 5,
    }
    own = {"alpha": 1.5, "diskann.build-search-list-size": 33, "storage-layout": "interleaved"}
    lakevec.create(path, clustered(200), index="diskann", index_options=own, options=options)
    assert header(path, "<4xI20x2IfQI") == (61, 12, 33, 1.5, 5, 5)


def test_the_training_sample_follows_its_options(tmp_path):
    def centroids(name, **arguments):
        lakevec.create(tmp_path / name, clustered(3072), index="ivf-flat", **arguments)
        return header(tmp_path / name, "<56x768f")

    ratio = centroids("a", index_options={"train.sample-ratio": 1 / 6})  # 16 for each of 32 lists.
    assert ratio == centroids("b", options={"ivf.train.max-points-per-centroid": 16})
    assert ratio != centroids("c")
    centroids("d", index_options={"expected-vector-count": 10000})
    assert header(tmp_path / "d", "<4xI") == (112,)


def test_a_graph_over_its_memory_budget_fails_the_write_and_loses_nothing(path):
    options = {"diskann.memory-budget-bytes": 200_000}
    table = lakevec.create(path, items(range(100)), index="diskann", index_options=options)
    with pytest.raises(MemoryError, match=r"needs .* diskann.memory-budget-bytes allows 195.3 KiB"):
        table.upsert(items(range(2000), seed=1))
    assert table.to_arrow()["name"].to_pylist() == items(range(100))["name"]
    with pytest.raises(ValueError, match=r"width is the option diskann\.l_search, not nprobe"):
        table.search(np.ones(24), nprobe=3)


@pytest.mark.parametrize(
    ("dim", "index", "options", "message"),
    [
        (24, "ivf_pq", {}, "cannot build 'ivf_pq' indexes; did you mean 'ivf-pq'"),
        (24, "diskann", {"nlist": 8}, "unknown index option 'nlist' for diskann"),
        (24, "ivf-sq", {"pq.m": 8}, "unknown index option 'pq.m' for ivf-sq"),
        (24, "ivf-pq", {"pq.m": 7}, "pq.m is 7; it must divide the dimension, 24"),
        (24, "ivf-pq", {"pq.m": 3, "pq.bits": 4}, "must be even and divide"),
        (23, "ivf-pq", {"pq.bits": 4}, "needs an even dimension"),
        (24, "ivf-pq", {"pq.bits": 6}, "pq.bits is '6', expected one of 8, 4"),
        (24, "ivf-pq", {"pq.code-ratio": 0.3}, "between 0 and 0.25"),
        (24, "ivf-pq", {"use-opq": "yes"}, "one of auto, true, false"),
        (24, "ivf-rq", {"rq.bits": 9}, "from 1 to 8"),
        (24, "ivf-flat", {"max-bytes-per-vector": 50}, "needs about 106"),
        (24, "ivf-flat", {"train.sample-ratio": 0}, "train.sample-ratio is '0'"),
        (24, "diskann", {"max-degree": 2000}, "from 1 to 1023"),
        (24, "diskann", {"build-search-list-size": 20}, "from 64 to"),
        (24, "diskann", {"alpha": "nan"}, "alpha is 'nan'"),
        (24, "diskann", {"build-preset": "best"}, "one of fast_build, balanced, high_recall"),
        (1025, "diskann", {}, "at most 1024 dimensions, but the column has 1025"),
        (
            1000,
            "diskann",
            {"storage-layout": "interleaved", "raw-vector-encoding": "f32"},
            "not fit",
        ),
    ],
)
def test_a_bad_option_is_refused_before_there_is_a_table(path, dim, index, options, message):
    with pytest.raises(ValueError, match=message):
        lakevec.create(path, clustered(3, dim), index=index, index_options=options)
    assert not (path / "schema").exists()
