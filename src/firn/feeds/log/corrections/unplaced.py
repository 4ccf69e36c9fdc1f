"""Gives a place to the changes that have no position of their own.

Such a change takes the highest position that its key has before it, and is written again if a late file raises that.
Deletes often have no `order_by` value, and go by their file. A change whose LSN is a stand-in goes by time.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.core.sql import identifiers
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.order import HAS_STAND_IN, IS_UNPLACED, MICROS, PLACE, RANK, generation_prefix

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def placed(history: ChangeHistory, generation: int, *, by_arrival: bool) -> DataFrame:
    """The new rows in their places, and a copy of each landed one whose place has risen."""
    rows, prefix, by_key = history.new, generation_prefix(generation), history.by_key
    is_unplaced, before, tie = IS_UNPLACED, PLACE, "''"
    if not by_arrival:
        is_unplaced, before, tie = HAS_STAND_IN, f"_changed_at, {PLACE}", f"'#', lpad(hex({MICROS}), 16, '0')"
    changes = rows.where("_op in ('L', 'I', 'U', 'D')")
    earlier = (
        history.landed.where(f"_kind = 'change' and _order >= '{prefix}1'")
        .join(changes.select(*identifiers(history.key)), history.key, "left_semi")
        .selectExpr("*", "_order as _firn_landed")
    )
    borrowed = f"max(if(_position > '', {RANK}, null)) over ({by_key} order by {before})"
    found = (
        changes.selectExpr("*", "cast(null as string) as _firn_landed")
        .unionByName(earlier)
        .selectExpr(
            "*",
            f"concat(coalesce({borrowed}, '{prefix}1'), {tie}, '!', {PLACE}) as _firn_order",
            f"max(_firn_landed) over ({by_key}, {PLACE}) as _firn_last",
        )
        .where(f"{is_unplaced} and _firn_landed <=> _firn_last and coalesce(_firn_order > _firn_last, true)")
        .drop("_order", "_firn_landed", "_firn_last")
        .withColumnRenamed("_firn_order", "_order")
    )
    return rows.where(f"not {is_unplaced}").unionByName(found)
