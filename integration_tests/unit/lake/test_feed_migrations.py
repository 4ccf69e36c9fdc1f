"""What format 1 stored of a feed reads as today's."""

from firn.feeds.landing import offsets
from firn.feeds.log.facts import SourceFacts
from firn.feeds.records.shapes import TableShape
from firn.feeds.transports.kafka.positions import KafkaPositions
from firn.lake.feed_log import LogHead


def facts_of(**stored):
    return SourceFacts.of(LogHead.from_dict({"format": 1, **stored}))


def test_latest_fields_stand_for_all_that_had_landed():
    facts = facts_of(high="0000x", source={"shape": [7, ["id", "name"]], "tables": ["shop.b", "shop.a"]})
    assert [span.shape for span in facts.shapes] == [TableShape(("id", "name"), "shop.a", is_whole=True)]
    assert facts.unshaped_until == "0000x"


def test_newest_change_stands_for_times_that_were_not_kept():
    assert facts_of(newest_change=9).times == {"change": [9, 9]}
    assert facts_of(newest_change=9, source={"times": {"load": [1, 2]}}).times == {"load": [1, 2]}


def test_offsets_go_on_from_where_they_had_reached():
    reached = facts_of(source={"offsets": {"t+0": [10, 15]}}).offsets
    assert offsets.with_files(reached, [], {"t+0+0000000020.json": 5})[1] == [("t+0", 15, 20)]


def test_topic_counts_as_level_when_it_was_last_read():
    stored = {"format": 1, "topic": "t", "topic_id": "x", "at": 5, "offsets": [], "stamps": []}
    assert KafkaPositions.from_dict(stored).level_at == 5
    assert KafkaPositions.from_dict(stored | {"level_at": 3}).level_at == 3
