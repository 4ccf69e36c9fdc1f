"""Truncates that the plain reading lacks: of one table among several, and before a snapshot that replaces the rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.feeds.log.corrections.snapshots import is_row_of
from firn.feeds.log.history import ChangeHistory
from firn.feeds.log.order import RANK, mark_sql
from firn.feeds.records.findings import SourceSnapshot

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


def before_snapshots(history: ChangeHistory, snapshots: list[SourceSnapshot], is_by_table: bool) -> DataFrame:
    """The truncates that are still missing. Each belongs to a file of its snapshot, and is retracted with it."""
    from pyspark.sql.functions import expr

    table = f"to_json(named_struct('table', {mark_sql('table')}))" if is_by_table else "'{}'"
    found = (
        history.changes.where(is_row_of(snapshots))
        .groupBy(expr(f"concat({RANK}, '!') as _order"), expr(f"{table} as _detail"))
        .agg(expr("min(_changed_at) as _changed_at"), expr("min(_source_file) as _source_file"))
        .join(history.rows.where("_kind = 'control'").select("_order", "_detail"), ["_order", "_detail"], "left_anti")
    )
    own = ("'control' as _kind", f"'{'cut' if is_by_table else 'truncate'}' as _op", "true as _firn_clean")
    return history.new.limit(0).unionByName(found.selectExpr("*", *own), allowMissingColumns=True)


def deletes(history: ChangeHistory) -> DataFrame:
    """A derived delete for each row whose table, one of several, was truncated after the row's last change."""
    last = history.changes.selectExpr(
        "*",
        f"row_number() over ({history.by_key} order by _order desc) as _firn_rank",
        f"{mark_sql('table')} as _firn_table",
    )
    gone = last.where("_firn_rank = 1 and _op != 'D'").join(history.last_cuts, "_firn_table")
    of_cut = {name: f"_firn_cut.{name}" for name in ("_changed_at", "_source_file")}
    return history.derived(
        gone.where("_order < _firn_cut._order"), "cut", {"_op": "'D'", "_unchanged": "null", **of_cut}
    )
