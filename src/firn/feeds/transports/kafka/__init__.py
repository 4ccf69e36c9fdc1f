"""A Kafka topic. This process decides which offsets to read; Spark's own Kafka source reads them."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from firn.core import times
from firn.core.errors import Failure
from firn.core.sql import literal
from firn.feeds.feed import Feed
from firn.feeds.formats.decoding import avro, frames
from firn.feeds.transports.gaps import gap
from firn.feeds.transports.interfaces import PAYLOAD_SCHEMA, AbsentStream, StreamBacklog, StreamDelivery
from firn.feeds.transports.kafka import arrivals, headers, registry, settings
from firn.feeds.transports.kafka.broker import KafkaBroker, KafkaTopic
from firn.feeds.transports.kafka.positions import KafkaPositions, bounded, is_due_a_commit, lost_tombstones, resumed
from firn.feeds.transports.rounds import UnfinishedRounds
from firn.lake.feed_doubts import Doubt

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

PULL_RECORDS = 250_000
TASK_RECORDS = 65_000
MOST_SCHEMAS = 1000
MOST_LOSSES_NAMED = 3


@dataclass(frozen=True)
class _Goal:
    """Where the pulls of one ingest stop: at the topic's end when it began, however fast messages keep coming."""

    at: int
    offsets: dict[int, int]


_UNFINISHED = UnfinishedRounds[_Goal]()


def pull(spark: SparkSession, feed: Feed, positions: dict[str, Any] | None) -> StreamDelivery | None:
    """The next messages after the stored offsets, or None when there is nothing to commit."""
    broker, now = KafkaBroker(feed), _now()
    topic, before, losses = _resumed(broker, feed, positions)
    goal = _UNFINISHED.take(feed, positions) or _Goal(now, {})
    wanted = topic.high | {partition: max(at, before.offsets[partition]) for partition, at in goal.offsets.items()}
    end = bounded(before.offsets, wanted, feed.options.max_records or PULL_RECORDS)
    after = replace(before, at=now, offsets=end, level_at=goal.at if end == wanted else before.level_at)
    if end == before.offsets:
        is_stored = positions is not None and not losses and KafkaPositions.from_dict(positions) == before
        if is_stored and not (feed.key and is_due_a_commit(topic, before, now)):
            return None
        nothing = spark.createDataFrame([], PAYLOAD_SCHEMA)
        return StreamDelivery(nothing, after.to_dict(), doubts=_doubts(feed, before, losses))

    messages = _messages(spark, feed, broker, before, end).persist()
    try:
        found = _survey(messages)
        key_frames, value_frames = ({each for row in found for each in row[part]} for part in ("keys", "values"))
        schemas = registry.schemas_for(feed.options, key_frames, value_frames)
    except BaseException:
        messages.unpersist()
        raise
    if feed.key:
        losses += lost_tombstones(topic, before, end, sum(row.records for row in found), _now())
    pieces = (arrivals.PartitionPiece(row.partition, row.first_offset, row.piece, row.latest) for row in found)
    starts, stamps = arrivals.stamps_around(pieces, before.stamps)
    after = replace(after, stamps=stamps)
    if end != wanted:
        _UNFINISHED.keep(feed, after.to_dict(), _Goal(goal.at, wanted))
    payloads = messages.coalesce(1 + sum(row.records for row in found) // TASK_RECORDS).selectExpr(
        "value as payload",
        f"concat({literal(topic.name)}, '/', partition) as origin",
        "offset as row",
        "if(millis > 0, millis * 1000, null) as at",
        *("key", "partition", "piece", "millis"),
    )
    placed = partial(arrivals.with_arrivals, starts)
    doubts = _doubts(feed, before, losses)
    return StreamDelivery(payloads, after.to_dict(), end != wanted, messages.unpersist, schemas, placed, doubts)


def sample(feed: Feed, limit: int) -> list[bytes]:
    """Some of the oldest and the newest values, as JSON."""
    return _as_json(feed, "value", limit)


def sample_keys(feed: Feed, limit: int) -> list[bytes]:
    """Some of the oldest and the newest keys, as JSON."""
    return _as_json(feed, "key", limit)


