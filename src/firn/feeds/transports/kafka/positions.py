"""How far a feed has read each partition: the JSON that commits with its rows. Times are milliseconds since 1970."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from firn.core.errors import Failure
from firn.feeds.feed import Feed
from firn.feeds.transports.gaps import how_to_accept, is_accepted, millis_of, shown
from firn.feeds.transports.kafka.broker import KafkaTopic
from firn.lake.migrations.m004_kafka_positions import migrate_kafka_positions
from firn.lake.stored import FORMAT, require_known

IDLE_COMMITS = 4
"""How often in a tombstone's life an idle feed records that it looked, so that silence is not taken for absence."""


@dataclass(frozen=True)
class KafkaPositions:
    """How far a feed has read each partition of its topic."""

    topic: str
    topic_id: str
    at: int
    """When the topic was read."""
    offsets: dict[int, int]
    """The next to read."""
    stamps: dict[int, int]
    """The latest time of a message so far. Unlike those times, it never goes back."""
    level_at: int
    """When the topic last had nothing beyond these offsets, or else when the feed began."""

    def to_dict(self) -> dict[str, Any]:
        """The positions as they are stored."""
        listed = {name: [list(each) for each in sorted(getattr(self, name).items())] for name in ("offsets", "stamps")}
        return {"format": FORMAT, **asdict(self), **listed}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> KafkaPositions:
        """Read stored positions, and refuse those of a newer Firn."""
        require_known("its positions", stored)
        stored = migrate_kafka_positions(stored)
        offsets, stamps = dict(stored["offsets"]), dict(stored["stamps"])
        return cls(stored["topic"], stored["topic_id"], stored["at"], offsets, stamps, stored["level_at"])


def resumed(
    topic: KafkaTopic, stored: dict[str, Any] | None, feed: Feed, offsets_at: Callable[[int], dict[int, int]], now: int
) -> tuple[KafkaPositions, list[str]]:
    """Where to read from, with an offset for each partition, and a sentence for each loss before there."""
    if stored is None:
        offsets = _start(topic, feed.options.start, offsets_at)
        return KafkaPositions(topic.name, topic.id, now, offsets, {}, now), _lost_before_the_first_read(topic, feed)
    at = stored["at"]
    last = (
        KafkaPositions.from_dict(stored)
        if "topic_id" in stored
        else KafkaPositions("another stream", "", at, {}, {}, at)
    )
    if (last.topic, last.topic_id) != (topic.name, topic.id):
        cause = "was deleted and created again" if last.topic == topic.name else f"is not {last.topic}"
        if not is_accepted(feed.options, at):
            raise Failure(
                f"the topic {topic.name} {cause}, and the feed's offsets belong to the old one. Nothing landed. "
                f"To keep the rows and go on from the oldest message, {how_to_accept(at)}."
            )
        later = dict.fromkeys(topic.low, max((at, *last.stamps.values())) + 1)
        lost = f"The topic {topic.name} {cause}. The feed lacks whatever was written to the old one after {shown(at)}."
        return KafkaPositions(topic.name, topic.id, at, topic.low, later, now), [lost]

    offsets, losses = dict.fromkeys(topic.low, 0) | last.offsets, []
    for partition, offset in offsets.items():
        low, high, place = topic.low[partition], topic.high[partition], f"{topic.name}, partition {partition}"
        if offset < low:
            losses.append(f"Retention has taken the unread offsets {offset} to {low - 1} of {place}.")
        elif offset > high and is_accepted(feed.options, at):
            losses.append(f"The offsets from {high} on have vanished from {place}, after the feed had read them.")
        elif offset > high:
            # A broker that lags may answer so for a moment, and going back would read messages twice.
            raise Failure(
                f"the offsets from {high} on have vanished of {place}. Nothing landed. "
                f"To go on with what is left, {how_to_accept(at)}."
            )
    return replace(last, offsets={p: min(max(n, topic.low[p]), topic.high[p]) for p, n in offsets.items()}), losses


def _lost_before_the_first_read(topic: KafkaTopic, feed: Feed) -> list[str]:
    """The loss, if any, of a topic's beginning. A table is the sum of all its changes, so its feed needs that."""
    if feed.options.start != "earliest" or not feed.traits.before_images or topic.tombstone_life is not None:
        return []
    gone = sum(topic.low.values())
    return [f"The first {gone:,} offsets of {topic.name} were gone before the feed first read it."] if gone else []


def lost_tombstones(
    topic: KafkaTopic, before: KafkaPositions, end: dict[int, int], messages: int, now: int
) -> list[str]:
    """The loss, if any, of deletes that compaction may have dropped while the feed was away.

    Compaction drops a deleted key's messages, and later its tombstone, so the feed would keep the row. That can have
    happened only where some offsets up to `end` had no message.
    """
    empty = sum(end[partition] - offset for partition, offset in before.offsets.items()) - messages
    if topic.tombstone_life is None or now - before.level_at <= topic.tombstone_life or not empty:
        return []
    return [
        f"Compaction may have dropped deletes unread. {topic.name} was last read to its end at "
        f"{shown(before.level_at)}, longer ago than its delete.retention.ms, and {empty:,} of its offsets since have "
        "no message. To prevent this, ingest more often or raise that setting."
    ]


def is_due_a_commit(topic: KafkaTopic, before: KafkaPositions, now: int) -> bool:
    """Whether a feed that found nothing new should store that it looked."""
    return topic.tombstone_life is not None and now - before.level_at > topic.tombstone_life // IDLE_COMMITS


def bounded(start: dict[int, int], end: dict[int, int], most: int) -> dict[int, int]:
    """The offsets at which a pull of about `most` messages stops.

    Each partition goes the same share of its way, so that they stay level in time.
    """
    total = max(sum(end[partition] - offset for partition, offset in start.items()), most)
    return {partition: offset - (offset - end[partition]) * most // total for partition, offset in start.items()}


def _start(topic: KafkaTopic, start: str, offsets_at: Callable[[int], dict[int, int]]) -> dict[int, int]:
    if start in ("earliest", "latest"):
        return topic.low if start == "earliest" else topic.high
    offsets = offsets_at(millis_of(start))
    if any(0 < offset == topic.low[partition] < topic.high[partition] for partition, offset in offsets.items()):
        raise Failure(
            f"start is {start}, but the topic {topic.name} no longer reaches back that far. "
            "Set start to earliest, or to a later time."
        )
    return offsets
