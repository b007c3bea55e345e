import os
import shutil
from pathlib import Path

import pytest

import lakevec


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
    lakevec.configure(settings.threads, settings.memory_limit)
