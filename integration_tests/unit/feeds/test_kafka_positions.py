"""Where a topic is read from, and how far."""

import pytest
from unit.feeds.reading import declare

from firn.core.errors import Failure, FirnError
from firn.ingest.options import Options
from firn.ingest.transports.kafka import settings
from firn.ingest.transports.kafka.broker import Topic
from firn.ingest.transports.kafka.positions import bounded, resumed

TOPIC = Topic("t", "id", {0: 5, 1: 0}, {0: 50, 1: 8})
TIME = "2031-03-07T14:00:00+00:00"


@pytest.mark.parametrize(
    ("start", "offsets"), [("earliest", {0: 5, 1: 0}), ("latest", {0: 50, 1: 8}), (TIME, {0: 9, 1: 0})]
)
def test_a_first_read_starts_where_it_is_told(start, offsets):
    at = {1930658400000: {0: 9, 1: 0}}
    assert resumed(TOPIC, None, Options(start=start), at.get).offsets == offsets


def test_a_start_that_retention_has_passed_is_refused():
    with pytest.raises(Failure, match="no longer reaches back"):
        resumed(TOPIC, None, Options(start=TIME), lambda _: TOPIC.low)


def test_a_bounded_batch_moves_every_partition_that_has_messages():
    assert bounded({0: 0, 1: 10, 2: 7, 3: 0}, {0: 800, 1: 209, 2: 7, 3: 1}, 100) == {0: 80, 1: 30, 2: 7, 3: 1}


def test_a_password_comes_from_the_environment_and_stays_text(monkeypatch):
    monkeypatch.setenv("SECRET", 'a"; b')
    given = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "me", "sasl.password": "${env:SECRET}"}
    assert settings.for_java(given)["sasl.jaas.config"].endswith(
        'ScramLoginModule required username="me" password="a\\"; b";'
    )
    with pytest.raises(FirnError, match="env:NAME"):
        declare("json", path="kafka://broker:9092/t", kafka={"sasl.password": "plain"})
