"""Lands what `firn verify --repair` found, as a batch that can be retracted.

A correction sorts just after its key's last change. So it wins over all that has landed, and loses to what follows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.core import times
from firn.core.sql import identifiers, literal
from firn.feeds.landing.batch import LandingBatch
from firn.feeds.log import order
from firn.feeds.log.state import ControlOp, ControlRow
from firn.feeds.log.table import FeedLog

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def land(log: FeedLog, rows: DataFrame, read_at: int) -> str:
    """Commit rows that have the feed's columns and `_op`. Gives the name that they have for a file."""
    from pyspark.sql.functions import expr

    key, batch, table = list(log.feed.key), log.head.batch + 1, log.table()
    name = f"repair-{batch}"
    own = table.where("_kind = 'change'").join(rows.select(*identifiers(key)), key, "left_semi")
    last = own.groupBy(*identifiers(key)).agg(expr("max(_order) as _firn_last"))
    [(cut,)] = table.where("_kind = 'control' and _op = 'truncate'").selectExpr("max(_order)").collect()
    lowest = max(cut or "", f"{order.generation_prefix(log.head.generation)}0")
    columns = log.columns()
    shaped = rows.join(last, key, "left").selectExpr(
        *(column.sql for column in columns),
        *("string(null) as _record_id", "'change' as _kind", "_op"),
        f"concat(greatest(_firn_last, {literal(lowest)}), '!~{batch:08x}') as _order",
        "string(null) as _position",
        f"{times.timestamp_sql(read_at)} as _changed_at",
        "cast(null as array<string>) as _unchanged",
        *(f"'{name}' as _source_file", "1L as _row", "string(null) as _detail", "true as _firn_clean"),
    )
    landing = LandingBatch(log, columns)
    landing.take_as_they_are(shaped)
    landing.commit([ControlRow(ControlOp.REPAIR, {}, name)], newest_change=log.head.newest_change)
    return name
