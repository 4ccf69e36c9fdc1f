import pytest
from kafka.cluster import cluster
from sources.databases import postgresql


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("kafka")) as started:
        yield started


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    with postgresql(tmp_path_factory.mktemp("postgresql")) as started:
        yield started
