"""Carries unchanged values across a key change.

A row that moves is a delete of its old key and an insert of the new one, and that insert (the heir) may leave large
values out. The log then gets one more change of the new key, just before the heir, that holds them. Its `_order` ends
in the orders of the changes that gave the values, so a better one that arrives late sorts after it.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.core.sql import identifier, literal
from firn.feeds.feed import Feed
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.order import NUMBER_DIGITS

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

CARRIERS_AT_ONCE = 50_000
IS_HEIR = "(_op = 'I' and _unchanged is not null)"
_UP_TO_NUMBER = f"left(_order, length(_order) - {NUMBER_DIGITS})"
_NUMBER = f"cast(conv(right(_order, {NUMBER_DIGITS}), 16, 10) as bigint)"


def with_values_inherited(history: ChangeHistory, unchanged: list[str]) -> DataFrame:
    """The new rows, and the changes that carry the values of these columns to each heir that lacks them."""
    # A row can move again, and then inherits what it has only just inherited.
    while True:
        # Fetched, so that the plan does not grow fourfold each time: Spark Connect's checkpoints go to whichever
        # session is the process's first.
        wanted = _carriers(history.changes, history.feed, unchanged)
        fetched = wanted.limit(CARRIERS_AT_ONCE).toArrow()
        if not fetched.num_rows:
            return history.new
        history = history.plus(history.new.sparkSession.createDataFrame(fetched, wanted.schema))


def _carriers(changes: DataFrame, feed: Feed, unchanged: list[str]) -> DataFrame:
    """The changes that carry values to heirs, as far as they are called for and not there yet."""
    from pyspark.sql.functions import expr

    key = [identifier(name) for name in feed.key]
    # Debezium sends the two halves as two events at one position; elsewhere they come from one record.
    event = f"concat({_UP_TO_NUMBER}, {_NUMBER} div 2)"
    link = f"coalesce(_position, {event})" if feed.traits.splits_moves else event
    heirs = changes.where(IS_HEIR)
    deletes = changes.where("_op = 'D'").selectExpr(f"{link} as _firn_link", *key, "_order as _firn_left")
    moves = heirs.selectExpr(f"{link} as _firn_link", "_order as _firn_heir").join(deletes, "_firn_link")
    givers = [
        f"max_by(named_struct('at', _order, 'value', {identifier(name)}), "
        f"if(array_contains(_unchanged, {literal(name)}), null, _order)) as _firn_given_{place}"
        for place, name in enumerate(unchanged)
    ]
    given = (
        moves.join(changes.where("_op != 'D'"), list(feed.key))
        .where("_order < _firn_left")
        .groupBy("_firn_heir")
        .agg(*map(expr, givers))
        .withColumnRenamed("_firn_heir", "_order")
    )
    taken = {
        name: f"if(array_contains(_unchanged, {literal(name)}), _firn_given_{place}, null)"
        for place, name in enumerate(unchanged)
    }
    sources = ", ".join(f"coalesce({each}.at, '')" for each in taken.values())
    left = ", ".join(f"if({each} is null, null, {literal(name)})" for name, each in taken.items())
    before_heir = f"{_UP_TO_NUMBER}, lpad(hex({_NUMBER} - 1), {NUMBER_DIGITS}, '0')"
    changed = {name: f"coalesce({each}.value, {identifier(name)})" for name, each in taken.items()} | {
        "_op": "'U'",
        "_detail": "to_json(named_struct('derived', 'inherited', 'table', get_json_object(_detail, '$.table')))",
        "_order": f"concat({before_heir}, '!', concat_ws('!', {sources}))",
        "_unchanged": f"nullif(array_except(_unchanged, array({left})), array())",
    }
    return (
        heirs.join(given, "_order")
        .where(" or ".join(f"{each} is not null" for each in taken.values()))
        .selectExpr(*(f"{changed.get(name, identifier(name))} as {identifier(name)}" for name in changes.columns))
        .join(changes.select(*key, "_order"), [*feed.key, "_order"], "left_anti")
    )
