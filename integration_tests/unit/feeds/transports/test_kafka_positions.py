"""Where a topic is read from, and how far."""

from dataclasses import replace

import pytest
from unit.feeds.reading import declare

from firn.core.errors import Failure, FirnError
from firn.feeds.transports.kafka import settings
from firn.feeds.transports.kafka.broker import KafkaTopic
from firn.feeds.transports.kafka.positions import bounded, is_due_a_commit, lost_tombstones, resumed

TOPIC = KafkaTopic("t", "id", {0: 5, 1: 0}, {0: 50, 1: 8})
TIME = "2031-03-07T14:00:00+00:00"
HOUR = 3_600_000
STORED = {"format": 1, "topic": "t", "topic_id": "id", "at": HOUR, "offsets": [[0, 40], [1, 8]], "stamps": []}


def resume(stored, offsets_at=None, topic=TOPIC, format="json", **meta):
    return resumed(topic, stored, declare(format, path="kafka://broker:9092/t", **meta), offsets_at, 2 * HOUR)


@pytest.mark.parametrize(
    ("start", "offsets"), [("earliest", {0: 5, 1: 0}), ("latest", {0: 50, 1: 8}), (TIME, {0: 9, 1: 0})]
)
def test_a_first_read_starts_where_it_is_told(start, offsets):
    at = {1930658400000: {0: 9, 1: 0}}
    assert resume(None, at.get, start=start)[0].offsets == offsets


def test_a_start_that_retention_has_passed_is_refused():
    with pytest.raises(Failure, match="no longer reaches back"):
        resume(None, lambda _: TOPIC.low, start=TIME)


def test_a_database_s_changes_are_needed_from_the_beginning():
    assert "The first 5 offsets of t were gone" in resume(None, format="debezium")[1][0]
    assert resume(None)[1] == resume(None, format="debezium", start="latest")[1] == []
    assert resume(None, format="debezium", topic=replace(TOPIC, tombstone_life=HOUR))[1] == []


def test_the_feed_goes_on_past_expired_offsets_and_stops_where_its_own_mean_nothing():
    assert resume(STORED)[1] == []
    positions, [loss] = resume(STORED, topic=replace(TOPIC, low={0: 43, 1: 0}))
    assert (positions.offsets, "offsets 40 to 42 of t, partition 0" in loss) == ({0: 43, 1: 8}, True)
    for topic, offsets in ((replace(TOPIC, id="new"), TOPIC.low), (replace(TOPIC, high={0: 9, 1: 8}), {0: 9, 1: 8})):
        with pytest.raises(Failure, match="accept_gap") as stop:
            resume(STORED, topic=topic)
        positions, losses = resume(STORED, topic=topic, accept_gap=str(stop.value).split('"')[1])
        assert (positions.offsets, len(losses)) == (offsets, 1)


@pytest.mark.parametrize(
    ("life", "away", "messages", "is_lost"),
    [(24 * HOUR, 25, 9, True), (24 * HOUR, 25, 10, False), (24 * HOUR, 23, 9, False), (None, 25, 9, False)],
)
def test_a_tombstone_can_be_lost_only_in_an_empty_offset_after_its_life(life, away, messages, is_lost):
    topic, now = replace(TOPIC, tombstone_life=life), (1 + away) * HOUR
    before, _ = resume(STORED, topic=topic)
    assert bool(lost_tombstones(topic, before, topic.high, messages, now)) == is_lost
    assert (is_due_a_commit(topic, before, 2 * HOUR), is_due_a_commit(topic, before, now)) == (False, bool(life))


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
