import csv
import io
import json
import os
import platform
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import lakevec
from oracle import clustered, every_type, read_screen

PROGRAM = Path(sys.executable).with_name("lakevec")
ROWS = pa.table(
    {
        "sku": ["007", "a,b", "7"],
        "note": ['say "hi"\n\x1b[2J', "", None],
        "embedding": [[0.0, 0.0], [3.0, 4.0], [1.0, 0.5]],
    }
)


@pytest.fixture
def run(tmp_path):
    def run(*arguments, status=0, warns=""):
        done = subprocess.run([PROGRAM, *map(str, arguments)], cwd=tmp_path, capture_output=True)
        assert done.returncode == status, done.stderr
        if status == 0:
            assert warns in done.stderr.decode() if warns else done.stderr == b""
        return (done.stderr if status else done.stdout).decode()

    pq.write_table(ROWS, tmp_path / "rows.parquet")
    run("create", "t", "rows.parquet", "--primary-key", "sku", "--metric", "l2", "--buckets", "2")
    return run


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_program_on_the_path_is_native():
    assert PROGRAM.read_bytes()[:4] == b"\x7fELF"
    assert subprocess.check_output([PROGRAM, "--version"], text=True).split() == [
        "lakevec",
        lakevec.__version__,
    ]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is not for x86-64")
