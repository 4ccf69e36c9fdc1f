"""The option `retain`: takes out the changes that later ones have superseded, once both are old enough.

Each key keeps its last change, a delete too, with its order. So a late change loses as it would have.
"""

from __future__ import annotations

from firn.core import times
from firn.core.sql import column_list, identifiers, literal, same_values
from firn.feeds.log.columns import reshaping
from firn.feeds.log.history import IS_DERIVED
from firn.feeds.log.order import mark_sql
from firn.feeds.log.table import FeedLog

WORTH_FOLDING = 0.1
"""A fold may rewrite the whole log, so unless it is asked for, it waits for this share of its rows, or for a day."""


def fold(log: FeedLog, until: int | None, *, is_asked: bool, dry_run: bool) -> int:
    """Fold the log, no further than the batch `until`.

    Gives the batch up to which it did, or 0 if there was no need.
    """
    cutoff = times.now() - int(times.seconds(log.feed.options.retain or "") * 1e6)
    is_old = f"_landed_at < {times.timestamp_sql(cutoff)} and _batch <= {log.head.batch if until is None else until}"
    is_due = f"{is_old} and _batch > {log.head.folded}"
    [(last, due, oldest, rows)] = log.spark.sql(f"""
        select max(if({is_due}, _batch, null)), count_if({is_due}), min(if({is_due}, unix_micros(_landed_at), null)),
            count(*)
        from {log.name} where _kind = 'change'""").collect()
    if not due or not (is_asked or due >= WORTH_FOLDING * rows or oldest < cutoff - times.DAY):
        return 0
    if not dry_run:
        # Said first, so that no build takes the log for what it was.
        log.commit(log.next_head(folded=last), [])
        same = same_values(*(identifiers((*log.feed.key, "_order"), side) for side in ("log.", "spent.")))
        log.spark.sql(f"""
            delete from {log.name} as log where _kind = 'change' and _batch <= {last}
                and exists (select 1 from ({_superseded(log, last)}) as spent where {same})""")
        log.commit(log.next_head(), [])
    return int(last)


def _superseded(log: FeedLog, last: int) -> str:
    """The key and order of each change up to the batch `last` that can go.

    A change stays while it has the last value of a column that later ones left out.

    Ingest works out a derived change from its key's whole history, so that stays too, but for a column's mend.
    """
    key = column_list(log.feed.key)
    has_value = [
        "true",
        *(f"not array_contains(coalesce(_unchanged, array()), {literal(c)})" for c in log.head.unchanged),
    ]
    is_last = " or ".join(f"_order <=> max(if({each}, _order, null)) over (partition by {key})" for each in has_value)
    needs_history = f"{IS_DERIVED} and not {mark_sql('derived')} <=> '{reshaping.RULE}'"
    cut = f"select coalesce(max(_order), '') from {log.name} where _kind = 'control' and _op = 'truncate'"
    return f"""
        select {key}, _order
        from (
            select {key}, _order, {is_last} or bool_or({needs_history}) over (partition by {key}) as _firn_stays
            from {log.name} where _kind = 'change' and _batch <= {last}
        )
        where not _firn_stays or _order < ({cut} and _batch <= {last})"""
