"""Where a pull starts. Kinesis skips expired records without a word, so this is also where gaps are found."""

from __future__ import annotations

from dataclasses import replace

from firn.core.errors import Failure
from firn.feeds.options import FeedOptions
from firn.feeds.transports.gaps import how_to_accept, is_accepted, millis_of, shown
from firn.feeds.transports.kinesis.api import KinesisApi, StreamDescription
from firn.feeds.transports.kinesis.positions import KinesisPositions, ShardCursor
from firn.feeds.transports.kinesis.shards import ShardReader, ShardShare

PROBE_SECONDS = 5


def start_of(options: FeedOptions, stream: StreamDescription) -> int | None:
    """The option `start` as a time, or None for the oldest record."""
    if options.start == "earliest":
        return None
    return stream.now if options.start == "latest" else millis_of(options.start)


def resumed(
    api: KinesisApi, stream: StreamDescription, stored: KinesisPositions | None, options: FeedOptions
) -> tuple[KinesisPositions, list[str]]:
    """The positions to read from, with a cursor for each shard that is ready; and what may be lost before them."""
    if stored is None:
        since = start_of(options, stream)
        if since is not None and max(since, stream.created) < stream.horizon:
            raise Failure(
                f"start is {options.start}, but the stream {api.stream} keeps records for {_hours(stream.retention)}, "
                f"back to {shown(stream.horizon)}. Set start to earliest, or to a later time."
            )
        return _begun(stream, since), []

    losses = []
    if not stored.is_of(stream):
        if not is_accepted(options, stored.at):
            raise Failure(_other_stream(api, stream, stored))
        losses.append(f"The feed left {stored.arn}, and lacks whatever was written there after {shown(stored.at)}.")
        stored = _switched(stream, stored)

    positions = stored.with_ready_shards(stream, stored.at)
    lost = {shard: cursor for shard, cursor in positions.unfinished.items() if _has_gap(api, stream, positions, shard)}
    if not lost:
        return positions, losses
    read_until, first = min((cursor.seen or stored.at, shard) for shard, cursor in lost.items())
    losses.append(
        f"Records may have expired unread. {first} of the stream {api.stream} was read up to {shown(read_until)}, and "
        f"the stream kept records for {_hours(min(stored.retention, stream.retention))}. To prevent this, ingest more "
        "often or raise the stream's retention."
    )
    waived = {shard: replace(each, seen=None, is_finished=shard not in stream.shards) for shard, each in lost.items()}
    return replace(stored, cursors=stored.cursors | waived).with_ready_shards(stream, None), losses


def next_record(
    api: KinesisApi, stream: StreamDescription, shard: str, cursor: ShardCursor, since: int | None
) -> ShardCursor | None:
    """The cursor at a shard's first record after `cursor` and `since`, or None if a short look finds none."""
    share = ShardShare(stream.shards[shard], cursor, stream.now, stream.horizon, since, 1, 1, PROBE_SECONDS)
    reader = ShardReader(api, share)
    return reader.cursor if list(reader.pages()) else None


def _begun(stream: StreamDescription, since: int | None) -> KinesisPositions:
    seen = min(since, stream.now) if since is not None and since > stream.horizon else None
    return KinesisPositions(stream.arn, stream.created, stream.retention, stream.now, since, {}).with_ready_shards(
        stream, seen
    )


def _switched(stream: StreamDescription, stored: KinesisPositions) -> KinesisPositions:
    former = stored.former | {stored.arn: replace(stored, former={}).to_dict()}
    known = KinesisPositions.from_dict(former.pop(stream.arn)) if stream.arn in former else None
    return replace(known if known and known.is_of(stream) else _begun(stream, stored.since), former=former)


def _has_gap(api: KinesisApi, stream: StreamDescription, positions: KinesisPositions, shard: str) -> bool:
    if shard not in stream.shards:
        return True
    cursor = positions.cursors[shard]
    # A retention that was raised since the last pull may have been raised too late.
    if (positions.at if cursor.seen is None else cursor.seen) >= stream.now - min(
        positions.retention, stream.retention
    ):
        return False
    # Records expire in order, so nothing is missing while the shard still holds one that was read.
    first = next_record(api, stream, shard, ShardCursor(), None)
    oldest = first and first.sequence
    return not (oldest and cursor.sequence and int(oldest) <= int(cursor.sequence))


def _other_stream(api: KinesisApi, stream: StreamDescription, stored: KinesisPositions) -> str:
    if stored.arn == stream.arn:
        cause = f"the stream {api.stream} was deleted and created again at {shown(stream.created)}, and the feed's "
        cause += "positions belong to the old one. Nothing landed."
    else:
        cause = f"its positions belong to another stream, {stored.arn}, not to {stream.arn}. Nothing landed. "
        cause += "If that is a mistake, put the path and region back."
    return f"{cause} To keep the rows and go on with the new stream from its oldest record, {how_to_accept(stored.at)}."


def _hours(retention: int) -> str:
    return f"{retention // 3_600_000:,} hours"
