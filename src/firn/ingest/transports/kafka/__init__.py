"""A Kafka topic. This process decides which offsets to read; Spark's own Kafka source reads them."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from firn.core.errors import Failure
from firn.core.sql import literal
from firn.ingest.reading import binary
from firn.ingest.transports import PAYLOAD_SCHEMA, Absent, Backlog, Delivery
from firn.ingest.transports.kafka import arrivals, registry, settings
from firn.ingest.transports.kafka.broker import Broker, Topic
from firn.ingest.transports.kafka.positions import Positions, bounded, resumed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from firn.ingest.feed import Feed

PULL_RECORDS = 250_000
TASK_RECORDS = 65_000
MOST_SCHEMAS = 1000
_GOALS: dict[tuple[str, str], tuple[dict[str, Any], dict[int, int]]] = {}
"""The pulls of one ingest go as far as the topic did when it began, however fast messages keep coming."""


def pull(spark: SparkSession, feed: Feed, positions: dict[str, Any] | None) -> Delivery | None:
    broker = Broker(feed)
    topic, before = _resumed(broker, feed, positions)
    stopped_at, goal = _GOALS.pop((feed.schema, feed.table), (None, {}))
    goal = topic.high | {p: max(at, before.offsets[p]) for p, at in goal.items() if stopped_at == positions}
    end = bounded(before.offsets, goal, feed.options.max_records or PULL_RECORDS)
    after = replace(before, at=int(time.time() * 1000), offsets=end)
    if end == before.offsets:
        is_stored = positions == before.to_dict()
        return None if is_stored else Delivery(spark.createDataFrame([], PAYLOAD_SCHEMA), after.to_dict())

    messages = _messages(spark, feed, broker, before, end).persist()
    try:
        found = _survey(messages)
        schemas = _schemas(feed, {id for row in found for id in row.ids}, {id for row in found for id in row.value_ids})
    except BaseException:
        messages.unpersist()
        raise
    pieces = (arrivals.Piece(row.partition, row.first_offset, row.piece, row.latest) for row in found)
    starts, stamps = arrivals.stamps_around(pieces, before.stamps)
    after = replace(after, stamps=stamps)
    if end != goal:
        _GOALS[feed.schema, feed.table] = (after.to_dict(), goal)
    payloads = messages.coalesce(1 + sum(row.records for row in found) // TASK_RECORDS).selectExpr(
        "value as payload",
        f"concat({literal(topic.name)}, '/', partition) as origin",
        "offset as row",
        "if(millis > 0, millis * 1000, null) as at",
        *("key", "partition", "piece", "millis"),
    )
    placed = partial(arrivals.with_arrivals, starts)
    return Delivery(payloads, after.to_dict(), end != goal, messages.unpersist, schemas, placed)


def sample(feed: Feed, limit: int) -> list[bytes]:
    return _as_json(feed, (message.value() for message in _some(feed, limit)))


def sample_keys(feed: Feed, limit: int) -> list[bytes]:
    return _as_json(feed, (message.key() for message in _some(feed, limit)))


def backlog(feed: Feed, positions: dict[str, Any] | None) -> Backlog:
    broker = Broker(feed)
    topic, before = _resumed(broker, feed, positions)
    spans = {partition: (offset, topic.high[partition]) for partition, offset in before.offsets.items()}
    # The marker of a producer's commit takes an offset, and is no message.
    firsts = list(broker.messages(spans, 1))
    records = sum(topic.high[message.partition()] - message.offset() for message in firsts)
    return Backlog(
        records, min((each.timestamp()[1] / 1000 for each in firsts if each.timestamp()[1] > 0), default=None)
    )


def siblings(feed: Feed) -> list[str]:
    broker = Broker(feed)
    return [name for name in broker.topics() if name.startswith(broker.topic) and not name.startswith("_")]


def _resumed(broker: Broker, feed: Feed, positions: dict[str, Any] | None) -> tuple[Topic, Positions]:
    try:
        topic = broker.describe()
    except Absent as absent:
        if positions:
            raise Failure(f"{absent} It did when the feed last read it. Check the path.") from None
        raise
    return topic, resumed(topic, positions, feed.options, partial(broker.offsets_at, topic))


def _messages(spark: SparkSession, feed: Feed, broker: Broker, before: Positions, end: dict[int, int]) -> DataFrame:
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
    read = spark.read.format("kafka").options(**options).load()
    return read.selectExpr(
        "key", "value", "partition", "offset", "unix_millis(timestamp) as millis", "spark_partition_id() as piece"
    )


def _survey(messages: DataFrame) -> list[Any]:
    from pyspark.sql.functions import expr

    def ids_of(column: str) -> str:
        id = f"bigint(conv(hex(substring({column}, 2, 4)), 16, 10))"
        framed = f"if(startswith({column}, X'00') and length({column}) > 4, {id}, if({column} is null, null, -1))"
        return f"slice(collect_set({framed}), 1, {MOST_SCHEMAS})"

    measures = ["count(*) as records", "min(offset) as first_offset", "max(millis) as latest"]
    measures += [f"{ids_of('key')} as ids", f"{ids_of('value')} as value_ids"]
    return list(messages.groupBy("partition", "piece").agg(*map(expr, measures)).collect())


def _schemas(feed: Feed, key_ids: set[int], value_ids: set[int]) -> binary.Schemas:
    """-1 stands for what names no schema. A stray message is rejected, but a topic of them stops the feed."""
    address, ids = feed.options.schema_registry, sorted((key_ids | value_ids) - {-1})
    schemas = registry.schemas_of(address, feed.options.schema_registry_login, ids) if address else {}
    if value_ids and value_ids.isdisjoint({-1, *schemas}):
        if address:
            raise Failure(f"its schema registry has no schema {min(value_ids)}. Check the option schema_registry.")
        raise Failure("its messages look like Avro. Set the option schema_registry to the registry's URL.")
    return schemas


def _some(feed: Feed, limit: int) -> list[Any]:
    """The oldest and the newest of each partition."""
    broker = Broker(feed)
    try:
        topic = broker.describe()
    except Absent:
        return []
    each = max(limit // (2 * len(topic.low)), 5)
    oldest = {p: (low, min(low + each, topic.high[p])) for p, low in topic.low.items()}
    newest = {p: (max(high - each, oldest[p][1]), high) for p, high in topic.high.items()}
    return [message for spans in (oldest, newest) for message in broker.messages(spans, each)]


def _as_json(feed: Feed, payloads: Iterable[bytes | None]) -> list[bytes]:
    present = [payload for payload in payloads if payload]
    schemas = _schemas(feed, set(), {binary.schema_id(payload) for payload in present})
    return [binary.unframed(payload, schemas) for payload in present]
