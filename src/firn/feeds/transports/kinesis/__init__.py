"""A Kinesis data stream. This process decides which shards to read and from where; Spark's executors read them."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from firn.core.errors import FirnError
from firn.feeds.executors import checkpointed, shipped
from firn.feeds.feed import Feed
from firn.feeds.transports.gaps import gap
from firn.feeds.transports.interfaces import PAYLOAD_SCHEMA, StreamBacklog, StreamDelivery
from firn.feeds.transports.kinesis import shards
from firn.feeds.transports.kinesis.api import KinesisApi, StreamDescription
from firn.feeds.transports.kinesis.positions import KinesisPositions, ShardCursor
from firn.feeds.transports.kinesis.resuming import next_record, resumed, start_of
from firn.feeds.transports.kinesis.shards import ShardReader, ShardShare
from firn.feeds.transports.rounds import UnfinishedRounds

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

PULL_RECORDS = 500_000
PULL_BYTES = 128 << 20
SHARD_SECONDS = 120
CLOSED_SHARD_SECONDS = 900
"""Longer, since the way through a closed shard's empty stretch cannot be saved for the next pull."""
SAMPLE_SECONDS = 30
IDLE_COMMITS = 24
"""How often in one retention period an idle feed records that it looked, so that silence is not taken for a gap."""


@dataclass(frozen=True)
class _Round:
    """The pulls of one ingest. They go as far as the moment at which it began, however fast records keep coming."""

    began: int
    level: frozenset[str] = frozenset()
    """The shards that have been read that far."""


_UNFINISHED = UnfinishedRounds[_Round]()


def pull(spark: SparkSession, feed: Feed, positions: dict[str, Any] | None) -> StreamDelivery | None:
    """The next records after the stored positions, or None when there is nothing to commit."""
    api = KinesisApi.of(feed)
    stream = api.describe()
    current = _UNFINISHED.take(feed, positions) or _Round(stream.now)
    stored = KinesisPositions.from_dict(positions) if positions else None
    before, losses = resumed(api, stream, stored, feed.options)
    due = {shard: cursor for shard, cursor in before.unfinished.items() if shard not in current.level}
    payloads, outcomes = _read(spark, api, _shares(stream, due, before.since, feed.options.max_records or PULL_RECORDS))

    after = before.moved({outcome.shard: outcome.cursor for outcome in outcomes}, stream)
    level = current.level | {outcome.shard for outcome in outcomes if outcome.is_level}
    level |= {shard for shard, cursor in after.unfinished.items() if (cursor.seen or 0) > current.began}
    has_more = after.cursors != before.cursors and bool(after.unfinished.keys() - level)
    if not (has_more or losses or _is_worth_a_commit(stored, after)):
        return None
    if has_more:
        _UNFINISHED.keep(feed, after.to_dict(), _Round(current.began, level))
    doubts = (gap(feed.name, " ".join(losses), stored.at),) if stored and losses else ()
    return StreamDelivery(payloads, after.to_dict(), has_more, doubts=doubts)


def sample(feed: Feed, limit: int) -> list[bytes]:
    """Some of the oldest payloads, from several shards."""
    api = KinesisApi.of(feed)
    stream = api.describe()
    since = None if feed.options.start == "latest" else start_of(feed.options, stream)
    payloads: list[bytes] = []
    deadline = time.monotonic() + SAMPLE_SECONDS
    each = max(limit // max(len(stream.shards), 1), limit // 10, 1)
    for shard in stream.shards.values():
        seconds = min(deadline - time.monotonic(), SAMPLE_SECONDS / 3)
        if len(payloads) >= limit or seconds <= 0:
            break
        share = ShardShare(
            shard, ShardCursor(seen=since), stream.now, stream.horizon, since, each, PULL_BYTES // 10, seconds
        )
        payloads += [record.payload for page in ShardReader(api, share).pages() for record in page]
    return payloads[:limit]


def sample_keys(feed: Feed, limit: int) -> list[bytes]:
    """No keys: a partition key is whatever the producer likes."""
    return []


def backlog(feed: Feed, positions: dict[str, Any] | None) -> StreamBacklog:
    """When the oldest unread record arrived. Kinesis cannot count the unread ones."""
    api = KinesisApi.of(feed)
    stream = api.describe()
    before, _ = resumed(api, stream, KinesisPositions.from_dict(positions) if positions else None, feed.options)
    unread = (next_record(api, stream, shard, cursor, before.since) for shard, cursor in before.unfinished.items())
    stamps = [cursor.stamp / 1000 for cursor in unread if cursor]
    return StreamBacklog(None if stamps else 0, min(stamps, default=None))


def siblings(feed: Feed) -> list[str]:
    """Refuse, since one stream may hold many tables and does not list them."""
    raise FirnError("A Kinesis stream does not list its tables. Add each by its name, with --option table=NAME.")


def _shares(
    stream: StreamDescription, due: dict[str, ShardCursor], since: int | None, max_records: int
) -> list[ShardShare]:
    parts = max(len(due), 1)
    records, size = max(max_records // parts, 1), PULL_BYTES // parts
    shares = []
    for name, cursor in due.items():
        shard = stream.shards[name]
        seconds = CLOSED_SHARD_SECONDS if shard.is_closed else SHARD_SECONDS
        shares.append(ShardShare(shard, cursor, stream.now, stream.horizon, since, records, size, seconds))
    return shares


def _read(
    spark: SparkSession, api: KinesisApi, shares: list[ShardShare]
) -> tuple[DataFrame, list[shards.ShardOutcome]]:
    tasks = spark.range(0, len(shares), 1, max(len(shares), 1))
    read = tasks.mapInArrow(shipped(partial(shards.read, api.address, shares)), f"{PAYLOAD_SCHEMA}, outcome string")
    read = checkpointed(spark, read)
    outcomes = shards.outcomes_of([row[0] for row in read.where("outcome is not null").select("outcome").collect()])
    return read.where("outcome is null").drop("outcome"), outcomes


def _is_worth_a_commit(stored: KinesisPositions | None, after: KinesisPositions) -> bool:
    if stored is None or stored.progress != after.progress:
        return True
    stale = after.at - after.retention // IDLE_COMMITS
    return any(cursor.seen is None or cursor.seen < stale for cursor in stored.unfinished.values())
