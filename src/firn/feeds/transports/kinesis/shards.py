"""Reads one shard, within bounds. This is what runs on the executors."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from firn.core.errors import Failure
from firn.feeds.transports.kinesis.aggregates import unpacked
from firn.feeds.transports.kinesis.api import (
    CLOCK_STEP,
    ExpiredIterator,
    KinesisApi,
    KinesisShard,
    StreamAddress,
    millis,
    moment_of,
)
from firn.feeds.transports.kinesis.positions import ShardCursor

PAGE_RECORDS = 10_000
CALL_SECONDS = 0.2
"""A shard answers five calls a second."""
RENEWALS = 5
CLOSING_CALLS = 3
SKIP_MARGIN = 15 * 60_000
"""Arrival times are approximate, so a skip by time lands this much early and sequence numbers decide."""


@dataclass(frozen=True)
class ShardShare:
    """One shard's part of a pull."""

    shard: KinesisShard
    cursor: ShardCursor
    now: int
    horizon: int
    since: int | None
    max_records: int
    max_bytes: int
    max_seconds: float


class ShardRecord(NamedTuple):
    """One payload, with the columns of `PAYLOAD_SCHEMA`."""

    payload: bytes
    origin: str
    row: int
    arrival: str


@dataclass(frozen=True)
class ShardOutcome:
    """Where a pull left one shard, and whether it read all that had arrived when it began."""

    shard: str
    cursor: ShardCursor
    is_level: bool


def read(address: StreamAddress, shares: list[ShardShare], tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Read shares of shards on an executor. Each input row is the number of a share.

    Gives the share's records, and then a row with its outcome or its fault.
    """
    for share in (shares[number] for batch in tasks for number in batch[0].to_pylist()):
        try:
            reader = ShardReader(KinesisApi(address), share)
            for page in reader.pages():
                yield _batch([(*record, None) for record in page])
            outcome = asdict(ShardOutcome(share.shard.id, reader.cursor, reader.is_level))
        except Failure as failure:
            outcome = {"fault": str(failure)}
        yield _batch([(None, None, None, None, json.dumps(outcome))])


def outcomes_of(texts: list[str]) -> list[ShardOutcome]:
    """Parse the outcomes that `read` gave. A fault in any shard fails the pull."""
    found = [json.loads(text) for text in texts]
    if faults := [each["fault"] for each in found if "fault" in each]:
        raise Failure(f"on Spark's executors, {faults[0]}")
    return [ShardOutcome(each["shard"], ShardCursor(**each["cursor"]), each["is_level"]) for each in found]


def _batch(rows: list[tuple[Any, ...]]) -> pa.RecordBatch:
    types = (pa.binary(), pa.string(), pa.int64(), pa.string(), pa.string())
    columns = [pa.array(values, type) for values, type in zip(zip(*rows, strict=True), types, strict=True)]
    return pa.record_batch(columns, [*ShardRecord._fields, "outcome"])


class ShardReader:
    """Reads one share of a shard. Once `pages` has run out, `cursor` stands for exactly the records that it gave."""

    def __init__(self, api: KinesisApi, share: ShardShare) -> None:
        self._api, self._share = api, share
        self.cursor = share.cursor
        self.is_level = False
        """Whether all was read that had arrived when the pull began."""
        self._records = self._bytes = 0
        self._started, self._called = time.monotonic(), -CALL_SECONDS

    def pages(self) -> Iterator[list[ShardRecord]]:
        """Give the records page by page, until the shard is read up to now or the share is used up."""
        share, iterator = self._share, self._open()
        ahead = max((share.cursor.seen or 0) - SKIP_MARGIN, min(share.since or 0, share.now - CLOCK_STEP))
        may_skip, calls_at_end = True, 0
        while True:
            reply = self._get(iterator)
            found, behind = reply["Records"], reply.get("MillisBehindLatest") or 0
            page, is_whole = self._take(found)
            if page:
                yield page
            iterator = reply.get("NextShardIterator") or ""
            if not iterator:
                self.cursor = replace(self.cursor, is_finished=is_whole)
                return
            reached = share.now + int((self._called - self._started) * 1000) - behind
            if not found and not share.shard.is_closed:
                # An empty reply is not the end, unless it is also up to date.
                self._see(min(reached, share.now))
                self.is_level = reached >= share.now
            elif not found:
                calls_at_end += not behind
                self.is_level = calls_at_end == CLOSING_CALLS
            else:
                self.is_level = is_whole and self.cursor.stamp > share.now and not share.shard.is_closed
            if self.is_level or self._is_full or time.monotonic() - self._started > share.max_seconds:
                return
            if may_skip and behind and reached < ahead:
                # A quiet stretch, or the time before `start`, would take thousands of calls to page through.
                iterator = self._api.iterator(share.shard.id, "AT_TIMESTAMP", Timestamp=moment_of(ahead))
                may_skip = False

    @property
    def _is_full(self) -> bool:
        return self._records >= self._share.max_records or self._bytes >= self._share.max_bytes

    def _open(self) -> str:
        shard, cursor = self._share.shard.id, self.cursor
        if cursor.sequence is None or cursor.stamp < self._share.horizon:
            return self._api.iterator(shard, "TRIM_HORIZON")
        return self._api.iterator(shard, "AFTER_SEQUENCE_NUMBER", StartingSequenceNumber=cursor.sequence)

    def _get(self, iterator: str, renewals: int = RENEWALS) -> dict[str, Any]:
        time.sleep(max(self._called + CALL_SECONDS - time.monotonic(), 0))
        self._called = time.monotonic()
        # Records that are passed over take none of the share.
        is_passing = self.cursor.stamp < max(self._share.since or 0, self._share.horizon if self.cursor.sequence else 0)
        limit = PAGE_RECORDS if is_passing else min(self._share.max_records - self._records, PAGE_RECORDS)
        try:
            return self._api.records(iterator, limit)
        except ExpiredIterator:
            if not renewals:
                raise
            return self._get(self._open(), renewals - 1)

    def _take(self, found: list[dict[str, Any]]) -> tuple[list[ShardRecord], bool]:
        """The wanted records, and whether the share had room for them all. An aggregate is never divided."""
        shard, since = self._share.shard.id, self._share.since or 0
        sequence, stamp = self.cursor.sequence, self.cursor.stamp
        last, page, is_whole = int(sequence or -1), [], True
        for record in found:
            if self._is_full:
                is_whole = False
                break
            if (number := int(record["SequenceNumber"])) <= last:
                continue
            arrived = millis(record["ApproximateArrivalTimestamp"])
            last, sequence, stamp = number, record["SequenceNumber"], max(stamp, arrived)
            if arrived >= since:
                payloads, place = unpacked(record["Data"]), _place(stamp, shard, number)
                page += [
                    ShardRecord(payload, f"{shard}/{sequence}", row, f"{place}{row:06x}")
                    for row, payload in enumerate(payloads, 1)
                ]
                self._records += len(payloads)
                self._bytes += len(record["Data"])
        if sequence != self.cursor.sequence:
            self.cursor = replace(self.cursor, sequence=sequence, stamp=stamp)
            self._see(stamp)
        return page, is_whole

    def _see(self, moment: int) -> None:
        self.cursor = replace(self.cursor, seen=max(self.cursor.seen or 0, moment))


def _place(stamp: int, shard: str, sequence: int) -> str:
    """A record's place, as text that sorts by sequence number within a shard and by time across shards.

    A child's id is above its parents'.
    """
    digits = f"{sequence:x}"
    return f"{stamp:012x}{shard.removeprefix('shardId-')}{len(digits):02x}{digits}"
