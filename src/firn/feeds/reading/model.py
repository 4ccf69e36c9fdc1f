"""What a format's reader is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import IO, Any

from firn.feeds.feed import MAX_COLUMNS, Feed, column_name, fold
from firn.feeds.options import Options
from firn.feeds.reading.findings import Findings
from firn.feeds.reading.shapes import Shape
from firn.feeds.reading.subjects import Subjects
from firn.feeds.reading.types import Column, Type
from firn.feeds.transports.names import folder_values

MAX_RECORD_CHARS = 64 << 20

Values = Any
"""One field of many records: an Arrow array, or a list of Python values."""


class Unreadable(Exception):
    """Nothing of this file may land. The message gives the cause and the fix."""

    stops_feed = False


class StopFeed(Unreadable):
    """Nothing of any file may land until the declaration is mended."""

    stops_feed = True


def half_written(evidence: str) -> Unreadable:
    return Unreadable(f"it looks half-written ({evidence}). It lands once it is complete.")


def cut_off(evidence: str) -> Unreadable:
    """For text, whose last record may simply be a bad one."""
    return Unreadable(f"{half_written(evidence)} If it already is, end it with a line break.")


def two_in_one(one: str, other: str, column: str) -> Unreadable:
    spare = column_name(one if column_name(other) == column.lower() else other)
    fix = "Rename or remove one" if spare == column.lower() else f"Declare {spare} as a column too, or remove one"
    return Unreadable(f"it has the column {column} twice, as {one} and as {other}. {fix}.")


@dataclass(frozen=True)
class Spec:
    feed: Feed
    columns: tuple[Column, ...]
    """The log's source columns: the declared ones, and those that files have brought."""
    layouts: tuple[tuple[str, ...], ...] = ()
    """The column lists that a headerless file may have, newest first."""
    tables: tuple[str, ...] = ()
    """The source tables to take where records of several are mixed; every table if empty."""
    erased: Subjects | None = None
    mask_secret: str | None = None
    folder_columns: frozenset[str] = frozenset()
    """While one file is read: the columns that its folders' names hold."""
    apart: Mapping[str, str] = field(default_factory=dict)
    """The column of each field that is spelled so nearly as another that it would be taken for it."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """Such fields that may as well be the other under a new spelling, each with the reason to reject its records."""
    epoch_units: Mapping[str, str] = field(default_factory=dict)
    """Those that the columns' values have settled."""
    _by_name: dict[str, Column] = field(init=False, default_factory=dict, compare=False)
    _asked: dict[str, Column | None] = field(init=False, default_factory=dict, compare=False)
    """Every JSON record asks for the same few names."""

    def __post_init__(self) -> None:
        by_name = {column.name.lower(): column for column in self.columns}
        for old, new in (self.options.renamed or {}).items():
            by_name[old.lower()] = by_name[new.lower()]
        self._asked.update({field_name: by_name.get(name) for field_name, name in self.apart.items()})
        by_name = {name: column for name, column in by_name.items() if name not in self.apart.values()}
        self._by_name.update({fold(name): column for name, column in reversed(by_name.items())} | by_name)

    @property
    def options(self) -> Options:
        return self.feed.options

    @property
    def key(self) -> list[str]:
        """In lower case."""
        return [name.lower() for name in self.feed.key]

    def column_for(self, field_name: str) -> Column | None:
        if field_name in self._asked:
            return self._asked[field_name]
        known = self._by_name.get
        found = known(field_name.lower()) or known(column_name(field_name)) or known(fold(field_name))
        if len(self._asked) < MAX_COLUMNS:
            self._asked[field_name] = found
        return found

    def name_for(self, field_name: str) -> str:
        """Of the field's column, or of the one that it would get."""
        column = self.column_for(field_name)
        return column.name if column else self.apart.get(field_name) or column_name(field_name)

    def is_renamed(self, field_name: str) -> bool:
        """Whether it is an old name in the option renamed."""
        name = self.apart.get(field_name, field_name)
        is_own_name = name.lower() == self.name_for(field_name).lower()
        return not is_own_name and any(fold(name) == fold(old) for old in self.options.renamed or ())

    def folder_fields(self, file: str) -> dict[str, str | None]:
        """A database's changes are filed by their own time. There a folder counts only for a declared column, and
        never for messages, which hold the whole row."""
        found, traits = folder_values(file), self.feed.traits
        if not traits.before_images:
            return found
        return {name: value for name, value in found.items() if self.column_for(name) and not traits.interpret}

    def ignores(self, field_name: str) -> bool:
        return any(fold(field_name) == fold(name) for name in self.options.ignore_columns or ())

    def takes_table(self, *qualified: str) -> bool:
        """Whether a record of this database, schema and table belongs to the feed."""
        if not self.tables or not any(qualified):
            return True
        parts = [part.lower() for part in qualified if part]
        spellings = [".".join(parts[start:]) for start in range(len(parts))]
        return any(fnmatchcase(spelling, wanted.lower()) for spelling in spellings for wanted in self.tables)


@dataclass(frozen=True)
class Source:
    """A file, a stream's payload, or a rejected record that is tried again."""

    name: str
    open: Callable[[], IO[bytes]]
    encoding: str | None = None
    """As it is declared. Without one, the text must be Unicode."""
    is_whole: bool = False
    """Known to be complete, so that a cut-off end is a bad record and not a writer at work."""


@dataclass(frozen=True)
class Reject:
    row: int
    number: int
    text: str
    reason: str
    context: dict[str, Any] = field(default_factory=dict)
    """What the format needs besides the text to read the record again."""


@dataclass
class Chunk:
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
    types: dict[str, Type] = field(default_factory=dict)
    """What the source says of its fields, for those that are not columns yet."""
    announced: dict[str, Type] = field(default_factory=dict)
    """The types that the source's columns have. A column that is too narrow follows them."""
    found: Findings = field(default_factory=Findings)
    key: tuple[str, ...] = ()
    """The primary key, where the source tells."""
    shapes: dict[Shape, Values] = field(default_factory=dict)
    """For messages that name all their table's fields: the places of the records of each shape."""
    hashed: Sequence[str] = ()
    origins: Any = None
    """Those of a stream's records, where they are known as an Arrow batch with the fields of `Origin`."""

    @classmethod
    def telling(cls, **facts: Any) -> Chunk:
        """A chunk of no records."""
        return cls({}, [], [], [], str, **facts)


Pieces = Iterator[Chunk | Reject]
