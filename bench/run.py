"""Measures lakevec beside its rivals. docs/performance.md describes the rows and the method."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

# These pin OpenBLAS to old kernels on some machines, which would slow Faiss.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import batch_rows  # noqa: E402
import corpus  # noqa: E402
import lakevec  # noqa: E402
import peer_rows  # noqa: E402
import table_rows  # noqa: E402
from arena import Arena  # noqa: E402
from report import Report  # noqa: E402
from rivals import faiss_indexes, lance_tables, symphony_graph, vindex_reader  # noqa: E402

BUILD = Path(__file__).parents[1] / "build"
ROWS = dict(sorted((batch_rows.ROWS | table_rows.ROWS | peer_rows.ROWS).items()))
QUICK_ROWS = (1, 2, 3, 6, 7, 8, 10, 12, 15, 16)
MILLION_ROW_ONLY = (11,)


def describe_machine() -> dict[str, Any]:
    settings = lakevec.configure()
    command = [
        str(BUILD / "dev/bin/kernels_bench"),
        "--benchmark_filter=^Peak",
        "--benchmark_format=json",
    ]
    cases = json.loads(subprocess.check_output(command))["benchmarks"]
    peaks = {case["name"]: case.get("items_per_second") for case in cases}
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return {
        "cpu": next((line.split(": ")[1] for line in lines if line.startswith("model name")), None),
        "threads": settings.threads,
        "simd": settings.simd,
        "int8_multiply_adds_per_core": peaks["Peak/int8"],
        "float_multiply_adds_per_core": peaks["Peak/float"],
        "bytes_per_second_per_core": peaks["Peak/memory"],
        "lakevec": lakevec.__version__,
        "faiss": faiss_indexes.describe(settings.threads),
        "lancedb": lance_tables.VERSION,
        "rabitqlib": symphony_graph.VERSION,
        "paimon-vindex": vindex_reader.VERSION,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, choices=ROWS)
    names = ", ".join(corpus.MAKERS)
    parser.add_argument("--data", nargs="+", help=f"{names}, or an .fvecs or HDF5 file")
    parser.add_argument("--quick", action="store_true", help="fewer rows and settings, on fashion")
    parser.add_argument("--runs", type=int, default=5, help="of each side, in turns")
    parser.add_argument("--output", type=Path, default=BUILD / "bench")
    arguments = parser.parse_args()
    report = Report(describe_machine(), arguments.output)
    print(report.machine)
    everything = ["sift", "sift-rotated", "fashion", "glosses", "glosses-768"]
    for name in arguments.data or (["fashion"] if arguments.quick else everything):
        data = corpus.load(name)
        with tempfile.TemporaryDirectory(dir=data.folder) as scratch:
            arena = Arena(data, Path(scratch), report, not arguments.quick, arguments.runs)
            for row in arguments.rows or (QUICK_ROWS if arguments.quick else ROWS):
                if arguments.rows or row not in MILLION_ROW_ONLY or name == "sift":
                    ROWS[row](arena)
    print(f"The figures and the plots are in {arguments.output}")


if __name__ == "__main__":
    main()
