"""What a log's head remembers of its source, beyond what the engine reads."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from firn.feeds.feed import Feed
from firn.feeds.records.findings import SourceSnapshot
from firn.feeds.records.shapes import ShapeSighting, ShapeSpan, TableShape
from firn.lake.feed_log import LogHead
from firn.lake.stored import known_fields


class Era(NamedTuple):
    """The changes from some moment on, whose positions cannot be compared with earlier ones."""

    at: int
    server: str = ""
    """The MySQL server that took over, whose changes alone count in that very second."""
    series: str = ""
    number: int = 0
    """With a series of GTIDs: the first of the era. For that series it decides in place of the time."""
    lead: int = 0
    """How many microseconds before `at` that server's changes count too, where some were learned of later."""


@dataclass(frozen=True)
class SourceFacts:
    """What ingest has learned of a feed's source, such as its snapshots and shapes. It is the head's `source`."""

    snapshots: list[SourceSnapshot] = field(default_factory=list)
    eras: list[Era] = field(default_factory=list)
    replaces_snapshots: bool = False
    """Whether each snapshot has a truncate before it."""
    tables: list[str] = field(default_factory=list)
    last_cut: str = ""
    """The order of the last truncate that concerns one of several tables."""
    has_moves: bool = False
    """Whether a delete has said enough to be about a row that another had displaced."""
    has_pairs: bool = False
    """Whether such a delete has followed an insert of its key in one transaction."""
    counts_rows: bool = False
    """Whether the log is known to hold no update of a row with no key."""
    times: dict[str, list[int]] = field(default_factory=dict)
    shapes: list[ShapeSpan] = field(default_factory=list)
    unshaped_until: str = ""
    """The highest order that had landed when the first shape was noted."""
    mended: str = ""
    """The digest of the `ColumnMends` that the whole log was last checked against."""
    fields: list[str] = field(default_factory=list)
    """As messages have spelled them."""
    apart: dict[str, str] = field(default_factory=dict)
    epoch_units: dict[str, str] = field(default_factory=dict)
    """These two are for `ReadSpec`."""
    compressed_from: str = ""
    """The era and position of the first compressed MySQL transaction, from which `row` tells no order."""
    widened: dict[str, list[str]] = field(default_factory=dict)
    """For a column that followed the source: its declared type then, and the wider one."""
    folders_after: str | None = None
    """For `file_names.place_of`. Folders that landed before it sorted them keep their order."""
    offsets: dict[str, list[int]] = field(default_factory=dict)
    """As `offsets.Reached`."""
    gaps: list[list[Any]] = field(default_factory=list)
    """Each an `offsets.OffsetGap`. They count only while their doubt is open."""
    restart: int | None = None
    """When DMS last started the table again."""
    snapshot_start: str = ""
    """The order below which a change came before the latest snapshot."""
    is_snapshot_arriving: bool = False
    other_tables: list[str] = field(default_factory=list)
    """Those whose records it has passed over, without the option table."""
    whole_since: int | None = None
    """Changes up to this time landed before the feed waited for whole transactions, or before it started."""
    path: str = ""
    """As it was declared."""

    @classmethod
    def of(cls, head: LogHead) -> SourceFacts:
        """Read them from a log's head."""
        given = known_fields(cls, head.source)
        given["snapshots"] = [SourceSnapshot(*each) for each in given.get("snapshots", ())]
        given["eras"] = [Era(*each) for each in given.get("eras", ())]
        given["shapes"] = [ShapeSpan.from_json(each) for each in given.get("shapes", ())]
        return cls(**given)

    def with_first_shape(self, head: LogHead, fields: list[str], table: str) -> SourceFacts:
        """With one shape that stands for all the changes that have landed, whose own shapes are not known."""
        shape = TableShape(tuple(fields), table, is_whole=True)
        return replace(self, shapes=[ShapeSpan(shape, (ShapeSighting("", 0, "", ""),))], unshaped_until=head.high or "")

    def is_by_table(self, feed: Feed) -> bool:
        """Whether the feed takes several tables."""
        return feed.takes_several_tables or bool(feed.options.table and len(self.tables) > 1)

    def to_dict(self) -> dict[str, Any]:
        """What a head stores: the fields that differ from their defaults, as they read back from JSON."""
        blank = vars(SourceFacts())
        return dict(json.loads(json.dumps({name: value for name, value in vars(self).items() if value != blank[name]})))
