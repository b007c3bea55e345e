import gc
import os
import shutil
import uuid
from pathlib import Path

import pytest

import lakevec


def pytest_collection_finish():
    """Keeps the collector from walking every imported library again and again."""
    gc.freeze()


@pytest.fixture
def path(tmp_path):
    """Where a catalog on `tmp_path` would keep the table db.t."""
    return tmp_path / "db.db" / "t"


@pytest.fixture(scope="session")
def fixtures():
    """Files written by other engines. Without them a test skips, except in CI."""
    folder = Path(os.environ.get("LAKEVEC_FIXTURES", "/nonexistent"))
    if not folder.is_dir():
        (pytest.fail if "CI" in os.environ else pytest.skip)("LAKEVEC_FIXTURES names no folder")
    return folder


@pytest.fixture
def copy_table(path):
    def copy(source):
        shutil.copytree(source, path, copy_function=shutil.copyfile)
        for folder in [path, *filter(Path.is_dir, path.rglob("*"))]:
            folder.chmod(0o755)
        return path

    return copy


@pytest.fixture(autouse=True)
def _restore_settings():
    settings = lakevec.configure()
    yield
    lakevec.configure(settings.threads, settings.memory_limit, "", settings.cache_size)


@pytest.fixture(scope="session")
def _s3_server():
    from s3_server import S3Server

    with S3Server() as server:
        yield server


@pytest.fixture
def s3(_s3_server, monkeypatch, tmp_path):
    """The server, with `table` this test's own place. Nothing of the user's AWS is in reach."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    _s3_server.reset()
    _s3_server.folder = uuid.uuid4().hex
    _s3_server.table = f"s3://lake/{_s3_server.folder}"
    yield _s3_server
    _s3_server.reset()
