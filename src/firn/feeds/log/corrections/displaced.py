"""One statement that shifts or swaps keys: a row takes a key before the row that had it has left.

The key's changes then read insert, delete, though the delete is about the earlier row. The insert is written once more,
after the delete. A row that passes through a free key gives the same two changes, so the key's history decides.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from firn.core.sql import identifier
from firn.feeds.log.history import IS_DERIVED, ChangeHistory
from firn.feeds.log.order import MICROS, mark_sql

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

MAY_BE_DISPLACED = """(_op = 'D' and coalesce(contains(_detail, '"moved"') or contains(_detail, '"image"'), false))"""
_HOUR = 3600 * 10**6
# With no transaction id, the commit time tells. DMS's files have neither.
_TRANSACTION = f"coalesce({mark_sql('tx')}, if(_position is null, '', string({MICROS})))"


_FOLLOWS_ITS_INSERT = f"{MAY_BE_DISPLACED} and _firn_last._op = 'I' and _firn_last.tx = {_TRANSACTION}"
_BOTH_ARE_KEY_CHANGES = "_firn_moved and _firn_last._firn_moved"
_SHOWS_EARLIER_ROW = "_firn_values = _firn_last._firn_had._firn_values"
_INSERT_IS_NOT_IN_A_LOAD = (
    f"{mark_sql('tx')} is not null or _firn_last._firn_values != _firn_last._firn_had._firn_values "
    "or _firn_moved and _firn_last._firn_had._op != 'L'"
)
"""A load may already hold the inserted row. Where the two are equal, only a transaction's id rules that out."""
_CLOSES_PAIR = (
    f"{_FOLLOWS_ITS_INSERT} and ({_BOTH_ARE_KEY_CHANGES} or {_SHOWS_EARLIER_ROW}) and ({_INSERT_IS_NOT_IN_A_LOAD})"
)
"""Whether a delete is about the row that had its key before the insert that it follows, `_firn_last`."""


def has_pairs(history: ChangeHistory, since: int) -> bool:
    """Whether a recent transaction inserted a key and later deleted it. This reads only the log's recent files."""
    from pyspark.sql.functions import expr

    recent = history.changes.where(f"_changed_at >= timestamp_micros({since - _HOUR}) and _op in ('I', 'D')")
    is_pair = f"min(if(_op = 'I', _order, null)) < max(if({MAY_BE_DISPLACED}, _order, null)) as _firn_pair"
    groups = recent.groupBy(*map(identifier, history.key), expr(_TRANSACTION)).agg(expr(is_pair))
    return not groups.where("_firn_pair").isEmpty()


def corrections(history: ChangeHistory, *, is_whole: bool) -> DataFrame:
    """The inserts to write again, and those to take back: for all keys, or for those of the new rows."""
    changes = history.standing if is_whole else history.of_new_keys
    in_order = f"over ({history.by_key} order by _order)"
    earlier = f"over ({history.by_key} order by _order rows between unbounded preceding and 1 preceding)"
    is_ours = f"{mark_sql('derived')} <=> 'displaced'"
    stands = changes.where(is_ours).selectExpr(
        *map(identifier, history.key),
        "substring_index(_order, '!~', size(split(_order, '!~')) - 1) as _firn_of",
        "_op != 'D' as _firn_stands",
        "_order as _firn_at",
    )
    stands = (
        stands.selectExpr("*", f"row_number() over ({history.by_key}, _firn_of order by _firn_at desc) as _firn_rank")
        .where("_firn_rank = 1 and _firn_stands")
        .selectExpr(*map(identifier, history.key), "_firn_of as _order", "_firn_stands")
    )
    row = f"struct({', '.join(map(identifier, [*history.columns, '_unchanged']))})"
    event = "coalesce(_position, _order), _op, _firn_values, _detail"
    judged = (
        changes.where(f"not {IS_DERIVED}")
        .selectExpr("*", f"{history.values_sql} as _firn_values", f"{mark_sql('moved')} is not null as _firn_moved")
        .selectExpr("*", f"row_number() over ({history.by_key}, {event} order by _order desc) as _firn_copy")
        .where("_firn_copy = 1")
        .selectExpr("*", f"last(if(_op = 'D', null, struct(_op, _firn_values)), true) {earlier} as _firn_had")
        .selectExpr(
            "*",
            f"lag({row}) {in_order} as _firn_row",
            f"lag(struct(_op, _firn_values, _firn_moved, _firn_had, {_TRANSACTION} as tx)) {in_order} as _firn_last",
        )
        .selectExpr("*", f"coalesce({_CLOSES_PAIR}, false) as _firn_closes")
        .selectExpr("*", f"lead(_firn_closes, 1, false) {in_order} as _firn_opens")
        .selectExpr("*", f"last(if(_firn_opens or _firn_closes, null, _op), true) {earlier} as _firn_anchor")
        .selectExpr("*", "_firn_closes and coalesce(_firn_anchor != 'D', false) as _firn_should")
        .join(stands, [*history.key, "_order"], "left")
        .where("_firn_should != coalesce(_firn_stands, false)")
    )
    values = {n: f"if(_firn_should, _firn_row.{identifier(n)}, {identifier(n)})" for n in history.columns}
    return history.derived(judged, "displaced", {**values, "_op": "if(_firn_should, 'U', 'D')"})
