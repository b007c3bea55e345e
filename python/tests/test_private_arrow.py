"""The engine's copy of Arrow must not meet the user's. Runs beside an old and a new pyarrow."""

import subprocess
import sys
from pathlib import Path

import pytest

import lakevec

PACKAGE = Path(lakevec.__file__).parent

# Not a Python file object: pyarrow 19 alone can abort at exit while a thread of its own frees one.
USE_BOTH = """
import sys, threading, lakevec, pyarrow as pa, pyarrow.compute as pc, pyarrow.parquet as pq

def work(n):
    rows = pa.table({"id": range(500), "embedding": [[i, 1.0] for i in range(500)]})
    table = lakevec.create(f"{sys.argv[1]}/{n}", rows, metric="l2")
    file = pa.BufferOutputStream()
    pq.write_table(table.search([7, 1], k=3), file)
    sums.append(pc.sum(pq.read_table(file.getvalue())["id"]).as_py())

sums = []
threads = [threading.Thread(target=work, args=[n]) for n in range(3)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(sums)
"""

# Importing the package would import pyarrow, so this loads the engine alone.
ENGINE = f"import ctypes, os; ctypes.CDLL({str(next(PACKAGE.glob('_core*')))!r}, os.RTLD_NOW)\n"
GLOBAL = "import os, sys; sys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)\n"
PYARROW = "import pyarrow.parquet\n"

ORDERS = {
    "lakevec-first": "import lakevec\n",
    "pyarrow-first": PYARROW,
    "global-pyarrow-first": GLOBAL + PYARROW,
    "global-pyarrow-later": ENGINE + GLOBAL + PYARROW,
}


@pytest.mark.parametrize("order", ORDERS)
def test_both_work_in_one_process(tmp_path, order):
    script = ORDERS[order] + USE_BOTH
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]) == b"[21, 21, 21]\n"


def symbols(library):
    lines = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return [line.split()[1:] for line in lines.splitlines()]


def test_nothing_can_bind_across_copies():
    assert symbols(next(PACKAGE.glob("_core*"))) == [["T", "PyInit__core"]]
    libraries = list(PACKAGE.glob("lib/*"))
    assert sorted(library.name.split(".")[0] for library in libraries) == [
        f"liblakevec_{name}"
        for name in (
            "arrow",
            "arrow_compute",
            "fmt",
            "parquet",
            "roaring",
            "simdjson",
            "sodium",
            "stemmer",
            "utf8proc",
        )
    ]
    assert [name for library in libraries for kind, name in symbols(library) if kind == "u"] == []
