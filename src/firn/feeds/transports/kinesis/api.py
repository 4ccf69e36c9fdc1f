"""The four calls that Firn makes to Kinesis, with their retries. Times are milliseconds since 1970."""

from __future__ import annotations

import random
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from firn.core.errors import Failure
from firn.feeds.feed import Feed

THROTTLES = ("ProvisionedThroughputExceededException", "LimitExceededException", "KMSThrottlingException")
WAITS = (1, 1, 2, 5, 5, 10, 10, 20)
LISTINGS = 3
CLOCK_STEP = 1000


class ExpiredIterator(Failure):
    """The failure of an iterator or a paging token that is too old. A new one will do."""


@dataclass(frozen=True)
class StreamAddress:
    """What an executor needs to reach a stream."""

    stream: str
    region: str | None
    endpoint_url: str | None


@dataclass(frozen=True)
class KinesisShard:
    """One shard of a stream. A closed one gets no more records, which go to its children."""

    id: str
    parents: tuple[str, ...]
    is_closed: bool


@dataclass(frozen=True)
class StreamDescription:
    """A stream and its shards, as Kinesis described them at the time `now`."""

    arn: str
    created: int
    retention: int
    now: int
    shards: dict[str, KinesisShard]

    @property
    def horizon(self) -> int:
        """The time before which records may have expired."""
        return self.now - self.retention


def millis(moment: datetime) -> int:
    """A datetime as milliseconds since 1970."""
    return round(moment.timestamp() * 1000)


def moment_of(millis: int) -> datetime:
    """Milliseconds since 1970, as a datetime."""
    return datetime.fromtimestamp(millis / 1000, UTC)


class KinesisApi:
    """A client for one stream. It waits when throttled, and its errors become failures that say what to check."""

    def __init__(self, address: StreamAddress, client: Any = None) -> None:
        self._client = client or _connect(address)
        self.stream = address.stream
        # As resolved here, so that executors go to the same place whatever their environment says.
        self.address = StreamAddress(address.stream, self._client.meta.region_name, self._client.meta.endpoint_url)

    @classmethod
    def of(cls, feed: Feed) -> KinesisApi:
        """The client for the stream that a feed's path names."""
        name = feed.location.removeprefix("kinesis://")
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", name):
            raise Failure(f"{feed.location} does not name a stream. Write kinesis://NAME, with no ARN or further path.")
        return cls(StreamAddress(name, feed.options.region, feed.options.endpoint_url))

    def describe(self) -> StreamDescription:
        """Ask for the stream's identity, its retention and all its shards."""
        reply = self._call(self._client.describe_stream_summary, StreamName=self.stream)
        now, summary = _time_of(reply), reply["StreamDescriptionSummary"]
        if summary["StreamStatus"] in ("CREATING", "DELETING"):
            raise Failure(f"the stream {self.stream} is {summary['StreamStatus']}. Try again once it is ACTIVE.")
        created, retention = millis(summary["StreamCreationTimestamp"]), summary["RetentionPeriodHours"] * 3_600_000
        return StreamDescription(summary["StreamARN"], created, retention, now, self._shards())

    def iterator(self, shard: str, kind: str, **position: Any) -> str:
        """Ask for an iterator over a shard. `kind` and `position` are as GetShardIterator takes them."""
        request = {"StreamName": self.stream, "ShardId": shard, "ShardIteratorType": kind, **position}
        return str(self._call(self._client.get_shard_iterator, **request)["ShardIterator"])

    def records(self, iterator: str, limit: int) -> dict[str, Any]:
        """Ask for the next page of an iterator, and give Kinesis's whole reply."""
        return self._call(self._client.get_records, ShardIterator=iterator, Limit=limit)

    def _shards(self, attempts: int = LISTINGS) -> dict[str, KinesisShard]:
        page = self._call(self._client.list_shards, StreamName=self.stream)
        listed = list(page["Shards"])
        try:
            while page.get("NextToken"):
                page = self._call(self._client.list_shards, NextToken=page["NextToken"])
                listed += page["Shards"]
        except ExpiredIterator:
            if attempts == 1:
                raise
            return self._shards(attempts - 1)
        return {
            each["ShardId"]: KinesisShard(
                each["ShardId"],
                tuple(each[name] for name in ("ParentShardId", "AdjacentParentShardId") if each.get(name)),
                bool(each["SequenceNumberRange"].get("EndingSequenceNumber")),
            )
            for each in listed
        }

    def _call(self, method: Callable[..., dict[str, Any]], **request: Any) -> dict[str, Any]:
        from botocore.exceptions import BotoCoreError, ClientError

        waits = iter(WAITS)
        while True:
            try:
                return method(**request)
            except ClientError as error:
                code = error.response.get("Error", {}).get("Code", "")
                if code not in (*THROTTLES, "InternalFailureException") or (wait := next(waits, None)) is None:
                    kind = (
                        ExpiredIterator
                        if code in ("ExpiredIteratorException", "ExpiredNextTokenException")
                        else Failure
                    )
                    raise kind(self._explained(error, code)) from None
                time.sleep(wait * random.uniform(1, 1.25))
            except BotoCoreError as error:
                raise Failure(self._explained(error, type(error).__name__)) from None

    def _explained(self, error: Exception, code: str) -> str:
        if code in THROTTLES:
            fix = "Other readers are using up its capacity. Run again, add shards or move them to enhanced fan-out."
        elif code == "ResourceNotFoundException":
            fix = f"Check its name, and the option region (now {self.address.region})."
        elif code.startswith("KMS"):
            fix = "Check that its KMS key is enabled, and that the credentials allow kms:Decrypt on it."
        elif re.search("Credential|AccessDenied|Token|Signature|UnrecognizedClient", code):
            fix = (
                "Both this command and Spark need AWS credentials that allow DescribeStreamSummary, ListShards, "
                "GetShardIterator and GetRecords on it. A local server has those that it was started with."
            )
        else:
            fix = f"Check that {self.address.endpoint_url} can be reached, and run again."
        return f"cannot read the stream {self.stream}: {str(error).rstrip('.')}. {fix}"


def _connect(address: StreamAddress) -> Any:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError
    except ImportError:
        raise Failure("reading Kinesis needs boto3. Install it in the Python that Spark runs.") from None
    config = Config(connect_timeout=10, read_timeout=30, retries={"mode": "standard", "total_max_attempts": 3})
    try:
        # Feeds land on several threads, which cannot share a session.
        return boto3.Session().client("kinesis", address.region, endpoint_url=address.endpoint_url, config=config)
    except (BotoCoreError, ValueError) as error:
        raise Failure(
            f"cannot open the stream {address.stream}: {str(error).rstrip('.')}. "
            "Check the options region and endpoint_url, or AWS_DEFAULT_REGION and AWS_PROFILE."
        ) from None


def _time_of(reply: dict[str, Any]) -> int:
    """Now, by the clock that stamps the records. A reply gives the second, and our clock the place within it."""
    ours = time.time_ns() // 1_000_000
    date = reply.get("ResponseMetadata", {}).get("HTTPHeaders", {}).get("date")
    try:
        theirs = millis(parsedate_to_datetime(date))
    except (TypeError, ValueError):
        return ours
    return min(max(ours, theirs), theirs + CLOCK_STEP)
