"""A Kinesis client for what kinesalite lacks, and a feed that pulls from it without Spark.

It follows AWS's reference: paged listings, empty replies through quiet stretches, and errors on demand.
"""

import hashlib
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import takewhile
from types import SimpleNamespace

import pyarrow as pa
from botocore.exceptions import ClientError

from firn.feeds.feed import Feed
from firn.feeds.transports import kinesis
from firn.feeds.transports.kinesis import shards

QUIET_STEP = timedelta(minutes=30)
"""How far through a stretch with no records one call gets."""


def aggregate(*payloads):
    def delimited(number, data):
        size, length = len(data), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([number << 3 | 2]) + length + bytes([size]) + data

    message = delimited(1, b"k") + b"".join(delimited(3, b"\x08\x00" + delimited(3, each)) for each in payloads)
    return sealed(message)


def sealed(message):
    return b"\xf3\x89\x9a\xc2" + message + hashlib.md5(message).digest()


@dataclass
class Shard:
    opened: datetime
    parents: tuple = ()
    closed: datetime | None = None
    records: list = field(default_factory=list)


class Client:
    meta = SimpleNamespace(region_name="us-east-1", endpoint_url="http://127.0.0.1")

    def __init__(self):
        self.now = self.created = datetime(2031, 3, 7, tzinfo=UTC)
        self.name, self.hours, self.shards, self.expired = "people", 24, {}, self.now - timedelta(days=1)
        self.calls, self.faults, self.page_records = Counter(), defaultdict(list), 10_000
        self.after_read = lambda: None
        # Sequence numbers gain a digit after the first few.
        self._sequence = 10**56 - 4

    def wait(self, **time):
        self.now += timedelta(**time)
        self.expired = max(self.expired, self.now - timedelta(hours=self.hours))

    def open(self, *parents):
        for parent in parents:
            self.shards[parent].closed = self.now
        name = f"shardId-{len(self.shards):012}"
        self.shards[name] = Shard(self.now, parents)
        return name

    def send(self, shard, *values, early=0):
        for value in values:
            self._sequence += 1
            self.shards[shard].records.append(
                {
                    "Data": value if isinstance(value, bytes) else json.dumps(value).encode(),
                    "SequenceNumber": str(self._sequence),
                    "ApproximateArrivalTimestamp": self.now - timedelta(seconds=early),
                }
            )

    def describe_stream_summary(self, StreamName):
        self._count("describe")
        summary = {
            "StreamARN": f"arn:aws:kinesis:us-east-1:111122223333:stream/{StreamName}",
            "StreamStatus": "ACTIVE",
            "StreamCreationTimestamp": self.created,
            "RetentionPeriodHours": self.hours,
        }
        headers = {"date": format_datetime(self.now, usegmt=True)}
        return {"StreamDescriptionSummary": summary, "ResponseMetadata": {"HTTPHeaders": headers}}

    def list_shards(self, StreamName=None, NextToken=None):
        assert (StreamName is None) != (NextToken is None)
        self._count("list")
        listed = [
            {
                "ShardId": name,
                "SequenceNumberRange": {"EndingSequenceNumber": "9" * 60} if shard.closed else {},
                **dict(zip(("ParentShardId", "AdjacentParentShardId"), shard.parents, strict=False)),
            }
            for name, shard in self.shards.items()
            if (shard.closed or self.now) >= self.expired
        ]
        first = int(NextToken or 0)
        return {"Shards": listed[first : first + 2]} | ({"NextToken": str(first + 2)} if listed[first + 2 :] else {})

    def get_shard_iterator(self, StreamName, ShardId, ShardIteratorType, StartingSequenceNumber=0, Timestamp=None):
        self._count("iterator")
        shard = self.shards[ShardId]
        moment = max(Timestamp or shard.opened, self.expired)
        after = int(StartingSequenceNumber)
        for record in shard.records:
            if record["ApproximateArrivalTimestamp"] < max(Timestamp or self.expired, self.expired):
                after = max(after, int(record["SequenceNumber"]))
            if record["SequenceNumber"] == StartingSequenceNumber:
                moment = record["ApproximateArrivalTimestamp"]
        return {"ShardIterator": f"{ShardId} {after} {moment.isoformat()}"}

    def get_records(self, ShardIterator, Limit):
        assert 1 <= Limit <= 10_000
        self._count("records")
        name, after, moment = ShardIterator.split()
        shard = self.shards[name]
        end = shard.closed or self.now
        reached = min(datetime.fromisoformat(moment) + QUIET_STEP, end)
        left = [record for record in shard.records if int(record["SequenceNumber"]) > int(after)]
        ready = takewhile(lambda record: record["ApproximateArrivalTimestamp"] <= reached, left)
        page = list(ready)[: min(Limit, self.page_records)]
        if page:
            after, reached = page[-1]["SequenceNumber"], page[-1]["ApproximateArrivalTimestamp"]
        reply = {"Records": page, "MillisBehindLatest": (self.now - reached) // timedelta(milliseconds=1)}
        if not (shard.closed and reached == end and len(page) == len(left)):
            reply["NextShardIterator"] = f"{name} {after} {reached.isoformat()}"
        self.after_read()
        return reply

    def _count(self, call):
        self.calls[call] += 1
        if self.faults[call] and (code := self.faults[call].pop(0)):
            raise ClientError({"Error": {"Code": code, "Message": "As the test asked"}}, call)


def read_here(_spark, api, shares):
    batches = shards.read(api.address, shares, iter([pa.record_batch([range(len(shares))], ["id"])]))
    rows = [row for batch in batches for row in batch.to_pylist()]
    outcomes = shards.outcomes_of([row["outcome"] for row in rows if row["outcome"]])
    return [row for row in rows if not row["outcome"]], outcomes


class Consumer:
    """Commits as `firn ingest` does."""

    def __init__(self):
        self.meta = {"format": "json", "path": "kinesis://people"}
        self.positions, self.commits, self.doubts = None, [], []

    @property
    def feed(self):
        return Feed.declare("people", self.meta)

    def pull(self):
        if delivery := kinesis.pull(None, self.feed, self.positions):
            self.positions = json.loads(json.dumps(delivery.positions))
            self.commits.append(delivery.payloads)
            self.doubts += delivery.doubts
        return delivery

    def ingest(self, **meta):
        """Every value that has landed so far, in the order that the log gives them."""
        self.meta |= meta
        while (delivery := self.pull()) and delivery.has_more:
            assert len(self.commits) < 1000, "the ingest does not end"
        rows = sorted((row for commit in self.commits for row in commit), key=lambda row: row["arrival"])
        assert len({row["arrival"] for row in rows}) == len(rows)
        return [json.loads(row["payload"]) for row in rows]
