"""Debezium's END record counts a transaction's changes in each table. It is whole when each feed has that many."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from firn.catalog.feed_log import WAITING, Cut
from firn.core import times
from firn.core.errors import Failure
from firn.core.names import counted
from firn.core.sql import literal
from firn.ingest.landing.land import land, reported
from firn.ingest.log import order
from firn.ingest.log.facts import Facts
from firn.ingest.log.table import Log, tables_in
from firn.ingest.transactions import Reach, ends

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from firn.ingest.host import Host

LOOK_BACK = 3600 * 10**6
"""Commit times are only roughly in commit order."""


class ByRecords:
    def __init__(self, host: Host, logs: Sequence[Log]) -> None:
        self._logs = {log.feed.full_name: log for log in logs}
        self._ends = Log.kept(
            host, ends.feed_of(host, max(logs, key=lambda log: log.feed.options.accept_gap or "").feed)
        )

    def land(self) -> None:
        """Read first, an END seldom comes before its changes."""
        log = self._ends
        log.open(tables_in(log.spark, log.feed.schema, create=True))
        report = reported(log, lambda tally: land(log, lambda _: None, tally))
        if report.error:
            raise Failure(f"its transactions at {log.feed.meta['path']}: {report.error}")

    def reach(self, last: Cut) -> Reach:
        [found] = self._ends.spark.sql(self._reach_sql(last)).collect()
        until, name, at = found.reached or ("", "", None)
        return Reach(until, name, at, sorted(found.feeds), self._obstacle(found.short, found.endless))

    def marked(self, log: Log, waiting: DataFrame, cut: Cut) -> DataFrame:
        from pyspark.sql.functions import broadcast, expr

        ended = (
            f"select id as _firn_id from {self._ends_sql(log.head.waiting_since)} where rank <= {literal(cut.until)}"
        )
        ids = log.spark.sql(ended)
        joined = waiting.join(broadcast(ids), expr(f"{order.mark_sql('of')} = _firn_id"), "left")
        is_due = f"_firn_id is not null or {order.MICROS} <= {_since(log)}"
        return joined.withColumn("_firn_due", expr(is_due)).drop("_firn_id")

    def _ends_sql(self, oldest: int | None) -> str:
        """A record that is sent again keeps its first place."""
        return f"""(
            select id, min(coalesce(lsn, _order)) as rank, min({order.MICROS}) as at, any_value(counts) as counts
            from (
                select /*+ coalesce(1) */ * from {self._ends.name}
                where _kind = 'change' and _changed_at >= timestamp_micros({(oldest or 0) - LOOK_BACK})
            )
            group by id
        )"""

    def _reach_sql(self, last: Cut) -> str:
        """Changes with no END yet hold back every transaction that has a change after theirs."""
        logs = self._logs
        oldest = min(last.at or 0, *(log.head.waiting_since or 0 for log in logs.values() if log.head.waiting))
        tables = ", ".join(f"({literal(name)}, {literal(_pattern(log))}, {_since(log)}L)" for name, log in logs.items())
        waiting = " union all ".join(
            f"select {order.mark_sql('of')} as id, {literal(name)} as feed, {order.mark_sql('number_in')} as number, "
            f"_position as position, {order.MICROS} as at, {order.MICROS} <= {_since(log)} as is_excused "
            f"from {log.name} where _kind = '{WAITING}'"
            for name, log in logs.items()
            if log.head.waiting
        )
        return f"""
            with parts as (
                select id, rank, at, feed, if(at > since, wanted, 0) as wanted,
                    null as number, null as position, false as is_excused
                from (select id, rank, at, explode(counts) as (name, wanted) from {self._ends_sql(oldest)})
                left join (values {tables}) as feeds (feed, pattern, since) on name rlike pattern
                union all
                select id, null, at, feed, 0, coalesce(number, ''), position, is_excused from ({waiting})
            ), by_feed as (
                select id, feed, min(rank) as rank, max(at) as at, min(position) as position,
                    sum(wanted) - size(collect_set(number)) as lacking, count(number) > 0 as has_rows,
                    bool_or(is_excused) as is_excused
                from (select /*+ coalesce(1) */ * from parts) group by id, feed
            ), judged as (
                select *, rank > {literal(last.until)} and short is not null as is_short,
                    rank is null and size(excused) < size(feeds) as is_endless
                from (
                    select id, min(rank) as rank, max(at) as at, min(position) as position,
                        min(if(lacking > 0, struct(feed, lacking), null)) as short,
                        collect_set(if(has_rows, feed, null)) as feeds,
                        collect_set(if(is_excused, feed, null)) as excused
                    from by_feed group by id
                )
            ), barred as (
                select *, min(if(is_short or is_endless, position, null)) over () as bar from judged
            ), stopped as (
                select *, coalesce(rank < coalesce(
                    min(if(is_short or (rank > {literal(last.until)} and position > bar), rank, null)) over (), '~'
                ), false) as is_due
                from barred
            )
            select
                max(if(is_due, struct(rank, id, at), null)) as reached,
                array_distinct(flatten(collect_set(if(is_due, feeds, excused)))) as feeds,
                min(if(is_short, struct(rank, id, at, short.feed, short.lacking), null)) as short,
                min(if(is_endless, struct(position, id, at), null)) as endless
            from stopped"""

    def _obstacle(self, short: Any, endless: Any) -> str | None:
        if not (first := min(filter(None, (short, endless)), key=lambda each: each.at, default=None)):
            return None
        time = times.moment(first.at).isoformat(timespec="microseconds").replace("+00:00", "Z")
        if first is endless:
            return (
                f"the END record of transaction {first.id}, of {time}, at {self._ends.feed.meta['path']}. "
                f'If it will never come, add `accept_gap: "{time}"` to the feeds\' meta'
            )
        log = self._logs[first.feed]
        mend = f"Run `firn retry {log.feed.name}` if they are among its rejected records. " * bool(log.head.rejected)
        return (
            f"{counted(first.lacking, 'change')} of transaction {first.id}, of {time}, in {log.feed.name}. {mend}"
            f'To go on without, add `accept_gap: "{time}"` to that feed\'s meta'
        )


def _since(log: Log) -> int:
    """The time up to which a feed's changes are not waited for, and do not wait."""
    options = log.feed.options
    given = (each for each in (options.accept_gap, options.start) if each not in (None, "earliest", "latest"))
    since = Facts.of(log.head).whole_since
    return max(
        (log.head.newest_change or 0) if since is None else since,
        *(times.micros_of(datetime.fromisoformat(str(each))) for each in given),
        0,
    )


def _pattern(log: Log) -> str:
    """Matches the names, such as public.orders, that END records have for a feed's tables."""
    feed, topic = log.feed, log.feed.location.rpartition("/")[2]
    own = log.head.table or (topic if topic.count(".") > 1 else feed.name)
    endings = (".".join(name.lower().split(".")[-2:]) for name in feed.options.table or [own])
    spelt = (re.escape(ending).replace(r"\*", ".*").replace(r"\?", ".") for ending in endings)
    return rf"(^|\.)({'|'.join(spelt)})$"
