"""Tables that are read through pyarrow.fs and fsspec, compared with the same ones on disk."""

import contextlib
import json
import multiprocessing
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from fsspec.implementations.local import LocalFileSystem
from pyarrow import fs

import lakevec
from oracle import clustered, items

QUERIES = clustered(20, seed=5)


class Meddled(LocalFileSystem):
    """Calls `meddle` before each read."""

    cachable = False

    def __init__(self, meddle):
        super().__init__()
        self.meddle = meddle

    def cat_file(self, path, start=None, end=None):
        self.meddle(path)
        return super().cat_file(path, start, end)


@pytest.fixture
def local(path):
    table = lakevec.create(path, items(range(3000)), buckets=2)
    table.delete(range(0, 3000, 7))
    return table


def files_of(path):
    return {file: file.stat().st_mtime_ns for file in path.rglob("*")}


def assert_same(table, local):
    assert table.to_arrow().sort_by("id") == local.to_arrow().sort_by("id")
    assert table.search(QUERIES, where="id > 100") == local.search(QUERIES, where="id > 100")


@pytest.mark.parametrize("kind", ["pyarrow", "fsspec", "wrapped", "uri"])
def test_a_store_shows_what_the_disk_does(local, path, kind):
    place, filesystem = {
        "pyarrow": (path.name, fs.SubTreeFileSystem(str(path.parent), fs.LocalFileSystem())),
        "fsspec": (path, LocalFileSystem()),
        "wrapped": (path, fs.PyFileSystem(fs.FSSpecHandler(LocalFileSystem()))),
        "uri": (f"hdfs://namenode:8020{path}/", fs.LocalFileSystem()),
    }[kind]
    table = lakevec.open(place, filesystem=filesystem)
    assert_same(table, local)
    local.upsert(items(range(2990, 3100), seed=2))
    assert_same(table, local)
    assert table.verify().problems == []


def test_a_side_index_lies_elsewhere(path, tmp_path):
    local = lakevec.create(path, items(range(3000)), index="none")
    before = files_of(path)
    table = lakevec.open(path, filesystem=LocalFileSystem(), index_dir=tmp_path / "index")
    table.add_index(side=True)
    table.add_text_index("name")
    assert "ivf-sq" in [step.method for step in table.explain(QUERIES).steps]
    assert table.search(like=7, k=1)["id"].to_pylist() == [7]
    assert table.search(text=local.get([7])["name"][0].as_py(), k=1)["id"].to_pylist() == [7]
    assert files_of(path) == before


def test_writes_are_refused_by_name(local, path):
    table = lakevec.open(path, filesystem=LocalFileSystem())
    before = files_of(path)
    for change in (
        lambda: table.upsert(items([1])),
        lambda: table.delete([1]),
        lambda: table.compact(full=True),
        lambda: table.create_tag("t"),
        lambda: table.add_column("more", "INT"),
        lambda: table.add_text_index("name"),
        lambda: table.expire(retain_last=1),
    ):
        with pytest.raises(lakevec.UnsupportedError, match="only reads through pyarrow"):
            change()
    assert files_of(path) == before


def test_reads_overlap(local, path):
    reading, most = set(), []

    def wait(_):
        reading.add(threading.get_ident())
        time.sleep(0.01)
        most.append(len(reading))
        reading.remove(threading.get_ident())

    lakevec.open(path, filesystem=Meddled(wait)).search(QUERIES[0])
    assert max(most) >= 2


def test_a_stores_failure_is_named_without_its_secret(local, path):
    failure = None

    def fail(file):
        if failure and file.endswith(".parquet"):
            raise failure

    table = lakevec.open(path, filesystem=Meddled(fail))
    failure = PermissionError("403 from https://me:hunter2@lake/t?sig=hunter2&v=1")
    with pytest.raises(lakevec.StorageError, match=r"\.parquet.*PermissionError: 403") as caught:
        table.to_arrow()
    assert "hunter2" not in str(caught.value)
    failure = None
    assert_same(table, local)


def test_mistakes_are_named(local, path):
    with pytest.raises(lakevec.InvalidArgumentError, match=r"pyarrow\.fs or fsspec"):
        lakevec.open(path, filesystem="local")
    with pytest.raises(lakevec.NotFoundError, match="not a Paimon table"):
        lakevec.open(path / "absent", filesystem=LocalFileSystem())
    with pytest.raises(lakevec.UnsupportedError, match="max_staleness"):
        lakevec.open(path, filesystem=LocalFileSystem(), max_staleness=1)
    with pytest.raises(lakevec.InvalidArgumentError, match="must be text"):
        lakevec.open(Path("gs://lake/t"))


@pytest.fixture
def google(path):
    """The address of a server on which the parent of `path` is the bucket `lake` of GCS."""

    def metadata(file):
        name = str(file.relative_to(path.parent))
        return {"bucket": "lake", "name": name, "size": str(file.stat().st_size), "generation": "1"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query = {key: values[0] for key, values in parse_qs(url.query).items()}
            name = unquote(url.path.partition("/b/lake/o")[2].removeprefix("/"))
            file = path.parent / name
            if not name:
                folder = path.parent / query.get("prefix", "")
                found = sorted(folder.iterdir()) if folder.is_dir() else []
                listing = {
                    "items": [metadata(own) for own in found if own.is_file()],
                    "prefixes": [metadata(own)["name"] + "/" for own in found if own.is_dir()],
                }
                return self.reply(200, json.dumps(listing).encode())
            if not file.is_file():
                return self.reply(404, b'{"error": {"code": 404, "message": "No such object"}}')
            if query.get("alt") != "media":
                return self.reply(200, json.dumps(metadata(file)).encode())
            first, _, last = self.headers.get("Range", "bytes=0-")[6:].partition("-")
            whole = file.read_bytes()
            end = int(last) + 1 if last else len(whole)
            extent = f"bytes {first}-{end - 1}/{len(whole)}" if "Range" in self.headers else None
            return self.reply(206 if extent else 200, whole[int(first) : end], extent)

        def reply(self, status, body, extent=None):
            self.send_response(status)
            self.send_header("X-Goog-Generation", "1")
            if extent:
                self.send_header("Content-Range", extent)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with contextlib.suppress(ConnectionError):  # The client may not want the rest.
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        # pyarrow holds the GIL during some of its requests, so a thread could not answer them.
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever)
        process.start()
        yield f"127.0.0.1:{server.server_port}"
        process.kill()
        process.join()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_gs_location_uses_pyarrows_client(local, path, google):
    options = f"scheme=http&endpoint_override={google}&retry_limit_seconds=5"
    table = lakevec.open(f"gs://anonymous@lake/{path.name}?{options}")
    assert repr(table) == f"lakevec.Table('gs://lake/{path.name}')"
    assert_same(table, local)
