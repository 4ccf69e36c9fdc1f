import pytest
from feeds.kinesis.kinesalite import Kinesalite


@pytest.fixture
def kinesalite():
    with Kinesalite() as server:
        yield server
