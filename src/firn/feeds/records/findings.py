"""What readers learn besides rows. It comes back to the driver, so it stays small however much was read."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from firn.core import types
from firn.feeds.feed import MAX_COLUMNS
from firn.feeds.records.shapes import ShapeSpan, merged_spans
from firn.feeds.values import widening
from firn.lake.feed_doubts import Doubt, DoubtChanges

MAX_LISTED = 1000
MAX_UNDECODED = 10
MessageTimes = dict[str, list[int]]
"""The first and last time of each kind of message that the format keeps track of."""


class SourceSnapshot(NamedTuple):
    """One reading of a whole source table by a connector."""

    table: str
    position: str
    name: str
    """What tells it from another at the same position, if anything does."""
    at: int
    is_by_time: bool
    """Whether the source's positions do not tell which changes came after it, as in PostgreSQL."""


class TableChange(NamedTuple):
    """A statement that renames tables, or takes rows out of them with no event for each."""

    tables: tuple[str, ...]
    is_rename: bool


class LoadVerdict(NamedTuple):
    """What the times of a format's messages say about the table's full loads."""

    times: MessageTimes
    """The times to remember for the next batch."""
    restart: int | None
    """When the table was started again, if that is news."""
    doubts: DoubtChanges


@dataclass
class ReadFindings:
    """All that readers have learned besides rows, such as new columns, other tables and doubts."""

    columns: dict[str, str] = field(default_factory=dict)
    """The types of values that have no column, or no room in theirs."""
    announced: dict[str, str] = field(default_factory=dict)
    """The types that the source says such columns now have."""
    tables: set[str] = field(default_factory=set)
    skipped: set[str] = field(default_factory=set)
    """The tables that the feed does not take."""
    doubts: set[Doubt] = field(default_factory=set)
    table_changes: set[TableChange] = field(default_factory=set)
    times: MessageTimes = field(default_factory=dict)
    snapshots: list[SourceSnapshot] = field(default_factory=list)
    shapes: list[ShapeSpan] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    """The names of the fields seen, as messages spell them."""
    epoch_units: dict[str, list[str]] = field(default_factory=dict)
    """For each column of times with no settled unit, the units that its values point to."""
    has_later_rows: bool = False
    """Whether a change is any but the first row of its binlog event."""
    offsets: dict[str, int] = field(default_factory=dict)
    """For each file of a Kafka sink, the most offsets that its records stand for."""
    undecoded: dict[str, str] = field(default_factory=dict)
    """For the first few files that are not Unicode, some of their bytes in hexadecimal."""

    def add(self, other: ReadFindings) -> None:
        """Take in the findings of another chunk or task, and cut each list to its limit."""
        for mine, theirs in ((self.columns, other.columns), (self.announced, other.announced)):
            for name, text in theirs.items():
                mine[name] = str(widening.unify(types.parse_type(mine.get(name, "void")), types.parse_type(text)))
        self.tables, self.skipped = (
            set(sorted(mine | theirs)[:MAX_LISTED])
            for mine, theirs in (
                (self.tables, other.tables),
                (self.skipped, other.skipped),
            )
        )
        self.doubts = set(sorted(self.doubts | other.doubts)[:MAX_LISTED])
        self.table_changes = set(sorted(self.table_changes | other.table_changes)[:MAX_LISTED])
        self.offsets |= other.offsets
        self.undecoded = dict(sorted((self.undecoded | other.undecoded).items())[:MAX_UNDECODED])
        self.times = merged_times(self.times, other.times)
        self.snapshots = merged_snapshots([*self.snapshots, *other.snapshots])[-MAX_LISTED:]
        self.shapes = merged_spans([*self.shapes, *other.shapes])[-MAX_LISTED:]
        self.fields = sorted({*self.fields, *other.fields})[:MAX_COLUMNS]
        for name, units in other.epoch_units.items():
            self.epoch_units[name] = sorted({*self.epoch_units.get(name, ()), *units})
        self.has_later_rows |= other.has_later_rows

    def to_json(self) -> str:
        """The findings as the `_detail` of the row that carries them to the driver."""
        return json.dumps(vars(self) | {"doubts": [each.to_dict() for each in sorted(self.doubts)]}, default=sorted)

    @classmethod
    def from_json(cls, text: str) -> ReadFindings:
        """Read what `to_json` wrote."""
        given = json.loads(text)
        given |= {name: set(given[name]) for name in ("tables", "skipped")}
        given["doubts"] = set(map(Doubt.from_dict, given["doubts"]))
        given["table_changes"] = {TableChange(tuple(each[0]), each[1]) for each in given["table_changes"]}
        given["snapshots"] = [SourceSnapshot(*each) for each in given["snapshots"]]
        return cls(**{**given, "shapes": [ShapeSpan.from_json(each) for each in given["shapes"]]})


def merged_times(one: MessageTimes, other: MessageTimes) -> MessageTimes:
    """The first and last time of each kind of message, over both."""
    both = {kind: [*one.get(kind, ()), *other.get(kind, ())] for kind in (*one, *other)}
    return {kind: [min(times), max(times)] for kind, times in both.items()}


def merged_snapshots(snapshots: Iterable[SourceSnapshot]) -> list[SourceSnapshot]:
    """Each snapshot once, at its earliest time, oldest first.

    Rows that do not name their snapshot belong to a named one at the same position.
    """
    merged: dict[tuple[str, str, str], SourceSnapshot] = {}
    for each in sorted(snapshots, key=lambda snapshot: snapshot.at):
        merged.setdefault(each[:3], each)
    named = {each[:2] for each in merged.values() if each.name}
    return [each for each in merged.values() if each.name or each[:2] not in named]
