"""How far a feed has read each shard: the JSON that commits with its rows. Times are milliseconds since 1970."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from firn.core.errors import FirnError
from firn.feeds.transports.kinesis.api import StreamDescription

FORMAT = 1


@dataclass(frozen=True)
class ShardCursor:
    """How far one shard has been read."""

    sequence: str | None = None
    """The last record that was read."""
    stamp: int = 0
    """The latest arrival time so far in the shard and its ancestors. Unlike arrival times, it never goes back."""
    seen: int | None = None
    """Nothing unread arrived before this. None while the shard is to be read from whatever is oldest."""
    is_finished: bool = False


@dataclass(frozen=True)
class KinesisPositions:
    """How far a feed has read each shard of its stream."""

    arn: str
    created: int
    retention: int
    at: int
    """When the stream was read."""
    since: int | None
    """The option `start` as a time. Earlier records are passed over."""
    cursors: dict[str, ShardCursor]
    """A shard has none until its parents are finished."""
    former: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The positions in streams that the feed has left, by ARN, so that going back to one repeats nothing."""

    @property
    def unfinished(self) -> dict[str, ShardCursor]:
        """The cursors of the shards that may have more to read."""
        return {shard: cursor for shard, cursor in self.cursors.items() if not cursor.is_finished}

    @property
    def progress(self) -> object:
        """A value to compare positions by, without what changes with time alone."""
        shards = {shard: (cursor.sequence, cursor.is_finished) for shard, cursor in self.cursors.items()}
        return self.arn, self.created, self.retention, shards

    def is_of(self, stream: StreamDescription) -> bool:
        """Whether they belong to this stream, and not to another or to an earlier one of the same name."""
        return (self.arn, self.created) == (stream.arn, stream.created)

    def with_ready_shards(self, stream: StreamDescription, seen: int | None) -> KinesisPositions:
        """Add a cursor for each shard whose parents are finished or have expired.

        A shard with no finished parent starts with `seen`.
        """
        cursors = dict(self.cursors)
        for shard in stream.shards.values():
            parents = [self.cursors.get(each) for each in shard.parents if each in stream.shards or each in cursors]
            finished = [parent for parent in parents if parent and parent.is_finished]
            if shard.id not in cursors and len(finished) == len(parents):
                cursors[shard.id] = ShardCursor(
                    stamp=max((parent.stamp for parent in finished), default=0),
                    seen=max((each.seen for each in finished if each.seen), default=None) if finished else seen,
                )
        return replace(self, cursors=cursors)

    def moved(self, cursors: dict[str, ShardCursor], stream: StreamDescription) -> KinesisPositions:
        """The positions after a pull that left these cursors. Shards that have expired are forgotten."""
        ready = replace(self, cursors=self.cursors | cursors).with_ready_shards(stream, self.at)
        listed = {shard: cursor for shard, cursor in ready.cursors.items() if shard in stream.shards}
        return replace(self, cursors=listed, at=stream.now, retention=stream.retention)

    def to_dict(self) -> dict[str, Any]:
        """The positions as they are stored."""
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> KinesisPositions:
        """Read stored positions, and refuse those of a newer Firn."""
        if stored["format"] > FORMAT:
            raise FirnError(
                f"its stream positions have format {stored['format']}, from a newer Firn. Upgrade dbt-firn."
            )
        values = {name: value for name, value in stored.items() if name != "format"}
        return cls(**{**values, "cursors": {shard: ShardCursor(**each) for shard, each in stored["cursors"].items()}})
