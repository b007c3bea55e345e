"""More than 2 GiB of one column at once, which is beyond Arrow's 32-bit offsets."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lakevec

SIZE = 1 << 20
HITS = 2100  # Their values take more than 2 GiB.
FORMS = {
    "text": (lambda text: text, lambda column: column),
    "list": (lambda text: [text], pc.list_flatten),
    "struct": (lambda text: {"a": text}, lambda column: pc.struct_field(column, "a")),
}


def text(number):
    return f"{number:05}".ljust(SIZE, "x")


def assert_texts(column, ids):
    assert pc.binary_length(column).to_pylist() == [SIZE] * len(ids)
    assert pc.utf8_slice_codeunits(column, 0, 5).cast(pa.int64()).equals(ids)


def small_table(path, form):
    values = [FORMS[form][0](text(i)) for i in range(10)]
    return lakevec.create(path, {"id": range(10), "x": values, "embedding": np.eye(10)})


@pytest.mark.parametrize("form", FORMS)
def test_the_hits_of_one_batch_of_a_join(path, form):
    rows = 0
    for batch in small_table(path, form).join({"v": np.ones((HITS // 10, 10))}):
        batch.validate()
        assert_texts(FORMS[form][1](batch["x"]), batch["id"])
        rows += batch.num_rows
    assert rows == HITS


def test_left_values_that_a_join_repeats(path):
    table = lakevec.create(path, np.random.default_rng(0).normal(size=(HITS, 4)))
    rows = 0
    for batch in table.join({"n": [7], "x": [text(7)], "v": np.ones((1, 4))}, k=HITS):
        assert_texts(batch["x"], batch["n"])
        rows += batch.num_rows
    assert rows == HITS


def test_the_hits_of_a_search_and_the_rows_of_get(path):
    table = small_table(path, "text")
    for read in (lambda: table.search(np.ones((HITS // 10, 10))), lambda: table.get([3] * HITS)):
        rows = read()
        assert rows.num_rows == HITS
        assert_texts(rows["x"], rows["id"])
        del rows


def test_a_load_an_update_and_a_compaction(path):
    batches = (
        {"id": ids, "n": [0] * len(ids), "x": [text(i) for i in ids]}
        for ids in np.arange(HITS)[::-1].reshape(-1, 100)
    )
    table = lakevec.create(path, batches, "id")
    assert table.update({"id": range(1, HITS), "n": [1] * (HITS - 1)}).rows == HITS - 1
    table.compact(full=True)
    changed = 0
    for batch in table.scan():
        assert_texts(batch["x"], batch["id"])
        changed += sum(batch["n"].to_pylist())
    assert changed == HITS - 1