def test_it_loads_and_answers_on_a_cpu_without_avx(tmp_path):
    def on_nehalem(*arguments):
        command = ["qemu-x86_64", "-cpu", "Nehalem", PROGRAM, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    np.save(tmp_path / "rows.npy", clustered(1100, dim=8))
    on_nehalem("create", "t", "rows.npy", "--metric", "l2")
    hits = records(on_nehalem("search", "t", "--like", "5", "--nprobe", "99", "--format", "jsonl"))
    expected = lakevec.open(tmp_path / "t").search(like=5, exact=True)
    assert [hit["id"] for hit in hits] == expected["id"].to_pylist()


def test_explain_prints_the_steps_instead_of_the_hits(run):
    search = ["search", "t", "--like", "7", "--explain", "-o", "refine_factor=3", "-k", "1"]
    summary, _, _, *steps = run(*search).splitlines()
    assert summary.startswith("snapshot 2, live rows 3, left out 0, queries 1, shortlist 3, hits 1")
    assert [step.split()[0] for step in steps] == ["plan", "search", "search", "rerank", "fetch"]
    (report,) = records(run(*search, "--format", "jsonl"))
    assert sum(step["rows_scanned"] for step in report["steps"] if step["stage"] == "search") == 3


def test_search_prints_a_table_with_control_characters_spelled_out(run):
    assert run("search", "t", "--query", "-1,0", "-k", "2").splitlines() == [
        "sku  note               _distance",
        "---  ----               ---------",
        '007  say "hi"\\n\\x1b[2J          1',
        "7    null                    4.25",
    ]


def test_the_forms_of_a_query(run, tmp_path):
    def nearest(*query):
        return records(
            run("search", "t", *query, "-k", "1", "--columns", "sku", "--format", "jsonl")
        )

    hit = {"sku": "a,b", "_distance": 0}
    for query in ("3,4", "[3.0, 4e0]", "[ 3.  4.]"):
        assert nearest("--query", query) == [hit]
    assert nearest("--like", "a,b", "--exact") == [hit]
    np.save(tmp_path / "q.npy", [[0, 0], [3, 4]])
    assert nearest("--queries", "q.npy", "--nprobe", "1")[1] == {"_query": 1} | hit
    assert len(nearest("--queries", "rows.parquet")) == 3


def test_filters(run, tmp_path):
    def skus(*arguments):
        return [row["sku"] for row in records(run(*arguments, "--format", "jsonl"))]

    assert skus("search", "t", "--query", "0,0", "--where", "note IS NOT NULL") == ["007", "a,b"]
    assert skus("search", "t", "--query", "0,0", "--max-distance", "1.25") == ["007", "7"]
    pq.write_table(ROWS.slice(0, 1), tmp_path / "one.parquet")
    run("upsert", "t", "one.parquet", "--replace-where", "sku LIKE '%7'")
    assert skus("scan", "t", "--where", "sku < 'a'") == ["007"]
    assert run("delete", "t", "--where", "note = ''").startswith("deleted 1 row")
    assert "position 1: unknown column 'nite'" in run(
        "delete", "t", "--where", "nite = 1", status=1
    )


def test_join_duplicates_and_recall(run):
    joined = run(
        "join",
        "t",
        "rows.parquet",
        "--match",
        "note=note",
        "--how",
        "left",
        "--columns",
        "sku",
        "--format",
        "jsonl",
    )
    assert [row["sku_right"] for row in records(joined)] == ["007", "a,b", None]
    assert (
        run("duplicates", "t", "--max-distance", "2", "--format", "csv")
        == 'sku,sku_right,_distance\n007,"7",1.25\n'
    )
    assert run("recall", "t", warns="no queries given") == "1.0000\n"
    assert run("recall", "t", "--queries", "rows.parquet") == "1.0000\n"
    assert len(run("search", "t", "--like", "7", "--group-by", "note", "-k", "2").splitlines()) == 4


def test_writes_and_upkeep(run, tmp_path):
    def skus(*arguments):
        return sorted(
            row["sku"] for row in records(run("scan", "t", "--format", "jsonl", *arguments))
        )

    assert run("tag", "t", "start") == "tagged snapshot 2 as 'start'\n"
    assert (
        run("delete", "t", "--key", "007", "none") == "deleted 1 row; the table is at snapshot 4\n"
    )
    assert skus() == ["7", "a,b"]
    assert skus("--tag", "start") == skus("--snapshot", "2") == ["007", "7", "a,b"]
    assert skus("--as-of", "2999-01-01T00:00:00Z") == ["7", "a,b"]
    run("alter", "t", "--add-column", "price", "decimal(6,2)")
    run("alter", "t", "--rename-column", "note", "text")
    run("alter", "t", "--drop-column", "text")
    pq.write_table(pa.table({"sku": ["7", "new"], "price": [1.5, 2]}), tmp_path / "prices.parquet")
    assert run("update", "t", "prices.parquet").startswith("updated 1 row")
    assert (
        run("get", "t", "--key", "7", "--format", "csv")
        == 'sku,embedding,price\n"7","[1,0.5]",1.50\n'
    )
    run("upsert", "t", "prices.parquet", "--missing", "null")
    run("delete", "t", "--keys", "rows.parquet")
    assert skus() == ["new"]
    run("restore", "t", "--tag", "start")
    run("tag", "t", "start", "--delete")
    run("compact", "t", "--full", "--threads", "1", "--memory-limit", "64MiB")
    assert run("expire", "t", "--retain-last", "1").startswith("expired 10 snapshots")
    assert len(records(run("snapshots", "t", "--format", "jsonl"))) == 1
    assert json.loads(run("info", "t", "--format", "jsonl"))["rows"] == 3
    assert "embedding, 2 dimensions, l2" in run("info", "t")
    assert run("verify", "t").endswith("3 rows\n")
    next(tmp_path.glob("t/index/*")).unlink()
    assert "the table has" in run("verify", "t", status=1)


def test_history_changes_and_copies(run, tmp_path):
    def changes(*states):
        found = records(run("changes", "h", *states, "--columns", "id,n", "--format", "jsonl"))
        return sorted(tuple(row.values()) for row in found)

    (tmp_path / "a.csv").write_text("id,n\n1,1\n2,2\n")
    (tmp_path / "b.csv").write_text("id,n\n2,5\n3,3\n")
    run("create", "h", "a.csv", warns="no column holds vectors")
    run("tag", "h", "4")
    assert run("upsert", "h", "b.csv").startswith("upserted 2 rows (1 inserted, 1 replaced); ")
    run("delete", "h", "--key", "1", "--commit-id", "gone")
    upserted = [(2, 5, "update"), (3, 3, "insert")]
    assert changes("--since", "2", "--until", "4") == upserted
    assert changes("--since", "tag:4") == [(1, 1, "delete"), *upserted]
    assert changes("--since", "4", "--until", "2999-01-01T00:00:00Z") == [(1, 1, "delete")]
    assert "no tag 'yesterday'" in run("changes", "h", "--since", "yesterday", status=1)
    last = records(run("history", "h", "--format", "jsonl"))[-1]
    assert (last["operation"], last["commit_id"], last["snapshot_id"]) == ("delete", "gone", 6)
    assert [tag["snapshot_id"] for tag in records(run("tags", "h", "--format", "jsonl"))] == [2]

    assert run("copy", "h", "u", "--tag", "4", "--buckets", "3") == "copied 2 rows to u\n"
    assert lakevec.open(tmp_path / "u").info().buckets == 3
    assert "already a table" in run("copy", "h", "u", status=1)
    planned = run("expire", "h", "--retain-last", "1", "--dry-run")
    assert planned.startswith("would expire 5 snapshots; would remove ")
    assert json.loads(run("verify", "h", "--format", "json"))["snapshots"] == 6

    next(tmp_path.glob("u/bucket-*/*")).unlink()
    command = ["lakevec", "verify", tmp_path / "u", "--format", "json", "--counters"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["ok"]) == (1, False)
    assert json.loads(done.stderr.splitlines()[-1])["searches"] == 0


def test_index_on_a_table_without_one(run):
    run("create", "u", "rows.parquet", "--primary-key", "sku", "--index", "none", "-o", "a=b=c")
    assert run("index", "u", "--index", "ivf-flat").startswith("indexed 3 rows")
    assert json.loads(run("info", "u", "--format", "jsonl"))["options"]["a"] == "b=c"


def test_typed_keys_are_parsed_by_their_columns_type(run, tmp_path):
    lakevec.create(tmp_path / "k", every_type().slice(0, 2), ["i64", "date", "d5"])
    key = "-9223372036854775808,1900-03-01,-999.99"
    assert run("get", "k", f"--key={key}", "--columns", "id", "--format", "csv") == "id\n2\n"
    assert "has 2 parts, expected 3" in run("get", "k", "--key", "1,2", status=1)
    assert "column 'date': soon" in run("get", "k", "--key", "4,soon,1", status=1)


def test_every_format_holds_the_rows(run, tmp_path):
    def export(name):
        run("get", "t", "--keys", "rows.parquet", "--output", name)
        return tmp_path / name

    assert pq.read_table(export("x.parquet")).to_pylist() == ROWS.to_pylist()
    assert pa.ipc.open_file(export("x.arrow")).read_all().to_pylist() == ROWS.to_pylist()
    assert records(export("x.jsonl").read_text()) == ROWS.to_pylist()
    text = export("x.csv").read_bytes().decode()
    assert [row[:2] for row in csv.reader(io.StringIO(text))][1] == ["007", ROWS["note"][0].as_py()]
    assert text.endswith('"a,b","","[3,4]"\n"7",,"[1,0.5]"\n')


def test_every_type_exports(run, tmp_path):
    lakevec.create(tmp_path / "all", every_type())
    first, awkward, nulls = records(run("scan", "all", "--format", "jsonl"))
    assert (first["d5"], first["time"], first["instant"]) == (
        1.5,
        "01:02:03.004",
        "2024-01-31 00:00:00Z",
    )
    assert (awkward["map"], awkward["row"]) == ([["", None], ["b", 2]], {"a": None, "b": []})
    assert set(nulls.values()) == {3, None}
    assert len(run("scan", "all", "--limit", "1").splitlines()) == 3
    run("scan", "all", "--output", "all.parquet")
    run("upsert", "all", "all.parquet")
    assert lakevec.open(tmp_path / "all").to_arrow().to_pylist() == every_type().to_pylist()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("", 2, "name a command"),
        ("serch t", 2, "did you mean 'search'"),
        ("search t", 2, "--query"),
        ("search t --query 1,2 --like 7", 2, "--like"),
        ("search t --query 1,2 -k many", 2, "-k"),
        ("create u rows.parquet -o oops", 2, "expected key=value"),
        ("scan t --format xml", 2, "xml"),
        ("search t --query 1,,2", 1, "element 1 is ''"),
        ("search t --query 1,2,3", 1, "3 dimensions"),
        ("search t --like nobody", 1, "'nobody' is not in the table"),
        ("scan nowhere", 1, "not a Paimon table"),
        ("scan t --as-of 2024-01-01", 1, "with its zone"),
        ("scan t --output /dev/full --format csv", 1, "No space left"),
        ("upsert t absent.parquet", 1, "absent.parquet: there is no such file"),
        ("create t rows.parquet --primary-key sku", 1, "already a table"),
        ("expire t --older-than 7", 1, "add a unit"),
    ],
)
def test_failures_have_a_status_and_a_cause(run, arguments, status, message):
    assert message in run(*arguments.split(), status=status)


