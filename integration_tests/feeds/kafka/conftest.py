import pytest
from feeds.databases.databases import postgresql
from feeds.kafka.cluster import cluster


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("kafka")) as started:
        yield started


@pytest.fixture
def database(tmp_path_factory):
    """One for each test, since Debezium takes a snapshot of every table that it finds."""
    with postgresql(tmp_path_factory.mktemp("postgresql")) as started:
        yield started
