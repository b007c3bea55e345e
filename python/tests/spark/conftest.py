"""`make test-spark` runs these once for each line of Spark, which it names in SPARK_LINE."""

import pytest
from sparks import HAS_PAIMONS_EXTENSION, Shop, pack_index_plug_in, start

collect_ignore = [] if HAS_PAIMONS_EXTENSION else ["test_paimon.py"]


@pytest.fixture(scope="session")
def plug_ins(tmp_path_factory):
    return [pack_index_plug_in(tmp_path_factory.mktemp("jars"))] if HAS_PAIMONS_EXTENSION else []


@pytest.fixture(scope="module")
def cluster(request, plug_ins):
    """A module may choose its MASTER, and give further SETTINGS."""
    master = getattr(request.module, "MASTER", "local[2]")
    session = start(master, getattr(request.module, "SETTINGS", {}), plug_ins)
    yield session
    session.stop()


@pytest.fixture
def spark(cluster):
    """With settings of its own."""
    return cluster.newSession()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Shared, so not to be changed."""
    return Shop(tmp_path_factory.mktemp("warehouse") / "db.db/t")