def test_progress_shows_on_a_terminal_and_ctrl_c_stops_the_work(tmp_path):
    lakevec.create(tmp_path / "t", clustered(200_000, dim=8), index="none")
    np.save(tmp_path / "q.npy", np.ones((2_000_000, 8), "f4"))
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [PROGRAM, "search", "t", "--queries", "q.npy", "-k", "1"], cwd=tmp_path, stderr=terminal
    ) as child:
        os.close(terminal)
        try:
            shown = b""
            while b"searching" not in shown:
                more = read_screen(screen)
                assert more, shown
                shown += more
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=60) == 130
        finally:
            child.kill()
            os.close(screen)


def test_splits_are_planned_shown_and_searched(run, tmp_path):
    assert "wrote 2 splits of snapshot 2" in run("plan", "t", "--output", "plan")
    files = sorted((tmp_path / "plan").glob("*.pkvsplit"))
    table = lakevec.open(tmp_path / "t")
    assert [file.read_bytes() for file in files] == table.plan()
    assert (tmp_path / "plan/schema.json").read_text() == table.schema_json
    assert json.loads(run("split", files[1])) == lakevec.Split.from_bytes(table.plan()[1]).to_dict()

    search = ("search", "t", "--query", "0,0", "--format", "jsonl")
    assert run(*search, "--splits", *files) == run(*search)
    assert 0 < len(run(*search, "--splits", files[0]).splitlines()) < 3
    assert "not empty" in run("plan", "t", "--output", "plan", status=1)
    assert "rows.parquet: the split is corrupt at offset 0" in run(
        "split", "rows.parquet", status=1
    )


