"""A feed that takes several tables: partitions share their keys, but shards may each count their own."""

from __future__ import annotations

from firn.core.errors import Failure
from firn.core.sql import identifier
from firn.feeds.feed import SOURCE_TABLE
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.order import mark_sql


def refuse_collisions(history: ChangeHistory) -> None:
    """Stops the feed if a row of one table would take the place of another table's, among the new changes' keys.

    A row that moves to another partition is deleted from the first. A table that was renamed goes on updating its rows
    under the new name, so where `table` lists names, only a new row counts as a second one.
    """
    from pyspark.sql.functions import expr

    feed, key = history.feed, [identifier(name) for name in history.key]
    has_wildcard = bool(set("*?[") & set("".join(feed.options.table or ())))
    is_own_row = "true" if has_wildcard else "min_by(_op, _order) in ('L', 'I')"
    by_table = (
        history.of_new_keys.selectExpr("*", f"{mark_sql('table')} as _firn_table")
        .where("_firn_table is not null")
        .join(history.last_cuts, "_firn_table", "left")
        .where("_order > coalesce(_firn_cut._order, '')")
        .groupBy(*key, "_firn_table")
        .agg(
            expr("max(_order) as _firn_last"),
            expr("max_by(_op, _order) != 'D' as _firn_stands"),
            expr(f"{is_own_row} as _firn_is_own"),
        )
    )
    by_key = by_table.groupBy(*key).agg(
        expr("min(if(_firn_stands, struct(_firn_last, _firn_table), null)) as _firn_row"),
        expr("max(if(_firn_is_own, struct(_firn_last, _firn_table), null)) as _firn_rival"),
    )
    lost = by_key.where("_firn_row._firn_last < _firn_rival._firn_last")
    for one, other in lost.selectExpr("_firn_row._firn_table", "_firn_rival._firn_table").limit(1).collect():
        raise Failure(
            f"{one} and {other} each have a row with the same {', '.join(feed.key)}, so one would be lost. "
            f"If they are shards, declare the column `{SOURCE_TABLE}` as a string, and add it to `key` and to the "
            "unique_key and tests of the feed's models. If the row has moved, this ends when its delete arrives."
        )
