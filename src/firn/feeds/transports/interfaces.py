"""What landing asks of a place that holds files, and of a stream."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, Protocol

from firn.core.errors import Failure
from firn.feeds.feed import Feed
from firn.lake.feed_doubts import Doubt

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

PAYLOAD_SCHEMA = "payload binary, origin string, row bigint, arrival string"


class AbsentStream(Failure):
    """The failure to find a stream that the feed has never read. It may be yet to come."""


@dataclass(frozen=True)
class FileEntry:
    """A file in a listing."""

    name: str
    """Its path below the feed's own, with forward slashes."""
    size: int
    stamp: str
    """Changes whenever the content may have: the modification time, or the ETag."""
    modified: float
    real_name: str | None = None
    """Where `name` hides a value: the path as it is."""

    @property
    def path(self) -> str:
        """What a store finds the file by."""
        return self.real_name or self.name


class FileStore(Protocol):
    """A place that holds a feed's files."""

    def entries(self) -> Iterator[FileEntry]:
        """Every file, at any depth. A place that does not exist yet has none."""

    def open(self, entry: FileEntry) -> IO[bytes]:
        """The file's bytes, to be read from the start in this process."""

    def tail(self, entry: FileEntry, size: int) -> bytes:
        """The file's last bytes."""

    def digest(self, entry: FileEntry) -> str:
        """What identifies the file's content."""

    def opener(self, entry: FileEntry) -> Callable[[], IO[bytes]]:
        """Opens the listed version of the file on an executor, seekably."""

    def spark_path(self, entry: FileEntry) -> str:
        """The file's address for Spark's own readers."""

    def is_unchanged(self, entry: FileEntry) -> bool:
        """Whether the file is still the one that was listed."""


@dataclass(frozen=True)
class StreamDelivery:
    """What a stream has after the positions that were last committed."""

    payloads: DataFrame
    """As `PAYLOAD_SCHEMA`; it may be evaluated more than once. A payload holds one or more JSON values.
    `origin` and `row` become `_source_file` and `_row`. `arrival` is unique to the record for ever, sorts bytewise in
    the stream's order, and has only the characters from `#` to `~`. It may also have the message's `key`, binary, and
    its time, `at`, in microseconds."""
    positions: dict[str, Any]
    """JSON, committed with the rows and given back to the next `pull`."""
    has_more: bool = False
    """Whether to pull again at once."""
    release: Callable[[], object] = lambda: None
    """Called when the payloads are no longer needed."""
    schemas: Mapping[bytes, tuple[str, ...]] = field(default_factory=dict)
    """A registry's schemas, by the frames that the payloads start with."""
    completed: Callable[[Iterator[Any]], Iterator[Any]] = iter
    """Runs in each task, and adds to its Arrow batches of payloads the columns that they lack."""
    doubts: tuple[Doubt, ...] = ()
    """Committed with the rows and the positions."""


@dataclass(frozen=True)
class StreamBacklog:
    """What a stream holds that its feed has not read yet."""

    records: int | None = None
    """None where the stream cannot count them."""
    since: float | None = None
    """When the oldest unread record was written."""


class Stream(Protocol):
    """The functions of a module that reads one kind of stream."""

    def pull(self, spark: SparkSession, feed: Feed, positions: dict[str, Any] | None) -> StreamDelivery | None:
        """The next records, or None when there is nothing to commit."""

    def sample(self, feed: Feed, limit: int) -> list[bytes]:
        """Some payloads to read the columns from."""

    def sample_keys(self, feed: Feed, limit: int) -> list[bytes]:
        """Some messages' keys, on a stream whose keys are the table's."""

    def backlog(self, feed: Feed, positions: dict[str, Any] | None) -> StreamBacklog:
        """What the stream holds after these positions."""

    def siblings(self, feed: Feed) -> list[str]:
        """The streams whose names start with the last part of the feed's path."""