def test_searches_by_keywords_and_by_both_as_python_does(run, tmp_path):
    texts = [f"{'red' if i % 3 else 'blue'} shoes of size {i % 7}" for i in range(60)]
    rows = {"id": range(60), "body": texts, "a": clustered(60, 2), "b": clustered(60, 2, seed=1)}
    table = lakevec.create(tmp_path / "k", rows, vector="a")
    assert "indexed 60 rows" in run("text-index", "k", "body", "--language", "english")
    assert "body: english, covering 60 rows in 1 segment" in run("info", "k")

    def hits(*flags):
        found = records(run("search", "k", *flags, "--format", "jsonl"))
        return [pytest.approx(hit) for hit in found]

    assert hits("--text", "blue shoe") == table.search(text="blue shoe").to_pylist()
    assert hits("--text", '"size 3" red', "--phrases", "--all-words", "-k", 60) == (
        table.search(text='"size 3" red', phrases=True, all_words=True, k=60).to_pylist()
    )
    flags = ["--vector", "a", "--query", "1,2", "--vector", "b", "--query", "3,-1", "--text", "3"]
    options = {"ranker": "mrr", "weights": [1, 2, 0.5], "candidates": 30, "show_routes": True}
    expected = table.search([[1, 2], [3, -1]], vector=["a", "b"], text="3", **options)
    more = ["--ranker", "mrr", "--weights", "1,2,0.5", "--candidates", 30, "--show-routes"]
    assert hits(*flags, *more) == expected.to_pylist()
    assert hits("--like", 4, "--mmr", 0.2) == table.search(like=4, mmr=0.2).to_pylist()
    grouped = table.search(like=4, k=2, group_by="body", group_size=3).to_pylist()
    assert hits("--like", 4, "-k", 2, "--group-by", "body", "--group-size", 3) == grouped
    pages = [page.to_pylist() for page in table.pages(text="blue", size=15)]
    assert [hits("--text", "blue", "-k", 15, "--page", page) for page in (1, 2, 3)] == [*pages, []]

    batch = table.search(text=["blue", "größe 3"]).to_pylist()
    assert hits("--text", "blue", "--text", "größe 3") == batch
    for encoding, ending in [("utf-8", "\n"), ("utf-8-sig", "\r\n \r\n"), ("utf-16", "\r")]:
        (tmp_path / "q.txt").write_bytes(f"{ending}blue{ending}größe 3".encode(encoding))
        assert hits("--texts", "q.txt") == batch

    assert "--text or --texts" in run("search", "k", status=2)
    assert "needs 2 numbers" in run(
        "search", "k", "--like", 4, "--text", "a", "--weights", 1, status=1
    )
    assert "one --query for each" in run("search", "k", *flags[:6], status=1)
    assert "--text" in run("search", "k", "--query", "blue shoes", status=1)
    assert "--text 'blue shoes'" in run("search", "k", "blue shoes", status=2)
    (tmp_path / "q.txt").write_text('{"text": "blue"}')
    assert "is JSON" in run("search", "k", "--texts", "q.txt", status=1)
    run("text-index", "k", "body", "--drop")
    assert table.info().text_indexes == []


def test_expire_gives_the_bytes_and_names_a_minimum_that_keeps_everything(run):
    said = run("expire", "t", "--older-than", "0", "--dry-run")
    assert "would free 0 B" in said
    assert "the newest 10 snapshots stay" in said
    said = run("expire", "t", "--retain-last", "1")
    assert "; freed " in said
    assert "freed 0 B" not in said
    assert "stay" not in said + run("expire", "t")