def backlog(feed: Feed, positions: dict[str, Any] | None) -> StreamBacklog:
    """How many offsets are unread, and when the oldest message among them was written."""
    broker = KafkaBroker(feed)
    topic, before, _ = _resumed(broker, feed, positions)
    spans = {partition: (offset, topic.high[partition]) for partition, offset in before.offsets.items()}
    # The marker of a producer's commit takes an offset, and is no message.
    firsts = list(broker.messages(spans, 1))
    records = sum(topic.high[message.partition()] - message.offset() for message in firsts)
    return StreamBacklog(
        records, min((each.timestamp()[1] / 1000 for each in firsts if each.timestamp()[1] > 0), default=None)
    )


def siblings(feed: Feed) -> list[str]:
    """The topics whose names start with the last part of the feed's path."""
    broker = KafkaBroker(feed)
    return [name for name in broker.topics() if name.startswith(broker.topic) and not name.startswith("_")]


def _now() -> int:
    return times.now() // 1000


def _doubts(feed: Feed, before: KafkaPositions, losses: list[str]) -> tuple[Doubt, ...]:
    return (gap(feed.name, " ".join(losses[-MOST_LOSSES_NAMED:]), before.level_at),) if losses else ()


def _resumed(
    broker: KafkaBroker, feed: Feed, positions: dict[str, Any] | None
) -> tuple[KafkaTopic, KafkaPositions, list[str]]:
    try:
        topic = broker.describe()
    except AbsentStream as absent:
        if positions:
            raise Failure(f"{absent} It did when the feed last read it. Check the path.") from None
        raise
    return topic, *resumed(topic, positions, feed, partial(broker.offsets_at, topic), _now())


def _messages(
    spark: SparkSession, feed: Feed, broker: KafkaBroker, before: KafkaPositions, end: dict[int, int]
) -> DataFrame:
    due = [partition for partition, offset in before.offsets.items() if offset < end[partition]]
    own = {
        "bootstrap.servers": broker.servers,
        "isolation.level": "read_committed",
        "allow.auto.create.topics": "false",
    }
    # Spark keeps its consumer, whose last fetch waits at the end of the topic and holds up the next read for so long.
    chosen = {"fetch.max.wait.ms": "20"} | settings.for_java(feed.options.kafka or {}) | own
    options = {f"kafka.{name}": value for name, value in chosen.items()}
    options |= {"assign": json.dumps({broker.topic: due}), "maxRecordsPerPartition": str(TASK_RECORDS)}
    for name, offsets in (("startingOffsets", before.offsets), ("endingOffsets", end)):
        options[name] = json.dumps({broker.topic: {partition: offsets[partition] for partition in due}})
    read = spark.read.format("kafka").options(**options, includeHeaders="true").load()
    return read.selectExpr(
        *(f"{headers.framed_sql(part, feed.options)} as {part}" for part in headers.PARTS),
        *("partition", "offset", "unix_millis(timestamp) as millis", "spark_partition_id() as piece"),
    )


def _survey(messages: DataFrame) -> list[Any]:
    from pyspark.sql.functions import expr

    measures = ["count(*) as records", "min(offset) as first_offset", "max(millis) as latest"]
    measures += [f"slice(collect_set({frames.frame_sql(p)}), 1, {MOST_SCHEMAS}) as `{p}s`" for p in headers.PARTS]
    return list(messages.groupBy("partition", "piece").agg(*map(expr, measures)).collect())


def _sample_messages(feed: Feed, limit: int) -> list[Any]:
    """The oldest and the newest messages of each partition."""
    broker = KafkaBroker(feed)
    try:
        topic = broker.describe()
    except AbsentStream:
        return []
    each = max(limit // (2 * len(topic.low)), 5)
    oldest = {p: (low, min(low + each, topic.high[p])) for p, low in topic.low.items()}
    newest = {p: (max(high - each, oldest[p][1]), high) for p, high in topic.high.items()}
    return [message for spans in (oldest, newest) for message in broker.messages(spans, each)]


def _as_json(feed: Feed, part: headers.MessagePart, limit: int) -> list[bytes]:
    present = list(
        filter(None, (headers.framed(message, part, feed.options) for message in _sample_messages(feed, limit)))
    )
    schemas = registry.schemas_for(feed.options, set(), set(map(frames.frame_of, present)))
    return [avro.unframed(payload, schemas) for payload in present]
