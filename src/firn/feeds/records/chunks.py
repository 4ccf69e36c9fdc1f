"""What a format's reader reads, and the pieces that it gives back: chunks of records, and rejected records."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

from firn.core.types import SqlType
from firn.feeds.records.findings import ReadFindings
from firn.feeds.records.shapes import TableShape
from firn.feeds.values.conversion import Values


@dataclass(frozen=True)
class RecordSource:
    """A file, a stream's payload, or a rejected record that is tried again."""

    name: str
    open: Callable[[], IO[bytes]]
    encoding: str | None = None
    """As it is declared. Without one, the text must be Unicode."""
    is_whole: bool = False
    """Known to be complete, so that a cut-off end is a bad record and not a writer at work."""


@dataclass(frozen=True)
class RejectedRecord:
    """A record that cannot land, with its text and the reason. `row` and `number` are as in a chunk."""

    row: int
    number: int
    text: str
    reason: str
    context: dict[str, Any] = field(default_factory=dict)
    """What the format needs besides the text to read the record again."""


@dataclass
class RecordChunk:
    """Some records of one source, by field and not yet typed."""

    values: dict[str, Values]
    ops: Values
    """L, I, U, D or `truncate`. Anything else rejects the record."""
    rows: Sequence[int]
    """Where a person finds each record: its line, or its row in Parquet."""
    numbers: Sequence[int]
    """Each record's place in the source."""
    text: Callable[[int], str]
    context: dict[str, Any] = field(default_factory=dict)
    positions: Values = None
    ties: list[str] | None = None
    """What orders records of one position before their file does."""
    changed_at: Values = None
    unchanged: dict[str, list[int]] = field(default_factory=dict)
    """For each field, the records that left it out."""
    before: dict[str, Values] = field(default_factory=dict)
    """Earlier values: of the key, or with none, of the whole row."""
    has_before: list[bool] | None = None
    """Which records have a before image, where the values alone do not tell."""
    marks: list[str | None] | None = None
    """Each record's `_detail`: what else the source tells of its place among the others."""
    types: dict[str, SqlType] = field(default_factory=dict)
    """What the source says of its fields, for those that are not columns yet."""
    announced: dict[str, SqlType] = field(default_factory=dict)
    """The types that the source's columns have. A column that is too narrow follows them."""
    found: ReadFindings = field(default_factory=ReadFindings)
    key: tuple[str, ...] = ()
    """The primary key, where the source tells."""
    shapes: dict[TableShape, Values] = field(default_factory=dict)
    """For messages that name all their table's fields: the places of the records of each shape."""
    hashed: Sequence[str] = ()
    """The masked fields that hold hashes already, as those of a rejected record do."""
    origins: Any = None
    """The origins of a stream's records, where they are known as an Arrow batch with the fields of `RecordOrigin`."""

    @classmethod
    def without_records(cls, **facts: Any) -> RecordChunk:
        """A chunk that only carries facts, such as the types in a file's header."""
        return cls({}, [], [], [], str, **facts)


Pieces = Iterator[RecordChunk | RejectedRecord]
