"""A short form of `make stress`."""

import pytest

import stress

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def test_kills_lose_no_acknowledged_write(path):
    assert stress.kill(path, 60).startswith("60 kills")


def test_rivals_on_disk_end_equal_to_the_model(path):
    assert stress.race(path, 6)


def test_rivals_on_s3_end_equal_to_the_model(s3):
    assert stress.race_on_s3(s3, 8)
