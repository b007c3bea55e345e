"""`make test-spark` runs these once for each line of Spark, which it names in SPARK_LINE."""

import pytest
from sparks import Shop, start


@pytest.fixture(scope="module")
def cluster(request):
    session = start(getattr(request.module, "MASTER", "local[2]"))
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
