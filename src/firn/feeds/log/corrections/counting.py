"""A table with no key. Equal rows are counted: a delete takes away one of those that came before it.

Each inserted row has its own `_record_id`, which serves as its key. A delete from the source has only values, so it
removes nothing by itself; a derived delete with the id of the row that it meant does.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.feeds.log.history import IS_DERIVED, ChangeHistory
from firn.feeds.log.order import mark_sql
from firn.lake.feed_doubts import Doubt, DoubtChanges, DoubtKind

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ALIKE = "partition by _firn_values, _firn_table"


def corrections(history: ChangeHistory, near: str | None, is_whole: bool = False) -> DataFrame:
    """The derived changes that make each row stand or go as the count of its equals says.

    They are worked out for all rows if `is_whole`; or for those `near` the new ones, which finds only repeats; or else
    for all that have a new one's values.
    """
    stays = f"min(_firn_level) over ({_ALIKE} order by _order desc) >= _firn_level"
    judged = (
        _levels(history, near, is_whole)
        .selectExpr("*", f"_firn_step = 1 and {stays} as _firn_should")
        .where("_op != 'D' and _firn_should != _firn_stands")
    )
    return history.derived(judged, "counted", {"_op": "if(_firn_should, _op, 'D')"})


def unmatched(history: ChangeHistory, *, is_whole: bool) -> DoubtChanges:
    """The doubt about deletes that found no row. Unless `is_whole`, only a new one is reason to look at them all."""
    changes = DoubtChanges()
    if not is_whole and _unmatched(history, False).join(history.new, "_record_id", "left_semi").isEmpty():
        return changes
    changes.end(DoubtKind.UNMATCHED_DELETE)
    [(count, which)] = _unmatched(history, True).selectExpr("count(*)", "hex(bit_xor(hash(_record_id)))").collect()
    if count:
        feed = history.feed
        cause = f"No row matches {count:,} of its updates and deletes"
        fix = (
            f"This ends if the rows arrive late. Otherwise declare `key`; or {feed.traits.before_images}, and load the "
            f"table again with `firn reload {feed.name}`."
        )
        changes.confirm(Doubt(DoubtKind.UNMATCHED_DELETE, f"{cause}, so an old row may stay.", fix, which[-8:].lower()))
    return changes


def _unmatched(history: ChangeHistory, is_whole: bool) -> DataFrame:
    lowest = f"min(_firn_level) over ({_ALIKE} order by _order rows between unbounded preceding and 1 preceding)"
    levels = _levels(history, None, is_whole).selectExpr("*", f"least({lowest}, 0) as _firn_lowest")
    return levels.where("_firn_level < _firn_lowest")


def _levels(history: ChangeHistory, near: str | None, is_whole: bool) -> DataFrame:
    """Each record, with how many equal rows there are after it, and whether it stands in the log now."""
    changes = history.standing.where(near or "true").selectExpr(
        "*", f"{history.values_sql} as _firn_values", f"{mark_sql('table')} as _firn_table"
    )
    if not (near or is_whole):
        changes = changes.join(
            history.new.selectExpr(f"{history.values_sql} as _firn_values"), "_firn_values", "left_semi"
        )
    is_first = f"row_number() over ({_ALIKE}, _op, coalesce({mark_sql('event')}, _record_id) order by _order) = 1"
    return (
        changes.selectExpr(
            "*",
            f"max_by(_op, _order) over ({history.by_key}) != 'D' as _firn_stands",
            f"max(if({IS_DERIVED}, null, _order)) over ({history.by_key}) as _firn_own",
        )
        .where("_order = _firn_own")
        .join(history.last_cuts, "_firn_table", "left")
        .where("_order > coalesce(_firn_cut._order, '')")
        .selectExpr("*", f"if({is_first}, if(_op = 'D', -1, 1), 0) as _firn_step")
        .selectExpr("*", f"sum(_firn_step) over ({_ALIKE} order by _order) as _firn_level")
    )
