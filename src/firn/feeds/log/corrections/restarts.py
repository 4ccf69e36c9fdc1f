"""DMS starts a table again: it truncates or drops it, and sends a new load, which replaces the rows.

A load sorts before every change, so by itself the new one would lose to the old rows. All messages that DMS built after
the restart therefore get an era of their own, with a truncate before it. Within it they keep their order.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from firn.feeds.log.history import IS_DERIVED, ChangeHistory
from firn.feeds.log.order import PLACE
from firn.feeds.values.times import FIRST_MICROS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def placed(rows: DataFrame, restart: int | None) -> DataFrame:
    """The rows, with those that DMS built after the restart moved into its era."""
    from pyspark.sql.functions import expr

    return rows if restart is None else rows.withColumn("_order", expr(_order_sql(restart)))


def restarted(history: ChangeHistory, restart: int) -> DataFrame:
    """The new rows in their places, a copy of each landed one that belongs in the era, and the truncate."""
    risen = history.landed.where(f"not {IS_DERIVED} and {_is_after(restart)}")
    copies = placed(risen, restart).dropDuplicates(["_order", "_op"])
    history = replace(history, new=placed(history.new, restart)).plus(copies)
    # It belongs to the era's first file, and is retracted with it.
    first = history.new.where(_is_after(restart)).selectExpr(
        f"concat(min(left(_order, 4)), '{_era(restart)}!') as _order",
        "min_by(_source_file, _order) as _source_file",
        f"timestamp_micros({restart}) as _changed_at",
        *("'control' as _kind", "'truncate' as _op", "'{}' as _detail", "true as _firn_clean"),
    )
    return history.new.unionByName(first.where("_order is not null"), allowMissingColumns=True)


def _era(restart: int) -> str:
    return f"2{restart - FIRST_MICROS:016x}"


def _is_after(restart: int) -> str:
    """A message's place starts with the time at which DMS built it."""
    return f"coalesce(regexp_extract({PLACE}, '^([0-9a-f]{{16}})[0-9a-f]{{12}}!') > '{_era(restart)[1:]}', false)"


def _order_sql(restart: int) -> str:
    within = f"substr(_order, if(substr(_order, 5, 1) = '2', {5 + len(_era(restart))}, 5))"
    return f"if({_is_after(restart)}, concat(left(_order, 4), '{_era(restart)}', {within}), _order)"
