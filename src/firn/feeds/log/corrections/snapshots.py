"""Compares a table's latest snapshot with the rows that had landed before it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from firn.core.names import counted
from firn.core.sql import literal
from firn.feeds.feed import Feed
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.order import RANK, mark_sql
from firn.feeds.records.findings import SourceSnapshot
from firn.lake.feed_doubts import Doubt, DoubtChanges, DoubtKind

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


@dataclass(frozen=True)
class LatestSnapshot:
    """What is known of the source table's latest snapshot. With several tables, it stands for that of each."""

    start: str
    """The order below which a change came before it."""
    has_older_rows: bool
    is_arriving: bool
    """Whether it follows older rows, and its first row has landed, but neither its last nor a later change."""
    has_ended: bool
    """Some connectors mark neither end, so both of these may be false."""
    doubts: DoubtChanges = field(default_factory=DoubtChanges)
    is_whole: bool = False
    """Whether it has ended, and no older row stands beside it."""


def replaces_rows(feed: Feed) -> bool:
    """Whether a new snapshot removes the rows that it lacks. By default it does only in a feed with no key.

    With a key, a snapshot of some rows is as likely as one of all, and looks the same.
    """
    return not feed.order_by and (feed.options.resnapshot or ("merge" if feed.key else "replace")) == "replace"


def judged(history: ChangeHistory, snapshots: list[SourceSnapshot], is_by_table: bool) -> LatestSnapshot:
    """The latest snapshot, with a doubt if only a part has landed, or if it lacks rows that the table has.

    While it arrives, it is no cause for doubt as long as it only repeats the rows that were there.
    """
    feed, found = history.feed, _latest(history, snapshots, is_by_table)
    lacking = altered = 0
    if found.has_older_rows and not replaces_rows(feed):
        lacking, altered = _differences(history, snapshots, is_by_table)
    subject = hashlib.sha256(found.start.encode()).hexdigest()[:8]
    found.doubts.end(DoubtKind.SECOND_SNAPSHOT)
    if found.is_arriving and (replaces_rows(feed) or (lacking and altered)):
        cause = "Only a part of a later snapshot has landed."
        fix = "This ends when the rest does. If the connector has stopped, start it again."
        found.doubts.confirm(Doubt(DoubtKind.SECOND_SNAPSHOT, cause, fix, f"{subject}-part"))
    elif lacking and not found.is_arriving:
        cause = f"A later snapshot lacks {counted(lacking, 'row')} that the table has."
        fix = (
            "If it is of the whole table, set the option resnapshot to replace, which removes such rows; if it was "
            "filtered, to merge."
        )
        found.doubts.confirm(Doubt(DoubtKind.SECOND_SNAPSHOT, cause, fix, subject))
    return replace(found, is_whole=found.has_ended and not lacking)


def _latest(history: ChangeHistory, snapshots: list[SourceSnapshot], is_by_table: bool) -> LatestSnapshot:
    from pyspark.sql.functions import expr

    is_later, end = "_order > _firn_start", mark_sql("end")
    tables = (
        _with_start(history.changes, snapshots, is_by_table)
        .where("_firn_start is not null")
        .groupBy("_firn_start", "_firn_table")
        .agg(
            expr(f"bool_or(not {is_later}) as has_older"),
            expr(f"bool_or({is_later} and {end} <=> 'first') as has_begun"),
            expr(f"bool_or({is_later} and ({end} <=> 'last' or _op != 'L')) as has_ended"),
        )
        .collect()
    )
    return LatestSnapshot(
        max((each["_firn_start"] for each in tables), default=""),
        any(each.has_older for each in tables),
        any(each.has_older and each.has_begun and not each.has_ended for each in tables),
        bool(tables) and all(each.has_ended for each in tables),
    )


def _differences(history: ChangeHistory, snapshots: list[SourceSnapshot], is_by_table: bool) -> tuple[int, int]:
    """How many standing rows it lacks, and how many it has added or altered."""
    by_order = f"over ({history.by_key} order by _order)"
    was = f"lag(if(_op = 'D', null, {history.values_sql})) {by_order}"
    rows = _with_start(history.standing, snapshots, is_by_table).selectExpr(
        f"_order < _firn_start and _op != 'D' and lead(_order) {by_order} is null as is_lacking",
        f"_order > _firn_start and _op = 'L' and not {history.values_sql} <=> {was} as is_altered",
    )
    [(lacking, altered)] = rows.selectExpr("count_if(is_lacking)", "count_if(is_altered)").collect()
    return lacking, altered


def has_repeated_rows(history: ChangeHistory, snapshots: list[SourceSnapshot]) -> bool:
    """With no key: whether an incremental snapshot's new rows equal rows that came from elsewhere in the log."""
    own = history.new.where(f"_op = 'L' and _position > '' and not {is_row_of(snapshots)}")
    read, others = (
        rows.selectExpr(f"{history.values_sql} as _firn_values", f"_position as {name}")
        for rows, name in ((own, "read_at"), (history.standing.where("_op != 'D'"), "other"))
    )
    return not read.join(others, "_firn_values").where("other < read_at").isEmpty()


def is_row_of(snapshots: list[SourceSnapshot]) -> str:
    """The condition for a row of one of these snapshots."""
    positions = ", ".join(sorted({literal(each.position) for each in snapshots}))
    return f"(_op = 'L' and _position in ({positions}))" if snapshots else "false"


def _with_start(rows: DataFrame, snapshots: list[SourceSnapshot], is_by_table: bool) -> DataFrame:
    """Each row with `_firn_start`, the rank of its table's latest snapshot."""
    from pyspark.sql.functions import broadcast, expr

    table = f"coalesce({mark_sql('table') if is_by_table else 'null'}, '') as _firn_table"
    starts = rows.where(is_row_of(snapshots)).groupBy(expr(table)).agg(expr(f"max({RANK}) as _firn_start"))
    return rows.selectExpr("*", table).join(broadcast(starts), "_firn_table", "left")
